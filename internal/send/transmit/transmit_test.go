package transmit_test

import (
	"os"
	"slices"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/piece/ranges"
	"github.com/piecewise-mft/piecewise/internal/send/job"
	"github.com/piecewise-mft/piecewise/internal/send/sendstate"
	"github.com/piecewise-mft/piecewise/internal/send/transmit"
	"github.com/piecewise-mft/piecewise/internal/source"
	"github.com/piecewise-mft/piecewise/internal/testing/testjob"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
	"github.com/piecewise-mft/piecewise/message"
)

func pass(r *testjob.Rig, t *testing.T, transfer *sendstate.Transfer, wanted ranges.Set) transmit.Pass {
	publisher, err := r.Queues[0].Open(t.Context())
	r.Must(err)
	return transmit.Pass{Transfer: transfer, Origin: r.Input.Origin(transfer.File), Wanted: wanted, Publisher: publisher, Done: func(sendstate.Progress, error) {}}
}

func TestOnlyTheWantedPiecesGo(t *testing.T) {
	r := testjob.New(t, func(*job.Options) {})
	transfer := r.Begin("f", "AAAABBBBCCCCDD")[0]
	r.Must(r.Transmitter.Transmit(t.Context(), pass(r, t, transfer, ranges.Set{{First: 2, Last: 2}, {First: 4, Last: 4}})))
	r.ExpectQueued("BBBB", "DD")
	if count, err := r.Transmitter.CountPieces(t.Context(), transfer, r.Input.Origin(transfer.File)); count != 4 || err != nil {
		t.Errorf("it has %d pieces, %v", count, err)
	}
}

func TestAFileThatHasChangedGetsNoLastPiece(t *testing.T) {
	r := testjob.New(t, func(*job.Options) {})
	transfer := r.Begin("f", "AAAABB")[0]
	r.Must(os.Remove("in/f"))
	testtool.WriteFile(t, "in/f", "CCCCDDD")
	if err := r.Transmitter.Transmit(t.Context(), pass(r, t, transfer, transmit.From(1))); !source.IsChanged(err) {
		t.Errorf("got %v", err)
	}
	if slices.ContainsFunc(r.Queued(), (*message.Piece).IsLast) {
		t.Error("its last piece went")
	}
}

func TestASealedTransferNeverGoesInTheClear(t *testing.T) {
	r := testjob.New(t, func(*job.Options) {})
	transfer := r.Begin("f", "secret")[0]
	transfer.KeyID = "0123456789abcdef"
	if err := r.Transmitter.Transmit(t.Context(), pass(r, t, transfer, transmit.From(1))); fault.CodeOf(err) != fault.WrongKey {
		t.Errorf("got %v", err)
	}
	r.ExpectQueued()
}
