package aggregator

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"time"

	"github.com/piecewise-mft/piecewise/internal/disk/sqlite"
	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/piece/pack"
	"github.com/piecewise-mft/piecewise/internal/piece/provenance"
	"github.com/piecewise-mft/piecewise/internal/piece/targetname"
	"github.com/piecewise-mft/piecewise/message"
)

// The pieces of a transfer that are refused for one reason make one outcome, and
// another after this long.
const refusalsMerge = time.Minute

type refusalKey struct{ id, reason string }

// SetAside keeps something from a queue that is no piece at all, as it was
// stored. Origin names it for people.
func (a *Aggregator) SetAside(stored io.Reader, origin string, reason error) error {
	outcome := a.withReason(Outcome{Kind: Damaged, Properties: &message.Piece{}}, fault.DamagedPiece, fmt.Sprintf("%.300q: %v", origin, reason))
	if err := a.rejected.add(a.rejected.newName(""), stored, outcome.Reason); err != nil {
		return err
	}
	return a.recordRefusal(outcome, 1, false)
}

func (a *Aggregator) refusePiece(p *message.Piece, in *pack.Unpacked, reason error) error {
	code := cmp.Or(fault.CodeOf(reason), fault.BadPiece)
	text := reason.Error()
	if code == fault.DamagedPiece {
		text = fmt.Sprintf("piece %d: %s", p.PieceNumber, text)
	}
	outcome := a.withReason(Outcome{Kind: refusalKind(code), Properties: summary(p), KeyID: in.KeyID}, code, text)
	if err := a.rejectPiece(a.rejected.newName(outcome.Properties.TransferID), p, outcome.Reason); err != nil {
		return err
	}
	return a.recordRefusal(outcome, 1, p.IsLast())
}

// summary keeps of a piece that may break every limit what people need to find it.
func summary(p *message.Piece) *message.Piece {
	clip := func(text string) string { return text[:min(len(text), targetname.MaxLength)] }
	short := &message.Piece{
		TransferID: clip(p.TransferID), PieceNumber: p.PieceNumber, TotalPieceCount: p.TotalPieceCount,
		TargetName: clip(p.TargetName), SourceName: clip(p.SourceName), SourceHost: clip(p.SourceHost),
		FileSize: p.FileSize, ModTime: p.ModTime,
	}
	provenance.Facts{Kept: provenance.Of(p).Kept}.AddTo(short)
	if message.IsReplyToken(p.ReplyTo) {
		short.ReplyTo = p.ReplyTo
	}
	return short
}

func (a *Aggregator) rejectPiece(name string, p *message.Piece, reason string) error {
	header, err := p.EncodeHeader()
	if err != nil {
		// The body matters more than a foreign property that cannot be stored.
		bare := *p
		bare.Extra = nil
		if header, err = bare.EncodeHeader(); err != nil {
			return err
		}
	}
	return a.rejected.add(name, io.MultiReader(bytes.NewReader(header), bytes.NewReader(p.Body)), reason)
}

// recordRefusal announces a merged refusal too if a sender may be asking again.
func (a *Aggregator) recordRefusal(outcome Outcome, pieces int64, mayBeAsking bool) error {
	key := refusalKey{outcome.Properties.TransferID, outcome.Reason}
	head := outcome.Properties
	isKept := provenance.Of(head).Kept
	// Damage leaves a gap, which is a problem of its own. An old version of a kept source is none.
	isOpen := outcome.Kind != Damaged && (outcome.Kind != Superseded || !isKept)
	a.ledger.hasOpenRefusals = a.ledger.hasOpenRefusals || isOpen
	err := a.ledger.Exec(`INSERT INTO refusals VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, '', 0)
		ON CONFLICT DO UPDATE SET pieces = pieces + excluded.pieces, touched = excluded.touched, open = excluded.open`,
		key.id, key.reason, string(outcome.Kind), head.TargetName, pieces, a.ledger.now(), head.SourceHost, outcome.KeyID, atSourceOf(head), isOpen,
		sourceVersion(head))
	if err == nil && outcome.Kind != Damaged {
		err = a.stopAwaiting(key.id)
	}
	if err != nil {
		return err
	}
	outcome.Repeat = time.Since(a.refused[key]) < refusalsMerge
	if !outcome.Repeat {
		if len(a.refused) >= cacheSize {
			clear(a.refused)
		}
		a.refused[key] = time.Now()
	} else if !mayBeAsking {
		return nil
	}
	return a.announce(outcome)
}

