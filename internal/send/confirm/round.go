package confirm

import (
	"context"
	"time"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/piece/receipt"
	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/send/decide"
	"github.com/piecewise-mft/piecewise/internal/send/job"
	"github.com/piecewise-mft/piecewise/internal/send/sendstate"
)

// round is what one backlog comes to: changes to the state, and transfers that have ended.
type round struct {
	*Recorder
	changes []func(sendstate.Tx) error
	endings []ending
}

// ending is what a last confirm, a refusal or a receipt has made of a transfer.
type ending struct {
	*sendstate.Transfer
	failure  error // nil if the queue or the receiver has it
	landedAs string
	// proof is the signed part of a receipt between key pairs.
	proof string
	// wasSent says that its last confirm has made its event already.
	wasSent bool
	// isOutdated says that a newer transfer of the file has gone since.
	isOutdated bool
}

// runRound writes events before the state, so that a crash can repeat one but not lose it.
func (r *Recorder) runRound(ctx context.Context, work backlog, updates []update) error {
	this := round{Recorder: r}
	// Receipts come first, since one may have overtaken its transfer's last confirm.
	if err := this.takeReceipts(ctx, work.receipts); err != nil {
		return err
	}
	this.takeUpdates(updates)
	this.countSent(updates)

	events := make([]report.Event, len(this.endings))
	for i, e := range this.endings {
		events[i] = r.eventOf(e)
	}
	r.refusals.identify(work.events, events)
	if err := r.job.Record(ctx, append(work.events, events...)...); err != nil {
		return err
	}
	if err := r.job.State.Do(ctx, this.apply); err != nil {
		return err
	}

	for _, u := range updates {
		if u.failure != nil {
			r.job.Queue(u.transfer.Queue).MayHaveAbandoned.Store(true)
			r.job.RetryLater(u.transfer.File)
		}
	}
	for i, e := range this.endings {
		r.report(e, events[i])
		if e.failure == nil && r.job.Policy.IsDelivered(e.Transfer) {
			work.delivered = append(work.delivered, e.Transfer)
		}
	}
	return r.onDelivered(ctx, work.delivered)
}

func (r *round) store(change func(sendstate.Tx) error) { r.changes = append(r.changes, change) }

func (r *round) apply(tx sendstate.Tx) error {
	for _, change := range r.changes {
		if err := change(tx); err != nil {
			return err
		}
	}
	return nil
}

func (r *round) takeUpdates(updates []update) {
	lastWhole := map[*job.Queue]*sendstate.Transfer{}
	for _, u := range updates {
		t := *u.transfer
		t.Progress = u.progress
		isWhole := t.Confirmed == t.Total && t.Total > 0
		switch {
		case u.failure != nil:
			t.Stage = sendstate.Abandoned
			r.endings = append(r.endings, ending{Transfer: &t, failure: fault.Mark(fault.QueueRefused, u.failure)})
		case isWhole:
			r.takeLastConfirm(&t)
		}
		if q := r.job.Queue(t.Queue); isWhole && q.CanFollow(&t) {
			lastWhole[q] = &t
		}
		r.store(func(tx sendstate.Tx) error {
			if wasSending, err := tx.Advance(&t); err != nil || wasSending {
				return err
			}
			return tx.SetProgress(t.ID, t.Progress)
		})
	}
	for q, t := range lastWhole {
		r.store(func(tx sendstate.Tx) error { return tx.SetLastSent(r.job.OrderKey(q), job.Following(t)) })
	}
}

func (r *round) takeLastConfirm(t *sendstate.Transfer) {
	if r.endedEarly[t.ID] {
		delete(r.endedEarly, t.ID)
		return
	}
	t.Stage = sendstate.Confirmed
	if r.job.Policy.AwaitsReceiptFor(t.File) {
		t.Stage = sendstate.Awaiting
		t.Due = time.Now().Add(r.job.Options.ReceiptTime())
	}
	if !r.job.Options.Wait { // else only its receipt is worth a word
		r.endings = append(r.endings, ending{Transfer: t})
	}
}

func (r *round) takeReceipts(ctx context.Context, receipts []receipt.Receipt) error {
	hasLanded := map[string]bool{}
	for _, answer := range receipts {
		if answer.Outcome == aggregator.Landed {
			hasLanded[answer.TransferID] = true
		}
	}
	hasEnded := map[string]bool{}
	for _, answer := range receipts {
		id := answer.TransferID
		if hasEnded[id] || (hasLanded[id] && answer.Outcome != aggregator.Landed) {
			continue
		}
		t, isLatest, err := r.transferOf(ctx, answer)
		if err != nil {
			return err
		}
		switch r.job.Policy.OnReceipt(t, answer.Outcome, isLatest) {
		case decide.Repair:
			r.store(func(tx sendstate.Tx) error { return tx.SetMissing(id, answer.Missing) })
		case decide.Drop:
			r.store(func(tx sendstate.Tx) error { return tx.SetStage(id, sendstate.Failed) })
		case decide.End:
			hasEnded[id] = true
			r.end(t, answer, isLatest)
		}
	}
	return nil
}

// transferOf returns nil for an unknown transfer. For a landing, isLatest does not matter and is not looked up.
func (r *round) transferOf(ctx context.Context, answer receipt.Receipt) (t *sendstate.Transfer, isLatest bool, err error) {
	isLatest = true
	err = r.job.State.Do(ctx, func(tx sendstate.Tx) (err error) {
		t, err = tx.ByID(answer.TransferID)
		if t != nil && answer.Outcome != aggregator.Landed {
			isLatest, err = tx.IsLatest(t)
		}
		return err
	})
	return t, isLatest, err
}

func (r *round) end(t *sendstate.Transfer, answer receipt.Receipt, isLatest bool) {
	q := r.job.Queue(t.Queue)
	q.LandedUpTo.Store(max(q.LandedUpTo.Load(), t.Template.StartTime.UnixNano()))
	isCancelled := answer.Outcome == aggregator.Cancelled
	if t.Stage == sendstate.Sending {
		r.endedEarly[t.ID] = true
		if isCancelled {
			r.change(func() { r.cancelled[t.ID] = true })
		}
	}
	e := ending{Transfer: t, landedAs: answer.Name, proof: answer.Proof, isOutdated: !isLatest}
	e.failure = r.job.Policy.Check(t, answer, r.job.Input.URL(t.File))
	switch {
	case isCancelled:
		t.Stage = sendstate.Cancelled
	case e.failure == nil:
		e.wasSent = t.Stage == sendstate.Awaiting && !r.job.Options.Wait
		t.Stage = sendstate.Landed
		t.Checksum = answer.Checksum
	default:
		t.Stage = sendstate.Failed
	}
	r.endings = append(r.endings, e)
	r.store(func(tx sendstate.Tx) error { return tx.SetStage(t.ID, t.Stage) })
}
