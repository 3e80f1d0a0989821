// Package repair collects receipts, sends again the pieces that a receiver lacks, and asks
// after transfers that stay silent.
package repair

import (
	"context"
	"time"

	"github.com/piecewise-mft/piecewise/internal/carrier"
	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/piece/ranges"
	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/report/health"
	"github.com/piecewise-mft/piecewise/internal/send/confirm"
	"github.com/piecewise-mft/piecewise/internal/send/job"
	"github.com/piecewise-mft/piecewise/internal/send/sendstate"
	"github.com/piecewise-mft/piecewise/internal/send/transmit"
	"github.com/piecewise-mft/piecewise/internal/source"
)

// LookEvery is how often Repair is worth a call while no receipt comes.
const LookEvery = time.Second

// Repairer is for the goroutine that runs the sender.
type Repairer struct {
	job      *job.Job
	recorder *confirm.Recorder
	sender   Sender

	began       time.Time
	lastProbing time.Time
	lastReceipt time.Time
	// wasEmpty has the queues that were empty before this run sent anything.
	wasEmpty map[*job.Queue]bool
	// emptySince is when each queue was first seen empty, in a row of such looks.
	emptySince map[*job.Queue]time.Time
	// seenEmpty has a recent look that found a queue empty, and drainedAt one that is landingTime old.
	seenEmpty, drainedAt map[*job.Queue]time.Time
	// foreignTokens are those of the other jobs whose transfers this one has taken up.
	foreignTokens map[string]bool
}

// Sender starts the transfers that take the place of others.
type Sender struct {
	// SendAnew sends a file as it is now, after its transfer was given up.
	SendAnew func(context.Context, source.File) error
	// SendWhole sends the file of a delta whole.
	SendWhole func(context.Context, *sendstate.Transfer) error
}

// Start looks at what earlier runs have left. Call it before anything is sent.
func Start(ctx context.Context, j *job.Job, recorder *confirm.Recorder, sender Sender) (*Repairer, error) {
	r := &Repairer{
		job: j, recorder: recorder, sender: sender, began: time.Now(),
		wasEmpty: map[*job.Queue]bool{}, emptySince: map[*job.Queue]time.Time{}, foreignTokens: map[string]bool{},
		seenEmpty: map[*job.Queue]time.Time{}, drainedAt: map[*job.Queue]time.Time{},
	}
	if !j.Policy.NeedsReceipts {
		return r, nil
	}
	r.takeReceiptsWhenFull()
	err := j.EachTransfer(ctx, sendstate.Tx.Awaiting, func(t *sendstate.Transfer) error {
		r.NoteToken(t)
		return nil
	})
	if err != nil || j.Options.StaysForReceipts() {
		return r, err
	}
	return r, r.noteEmptyQueues(ctx)
}

// NoteReceipt says that the recorder has just had one.
func (r *Repairer) NoteReceipt() { r.lastReceipt = time.Now() }

// Repair sends again what receivers have asked for, and probes silent transfers. It
// reports whether any transfer still awaits its receipt.
func (r *Repairer) Repair(ctx context.Context) (awaits bool, err error) {
	if err := r.peekForeignReceipts(ctx); err != nil {
		return false, err
	}
	awaits, err = r.job.IsAwaiting(ctx)
	if err != nil || !awaits {
		r.job.Problems.Replace(health.NoReceipt, nil)
		return false, err
	}
	err = r.job.EachTransfer(ctx, sendstate.Tx.WithGaps, func(t *sendstate.Transfer) error { return r.fillGaps(ctx, t) })
	if err != nil || time.Since(r.lastProbing) < LookEvery/2 {
		return true, err
	}
	r.lastProbing = time.Now()
	if r.job.Options.StaysForReceipts() {
		err = r.probeWhileWaiting(ctx)
	} else {
		err = r.probeEarlier(ctx)
	}
	if err != nil {
		return true, err
	}
	return true, r.reportOverdue(ctx)
}

