// Package resend repairs transfers across an air gap, from a receiver's status. Only the
// sender's own state says which file a transfer is of.
package resend

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync/atomic"

	"github.com/piecewise-mft/piecewise/internal/carrier"
	"github.com/piecewise-mft/piecewise/internal/disk/durable"
	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/option"
	"github.com/piecewise-mft/piecewise/internal/piece/fileinfo"
	"github.com/piecewise-mft/piecewise/internal/piece/provenance"
	"github.com/piecewise-mft/piecewise/internal/piece/ranges"
	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/send/input"
	"github.com/piecewise-mft/piecewise/internal/send/sendstate"
	"github.com/piecewise-mft/piecewise/internal/send/transmit"
	"github.com/piecewise-mft/piecewise/internal/source"
	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/store/locate"
	"github.com/piecewise-mft/piecewise/internal/text/optionname"
	"github.com/piecewise-mft/piecewise/queue"
)

// Options say who resends, and where to.
type Options struct {
	Senders []Sender
	// To takes all the pieces. Without it, each goes to the queue that its transfer went to.
	To string
}

type resender struct {
	*report.Reporter
	senders []*sender
	to      *carrier.Queue
	// publishers are by their queue's identity.
	publishers map[string]queue.Publisher
	passedOver int64
}

// Run publishes the missing pieces again. It passes over the transfers of other senders.
func Run(ctx context.Context, options Options, lacking Report, output report.Output) (err error) {
	r := &resender{publishers: map[string]queue.Publisher{}}
	if r.Reporter, err = report.New(output, ""); err != nil {
		return err
	}
	if lacking.transfers() == 0 {
		r.Summary("no piece is missing")
		return nil
	}
	defer r.close()
	if err := r.open(ctx, options, output); err != nil {
		return err
	}
	for _, gap := range lacking.Gaps {
		if err := r.fill(ctx, gap); err != nil {
			return err
		}
	}
	for _, lost := range lacking.Lost {
		if err := r.sendLost(ctx, lost); err != nil {
			return err
		}
	}
	switch {
	case r.passedOver == lacking.transfers():
		r.Log.Warn(fmt.Sprintf("nothing was resent: no transfer in the report is this sender's. If one should be, give the %s and the keys that it was sent with", optionname.Of("state")))
	case r.passedOver > 0:
		r.Summary("passed over %s of other senders", report.Count(r.passedOver, "transfer"))
	}
	verdict := r.Verdict()
	for _, s := range r.senders {
		verdict = cmp.Or(verdict, s.Verdict())
	}
	return verdict
}

func (r *resender) open(ctx context.Context, options Options, output report.Output) error {
	for _, settings := range options.Senders {
		if !sendstate.Exists(settings.State) {
			continue
		}
		s, err := openSender(ctx, settings, output)
		r.senders = append(r.senders, s)
		if err != nil {
			return err
		}
	}
	if len(r.senders) == 0 {
		return fmt.Errorf("the transfers are unknown to the state in %s, which no sender has used: give the %s that they were sent with, or send the files again",
			options.Senders[0].State, optionname.Of("state"))
	}
	if options.To == "" {
		return nil
	}
	to, err := r.senders[0].openQueue(options.To)
	r.to = &to
	return err
}

func (r *resender) close() {
	for _, publisher := range r.publishers {
		_ = publisher.Close() // it was flushed
	}
	for _, s := range r.senders {
		s.close()
	}
}

// publisherFor returns where a transfer's pieces go.
func (r *resender) publisherFor(ctx context.Context, t *owned) (queue.Publisher, carrier.Queue, error) {
	q, _ := t.by.queueOf(t.Transfer)
	if r.to != nil {
		q = *r.to
	}
	if r.publishers[q.Identity] == nil {
		publisher, err := q.Publisher(ctx)
		if err != nil {
			return nil, q, err
		}
		r.publishers[q.Identity] = publisher
	}
	return r.publishers[q.Identity], q, nil
}

// findOwner returns nil for a transfer that is not to be resent, and reports or counts that.
func (r *resender) findOwner(ctx context.Context, id string) (*owned, error) {
	t, err := findOwner(ctx, r.senders, id)
	if errors.Is(err, errSeveralSenders) {
		r.Fail(report.Event{Kind: report.FileRefused, TransferID: id, ReasonCode: fault.WrongKey}, "%v", err)
		return nil, nil
	}
	if t == nil && err == nil {
		r.passedOver++
	}
	return t, err
}

func (r *resender) fill(ctx context.Context, gap Gap) error {
	t, err := r.findOwner(ctx, gap.TransferID)
	if t == nil {
		return err
	}
	if gap.LacksBase && t.Delta != nil {
		return r.sendWhole(ctx, t)
	}
	_, err = r.publishGap(ctx, t, gap.Missing)
	return err
}

// publishGap reports on one transfer, and returns how many pieces it has resent. It fails only if no other can be resent either.
func (r *resender) publishGap(ctx context.Context, t *owned, missing ranges.Set) (int64, error) {
	publisher, to, err := r.publisherFor(ctx, t)
	if err != nil {
		return 0, err
	}
	event := eventOf(t.Transfer, missing, to)
	count, err := t.by.publish(ctx, t.Transfer, missing, publisher)
	if carrier.IsError(err) || ctx.Err() != nil {
		return 0, errors.Join(err, ctx.Err())
	}
	if err == nil {
		t.by.Done(event, "resent %s of %s to %s (%.200s)", report.Count(count, "piece"), t.Template.SourceName, to, missing)
		return count, nil
	}
	t.by.state.Deltas().Forget(t.ID) // the receiver will never have this version
	if source.IsGoneOrChanged(err) {
		err = fault.Errorf(fault.Changed, "it has changed or gone since it was sent: send the whole file again")
		if err := t.giveUp(ctx); err != nil {
			return 0, err
		}
	}
	event.Kind = report.FileRefused
	event.Reason = err.Error()
	event.ReasonCode = source.CodeOf(err)
	t.by.Fail(event, "%s was not resent: %v", t.Template.SourceName, err)
	return 0, t.by.Record(ctx, durable.IsFull, event)
}

// giveUp has the next run send a kept source anew, even if it was merely touched.
func (t *owned) giveUp(ctx context.Context) error {
	if t.Stage != sendstate.Confirmed || !provenance.Of(t.Template).Kept {
		return nil
	}
	t.Stage = sendstate.Failed
	return t.by.state.Do(ctx, func(tx sendstate.Tx) error { return tx.SetStage(t.ID, sendstate.Failed) })
}

func eventOf(t *sendstate.Transfer, missing ranges.Set, to carrier.Queue) report.Event {
	head := t.Template
	info := fileinfo.Get(head)
	info.Size = t.File.Size
	return report.Event{
		Kind: report.PiecesResent, TransferID: t.ID, StartTime: head.StartTime, TargetName: head.TargetName, SourceHost: head.SourceHost,
		KeyID: t.KeyID, SourceFileInfo: &info, Queue: to.String(), Missing: missing.String(),
	}
}

// publish returns how many pieces the queue has confirmed.
func (s *sender) publish(ctx context.Context, t *sendstate.Transfer, wanted ranges.Set, publisher queue.Publisher) (int64, error) {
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
	pass := transmit.Pass{Transfer: t, Origin: transmit.Origin{Store: from}, Wanted: wanted, Publisher: publisher, Done: done}
	if err := s.transmitter.Transmit(ctx, pass); err != nil {
		return 0, err
	}
	if err := publisher.Flush(ctx); err != nil {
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
