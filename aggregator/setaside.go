package aggregator

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"time"

	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/piece/pack"
	"github.com/piecewise-mft/piecewise/internal/piece/provenance"
	"github.com/piecewise-mft/piecewise/internal/piece/targetname"
	"github.com/piecewise-mft/piecewise/message"
	"github.com/piecewise-mft/piecewise/seal"
)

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
	outcome := a.withReason(newOutcome(refusalKind(code), summary(&in.Piece), in.Origin), code, text)
	if err := a.rejectPiece(a.rejected.newName(outcome.Properties.TransferID), p, outcome.Reason); err != nil {
		return err
	}
	return a.recordRefusal(outcome, 1, in.IsLast())
}

// summary returns the few properties by which people can find a piece. It bounds their size,
// since the piece may break every limit.
func summary(p *message.Piece) *message.Piece {
	clip := func(text string) string { return text[:min(len(text), targetname.MaxLength)] }
	short := &message.Piece{
		TransferID: clip(p.TransferID), PieceNumber: p.PieceNumber, TotalPieceCount: p.TotalPieceCount,
		TargetName: clip(p.TargetName), SourceName: clip(p.SourceName), SourceHost: clip(p.SourceHost),
		FileSize: p.FileSize, ModTime: p.ModTime,
	}
	if p.Sealing != "" && p.TargetName == seal.TargetName {
		short.TargetName = "" // it could not be opened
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

// setAside refuses a transfer and frees its id. That takes no room: its data stays
// where it is until exportRefused can turn it back into pieces.
func (a *Aggregator) setAside(t *transfer, outcome Outcome) error {
	a.change(t)
	t.stage = refused
	t.Waiting = outcome.Reason
	t.touched = a.ledger.now()
	a.exportAt = time.Now()
	a.releaseDeltasOf(t)
	// The row's key as a blob is unique, and equals no id, since those are text.
	if err := a.ledger.Exec("UPDATE transfers SET id = CAST(key AS BLOB) WHERE key = ?", t.key); err != nil {
		return err
	}
	delete(a.refused, refusalKey{t.Head.TransferID, outcome.Reason})
	if err := a.recordRefusal(outcome, t.Held, true); err != nil || t.verified == "" {
		return err
	}
	// Earlier copies of the same content are now spare, so that a sender which tries again and
	// again does not fill the disk.
	head := t.Head
	err := a.ledger.Exec(`UPDATE refusals SET open = 0, spare = 1, touched = 0
		WHERE open AND name = ? AND host = ? AND source_version = ? AND checksum = ? AND id != ?`,
		t.sentName(), head.SourceHost, sourceVersion(head), t.verified, head.TransferID)
	if err != nil {
		return err
	}
	return a.ledger.Exec("UPDATE refusals SET checksum = ? WHERE id = ? AND reason = ?", t.verified, head.TransferID, outcome.Reason)
}