// What a refusal's column at_source says of the file's source.
const (
	sourceUnknown = iota
	sourceAwaitsReceipt
	sourceKept
)

func atSourceOf(head *message.Piece) int {
	switch {
	case provenance.Of(head).Kept:
		return sourceKept
	case head.ReplyTo != "":
		return sourceAwaitsReceipt
	}
	return sourceUnknown
}

// setAside refuses a transfer and frees its id. That takes no room: its data stays
// where it is until exportRefused can turn it back into pieces.
func (a *Aggregator) setAside(t *transfer, outcome Outcome) error {
	a.change(t)
	t.stage = refused
	t.Waiting = outcome.Reason
	t.touched = a.ledger.now()
	a.exportAt = time.Now()
	// No id equals a blob.
	if err := a.ledger.Exec("UPDATE transfers SET id = CAST(key AS BLOB) WHERE key = ?", t.key); err != nil {
		return err
	}
	delete(a.refused, refusalKey{t.Head.TransferID, outcome.Reason})
	if err := a.recordRefusal(outcome, t.Held, true); err != nil || t.verified == "" {
		return err
	}
	// A sender that tries again and again must not fill the disk with copies.
	head := t.Head
	return cmp.Or(
		a.ledger.Exec("UPDATE refusals SET open = 0, spare = 1, touched = 0 WHERE open AND name = ? AND host = ? AND source_version = ? AND checksum = ? AND id != ?",
			head.TargetName, head.SourceHost, sourceVersion(head), t.verified, head.TransferID),
		a.ledger.Exec("UPDATE refusals SET checksum = ? WHERE id = ? AND reason = ?", t.verified, head.TransferID, outcome.Reason),
	)
}

// sourceVersion tells apart the files that come under one name, even if their pieces cannot be opened.
func sourceVersion(head *message.Piece) string {
	return fmt.Sprint(head.SourceName, " ", *cmp.Or(head.FileSize, new(int64)), " ", head.ModTime.UnixNano())
}

// closeRefusalsOf ends the problem of the refused transfers whose sender has sent the same
// file again, or a newer version of a kept one. A verified copy of what has landed is spare.
func (l *ledger) closeRefusalsOf(landed *transfer) error {
	if !l.hasOpenRefusals || landed.Plan.Skipped {
		return nil
	}
	head := landed.Head
	return l.Exec(`UPDATE refusals SET open = 0, spare = checksum = ? WHERE open AND name = ? AND host = ?
		AND (at_source = ? OR (at_source = ? AND source_version = ?))`,
		landed.Plan.Checksum, head.TargetName, head.SourceHost, sourceKept, sourceAwaitsReceipt, sourceVersion(head))
}

// forgetRefusals purges the old pieces that are spare: damaged ones of a transfer that has
// landed, second copies, and older versions of a kept source. It forgets a refusal once its pieces are gone.
func (a *Aggregator) forgetRefusals(before time.Time) error {
	if !a.exportAt.IsZero() {
		return nil // the copy that makes another spare may not be pieces yet
	}
	const isSpare = `spare OR (kind = 'superseded' AND at_source = ?2) OR
		(kind = 'damaged' AND EXISTS (SELECT 1 FROM transfers WHERE id = refusals.id AND stage = 'finished'))`
	spare := map[string]bool{}
	var oldIDs []string
	var id, name string
	var areAllSpare bool
	err := a.ledger.Each("SELECT id, name, min("+isSpare+") FROM refusals GROUP BY id HAVING max(touched) < ?1", sqlite.Args{before.UnixNano(), sourceKept}, func() error {
		oldIDs = append(oldIDs, id)
		if areAllSpare {
			spare[tagOf(id)] = true
			a.options.Logger.Info(fmt.Sprintf("purging what was set aside of %.300q (TransferId %.100s): another copy or a newer version is here", name, id))
		}
		return nil
	}, &id, &name, &areAllSpare)
	if err := cmp.Or(err, a.rejected.sweep(spare)); err != nil || len(oldIDs) == 0 {
		return err
	}
	present, err := tagsIn(a.rejected.folder)
	for _, id := range oldIDs {
		if err == nil && !present[tagOf(id)] {
			err = a.ledger.Exec("DELETE FROM refusals WHERE id = ?", id)
		}
	}
	return err
}
