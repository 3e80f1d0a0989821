package receive

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/store/ftp"
	"github.com/piecewise-mft/piecewise/internal/store/locate"
	"github.com/piecewise-mft/piecewise/internal/store/remote"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
	"github.com/piecewise-mft/piecewise/internal/text/optionname"
	"github.com/piecewise-mft/piecewise/message"
	"github.com/piecewise-mft/piecewise/seal"
)

func TestAFileLandsOnceAndIsAnsweredEachTime(t *testing.T) {
	r := newRig(t)
	r.options.Events = filepath.Join(r.dir, "events")
	for range 2 {
		r.publish(file("a"))
		r.once(nil)
		if answer := r.receipts()["a"]; answer.Outcome != aggregator.Landed || r.queued() != 0 {
			t.Errorf("the receipt is %+v, and %d pieces are queued", answer, r.queued())
		}
		r.must(os.RemoveAll(filepath.Join(r.options.From, ".receipts")))
	}
	r.wantLanded("a")
	events := testtool.ReadFile(t, r.options.Events)
	if testtool.ReadFile(t, filepath.Join(r.options.Into, "a")) != "a" || strings.Count(events, "\n") != 1 {
		t.Errorf("the events are %s", events)
	}
}

func TestARefusalNamesItsOptionInTheLogTheEventAndTheReceipt(t *testing.T) {
	for option, c := range map[string]struct {
		code  fault.Code
		setUp func(*rig, *message.Piece)
	}{
		"host":     {fault.WrongHost, func(_ *rig, p *message.Piece) { p.TargetHostSystem = "elsewhere" }},
		"key-file": {fault.WrongKey, func(r *rig, _ *message.Piece) { r.options.Keys.Shared = []seal.Key{seal.NewKey()} }},
		"name":     {fault.ExpressionFailed, func(r *rig, _ *message.Piece) { r.options.Steps.Name = "${fileInfo.filename}/" }},
		"if-exists": {fault.NameTaken, func(r *rig, _ *message.Piece) {
			r.options.IfExists = aggregator.Fail
			testtool.WriteFile(r, filepath.Join(r.options.Into, "a"), "theirs")
		}},
	} {
		t.Run(option, func(t *testing.T) {
			r := newRig(t)
			p := file("a")
			c.setUp(r, p)
			r.publish(p)
			r.once(report.ErrFailed)
			event := r.eventsOf(report.TransferRefused)[0]
			answer := r.receipts()["a"]
			if event.ReasonCode != c.code || answer.ReasonCode != c.code {
				t.Errorf("the event has %q and the receipt %q, want %q", event.ReasonCode, answer.ReasonCode, c.code)
			}
			for _, text := range []string{event.Message, event.Reason, answer.Reason} {
				if !strings.Contains(text, optionname.Of(option)) {
					t.Errorf("%q does not name the option", text)
				}
			}
		})
	}
}

func TestAOneShotRunSaysWhatIsMissing(t *testing.T) {
	r := newRig(t)
	p := file("a")
	p.PieceNumber, p.TotalPieceCount = 3, 3
	r.publish(p)
	r.once(report.ErrIncomplete)
	event := r.eventsOf(report.FileWaiting)[0]
	if answer := r.receipts()["a"]; event.ReasonCode != fault.MissingPieces || event.Missing != "1-2" || answer.Missing != "1-2" {
		t.Errorf("the event is %+v, and the receipt %+v", event, answer)
	}
}

func TestAFailedArrivalCommandIsTriedInTheNextRun(t *testing.T) {
	r := newRig(t)
	copied := filepath.Join(r.dir, "later", "copy")
	r.options.OnArrival = []string{"sh", "-c", `cp "$PIECEWISE_FILE" "$0"`, copied}
	r.options.OnArrivalTimeout = testtool.Patience
	r.publish(file("a"))
	r.once(report.ErrFailed)
	r.must(os.Mkdir(filepath.Dir(copied), 0o777))
	r.once(nil)
	if testtool.ReadFile(t, copied) != "a" || len(r.eventsOf(report.CommandFailed)) != 1 {
		t.Errorf("the events are %+v", r.events)
	}
}

func TestReceiptsGoOnAfterTheStateWasRemoved(t *testing.T) {
	r := newRig(t)
	r.publish(file("a"))
	r.start()
	r.awaitReceipt("a")
	r.must(os.Rename(filepath.Join(r.options.Into, aggregator.StateFolder), filepath.Join(r.dir, "removed")))
	r.publish(file("b"))
	r.awaitReceipt("b")
}

func TestAQueueInAStoreIsNotTheTargetToo(t *testing.T) {
	locate.Register(ftp.New, remote.FTP)
	o := Options{From: "ftp://app:secret@127.0.0.1/in/", Into: "ftp://app@127.0.0.1:21/in", State: t.TempDir()}
	if err := o.Validate(); err == nil || !strings.Contains(err.Error(), "use two folders") || strings.Contains(err.Error(), "secret") {
		t.Errorf("got %v", err)
	}
}

func TestOptionsThatCannotWorkAreRefused(t *testing.T) {
	for want, o := range map[string]Options{
		"the queue to take":   {Into: "out"},
		"use two folders":     {From: "out", Into: "./out"},
		"read its own state":  {From: "out/.piecewise/rejected", Into: "out"},
		"use update, replace": {From: "queue", Into: "out", IfExists: "maybe"},
		"own queue":           {From: "amqp://127.0.0.1/?queue=q", Into: "out", Events: "amqp://127.0.0.1/?queue=q"},
	} {
		if _, err := New(t.Context(), o, report.Output{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
