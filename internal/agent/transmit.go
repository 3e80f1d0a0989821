package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"golang.org/x/time/rate"

	"github.com/piecewise-mft/piecewise/internal/piece/checksum"
	"github.com/piecewise-mft/piecewise/internal/piece/compression"
	"github.com/piecewise-mft/piecewise/internal/piece/provenance"
	"github.com/piecewise-mft/piecewise/internal/piece/ranges"
	"github.com/piecewise-mft/piecewise/internal/send/sendstate"
	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/iterator"
	"github.com/piecewise-mft/piecewise/message"
	"github.com/piecewise-mft/piecewise/queue"
	"github.com/piecewise-mft/piecewise/seal"
)

// A sender that was idle may catch up for this share of a second.
const burstsPerSecond = 20

// transmitter cuts, packs and publishes pieces. It is for one goroutine.
type transmitter struct {
	*reporter
	keys       []seal.Key
	limiter    *rate.Limiter // nil without a rate
	compressor compression.Compressor
	sealer     seal.Sealer
	stall      *stallTimer // nil if a queue may keep it waiting for ever
}

func newLimiter(bytesPerSecond int64) *rate.Limiter {
	if bytesPerSecond == 0 {
		return nil
	}
	limiter := rate.NewLimiter(rate.Limit(bytesPerSecond), int(max(bytesPerSecond/burstsPerSecond, 1)))
	limiter.AllowN(time.Now(), limiter.Burst())
	return limiter
}

// stallTimer ends a run whose queue keeps it waiting for too long at a stretch.
type stallTimer struct {
	limit time.Duration
	abort context.CancelCauseFunc
}

func (t *stallTimer) start() (stop func()) {
	if t == nil {
		return func() {}
	}
	timer := time.AfterFunc(t.limit, func() {
		t.abort(fmt.Errorf("timed out: --wait-timeout of %v ran out while the queue took no more pieces: check the receiver, then run the same command again to go on", t.limit))
	})
	return func() { timer.Stop() }
}

// origin is where a transfer's bytes come from: a store, or else only open.
type origin struct {
	store   store.Store
	isLocal bool
	// open, if set, reads the source from its start.
	open func(context.Context) (io.ReadCloser, error)
}

// pass is one run over a transfer's source, which publishes the wanted pieces.
type pass struct {
	transfer  *sendstate.Transfer
	origin    origin
	wanted    ranges.Set
	publisher queue.Publisher
	// done hears of each piece: the progress that its confirm makes, or its failure.
	done func(sendstate.Progress, error)
	// isLost says that a piece has failed, so that the rest is not worth sending.
	isLost func() bool
	// follows is added to what the pieces say of their source.
	follows provenance.Facts
}

// queueError is a failure of the queue as a whole, not of one file.
type queueError struct{ error }

func (e queueError) Unwrap() error { return e.error }

func isQueueError(err error) bool {
	_, is := errors.AsType[queueError](err)
	return is
}

func isChanged(err error) bool {
	return errors.Is(err, store.ErrChanged) || errors.Is(err, iterator.ErrSourceChanged)
}

