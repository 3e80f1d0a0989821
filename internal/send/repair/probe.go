package repair

import (
	"context"
	"time"

	"github.com/piecewise-mft/piecewise/internal/carrier"
	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/piece/ranges"
	"github.com/piecewise-mft/piecewise/internal/send/job"
	"github.com/piecewise-mft/piecewise/internal/send/sendstate"
	"github.com/piecewise-mft/piecewise/internal/source"
)

// A transfer that stays silent although its queue is empty may have lost its last piece or its
// receipt. A probe sends its last piece again, which makes the receiver answer.
const (
	// The silence before a probe starts at firstProbeAfter, and doubles with each probe, up to a limit.
	firstProbeAfter  = 3 * time.Second
	maxProbeDoubling = 10
	// A queue that others use too may never be empty, so there the first probe goes after this long.
	busyProbeAfter = time.Hour
	// A transfer that was in a queue before that was seen empty gets this long to land.
	landingTime = 10 * time.Second
	// A run that does not wait sends this many probes without any pause: an operator may be mending things by hand.
	eagerProbes = 3
)

// isSilentFor reports whether a transfer has been silent for a time that doubles with each of its probes.
func isSilentFor(t *sendstate.Transfer, first time.Duration) bool {
	return time.Since(t.Touched) >= first<<min(t.Probes, maxProbeDoubling)
}

// isDueInBusyQueue reports whether a transfer is worth a probe although its queue holds pieces.
func (r *Repairer) isDueInBusyQueue(t *sendstate.Transfer) bool {
	wasOvertaken := t.Template.StartTime.UnixNano() < r.job.Queue(t.Queue).LandedUpTo.Load()
	wasTaken := t.Touched.Before(r.drainedAt[r.job.Queue(t.Queue)])
	return wasOvertaken || wasTaken || isSilentFor(t, busyProbeAfter)
}

// noteLook lets one look at an empty queue count, since others may never leave it empty for long.
func (r *Repairer) noteLook(q *job.Queue, isEmpty bool) {
	seen, wasSeen := r.seenEmpty[q]
	switch {
	case wasSeen && time.Since(seen) >= landingTime:
		r.drainedAt[q] = seen
		delete(r.seenEmpty, q)
	case !wasSeen && isEmpty:
		r.seenEmpty[q] = time.Now()
	}
}

// isEmpty is false for a queue that will not say.
func isEmpty(ctx context.Context, q *job.Queue) (bool, error) {
	publisher, err := q.Open(ctx)
	if err != nil {
		return false, err
	}
	backlog, err := publisher.Backlog(ctx)
	return err == nil && backlog == 0, nil
}

// noteEmptyQueues lets a run that does not wait tell which of the earlier transfers have gone missing.
func (r *Repairer) noteEmptyQueues(ctx context.Context) error {
	count, err := sendstate.Get(ctx, r.job.State, func(tx sendstate.Tx) (int64, error) { return tx.CountAwaiting("") })
	if err != nil || count == 0 {
		return err
	}
	for _, q := range r.job.Queues {
		if r.wasEmpty[q], err = isEmpty(ctx, q); err != nil {
			return err
		}
	}
	return nil
}

// probeEarlier is for a run that does not wait. It probes what earlier runs have sent.
func (r *Repairer) probeEarlier(ctx context.Context) error {
	return r.probe(ctx, 0, func(t *sendstate.Transfer) bool {
		isEarlier := t.Touched.Before(r.began)
		mayBeLost := r.wasEmpty[r.job.Queue(t.Queue)] || r.isDueInBusyQueue(t)
		return isEarlier && mayBeLost && (t.Probes < eagerProbes || isSilentFor(t, firstProbeAfter))
	})
}

// quietQueues returns the identities of the queues that have been empty for a while.
func (r *Repairer) quietQueues(ctx context.Context) (map[string]bool, error) {
	isQuiet := map[string]bool{}
	for _, q := range r.job.Queues {
		empty, err := isEmpty(ctx, q)
		r.noteLook(q, empty)
		switch {
		case err != nil:
			return nil, err
		case !empty:
			delete(r.emptySince, q)
		case r.emptySince[q].IsZero():
			r.emptySince[q] = time.Now()
		case time.Since(r.emptySince[q]) >= firstProbeAfter-LookEvery:
			isQuiet[q.Identity] = true
		}
	}
	return isQuiet, nil
}

func (r *Repairer) probeWhileWaiting(ctx context.Context) error {
	isQuiet, err := r.quietQueues(ctx)
	if err != nil {
		return err
	}
	if len(isQuiet)+len(r.drainedAt) == 0 && r.lastReceipt.IsZero() {
		return r.probe(ctx, busyProbeAfter, func(*sendstate.Transfer) bool { return true })
	}
	// While receipts keep coming, the rest are probably on their way.
	patience := firstProbeAfter
	if time.Since(r.lastReceipt) < firstProbeAfter {
		patience = time.Minute
	}
	return r.probe(ctx, firstProbeAfter, func(t *sendstate.Transfer) bool {
		mayBeLost := isQuiet[t.Queue] || r.isDueInBusyQueue(t)
		return mayBeLost && time.Since(t.Touched) >= patience
	})
}

// probe probes the transfers that isDue picks among those that have been silent for a time.
func (r *Repairer) probe(ctx context.Context, silence time.Duration, isDue func(*sendstate.Transfer) bool) error {
	silent := func(tx sendstate.Tx, run string, after int64) ([]*sendstate.Transfer, error) {
		return tx.Silent(run, after, silence, maxProbeDoubling)
	}
	return r.job.EachTransfer(ctx, silent, func(t *sendstate.Transfer) error {
		if !isDue(t) {
			return nil
		}
		return r.probeOne(ctx, t)
	})
}

func (r *Repairer) probeOne(ctx context.Context, t *sendstate.Transfer) error {
	mayHaveReceipt := r.NoteToken(t) && t.Probes == 0
	err := r.sendAgain(ctx, t, ranges.Set{{First: t.Total, Last: t.Total}})
	if carrier.IsError(err) {
		return err
	}
	// Without --wait nobody is held up, so a receipt that may only be slow gets its time.
	hasHadItsTime := r.job.Options.Wait || time.Now().After(t.Due)
	if source.IsGoneOrChanged(err) && hasHadItsTime && !mayHaveReceipt {
		return r.giveUp(ctx, t, fault.Errorf(fault.NoReceipt, "no receipt has come, and the source has changed or gone since, so it cannot be repaired"))
	}
	return r.job.State.Do(ctx, func(tx sendstate.Tx) error { return tx.CountProbe(t.ID) })
}
