package aggregator

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/piecewise-mft/piecewise/internal/compression"
	"github.com/piecewise-mft/piecewise/internal/seal"
	"github.com/piecewise-mft/piecewise/internal/targetname"
	"github.com/piecewise-mft/piecewise/message"
)

// The pieces of a transfer that are refused for one reason make one outcome, and
// another after this long.
const refusalsMerge = time.Minute

type refusalKey struct{ id, reason string }

// SetAside keeps something from a queue that is no piece at all, as it was
// stored. Origin names it for people.
func (a *Aggregator) SetAside(stored io.Reader, origin string, reason error) error {
	outcome := Outcome{Kind: Damaged, Properties: &message.Piece{}, Reason: fmt.Sprintf("%.300q: %v", origin, reason)}
	if err := a.rejected.add(stored, outcome.Reason); err != nil {
		return err
	}
	return a.recordRefusal(outcome, 1, false)
}

func (a *Aggregator) refusePiece(p *message.Piece, in *arrival, reason error) error {
	outcome := Outcome{Kind: Refused, Properties: summary(p), KeyID: in.keyID, Reason: reason.Error()}
	if errors.Is(reason, message.ErrCorrupt) {
		outcome.Kind, outcome.Reason = Damaged, fmt.Sprintf("piece %d: %v", p.PieceNumber, reason)
	}
	if err := a.rejectPiece(p, outcome.Reason); err != nil {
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
	if message.IsReplyToken(p.ReplyTo) {
		short.ReplyTo = p.ReplyTo
	}
	return short
}

func (a *Aggregator) rejectPiece(p *message.Piece, reason string) error {
	header, err := p.EncodeHeader()
	if err != nil {
		// The body matters more than a foreign property that cannot be stored.
		bare := *p
		bare.Extra = nil
		if header, err = bare.EncodeHeader(); err != nil {
			return err
		}
	}
	return a.rejected.add(io.MultiReader(bytes.NewReader(header), bytes.NewReader(p.Body)), reason)
}

// recordRefusal announces a merged refusal too if a sender may be asking again.
func (a *Aggregator) recordRefusal(outcome Outcome, pieces int64, mayBeAsking bool) error {
	key := refusalKey{outcome.Properties.TransferID, outcome.Reason}
	err := a.ledger.Exec(`INSERT INTO refusals VALUES (?, ?, ?, ?, ?, ?)
		ON CONFLICT DO UPDATE SET pieces = pieces + excluded.pieces, touched = excluded.touched`,
		key.id, key.reason, string(outcome.Kind), outcome.Properties.TargetName, pieces, a.ledger.now())
	if err != nil {
		return err
	}
	if outcome.Repeat = time.Since(a.refused[key]) < refusalsMerge; !outcome.Repeat {
		if len(a.refused) >= cacheSize {
			clear(a.refused)
		}
		a.refused[key] = time.Now()
	} else if !mayBeAsking {
		return nil
	}
	return a.announce(outcome)
}

// setAside turns what a transfer holds back into pieces, and forgets its id.
func (a *Aggregator) setAside(t *transfer, outcome Outcome) error {
	_ = os.Chmod(a.path(t, stagedFile), 0o600) // it may have its target's mode already
	var stagedAt int64
	err := a.ledger.eachPiece(t, 0, func(held heldPiece) (bool, error) {
		path, offset := a.path(t, parkedFile), held.parkedAt
		if held.number <= t.Staged {
			path, offset = a.path(t, stagedFile), stagedAt
			stagedAt += held.size
		}
		p, err := a.rebuild(t, held, path, offset)
		if errors.Is(err, os.ErrNotExist) || errors.Is(err, io.EOF) {
			return true, nil // see checkStaged
		} else if err != nil {
			return false, err
		}
		if len(a.rejected.unsynced) >= maxChanged {
			if err := a.rejected.sync(); err != nil {
				return false, err
			}
		}
		return true, a.rejectPiece(p, outcome.Reason)
	})
	if err != nil {
		return err
	}
	a.change(t)
	t.stage = dropped
	a.release(t)
	if err := a.ledger.drop(t); err != nil {
		return err
	}
	delete(a.refused, refusalKey{t.Head.TransferID, outcome.Reason})
	return a.recordRefusal(outcome, t.Held, true)
}

// rebuild makes a piece that stands for the one that came, and is as secret.
func (a *Aggregator) rebuild(t *transfer, held heldPiece, path string, offset int64) (*message.Piece, error) {
	p := *t.Head
	if p.PieceNumber = held.number; p.IsLast() {
		p.Priority = 1
	}
	if held.size > 0 {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		if err := readBody(&p, io.NewSectionReader(file, offset, held.size), t.Compressed); err != nil {
			return nil, err
		}
	}
	p.PieceHash = message.HashBody(p.Body)
	if t.KeyID == "" || len(a.keys) == 0 {
		return &p, nil
	}
	key, found := seal.Find(a.keys, t.KeyID)
	if !found {
		key = a.keys[0]
	}
	return &p, a.sealer.Seal(&p, key)
}

// readBody compresses what came compressed, so that it needs no more memory than it did.
func readBody(p *message.Piece, content *io.SectionReader, compress bool) (err error) {
	if _, err := content.ReadAt(make([]byte, 1), content.Size()-1); err != nil {
		return err
	}
	if compress {
		p.Compression = compression.Zstd
		if p.Body, err = compression.Frame(content); err != nil || int64(len(p.Body)) < content.Size() {
			return err
		}
	}
	p.Compression, p.Body = "", make([]byte, content.Size())
	_, err = content.ReadAt(p.Body, 0)
	return err
}
