package transmit

import (
	"context"
	"errors"
	"io"

	"github.com/piecewise-mft/piecewise/internal/send/sendstate"
	"github.com/piecewise-mft/piecewise/message"
)

// pieceSource gives a transfer's pieces in order, as an iterator.Iterator does.
type pieceSource interface {
	Next() (*message.Piece, error)
	Checkpoint() []byte
}

// Cursor makes a pass piece by piece, so that other transfers can go between.
type Cursor struct {
	transmitter *Transmitter
	pass        Pass
	// pieces is nil for an empty folder.
	pieces  pieceSource
	release func()
	read    int64
}

// Begin opens a pass's source. The context must last until the cursor is closed.
func (x *Transmitter) Begin(ctx context.Context, p Pass) (*Cursor, error) {
	t := p.Transfer
	c := &Cursor{transmitter: x, pass: p, release: func() {}}
	if t.File.IsFolder() {
		return c, nil
	}
	// The file was described a while ago if it comes from the state, or has waited in line. A small
	// one that has changed costs less than the look.
	if t.Sequence != 0 || t.File.Size > worthALook {
		if err := p.Origin.CheckUnchanged(ctx, t); err != nil {
			return nil, err
		}
	}
	var err error
	switch {
	case t.Delta != nil:
		c.pieces, c.release, err = x.openDelta(ctx, p)
	case t.Signs && t.Stage == sendstate.Sending:
		c.pieces, c.release, err = x.openSigning(ctx, p)
	default:
		c.pieces, c.release, err = x.open(ctx, p)
	}
	if err != nil {
		return nil, err
	}
	return c, nil
}

const worthALook = 16 << 20

// Step reads the next piece, and publishes it if it is wanted. Its errors are those of Transmit.
func (c *Cursor) Step(ctx context.Context) (isDone bool, err error) {
	p := c.pass
	if c.pieces == nil {
		piece := folderPiece(p.Transfer)
		return true, c.transmitter.publish(ctx, p, piece, sendstate.Progress{Total: 1, Confirmed: 1, Checksum: piece.Checksum})
	}
	if p.HasFailed != nil && p.HasFailed() {
		return true, nil
	}
	piece, err := c.pieces.Next()
	switch {
	case ctx.Err() != nil:
		return true, ctx.Err()
	case errors.Is(err, io.EOF):
		return true, nil
	case err != nil:
		return true, err
	case piece.PieceNumber > p.Wanted[len(p.Wanted)-1].Last:
		return true, nil
	}
	c.read += int64(len(piece.Body))
	isLast := piece.IsLast()
	if isLast && p.IsCancelled != nil && p.IsCancelled() {
		return true, nil
	}
	if p.Wanted.Has(piece.PieceNumber) {
		return isLast, c.transmitter.offer(ctx, p, piece, c.pieces)
	}
	return isLast, nil
}

// Left returns about how many bytes are still to be read.
func (c *Cursor) Left() int64 { return max(c.pass.Transfer.File.Size-c.read, 0) }

// Close releases the source.
func (c *Cursor) Close() {
	c.transmitter.report.Progress.Remove(c.pass.Transfer.ID)
	c.release()
}
