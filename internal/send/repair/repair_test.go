package repair_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/piecewise-mft/piecewise/internal/report/health"
	"github.com/piecewise-mft/piecewise/internal/send/confirm"
	"github.com/piecewise-mft/piecewise/internal/send/job"
	"github.com/piecewise-mft/piecewise/internal/send/repair"
	"github.com/piecewise-mft/piecewise/internal/send/sendstate"
	"github.com/piecewise-mft/piecewise/internal/source"
	"github.com/piecewise-mft/piecewise/internal/testing/testjob"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

// laterRun is a run of send --after delete that finds a transfer without its receipt.
type laterRun struct {
	*testjob.Rig
	transfer *sendstate.Transfer
	sentAnew []string
}

func newLaterRun(t *testing.T, overdue time.Duration) *laterRun {
	r := &laterRun{Rig: testjob.New(t, func(o *job.Options) {
		o.After = source.Delete
		o.Overdue = overdue
	})}
	r.transfer = r.Advance(r.Begin("f", "AAAABBBBCC")[0], sendstate.Awaiting)
	return r
}

func (r *laterRun) finish(t *testing.T) {
	recorder := confirm.Start(t.Context(), r.Job, func(context.Context, []*sendstate.Transfer) error { return nil }, func(err error) { t.Error(err) })
	t.Cleanup(func() { r.Must(recorder.Stop()) })
	repairer, err := repair.Start(t.Context(), r.Job, recorder, repair.Sender{SendAnew: func(_ context.Context, f source.File) error {
		r.sentAnew = append(r.sentAnew, f.TargetName)
		return nil
	}})
	r.Must(err)
	r.Must(repairer.Finish(t.Context()))
}

func (r *laterRun) lacks(t *testing.T, missing string) {
	r.Must(r.State.Do(t.Context(), func(tx sendstate.Tx) error { return tx.SetMissing(r.transfer.ID, missing) }))
}

func TestASilentTransferIsProbedWithItsLastPiece(t *testing.T) {
	r := newLaterRun(t, time.Minute)
	r.finish(t)
	r.ExpectQueued("CC")
	r.ExpectEvents()
}

func TestGapsAreFilled(t *testing.T) {
	r := newLaterRun(t, time.Minute)
	r.lacks(t, "1")
	r.finish(t)
	if queued := r.Queued(); len(queued) < 2 || string(queued[0].Body) != "AAAA" || !queued[1].IsLast() {
		t.Errorf("the queue holds %+v", queued)
	}
	r.ExpectEvents("piecesResent missingPieces")
}

func TestASourceThatHasChangedIsSentAnewAndNotMixed(t *testing.T) {
	r := newLaterRun(t, time.Minute)
	r.lacks(t, "1")
	testtool.WriteFile(t, "in/f", "something else")
	r.finish(t)
	r.ExpectQueued()
	r.ExpectEvents("piecesResent missingPieces", "fileRefused missingPieces")
	if !slices.Equal(r.sentAnew, []string{"in/f"}) {
		t.Errorf("sent anew are %q", r.sentAnew)
	}
}

func TestAnOverdueReceiptIsAProblem(t *testing.T) {
	r := newLaterRun(t, -time.Second)
	r.finish(t)
	r.ExpectEvents("receiptOverdue noReceipt")
	if r.Problems.Count(health.NoReceipt) != 1 {
		t.Error("there is no problem")
	}
}
