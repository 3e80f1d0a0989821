package confirm_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/internal/piece/receipt"
	"github.com/piecewise-mft/piecewise/internal/send/confirm"
	"github.com/piecewise-mft/piecewise/internal/send/job"
	"github.com/piecewise-mft/piecewise/internal/send/sendstate"
	"github.com/piecewise-mft/piecewise/internal/source"
	"github.com/piecewise-mft/piecewise/internal/testing/testjob"
)

type rig struct {
	*testjob.Rig
	recorder  *confirm.Recorder
	delivered atomic.Int64
}

func deleting(t *testing.T) *rig {
	r := &rig{Rig: testjob.New(t, func(o *job.Options) { o.After = source.Delete })}
	onDelivered := func(_ context.Context, delivered []*sendstate.Transfer) error {
		r.delivered.Add(int64(len(delivered)))
		return nil
	}
	r.recorder = confirm.Start(t.Context(), r.Job, onDelivered, func(err error) { t.Error(err) })
	t.Cleanup(func() { r.Must(r.recorder.Stop()) })
	return r
}

func (r *rig) expect(t *testing.T, transfer *sendstate.Transfer, stage sendstate.Stage, delivered int64, receipts ...receipt.Receipt) {
	t.Helper()
	r.Must(r.recorder.Record(t.Context(), receipts...))
	if got := r.Reread(transfer).Stage; got != stage || r.delivered.Load() != delivered {
		t.Errorf("it is %s, and %d are delivered", got, r.delivered.Load())
	}
}

var whole = sendstate.Progress{Total: 2, Confirmed: 2, Checksum: "sum"}

func answer(t *sendstate.Transfer, outcome aggregator.Kind) receipt.Receipt {
	return receipt.Receipt{TransferID: t.ID, Outcome: outcome, Checksum: "sum"}
}

func TestATransferIsDeliveredOnceByItsReceipt(t *testing.T) {
	r := deleting(t)
	transfer := r.Begin("f", "AAAABB")[0]
	tracker := r.recorder.Track(transfer)
	tracker.Done(sendstate.Progress{Total: 2, Confirmed: 1}, nil)
	r.expect(t, transfer, sendstate.Sending, 0)
	tracker.Done(whole, nil)
	r.expect(t, transfer, sendstate.Awaiting, 0)
	r.expect(t, transfer, sendstate.Landed, 1, answer(transfer, aggregator.Refused), answer(transfer, aggregator.Landed), answer(transfer, aggregator.Landed))
	r.expect(t, transfer, sendstate.Landed, 1, answer(transfer, aggregator.Landed))
	r.ExpectEvents("fileSent", "fileDelivered")
}

func TestAReceiptMayOvertakeTheLastConfirm(t *testing.T) {
	r := deleting(t)
	transfer := r.Begin("f", "AAAABB")[0]
	tracker := r.recorder.Track(transfer)
	r.expect(t, transfer, sendstate.Landed, 1, answer(transfer, aggregator.Landed))
	tracker.Done(whole, nil)
	r.expect(t, transfer, sendstate.Landed, 1)
	r.ExpectEvents("fileSent")
}

func TestOneRefusedPieceEndsItsTransfer(t *testing.T) {
	r := deleting(t)
	transfer := r.Begin("f", "AAAABB")[0]
	tracker := r.recorder.Track(transfer)
	tracker.Done(sendstate.Progress{}, errors.New("it is too large"))
	tracker.Done(whole, nil)
	r.expect(t, transfer, sendstate.Abandoned, 0)
	r.ExpectEvents("fileRefused queueRefused")
}