func (x *transmitter) transmit(ctx context.Context, p pass) error {
	t := p.transfer
	if t.File.IsFolder() {
		piece := folderPiece(t)
		return x.publish(ctx, p, piece, sendstate.Progress{Total: 1, Confirmed: 1, Checksum: piece.Checksum})
	}
	if t.Sequence != 0 { // it comes from the state, so its file was described a while ago
		if err := p.checkUnchanged(ctx); err != nil {
			return err
		}
	}
	pieces, closeSource, err := x.open(ctx, p)
	if err != nil {
		return err
	}
	defer closeSource()
	defer context.AfterFunc(ctx, func() { _ = pieces.Close() })()
	defer pieces.Close()
	defer x.Bars.Remove(t.ID)
	for last := p.wanted[len(p.wanted)-1].Last; p.isLost == nil || !p.isLost(); {
		piece, err := pieces.Next()
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case piece.PieceNumber > last:
			return nil
		case p.wanted.Has(piece.PieceNumber):
			if err := x.offer(ctx, p, piece, pieces); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p pass) checkUnchanged(ctx context.Context) error {
	if p.origin.store == nil {
		return nil
	}
	return store.Unchanged(ctx, p.origin.store, p.transfer.File.Object)
}

func (x *transmitter) offer(ctx context.Context, p pass, piece *message.Piece, pieces *iterator.Iterator) error {
	progress := sendstate.Progress{Total: piece.TotalPieceCount, Confirmed: piece.PieceNumber}
	if piece.IsLast() {
		// Without its last piece, a mix of two versions can never land.
		if err := p.checkUnchanged(ctx); err != nil {
			return err
		}
		progress.Checksum = piece.Checksum
	} else {
		progress.Checkpoint = pieces.Checkpoint()
	}
	x.Bars.Show(piece, p.transfer.File.Size)
	return x.publish(ctx, p, piece, progress)
}

// open reads a local file from its start even to resume it, so that the checksum is
// of what the file holds now. Elsewhere, and for the last piece alone, a checkpoint
// spares that.
func (x *transmitter) open(ctx context.Context, p pass) (pieces *iterator.Iterator, closeSource func(), err error) {
	t := p.transfer
	options := t.Options()
	p.follows.AddTo(&options.Template)
	options.Warn = func(warning string) { x.warn("%s: %s", t.Template.SourceName, warning) }
	first := p.wanted[0].First
	resumes := p.origin.open == nil && len(t.Checkpoint) > 0 &&
		((first == t.Total && t.Confirmed == t.Total) || (first == t.Confirmed+1 && !p.origin.isLocal))
	if p.origin.isLocal && !resumes {
		pieces, err = iterator.Open(t.File.Key, options)
		return pieces, func() {}, err
	}
	var content io.ReadCloser
	var offset int64
	if resumes {
		offset, err = iterator.CheckpointOffset(t.Checkpoint)
	}
	if err == nil && p.origin.open != nil {
		content, err = p.origin.open(ctx)
	} else if err == nil {
		content, err = p.origin.store.Open(ctx, t.File.Object, offset)
	}
	if err != nil {
		return nil, nil, err
	}
	if p.origin.store != nil {
		options.Template.FileSize = &t.File.Size
	}
	if resumes {
		pieces, err = iterator.Resume(content, options, t.Checkpoint)
	} else {
		pieces, err = iterator.New(content, options)
	}
	if err != nil {
		return nil, nil, errors.Join(err, content.Close())
	}
	return pieces, func() { _ = content.Close() }, nil
}

func folderPiece(t *sendstate.Transfer) *message.Piece {
	piece := *t.Template
	algorithm, _ := checksum.Parse(t.Cut.Checksum) // the settings were validated
	piece.PieceNumber = 1
	piece.TotalPieceCount = 1
	piece.Priority = 1
	piece.FormatVersion = message.FormatVersion
	piece.FileSize = new(int64)
	piece.PieceHash = message.HashBody(nil)
	piece.ChecksumAlgorithm = string(algorithm)
	piece.Checksum = checksum.Hex(algorithm.New())
	return &piece
}

func (x *transmitter) publish(ctx context.Context, p pass, piece *message.Piece, progress sendstate.Progress) error {
	content := int64(len(piece.Body))
	if err := x.pack(p.transfer, piece); err != nil {
		return err
	}
	for left := len(piece.Body); x.limiter != nil && left > 0; left -= x.limiter.Burst() {
		if err := x.limiter.WaitN(ctx, min(left, x.limiter.Burst())); err != nil {
			<-ctx.Done() // it fails only because the context is about to end
			return ctx.Err()
		}
	}
	defer x.stall.start()()
	err := p.publisher.Publish(ctx, piece, func(err error) {
		if err == nil {
			x.metrics.AddBytes(content)
		}
		p.done(progress, err)
	})
	if err != nil {
		return queueError{err}
	}
	return nil
}

func (x *transmitter) pack(t *sendstate.Transfer, piece *message.Piece) error {
	if t.Compress {
		if err := x.compressor.Compress(piece); err != nil {
			return err
		}
		if piece.Compression != "" {
			piece.PieceHash = message.HashBody(piece.Body)
		}
	}
	if t.KeyID == "" {
		return nil
	}
	if len(x.keys) == 0 {
		return errors.New("it was sent sealed: give --key-file")
	}
	if len(piece.Body)+seal.Overhead > message.MaxBodySize {
		return fmt.Errorf("a sealed piece would exceed %s: lower --count", size(message.MaxBodySize))
	}
	return x.sealer.Seal(piece, x.keys[0])
}
