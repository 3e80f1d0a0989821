package job

import (
	"context"
	"path/filepath"

	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/piece/checksum"
	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/send/pace"
	"github.com/piecewise-mft/piecewise/internal/send/protect"
	"github.com/piecewise-mft/piecewise/internal/text/optionname"
	"github.com/piecewise-mft/piecewise/queue"
)

// parityPath is the same for each attempt at a job. Each stream has its own.
func (q *Queue) parityPath() string {
	j := q.job
	owner := j.Key()
	if j.Options.IsStream() {
		owner = j.Stored.Run
	}
	return filepath.Join(j.Options.State, "parity", checksum.Key(owner, q.Identity))
}

// withParity also finishes the parity of an earlier attempt for a sender that asks for none.
func (q *Queue) withParity(publisher queue.Publisher) (queue.Publisher, error) {
	j := q.job
	o := j.Options
	if o.Parity == 0 && !protect.IsPending(q.parityPath()) {
		return publisher, nil
	}
	protector, err := protect.New(publisher, protect.Options{
		Percent: o.Parity, Path: q.parityPath(), IsResumable: !o.IsStream(), Keys: j.Keys, Log: j.Log,
		Rates:     pace.Rates{Usual: o.Rate, Periods: o.RateDuring},
		Excuse:    func() func() { return j.Transmitter.Watchdog.Excuse() },
		OnRefused: q.reportRefusedParity,
	})
	if err != nil {
		return nil, err
	}
	q.protector = protector
	return protector, nil
}

func (q *Queue) reportRefusedParity(reason error) {
	event := report.Event{Kind: report.PieceRefused, Queue: q.String(), Reason: reason.Error(), ReasonCode: fault.QueueRefused}
	q.job.Fail(event, "pieces went to %s without their parity, which was refused: %v: a parity piece is a little larger than the others, so lower %s",
		q, reason, optionname.Of("count"))
}

// openIfParityIsPending opens a queue for the parity that an earlier attempt has left unsent.
func (q *Queue) openIfParityIsPending(ctx context.Context) error {
	if q.publisher != nil || q.hasLookedForParity {
		return nil
	}
	q.hasLookedForParity = true
	if !protect.IsPending(q.parityPath()) {
		return nil
	}
	_, err := q.Open(ctx)
	return err
}

// SendParityIfDue is for a sender that keeps running, and so never comes to FlushQueues by itself.
func (j *Job) SendParityIfDue(ctx context.Context, isIdle bool) error {
	for _, q := range j.Queues {
		if err := q.openIfParityIsPending(ctx); err != nil {
			return err
		}
		if q.protector == nil || !q.protector.IsDue(isIdle) {
			continue
		}
		if err := q.publisher.Flush(ctx); err != nil {
			return err
		}
	}
	return nil
}