func (r *Repairer) fillGaps(ctx context.Context, t *sendstate.Transfer) error {
	if t.Missing == wholeFile && t.Delta != nil {
		return r.replaceDelta(ctx, t)
	}
	j := r.job
	if err := j.State.Do(ctx, func(tx sendstate.Tx) error { return tx.SetMissing(t.ID, "") }); err != nil {
		return err
	}
	event := j.TransferEvent(report.PiecesResent, t, nil)
	wanted, err := ranges.Parse(t.Missing)
	if err != nil || len(wanted) == 0 {
		j.Remark(event, "a receipt was ignored: it asks for pieces %.100q", t.Missing)
		return nil //nolint:nilerr // a probe brings a new one
	}
	event.Missing = t.Missing
	event.ReasonCode = fault.MissingPieces
	j.Note(event, "sending pieces %.200s of %s again: the receiver lacks them", wanted, j.Input.URL(t.File))
	// The receiver knows of no gap after the last piece that it has, and this run will not stay to probe.
	if !j.Options.StaysForReceipts() && wanted[len(wanted)-1].Last < t.Total {
		wanted = append(wanted, ranges.Range{First: t.Total, Last: t.Total})
	}
	err = r.sendAgain(ctx, t, wanted)
	switch {
	case err == nil || carrier.IsError(err) || ctx.Err() != nil:
		return err
	case !source.IsGoneOrChanged(err):
		j.Remark(event, "%s cannot be repaired now: %v", j.Input.URL(t.File), err)
		return nil
	}
	return r.giveUp(ctx, t, fault.Errorf(fault.MissingPieces, "pieces %.200s were lost, and the source is no longer what was sent", wanted))
}

// sendAgain asks for the receipt in this job's own queue, whichever the transfer first named.
func (r *Repairer) sendAgain(ctx context.Context, t *sendstate.Transfer, wanted ranges.Set) error {
	j := r.job
	q := j.Queue(t.Queue)
	publisher, err := q.Open(ctx)
	if err != nil {
		return err
	}
	delete(r.emptySince, q)
	t.Template.ReplyTo = j.Stored.Token
	if f, is := j.Input.Retouched(ctx, t); is {
		t.File = f
	}
	return j.Transmitter.Transmit(ctx, transmit.Pass{
		Transfer: t, Origin: j.Input.Origin(t.File), Wanted: wanted, Publisher: publisher,
		Done: func(sendstate.Progress, error) {}, // a piece that fails is asked for again
	})
}

// giveUp ends a transfer that cannot be repaired, and sends its file as it is now.
func (r *Repairer) giveUp(ctx context.Context, t *sendstate.Transfer, reason error) error {
	j := r.job
	event := j.TransferEvent(report.FileRefused, t, reason)
	// A kept file that has merely had no receipt may well have landed.
	if event.ReasonCode == fault.NoReceipt && !j.Policy.Removes {
		j.Warn(event, "%s may not have landed: %v", j.Input.URL(t.File), reason)
	} else {
		j.Fail(event, "%s was not delivered: %v", j.Input.URL(t.File), reason)
	}
	if err := j.Record(ctx, event); err != nil {
		return err
	}
	isLatest, err := sendstate.Get(ctx, j.State, func(tx sendstate.Tx) (bool, error) {
		isLatest, err := tx.IsLatest(t)
		if err != nil {
			return false, err
		}
		if j.Policy.Removes { // the receiver is to keep what it has, since the rest may only be late
			return isLatest, tx.SetStage(t.ID, sendstate.Failed)
		}
		return isLatest, tx.Abandon(t.ID)
	})
	j.Queue(t.Queue).MayHaveAbandoned.Store(true)
	// A watcher sends the new version by itself.
	if err != nil || !isLatest || j.Options.KeepsWatching() || j.Files == nil {
		return err
	}
	f, isTaken, err := j.Files.Look(ctx, t.File.Root, t.File.Key)
	if err != nil || !isTaken {
		return ctx.Err()
	}
	return r.sender.SendAnew(ctx, f)
}
