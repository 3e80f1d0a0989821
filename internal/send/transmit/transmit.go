// Package transmit cuts a transfer's source into pieces, packs them and publishes them.
package transmit

import (
	"context"
	"fmt"

	"github.com/piecewise-mft/piecewise/internal/carrier"
	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/piece/checksum"
	"github.com/piecewise-mft/piecewise/internal/piece/notice"
	"github.com/piecewise-mft/piecewise/internal/piece/pack"
	"github.com/piecewise-mft/piecewise/internal/piece/provenance"
	"github.com/piecewise-mft/piecewise/internal/piece/ranges"
	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/send/pace"
	"github.com/piecewise-mft/piecewise/internal/send/sendstate"
	"github.com/piecewise-mft/piecewise/internal/text/optionname"
	"github.com/piecewise-mft/piecewise/iterator"
	"github.com/piecewise-mft/piecewise/message"
	"github.com/piecewise-mft/piecewise/queue"
)

// Transmitter is for one goroutine.
type Transmitter struct {
	// Watchdog, if set, bounds each wait for a queue.
	Watchdog *Watchdog
	// Deltas must be set for transfers that sign or are deltas.
	Deltas sendstate.Deltas

	report *report.Reporter
	keys   pack.Keys
	packer *pack.Packer
	pacer  pace.Pacer
}

// New returns a transmitter that seals with the first key. A rate of 0 is no limit.
func New(reporter *report.Reporter, keys pack.Keys, bytesPerSecond int64, periods ...pace.Period) *Transmitter {
	rates := pace.Rates{Usual: bytesPerSecond, Periods: periods}
	return &Transmitter{report: reporter, keys: keys, packer: pack.NewPacker(keys), pacer: pace.Pacer{Rates: rates}}
}

// Pass is one run over a transfer's source, which publishes the wanted pieces.
type Pass struct {
	Transfer  *sendstate.Transfer
	Origin    Origin
	Wanted    ranges.Set
	Publisher queue.Publisher
	// Done is called for each piece, with the progress that its confirm makes or with its failure.
	Done func(sendstate.Progress, error)
	// HasFailed, if set, says that a piece has failed, so that the rest is not worth sending.
	HasFailed func() bool
	// IsCancelled, if set, is asked once the last piece has been read, and can keep that back.
	IsCancelled func() bool
	// Follows is added to what the pieces say of their source.
	Follows provenance.Facts
}

// From returns the numbers of a piece and all after it.
func From(first int64) ranges.Set { return ranges.Set{{First: first, Last: ranges.Open}} }

// Transmit makes a pass. A carrier.Error is the queue's, and any other error the file's.
func (x *Transmitter) Transmit(ctx context.Context, p Pass) error {
	cursor, err := x.Begin(ctx, p)
	if err != nil {
		return err
	}
	defer cursor.Close()
	for {
		if isDone, err := cursor.Step(ctx); isDone || err != nil {
			return err
		}
	}
}

// Cancel returns once the queue has the notice that a transfer was cancelled.
func (x *Transmitter) Cancel(ctx context.Context, t *sendstate.Transfer, publisher queue.Publisher) error {
	piece := notice.Cancel(t.Template)
	if err := x.pack(t, piece); err != nil {
		return err
	}
	return queue.PublishAll(ctx, publisher, piece)
}

// CountPieces returns how many pieces a new transfer would have. It publishes none.
func (x *Transmitter) CountPieces(ctx context.Context, t *sendstate.Transfer, origin Origin) (int64, error) {
	if t.File.IsFolder() {
		return 1, nil
	}
	pieces, release, err := x.open(ctx, Pass{Transfer: t, Origin: origin, Wanted: From(1)})
	if err != nil {
		return 0, err
	}
	defer release()
	total := pieces.Total()
	for total == 0 {
		piece, err := pieces.Next()
		if err != nil {
			return 0, err
		}
		total = piece.TotalPieceCount
	}
	return total, nil
}

// open returns the pieces of a pass. A read that blocks ends with the context.
func (x *Transmitter) open(ctx context.Context, p Pass) (pieces *iterator.Iterator, release func(), err error) {
	t := p.Transfer
	options := t.Options()
	p.Follows.AddTo(&options.Template)
	options.Warn = func(warning string) { x.report.Log.Warn(t.Template.SourceName + ": " + warning) }
	pieces, content, err := p.Origin.open(ctx, t, options, p.Wanted[0].First)
	if err != nil {
		return nil, nil, err
	}
	stop := context.AfterFunc(ctx, func() { _ = pieces.Close() })
	return pieces, func() {
		// Both were only read.
		_ = pieces.Close()
		stop()
		if content != nil {
			_ = content.Close()
		}
	}, nil
}

func (x *Transmitter) offer(ctx context.Context, p Pass, piece *message.Piece, pieces pieceSource) error {
	progress := sendstate.Progress{Total: piece.TotalPieceCount, Confirmed: piece.PieceNumber}
	if piece.IsLast() {
		// Without its last piece, a mix of two versions can never land.
		if err := p.Origin.CheckUnchanged(ctx, p.Transfer); err != nil {
			return err
		}
		if p.Transfer.Signs {
			if err := x.Deltas.Finish(p.Transfer.ID); err != nil {
				return err
			}
		}
		progress.Checksum = piece.Checksum
	} else {
		progress.Checkpoint = pieces.Checkpoint()
	}
	x.report.Progress.Show(piece, p.Transfer.File.Size)
	return x.publish(ctx, p, piece, progress)
}

func folderPiece(t *sendstate.Transfer) *message.Piece {
	algorithm, _ := checksum.Parse(t.Cut.Checksum) // the settings were validated
	piece := message.Single(*t.Template, nil)
	piece.FileSize = new(int64)
	piece.ChecksumAlgorithm = string(algorithm)
	piece.Checksum = checksum.Hex(algorithm.New())
	return piece
}

func (x *Transmitter) publish(ctx context.Context, p Pass, piece *message.Piece, progress sendstate.Progress) error {
	content := int64(len(piece.Body))
	if err := x.pack(p.Transfer, piece); err != nil {
		return err
	}
	if err := x.pacer.Wait(ctx, len(piece.Body)); err != nil {
		return err
	}
	stop := x.Watchdog.Start()
	defer stop()
	err := p.Publisher.Publish(ctx, piece, func(err error) {
		if err == nil {
			x.report.AddBytes(content)
		}
		p.Done(progress, err)
	})
	if err != nil {
		return carrier.Error{Err: err}
	}
	return nil
}

// pack seals with the first key, even a transfer that was begun with another.
func (x *Transmitter) pack(t *sendstate.Transfer, piece *message.Piece) error {
	options := pack.Options{Compress: t.Compress}
	if t.KeyID != "" {
		if x.keys.IsEmpty() {
			return fault.Errorf(fault.WrongKey, "it was sent sealed: give --key-file, or --identity and --recipient")
		}
		options.KeyID = x.keys.First()
	}
	err := x.packer.Pack(piece, options)
	if fault.CodeOf(err) == fault.QueueRefused {
		return fmt.Errorf("%w: lower %s", err, optionname.Of("count"))
	}
	return err
}
