package repair

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/piecewise-mft/piecewise/internal/carrier"
	"github.com/piecewise-mft/piecewise/internal/piece/receipt"
	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/retry"
	"github.com/piecewise-mft/piecewise/internal/send/job"
	"github.com/piecewise-mft/piecewise/internal/send/sendstate"
	"github.com/piecewise-mft/piecewise/internal/text/optionname"
	"github.com/piecewise-mft/piecewise/queue"
)

var errTimeIsUp = errors.New("the time for receipts is up")

// Finish ends a run whose pieces are all confirmed. It waits for their receipts, or takes those
// that are there, as the options say.
func (r *Repairer) Finish(ctx context.Context) error {
	if !r.job.Policy.NeedsReceipts {
		return nil
	}
	if awaits, err := r.job.IsAwaiting(ctx); err != nil || !awaits {
		return err
	}
	if err := r.job.OpenQueues(ctx); err != nil {
		return err
	}
	if r.job.Options.StaysForReceipts() {
		return r.await(ctx)
	}
	return r.collect(ctx)
}

// await repairs until no transfer of the run is without its receipt.
func (r *Repairer) await(parent context.Context) error {
	o := r.job.Options
	ctx, abort := context.WithCancelCause(parent)
	defer abort(nil)
	if o.Wait && o.WaitTimeout > 0 {
		timer := time.AfterFunc(o.WaitTimeout, func() { abort(errTimeIsUp) })
		defer timer.Stop()
	}
	stop := r.Listen(ctx, abort)
	err := r.repairUntilDone(ctx)
	stop(err == nil && !o.Watch)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if errors.Is(err, errTimeIsUp) {
		return r.reportTimeout(parent)
	}
	return err
}

func (r *Repairer) repairUntilDone(ctx context.Context) error {
	ticker := time.NewTicker(LookEvery)
	defer ticker.Stop()
	for {
		awaits, err := r.Repair(ctx)
		if err != nil {
			return err
		}
		if !awaits {
			return r.recorder.Record(ctx)
		}
		select {
		case <-r.recorder.ReceiptCame():
			r.NoteReceipt()
		case <-ticker.C:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// collect takes the receipts that are there, and repairs what it can, without waiting.
func (r *Repairer) collect(ctx context.Context) error {
	j := r.job
	var consumers []queue.Consumer
	isComplete := false
	defer func() { carrier.CloseReplies(ctx, consumers, isComplete) }()
	for _, q := range j.Queues {
		consumer, err := q.Replies(j.Stored.Token).Consumer(ctx)
		if err == nil {
			consumers = append(consumers, consumer)
			err = carrier.ReadReplies(ctx, consumer, true, r.takeReceipts)
		}
		if err != nil {
			return fmt.Errorf("collecting the receipts that %s delete needs (see %s): %w", optionname.Of("after"), optionname.Of("trust-queue"), err)
		}
	}
	if _, err := r.Repair(ctx); err != nil {
		return err
	}
	if err := r.recorder.Flush(ctx); err != nil {
		return err
	}
	toCome, err := sendstate.Get(ctx, j.State, func(tx sendstate.Tx) (int64, error) { return tx.CountAwaiting(j.Stored.Run) })
	if err != nil {
		return err
	}
	if toCome > 0 {
		j.Summary("%s to come: a source is kept until it lands, and the next run then deletes it", report.Count(toCome, "receipt"))
	}
	isComplete = toCome == 0 && !j.Options.Watch
	return nil
}

// Listen collects the receipts of every queue until stop is called. If the run has
// completed, stop removes the reply queues.
func (r *Repairer) Listen(parent context.Context, abort context.CancelCauseFunc) (stop func(isComplete bool)) {
	ctx, cancel := context.WithCancel(parent)
	consumers := make([]queue.Consumer, len(r.job.Queues))
	var listeners sync.WaitGroup
	for i, q := range r.job.Queues {
		listeners.Go(func() {
			consumer, err := r.openReplies(ctx, q)
			if err == nil {
				consumers[i] = consumer
				err = carrier.ReadReplies(ctx, consumer, false, r.takeReceipts)
			}
			if ctx.Err() == nil {
				abort(fmt.Errorf("collecting receipts: %w", err))
			}
		})
	}
	return func(isComplete bool) {
		cancel()
		listeners.Wait()
		carrier.CloseReplies(parent, consumers, isComplete)
	}
}

func (r *Repairer) openReplies(ctx context.Context, q *job.Queue) (consumer queue.Consumer, err error) {
	waiter := retry.Waiter{Log: r.job.Log, For: "the receipts of " + q.String()}
	err = waiter.While(ctx, retry.WorthWaiting(r.job.Options.IsDaemon), func() (err error) {
		consumer, err = q.Replies(r.job.Stored.Token).Consumer(ctx)
		return err
	})
	return consumer, err
}

// takeReceipts returns once they are on record. It is safe for concurrent use.
func (r *Repairer) takeReceipts(ctx context.Context, deliveries []queue.Delivery) error {
	var receipts []receipt.Receipt
	for _, delivery := range deliveries {
		answer, err := r.read(delivery)
		if err != nil {
			r.job.Log.Warn("a receipt was ignored: " + err.Error())
			continue
		}
		if err := r.applyToDeltas(ctx, &answer); err != nil {
			return err
		}
		receipts = append(receipts, answer)
	}
	return r.recorder.Record(ctx, receipts...)
}

func (r *Repairer) read(delivery queue.Delivery) (receipt.Receipt, error) {
	if delivery.Err != nil {
		return receipt.Receipt{}, delivery.Err
	}
	return receipt.Read(delivery.Piece, r.job.Keys)
}

// NoteToken reports whether a transfer's receipt goes to another job's reply queue. If so,
// the next Repair looks there.
func (r *Repairer) NoteToken(t *sendstate.Transfer) (isForeign bool) {
	token := t.Template.ReplyTo
	if token == "" || token == r.job.Stored.Token {
		return false
	}
	r.foreignTokens[token] = true
	return true
}

// peekForeignReceipts reads the receipts that went to the jobs whose transfers this one has
// taken up. It leaves them there, among that job's others.
func (r *Repairer) peekForeignReceipts(ctx context.Context) error {
	for token := range r.foreignTokens {
		for _, q := range r.job.Queues {
			if err := r.peek(ctx, q.Replies(token)); err != nil {
				return err
			}
		}
	}
	clear(r.foreignTokens)
	return nil
}

func (r *Repairer) peek(ctx context.Context, replies queue.Queue) (err error) {
	var deliveries []queue.Delivery
	// If the look itself fails, a probe brings the receipt to our own queue.
	_ = replies.Peek(ctx, func(delivery queue.Delivery) bool {
		deliveries = append(deliveries, carrier.Copy(delivery))
		if len(deliveries) == carrier.RepliesAtOnce {
			err = r.takeReceipts(ctx, deliveries)
			deliveries = nil
		}
		return err == nil
	})
	if err != nil {
		return err
	}
	return r.takeReceipts(ctx, deliveries)
}
