// Package resend repairs transfers across an air gap, from a receiver's status. Only the
// sender's own state says which file a transfer is of.
package resend

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync/atomic"

	"github.com/piecewise-mft/piecewise/internal/carrier"
	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/option"
	"github.com/piecewise-mft/piecewise/internal/piece/pack"
	"github.com/piecewise-mft/piecewise/internal/piece/ranges"
	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/send/input"
	"github.com/piecewise-mft/piecewise/internal/send/sendstate"
	"github.com/piecewise-mft/piecewise/internal/send/transmit"
	"github.com/piecewise-mft/piecewise/internal/source"
	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/store/locate"
	"github.com/piecewise-mft/piecewise/queue"
)

// Options are the flags of the resend command.
type Options struct {
	To, State, KeyFile string
}

type resender struct {
	*report.Reporter
	options     Options
	state       *sendstate.State
	to          carrier.Queue
	publisher   queue.Publisher
	transmitter *transmit.Transmitter
}

// Run publishes the missing pieces again.
func Run(ctx context.Context, options Options, gaps []Gap, output report.Output) (err error) {
	r := &resender{options: options}
	if r.Reporter, err = report.New(output, ""); err != nil {
		return err
	}
	if len(gaps) == 0 {
		r.Summary("no piece is missing")
		return nil
	}
	var keys pack.Keys
	if options.KeyFile != "" {
		if keys, err = pack.LoadKeys(nil, options.KeyFile); err != nil {
			return err
		}
	}
	r.transmitter = transmit.New(r.Reporter, keys, 0)
	if r.state, err = sendstate.Open(ctx, options.State, r.Log); err != nil {
		return err
	}
	defer r.state.Close()
	if r.to, err = carrier.Open(options.To, queue.Options{Logger: r.Log}); err != nil {
		return err
	}
	if r.publisher, err = r.to.Publisher(ctx); err != nil {
		return err
	}
	defer r.publisher.Close()
	for _, gap := range gaps {
		if err := r.fill(ctx, gap); err != nil {
			return err
		}
	}
	return r.Verdict()
}

// fill reports on one transfer. It fails only if no other can be resent either.
func (r *resender) fill(ctx context.Context, gap Gap) error {
	t, err := sendstate.Get(ctx, r.state, func(tx sendstate.Tx) (*sendstate.Transfer, error) { return tx.ByID(gap.TransferID) })
	if err != nil {
		return err
	}
	event := report.Event{Kind: report.FileRefused, TransferID: gap.TransferID, Queue: r.to.String(), Missing: gap.Missing.String()}
	if t == nil {
		r.Fail(event, "the transfer %.100q is unknown to the state in %s: give the --state that it was sent with, or send the file again", gap.TransferID, r.options.State)
		return nil
	}
	event.TargetName = t.Template.TargetName
	count, err := r.publish(ctx, t, gap.Missing)
	if carrier.IsError(err) || ctx.Err() != nil {
		return errors.Join(err, ctx.Err())
	}
	if source.IsGoneOrChanged(err) {
		err = fault.Errorf(fault.Changed, "it has changed or gone since it was sent: send the whole file again")
	}
	if err != nil {
		event.ReasonCode = source.CodeOf(err)
		r.Fail(event, "%s was not resent: %v", t.Template.SourceName, err)
		return nil
	}
	event.Kind = report.PiecesResent
	r.Done(event, "resent %s of %s to %s (%.200s)", report.Count(count, "piece"), t.Template.SourceName, r.to, gap.Missing)
	return nil
}

// publish returns how many pieces the queue has confirmed.
func (r *resender) publish(ctx context.Context, t *sendstate.Transfer, wanted ranges.Set) (int64, error) {
	if t.Location == option.Stdin {
		return 0, errors.New("it came from standard input, which is not kept: send it again")
	}
	last := wanted[len(wanted)-1]
	isPastEnd := last.First > t.Total || (last.Last > t.Total && last.Last != ranges.Open)
	if t.Total > 0 && isPastEnd {
		return 0, fmt.Errorf("pieces %.200s are asked for, but it has only %d", wanted, t.Total)
	}
	from, err := openSent(ctx, t)
	if err != nil {
		return 0, err
	}
	defer from.Close()

	var count atomic.Int64
	var failure atomic.Pointer[error]
	done := func(_ sendstate.Progress, err error) {
		count.Add(1)
		if err != nil {
			failure.Store(&err)
		}
	}
	pass := transmit.Pass{Transfer: t, Origin: transmit.Origin{Store: from}, Wanted: wanted, Publisher: r.publisher, Done: done}
	if err := r.transmitter.Transmit(ctx, pass); err != nil {
		return 0, err
	}
	if err := r.publisher.Flush(ctx); err != nil {
		return 0, carrier.Error{Err: err}
	}
	if failed := failure.Load(); failed != nil {
		return 0, fault.Mark(fault.QueueRefused, *failed)
	}
	return count.Load(), nil
}

// openSent opens the store that holds what a transfer has sent: its archive's, or else its
// source's. It points the transfer at the copy there.
func openSent(ctx context.Context, t *sendstate.Transfer) (store.Store, error) {
	if t.Archive != "" {
		archive, object, err := input.OpenArchived(ctx, t)
		if err == nil {
			t.File.Object = object
			t.Checkpoint = nil
		}
		if !errors.Is(err, fs.ErrNotExist) {
			return archive, err
		}
	}
	location, err := locate.Parse(t.Location)
	if err != nil {
		return nil, err
	}
	return location.Open(ctx)
}
