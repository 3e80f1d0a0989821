package view_test

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/piecewise-mft/piecewise/config"
	"github.com/piecewise-mft/piecewise/internal/console/view"
	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/report/history"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

func TestPagesAndTrafficHaveEachEntryOfTwoHistoriesOnce(t *testing.T) {
	const count = 1200
	file := new(config.File)
	start := time.Now().Add(-3 * time.Hour)
	for site := range 2 {
		root := t.TempDir()
		testtool.WriteFile(t, filepath.Join(root, ".piecewise", "empty"), "")
		var events []report.Event
		for i := site; i < count; i += 2 {
			at := start.Add(time.Duration(i) * time.Second)
			events = append(events, report.Event{Kind: report.FileLanded, Time: at, TargetName: fmt.Sprint(i), TargetFileInfo: &report.Target{Size: 10}})
		}
		log := history.Of(filepath.Join(root, ".piecewise"), history.Receiver, "")
		if err := log.Write(t.Context(), events...); err != nil {
			t.Fatal(err)
		}
		defer log.Close()
		file.Receivers = append(file.Receivers, &config.Receiver{Into: root})
	}
	reader := view.New(file)
	left := count
	for before := ""; left == count || before != ""; {
		page, err := reader.History(t.Context(), history.Query{}, before)
		if err != nil || len(page.Entries) != view.PageSize {
			t.Fatal(len(page.Entries), err)
		}
		for _, e := range page.Entries {
			left--
			if e.TargetName != fmt.Sprint(left) {
				t.Fatalf("%s is in the place of %d", e.TargetName, left)
			}
		}
		before = page.Next
	}
	for whole := 0; whole < 2; {
		o, err := reader.Overview(t.Context(), "")
		if err != nil {
			t.Fatal(err)
		}
		if o.Traffic.IsPartial {
			continue
		}
		whole++
		if total := o.Traffic.Total; left != 0 || total.LandedFiles != count || total.LandedBytes != 10*count || o.Verdict != "stopped" {
			t.Fatal(left, total, o.Verdict)
		}
	}
}

func TestAFailedRunOfAnIdleSenderIsNotWell(t *testing.T) {
	for age, want := range map[time.Duration]string{time.Hour: "failed", 25 * time.Hour: "well"} {
		sender := new(config.Sender)
		sender.Label = "nightly"
		sender.State = t.TempDir()
		log := history.Of(sender.State, history.Sender, sender.Label)
		defer log.Close()
		if err := log.Write(t.Context(), report.Event{Kind: report.FileRefused, Time: time.Now().Add(-age)}); err != nil {
			t.Fatal(err)
		}
		o, err := view.New(&config.File{Senders: []*config.Sender{sender}}).Overview(t.Context(), "")
		if err != nil || o.Verdict != want {
			t.Error(age, o, err)
		}
	}
}
