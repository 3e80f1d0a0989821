package transmit

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/piecewise-mft/piecewise/internal/disk/durable"
	"github.com/piecewise-mft/piecewise/internal/piece/checksum"
	"github.com/piecewise-mft/piecewise/internal/piece/delta"
	"github.com/piecewise-mft/piecewise/internal/send/sendstate"
	"github.com/piecewise-mft/piecewise/message"
)

// signingSource shows a file's content to a signer as its pieces pass. What that
// writes is on the disk before the last piece is returned.
type signingSource struct {
	pieceSource
	signer io.WriteCloser
	save   func() error
}

func (s signingSource) Next() (*message.Piece, error) {
	piece, err := s.pieceSource.Next()
	if err != nil {
		return nil, err
	}
	_, _ = s.signer.Write(piece.Body[piece.RepeatedHeaderSize:]) // Close reports all failed writes
	if !piece.IsLast() {
		return piece, nil
	}
	if err := errors.Join(s.signer.Close(), s.save()); err != nil {
		return nil, fmt.Errorf("its signature cannot be kept: %w", err)
	}
	return piece, nil
}

// openSigning is open for a whole file whose signature is kept. That needs all of it read, even to resume.
func (x *Transmitter) openSigning(ctx context.Context, p Pass) (pieceSource, func(), error) {
	signature, err := x.Deltas.Create(p.Transfer.ID, sendstate.Pending)
	if err != nil {
		return nil, nil, err
	}
	p.Transfer = new(*p.Transfer)
	p.Transfer.Checkpoint = nil
	pieces, release, err := x.open(ctx, p)
	if err != nil {
		return nil, nil, errors.Join(err, signature.Close())
	}
	save := func() error { return x.Deltas.Save(p.Transfer.ID, sendstate.Pending) }
	return signingSource{pieces, delta.NewSigner(signature), save}, func() {
		release()
		_ = signature.Close() // it was synced, or is of no use
	}, nil
}

// Compare reads a new transfer's file, and keeps its signature and the recipe of its delta. It
// returns nil, with nothing read, if the base's signature cannot be used.
func (x *Transmitter) Compare(ctx context.Context, t *sendstate.Transfer, origin Origin, base *sendstate.Transfer) (*sendstate.Delta, error) {
	stored, signature, err := x.openSignature(base.ID)
	if err != nil {
		x.report.Log.Warn(fmt.Sprintf("%s goes whole: %s cannot be used: %v", t.Template.SourceName, x.Deltas.Path(base.ID, sendstate.Signature), err))
		return nil, nil
	}
	defer stored.Close()
	found, err := x.compare(ctx, Pass{Transfer: t, Origin: origin, Wanted: From(1)}, signature)
	if err != nil {
		x.Deltas.Forget(t.ID)
		return nil, err
	}
	algorithm, _ := checksum.Parse(base.Cut.Checksum) // the settings were validated
	found.Base = delta.Base{Size: signature.FileSize(), Algorithm: algorithm, Checksum: base.Checksum, TransferID: base.ID}.String()
	return found, nil
}

func (x *Transmitter) openSignature(id string) (*os.File, *delta.Signature, error) {
	stored, err := os.Open(x.Deltas.Path(id, sendstate.Signature))
	if err != nil {
		return nil, nil, err
	}
	size, err := stored.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, nil, errors.Join(err, stored.Close())
	}
	signature, err := delta.ReadSignature(stored, size)
	if err != nil {
		return nil, nil, errors.Join(err, stored.Close())
	}
	return stored, signature, nil
}

// compare goes through the pieces that the whole file would have, so that it gets the same checks.
func (x *Transmitter) compare(ctx context.Context, p Pass, base *delta.Signature) (*sendstate.Delta, error) {
	signature, err := x.Deltas.Create(p.Transfer.ID, sendstate.Pending)
	if err != nil {
		return nil, err
	}
	defer signature.Close()
	recipe, err := x.Deltas.Create(p.Transfer.ID, sendstate.Recipe)
	if err != nil {
		return nil, err
	}
	defer recipe.Close()
	whole, release, err := x.open(ctx, p)
	if err != nil {
		return nil, err
	}
	defer release()
	comparer := delta.NewComparer(base, signature, recipe)
	if p.Origin.IsCopyForDelta {
		comparer.OnCopy = freeing(p.Origin.Copy)
	}
	pieces := signingSource{whole, comparer, func() error { return x.Deltas.Save(p.Transfer.ID, sendstate.Pending, sendstate.Recipe) }}
	for {
		piece, err := pieces.Next()
		if err != nil {
			return nil, err
		}
		if piece.IsLast() {
			found := &sendstate.Delta{Size: comparer.DeltaSize(), FileSize: *piece.FileSize, Checksum: piece.Checksum, Encoding: piece.SourceEncoding}
			return found, p.Origin.CheckUnchanged(ctx, p.Transfer)
		}
	}
}

// freeing returns a function that gives the disk back stretches of a file, once neighbours add up to enough for a call.
func freeing(file *os.File) func(start, end int64) {
	const enough = 1 << 20
	var from, to int64
	return func(start, end int64) {
		if start != to {
			from = start
		}
		to = end
		if whole := to - to%durable.Alignment; whole-from >= enough {
			durable.Free(file, from, whole-from)
			from = whole
		}
	}
}
