package mend

import (
	"bytes"
	"context"
	"errors"

	"github.com/piecewise-mft/piecewise/internal/disk/sqlite"
	"github.com/piecewise-mft/piecewise/internal/piece/bundle"
	"github.com/piecewise-mft/piecewise/internal/piece/parity"
	"github.com/piecewise-mft/piecewise/message"
)

// A list may take this many times its packed size on the disk, and listAllowance more.
const (
	listExpansion = 64
	listAllowance = 1 << 20
)

// lostPiece is a row of lost.
type lostPiece struct {
	parity.Entry
	row, group int64
	slot       parity.Slot
	// start is where the group's file has the piece, or below 0.
	start int64
	need  int
}

func (p lostPiece) hasCome() bool { return p.start >= 0 }

// lostPieces returns those that the rest of a query picks.
func (s *store) lostPieces(rest string, args ...any) (all []lostPiece, err error) {
	err = eachLost(s.DB, rest, args, func(p lostPiece) { all = append(all, p) })
	return all, err
}

func eachLost(db *sqlite.DB, rest string, args sqlite.Args, visit func(lostPiece)) error {
	var p lostPiece
	var slot, hash int64
	const columns = "rowid, grp, slot, id, number, total, name, host, file_info, reply_to, size, hash, coalesce(start, -1), need"
	return db.Each("SELECT "+columns+" FROM lost "+rest, args, func() error {
		p.slot = parity.Slot(slot)
		p.Hash = uint64(hash)
		visit(p)
		return nil
	}, &p.row, &p.group, &slot, &p.TransferID, &p.PieceNumber, &p.TotalPieceCount, &p.TargetName, &p.SourceHost, &p.FileInfo, &p.ReplyTo, &p.Size, &hash, &p.start, &p.need)
}

// list records the pieces of a group's absent members, once enough parity has come to read its list.
func (m *Mender) list(ctx context.Context, g *group, held parity.Held) error {
	var packed []byte
	err := g.withScratch(func(scratch *parity.Workspace) error {
		extents, err := scratch.List(ctx, held)
		if err == nil {
			packed, err = scratch.Read(nil, extents...)
		}
		return err
	})
	if err != nil {
		return err
	}
	place := -1
	allowed := listExpansion*len(packed) + listAllowance
	err = parity.ReadList(bytes.NewReader(packed), held.Shape, func(slot parity.Slot, entries []parity.Entry) error {
		place++
		if !held.Members[place].IsAbsent() {
			return nil
		}
		for part, e := range entries {
			allowed -= e.Weight()
			if allowed < 0 {
				return parity.ErrTooFew // so all that is missing gets named
			}
			err := m.store.Exec("INSERT INTO lost VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, NULL, 0)",
				g.key, int64(slot), part, e.TransferID, e.PieceNumber, e.TotalPieceCount, e.TargetName, e.SourceHost, e.FileInfo, e.ReplyTo, e.Size, int64(e.Hash))
			if err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return errors.Join(err, m.store.Exec("DELETE FROM lost WHERE grp = ?", g.key))
	}
	g.isListed = true
	return nil
}

// matchLost counts the pieces that come again, as by resend, for the groups that have lost them.
func (m *Mender) matchLost(piece *message.Piece) error {
	if !m.mayHaveLost {
		return nil
	}
	for _, item := range bundle.Open(piece) {
		if item.Err != nil {
			continue
		}
		candidates, err := m.store.lostPieces("WHERE id = ? AND number = ? AND start IS NULL", item.Piece.TransferID, item.Piece.PieceNumber)
		if err != nil {
			return err
		}
		for _, lost := range candidates {
			if err := m.match(lost, item.Piece); err != nil {
				return err
			}
		}
	}
	return nil
}

// match keeps a piece if it is the lost one, once it has its first properties back.
func (m *Mender) match(lost lostPiece, piece *message.Piece) error {
	g, err := m.store.load(lost.group)
	if err != nil {
		return err
	}
	m.noteChange(g)
	open, origin, err := m.unpacker.Open(piece)
	open.FileInfo = lost.FileInfo
	open.ReplyTo = lost.ReplyTo
	m.shard.Reset()
	isSame := err == nil && origin.Partner == g.origin.Partner && m.shard.Add(open) == nil && m.shard.Entries[0] == lost.Entry
	if !isSame || !m.Aggregator.TakeRoom(2*lost.Size, 0) {
		return nil
	}
	kept, err := g.copies.Append(m.shard.Bytes()[parity.SizeLength:])
	if err != nil {
		return err
	}
	g.touched = now()
	return m.store.Exec("UPDATE lost SET start = ? WHERE rowid = ?", kept.Offset, lost.row)
}

// joinResent makes shards of the members all of whose pieces have come again.
func (m *Mender) joinResent(g *group) error {
	err := m.store.Exec("DELETE FROM lost WHERE grp = ?1 AND slot IN (SELECT slot FROM shards WHERE grp = ?1 AND size > 0)", g.key)
	if err != nil {
		return err
	}
	slots, err := m.store.numbers("SELECT slot FROM lost WHERE grp = ? GROUP BY slot HAVING count(start) = count(*)", g.key)
	if err != nil {
		return err
	}
	for _, slot := range slots {
		if err := m.join(g, slot); err != nil {
			return err
		}
	}
	return nil
}

func (m *Mender) join(g *group, slot int64) error {
	pieces, err := m.store.lostPieces("WHERE grp = ? AND slot = ? ORDER BY part", g.key, slot)
	if err != nil {
		return err
	}
	shard := make([]byte, parity.SizeLength)
	for _, p := range pieces {
		if shard, err = g.copies.Read(shard, parity.Extent{Offset: p.start, Size: p.Size}); err != nil {
			return err
		}
	}
	if err := m.store.put(g, parity.Slot(slot), parity.WithSize(shard)); err != nil {
		return err
	}
	return m.store.Exec("DELETE FROM lost WHERE grp = ? AND slot = ?", g.key, slot)
}
