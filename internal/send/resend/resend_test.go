package resend_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/piece/ranges"
	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/send/job"
	"github.com/piecewise-mft/piecewise/internal/send/resend"
	"github.com/piecewise-mft/piecewise/internal/send/sendstate"
	"github.com/piecewise-mft/piecewise/internal/testing/testjob"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

func TestAReportIsReadAsWindowsSavesIt(t *testing.T) {
	const report = `{"incomplete": [{"TransferId": "a", "Missing": "2,5-7"}, {"TransferId": "b", "Missing": ""}]}`
	for _, text := range []string{report, "\ufeff" + report + "\r\n", "\xff\xfe" + strings.Join(strings.Split(report, ""), "\x00") + "\x00"} {
		if read, err := resend.ReadReport(strings.NewReader(text)); err != nil || fmt.Sprint(read.Gaps) != "[{a 2,5-7 false}]" {
			t.Errorf("%q gives %v, %v", text, read, err)
		}
	}
	if _, err := resend.ReadReport(strings.NewReader(`{"landed": []}`)); err == nil {
		t.Error("other JSON passes for a report")
	}
}

func TestOneTransferThatCannotBeResentStopsNoOther(t *testing.T) {
	r := testjob.New(t, func(*job.Options) {})
	changed := r.Advance(r.Begin("changed", "AAAABB")[0], sendstate.Confirmed)
	good := r.Advance(r.Begin("good", "CCCCDD")[0], sendstate.Confirmed)
	testtool.WriteFile(t, "in/changed", "something else")
	first := ranges.Set{{First: 1, Last: 1}}
	gaps := []resend.Gap{{TransferID: "unknown", Missing: first}, {TransferID: changed.ID, Missing: first}, {TransferID: good.ID, Missing: first}}
	if err := resend.Run(t.Context(), resend.Options{To: "queue", Senders: []resend.Sender{{State: "state"}}}, resend.Report{Gaps: gaps}, report.Output{}); !errors.Is(err, report.ErrFailed) {
		t.Errorf("got %v", err)
	}
	r.ExpectQueued("CCCC")
}
