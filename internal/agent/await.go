package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/piecewise-mft/piecewise/internal/piece/receipt"
	"github.com/piecewise-mft/piecewise/internal/retry"
	"github.com/piecewise-mft/piecewise/internal/send/sendstate"
	"github.com/piecewise-mft/piecewise/queue"
)

const lookEvery = time.Second

var errWaitTimeout = errors.New("--wait-timeout ran out")

// listen collects the receipts on every lane until stop is called. If the run has
// completed, stop removes the reply queues.
func (s *Sender) listen(parent context.Context, abort context.CancelCauseFunc) (stop func(isComplete bool)) {
	ctx, cancel := context.WithCancel(parent)
	consumers := make([]queue.Consumer, len(s.router.lanes))
	var group errgroup.Group
	for i, l := range s.router.lanes {
		group.Go(func() error {
			waiter := retry.Waiter{Log: s.waits, For: "the receipts of " + l.queue.String()}
			err := waiter.While(ctx, isWorthWaiting(s.isDaemon), func() (err error) {
				consumers[i], err = l.queue.Replies(s.job.Token).Consumer(ctx)
				return err
			})
			if err != nil {
				consumers[i] = nil
			} else {
				err = eachReplies(ctx, consumers[i], false, s.takeReceipts)
			}
			if ctx.Err() == nil {
				abort(fmt.Errorf("collecting receipts: %w", err))
			}
			return nil
		})
	}
	return func(isComplete bool) {
		cancel()
		_ = group.Wait() // abort has heard every error
		closeReplies(parent, consumers, isComplete)
	}
}

// takeReceipts returns once they are settled.
func (s *Sender) takeReceipts(ctx context.Context, deliveries []queue.Delivery) error {
	var receipts []receipt.Receipt
	for _, delivery := range deliveries {
		r := receipt.Receipt{}
		problem := delivery.Err
		if problem == nil {
			r, problem = receipt.Read(delivery.Piece, s.keys)
		}
		if problem == nil {
			receipts = append(receipts, r)
		} else {
			s.warn("a receipt was ignored: %v", problem)
		}
	}
	return s.keeper.flush(ctx, receipts...)
}

// noteToken reports whether a transfer's receipt goes to another job's queue, and has that read.
func (s *Sender) noteToken(t *sendstate.Transfer) (isForeign bool) {
	token := t.Template.ReplyTo
	isForeign = token != "" && token != s.job.Token
	if isForeign {
		s.foreignTokens[token] = true
	}
	return isForeign
}

// peekForeignReceipts reads the receipts that went to the jobs whose transfers this one has
// taken up. It leaves them there, among that job's others.
func (s *Sender) peekForeignReceipts(ctx context.Context) error {
	for token := range s.foreignTokens {
		for _, l := range s.router.lanes {
			var deliveries []queue.Delivery
			var failure error
			// If this fails, a probe brings the receipt to our own queue.
			_ = l.queue.Replies(token).Peek(ctx, func(delivery queue.Delivery) bool {
				deliveries = append(deliveries, keep(delivery))
				if len(deliveries) == repliesAtOnce {
					failure = s.takeReceipts(ctx, deliveries)
					deliveries = nil
				}
				return failure == nil
			})
			if err := cmp.Or(failure, s.takeReceipts(ctx, deliveries)); err != nil {
				return err
			}
		}
	}
	clear(s.foreignTokens)
	return nil
}

// noteEmptyQueues prepares a run that does not stay for its receipts to tell which of the
// earlier transfers have gone missing.
func (s *Sender) noteEmptyQueues(ctx context.Context) error {
	if s.staysForReceipts() || !s.settings.NeedsReceipts() {
		return nil
	}
	s.began = time.Now()
	var count int64
	err := s.state.Do(ctx, func(tx sendstate.Tx) (err error) {
		count, err = tx.CountAwaiting("")
		return err
	})
	if err != nil || count == 0 {
		return err
	}
	for _, l := range s.router.lanes {
		publisher, err := l.open(ctx)
		if err != nil {
			return err
		}
		backlog, err := publisher.Backlog(ctx)
		l.wasEmpty = err == nil && backlog == 0
	}
	return nil
}

// collectReceipts takes the receipts that are there, and repairs what it can, without waiting.
func (s *Sender) collectReceipts(ctx context.Context) error {
	if awaits, err := s.isAwaiting(ctx); err != nil || !awaits {
		return err
	}
	if err := s.router.openAll(ctx); err != nil {
		return err
	}
	var consumers []queue.Consumer
	var kept int64 = -1
	defer func() { closeReplies(ctx, consumers, kept == 0 && !s.settings.Watch) }()
	for _, l := range s.router.lanes {
		consumer, err := l.queue.Replies(s.job.Token).Consumer(ctx)
		if err == nil {
			consumers = append(consumers, consumer)
			err = eachReplies(ctx, consumer, true, s.takeReceipts)
		}
		if err != nil {
			return fmt.Errorf("collecting the receipts that --after delete needs (see --trust-queue): %w", err)
		}
	}
	if _, err := s.repair(ctx); err != nil {
		return err
	}
	err := cmp.Or(s.flush(ctx), s.state.Do(ctx, func(tx sendstate.Tx) (err error) {
		kept, err = tx.CountAwaiting(s.job.Run)
		return err
	}))
	if kept > 0 {
		s.result("%s to come: a source is kept until it lands, and the next run then deletes it", counted(kept, "receipt"))
	}
	return err
}

// awaitReceipts repairs until no transfer of the run is without its receipt.
func (s *Sender) awaitReceipts(parent context.Context) (err error) {
	if awaits, err := s.isAwaiting(parent); err != nil || !awaits {
		return err
	}
	if err := s.router.openAll(parent); err != nil {
		return err
	}
	ctx, abort := context.WithCancelCause(parent)
	defer abort(nil)
	if timeout := s.settings.WaitTimeout; s.settings.Wait && timeout > 0 {
		defer time.AfterFunc(timeout, func() { abort(errWaitTimeout) }).Stop()
	}
	stop := s.listen(ctx, abort)
	err = s.repairUntilDone(ctx)
	stop(err == nil && !s.settings.Watch)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if errors.Is(err, errWaitTimeout) {
		return s.reportTimeout(parent)
	}
	return err
}

func (s *Sender) isAwaiting(ctx context.Context) (awaits bool, err error) {
	err = s.state.Do(ctx, func(tx sendstate.Tx) (err error) {
		awaits, err = tx.IsAwaiting(s.job.Run)
		return err
	})
	return awaits, err
}

func (s *Sender) repairUntilDone(ctx context.Context) error {
	ticker := time.NewTicker(lookEvery)
	defer ticker.Stop()
	for {
		if awaits, err := s.repair(ctx); err != nil {
			return err
		} else if !awaits {
			return cmp.Or(s.keeper.flush(ctx), s.showOverdue(ctx))
		}
		select {
		case <-s.keeper.receiptCame:
			s.lastReceipt = time.Now()
		case <-ticker.C:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (s *Sender) reportTimeout(ctx context.Context) error {
	var count int64
	err := s.eachTransfer(ctx, sendstate.Tx.Awaiting, func(t *sendstate.Transfer) error {
		count++
		if count <= 20 {
			s.warn("no receipt has come for %s (TransferId %s)", s.name(t.File), t.ID)
		}
		return nil
	})
	if err != nil || count == 0 {
		return err
	}
	return fmt.Errorf("timed out: --wait-timeout of %v ran out, with no receipt for %s: check the receiver, then run the same command again to go on waiting",
		s.settings.WaitTimeout, counted(count, "file"))
}
