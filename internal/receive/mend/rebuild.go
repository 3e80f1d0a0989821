package mend

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/piecewise-mft/piecewise/internal/carrier"
	"github.com/piecewise-mft/piecewise/internal/piece/pack"
	"github.com/piecewise-mft/piecewise/internal/piece/parity"
	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/message"
	"github.com/piecewise-mft/piecewise/queue"
)

// Rebuilt pieces are published once they hold this many bytes, which bounds their memory.
const rebuiltAtOnce = 4 << 20

func (m *Mender) rebuiltQueue() (carrier.Queue, error) {
	return carrier.Open(filepath.Join(m.folder, rebuiltName), queue.Options{Logger: m.Log})
}

// rebuild returns once a group's absent pieces are on stable storage, in the queue of rebuilt ones.
func (m *Mender) rebuild(ctx context.Context, g *group, held parity.Held) error {
	return g.withScratch(func(scratch *parity.Workspace) error {
		members, err := scratch.Rebuild(ctx, held)
		if err != nil {
			return err
		}
		var wanted int64
		for len(members) > 0 {
			var pieces []*message.Piece
			if pieces, members, err = readSome(scratch, members); err != nil {
				return err
			}
			count, err := m.publish(ctx, g, pieces)
			if err != nil {
				return err
			}
			wanted += count
		}
		if wanted > 0 {
			m.Log.Info("rebuilt " + report.Count(wanted, "lost piece") + " from parity")
		}
		return nil
	})
}

// readSome returns the pieces of the first members, and the other members.
func readSome(scratch *parity.Workspace, members [][]parity.Extent) (all []*message.Piece, rest [][]parity.Extent, err error) {
	for size := 0; size < rebuiltAtOnce && len(members) > 0; members = members[1:] {
		shard, err := scratch.Read(nil, members[0]...)
		if err != nil {
			return nil, nil, err
		}
		pieces, err := parity.Pieces(shard)
		if err != nil {
			return nil, nil, err
		}
		all = append(all, pieces...)
		size += len(shard)
	}
	return all, members, nil
}

// publish returns how many of the pieces the aggregator lacks.
func (m *Mender) publish(ctx context.Context, g *group, pieces []*message.Piece) (wanted int64, err error) {
	for _, piece := range pieces {
		isLacking, err := m.Aggregator.Lacks(piece.TransferID, piece.PieceNumber)
		if err != nil {
			return 0, err
		}
		if isLacking {
			wanted++
		}
		if err := m.reseal(g, piece); err != nil {
			return 0, err
		}
	}
	q, err := m.rebuiltQueue()
	if err != nil {
		return 0, err
	}
	m.mayHaveRebuilt = true
	return wanted, carrier.PublishOnce(ctx, q, pieces)
}

// reseal has a rebuilt piece count as one from whoever sealed the parity, and from nobody else.
func (m *Mender) reseal(g *group, piece *message.Piece) error {
	if piece.Sealing != "" || !m.Keys.MayUse(g.origin.Partner, piece.TransferID) {
		return fmt.Errorf("%w: it gives a piece that is not its sender's", parity.ErrMismatch)
	}
	return pack.NewPacker(m.Keys).Reseal(piece, g.origin) // each body needs memory of its own
}
