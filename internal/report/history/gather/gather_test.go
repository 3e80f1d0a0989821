package gather_test

import (
	"errors"
	"path/filepath"
	"testing"
	"time"

	"github.com/piecewise-mft/piecewise/internal/carrier"
	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/report/history"
	"github.com/piecewise-mft/piecewise/internal/report/history/gather"
	"github.com/piecewise-mft/piecewise/internal/retry"
	"github.com/piecewise-mft/piecewise/message"
	"github.com/piecewise-mft/piecewise/queue"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestEachEventIsGatheredOnceAndAFileIsLeft(t *testing.T) {
	options := gather.Options{From: t.TempDir(), State: filepath.Join(t.TempDir(), "all"), Once: true}
	q, err := carrier.Open(options.From, queue.Options{})
	must(t, err)
	publisher, err := q.Publisher(t.Context())
	must(t, err)
	file := message.Single(message.Piece{TransferID: "f", TargetName: "pay.json"}, []byte(`{"event": "fileSent", "id": "f", "time": "2026-01-31T09:30:00Z"}`))
	must(t, errors.Join(queue.PublishAll(t.Context(), publisher, file), publisher.Close()))

	for range 2 {
		reporter, err := report.New(report.Output{}, options.From)
		must(t, err)
		reporter.KeepHistory(history.Of(t.TempDir(), history.Sender, "payroll"))
		event := report.Event{Kind: report.FileSent, ID: "one", Time: time.Now(), Details: map[string]report.Detail{"rows": "3"}}
		must(t, errors.Join(reporter.Record(t.Context(), retry.WorthWaiting(false), event), reporter.Close()))
		if err := gather.Run(t.Context(), options, report.Output{}); !errors.Is(err, report.ErrFailed) {
			t.Fatalf("got %v", err)
		}
	}

	log := history.OpenToRead(options.State)
	defer log.Close()
	entries, err := log.After(t.Context(), 0, 10)
	must(t, err)
	if len(entries) != 1 || entries[0].Label != "payroll" || entries[0].AgentHost == "" || entries[0].Details["rows"] != "3" {
		t.Errorf("gathered %+v", entries)
	}
	var left []string
	must(t, q.Peek(t.Context(), func(d queue.Delivery) bool {
		left = append(left, d.Piece.TargetName)
		return true
	}))
	if len(left) != 1 || left[0] != "pay.json" {
		t.Errorf("the queue holds %q", left)
	}
}
