package sendstatus_test

import (
	"errors"
	"io/fs"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/send/job"
	"github.com/piecewise-mft/piecewise/internal/send/sendstate"
	"github.com/piecewise-mft/piecewise/internal/send/sendstatus"
	"github.com/piecewise-mft/piecewise/internal/testing/testjob"
)

func TestListsAreLimitedAndCountsAreNot(t *testing.T) {
	r := testjob.New(t, func(*job.Options) {})
	r.Begin("a", "half")
	r.Begin("b", "half")
	whole := r.Advance(r.Begin("c", "whole")[0], sendstate.Awaiting)

	status, err := sendstatus.Read(t.Context(), "state", 1)
	r.Must(err)
	if len(status.Sending) != 1 || status.SendingCount != 2 {
		t.Errorf("it lists %v of %d as being sent, want one of 2", status.Sending, status.SendingCount)
	}
	if len(status.Awaiting) != 1 || status.Awaiting[0].TransferID != whole.ID {
		t.Errorf("it lists %v as awaiting a receipt, want %s", status.Awaiting, whole.ID)
	}
}

func TestAFolderThatNoSenderHasUsedHasNothingUnderWay(t *testing.T) {
	status, err := sendstatus.ReadUnderway(t.Context(), t.TempDir(), 1)
	if !errors.Is(err, fs.ErrNotExist) || status == nil || len(status.Sending) > 0 {
		t.Errorf("got %+v, %v", status, err)
	}
}
