package agent

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/piecewise-mft/piecewise/internal/ranges"
	"github.com/piecewise-mft/piecewise/internal/receipt"
	"github.com/piecewise-mft/piecewise/internal/retry"
	"github.com/piecewise-mft/piecewise/internal/sendstate"
	"github.com/piecewise-mft/piecewise/queue"
)

const (
	// A transfer that stays silent although its queue is empty may have lost its last
	// piece or its receipt. Its last piece then goes again, ever more rarely.
	firstProbeAfter  = 3 * time.Second
	maxProbeDoubling = 7
	lookEvery        = time.Second
	receiptsAtOnce   = 1024
)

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
				err = s.collect(ctx, consumers[i])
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
		ctx, cancel := context.WithTimeout(context.WithoutCancel(parent), stopGrace)
		defer cancel()
		for _, consumer := range consumers {
			if disposable, is := consumer.(queue.Discarder); is && isComplete {
				_ = disposable.Discard(ctx) // else it expires
			}
			if consumer != nil {
				_ = consumer.Close() // nothing is unsaved
			}
		}
	}
}

func (s *Sender) collect(ctx context.Context, consumer queue.Consumer) error {
	var receipts []receipt.Receipt
	for unacked := 0; ; {
		wait := time.Minute
		if unacked > 0 {
			wait = time.Millisecond
		}
		delivery, err := consumer.Next(ctx, wait)
		if err != nil && !errors.Is(err, queue.ErrIdle) {
			return err
		}
		if err == nil {
			unacked++
			r, problem := receipt.Receipt{}, delivery.Err
			if problem == nil {
				r, problem = receipt.Read(delivery.Piece, s.keys)
			}
			if problem == nil {
				receipts = append(receipts, r)
			} else {
				s.warn("a receipt was ignored: %v", problem)
			}
		}
		if unacked > 0 && (err != nil || delivery.AckNow || unacked >= receiptsAtOnce) {
			if err := s.keeper.flush(context.WithoutCancel(ctx), receipts...); err != nil {
				return err
			}
			if err := consumer.Ack(context.WithoutCancel(ctx)); err != nil {
				return err
			}
			receipts, unacked = nil, 0
		}
	}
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
	if timeout := s.settings.WaitTimeout; timeout > 0 {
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
			return s.keeper.flush(ctx)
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
		if count++; count <= 20 {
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

// repair sends again what receivers have asked for, and probes silent transfers. It
// reports whether any transfer still awaits its receipt.
func (s *Sender) repair(ctx context.Context) (awaits bool, err error) {
	if awaits, err = s.isAwaiting(ctx); err != nil || !awaits {
		return false, err
	}
	err = s.eachTransfer(ctx, sendstate.Tx.WithGaps, func(t *sendstate.Transfer) error { return s.fillGaps(ctx, t) })
	if err != nil || time.Since(s.lastProbing) < lookEvery/2 {
		return true, err
	}
	s.lastProbing = time.Now()
	return true, s.probe(ctx)
}

func (s *Sender) fillGaps(ctx context.Context, t *sendstate.Transfer) error {
	if err := s.state.Do(ctx, func(tx sendstate.Tx) error { return tx.SetMissing(t.ID, "") }); err != nil {
		return err
	}
	wanted, err := ranges.Parse(t.Missing)
	if err != nil || len(wanted) == 0 {
		s.warn("a receipt was ignored: it asks for pieces %.100q", t.Missing)
		return nil //nolint:nilerr // a probe brings a new one
	}
	s.Log.Info(fmt.Sprintf("sending pieces %.200s of %s again: the receiver lacks them", wanted, s.name(t.File)))
	err = s.sendAgain(ctx, t, wanted)
	if err == nil || isQueueError(err) || ctx.Err() != nil {
		return err
	}
	if !isChanged(err) && !errors.Is(err, fs.ErrNotExist) {
		s.warn("%s cannot be repaired now: %v", s.name(t.File), err)
		return nil
	}
	s.leave(t.File, fmt.Errorf("pieces %.200s were lost, and the source is no longer what was sent", wanted))
	return s.state.Do(ctx, func(tx sendstate.Tx) error { return tx.SetStage(t.ID, sendstate.Failed) })
}

func (s *Sender) sendAgain(ctx context.Context, t *sendstate.Transfer, wanted ranges.Set) error {
	l := s.router.lane(t.Queue)
	publisher, err := l.open(ctx)
	if err != nil {
		return err
	}
	l.emptySince = time.Time{}
	return s.transmit(ctx, pass{transfer: t, origin: s.originOf(t.File), wanted: wanted, publisher: publisher,
		done: func(sendstate.Progress, error) {}, // a piece that fails is asked for again
	})
}

func (s *Sender) probe(ctx context.Context) error {
	isQuiet := map[string]bool{}
	for _, l := range s.router.lanes {
		publisher, err := l.open(ctx)
		if err != nil {
			return err
		}
		if backlog, err := publisher.Backlog(ctx); err != nil || backlog > 0 {
			l.emptySince = time.Time{}
		} else if l.emptySince.IsZero() {
			l.emptySince = time.Now()
		} else if time.Since(l.emptySince) >= firstProbeAfter-lookEvery {
			isQuiet[l.identity] = true
		}
	}
	if len(isQuiet) == 0 {
		return nil
	}
	// While receipts keep coming, the rest are probably on their way.
	patience := firstProbeAfter
	if time.Since(s.lastReceipt) < firstProbeAfter {
		patience = time.Minute
	}
	return s.eachTransfer(ctx, sendstate.Tx.Awaiting, func(t *sendstate.Transfer) error {
		if !isQuiet[t.Queue] || time.Since(t.Touched) < max(patience, firstProbeAfter<<min(t.Probes, maxProbeDoubling)) {
			return nil
		}
		err := s.sendAgain(ctx, t, ranges.Set{{First: t.Total, Last: t.Total}})
		if isQueueError(err) {
			return err
		}
		return s.state.Do(ctx, func(tx sendstate.Tx) error { return tx.CountProbe(t.ID) })
	})
}
