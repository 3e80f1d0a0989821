package follow

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/report/history"
	"github.com/piecewise-mft/piecewise/internal/retry"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

func TestAHistoryThatWasBegunAnewIsReadFromItsStart(t *testing.T) {
	var position Position
	for _, ids := range []string{"abc", "d", "efg"} {
		log := history.Open(t.TempDir())
		for _, id := range ids {
			if err := log.Add(t.Context(), history.Entry{Event: report.Event{ID: string(id)}}); err != nil {
				t.Fatal(err)
			}
		}
		got := ""
		visit := func(entry history.Entry) error {
			got += entry.ID
			return nil
		}
		err := errors.Join(position.Read(t.Context(), log, visit), position.Read(t.Context(), log, visit), log.Close())
		if err != nil || got != ids {
			t.Errorf("read %q, %v, want %q", got, err, ids)
		}
	}
}

func TestOneProcessAtATimeHasAFile(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "state")
	first := File[int]{Path: filepath.Join(folder, "a.json")}
	second := first
	if _, err := first.Claim(); !errors.Is(err, ErrNotYet) || testtool.Exists(folder) {
		t.Fatalf("without a folder: %v", err)
	}
	made := os.Mkdir(folder, 0o700)
	_, claimed := first.Claim()
	if err := errors.Join(made, claimed, first.Save(new(7)), Remove(first.Path)); err != nil {
		t.Fatal(err)
	}
	if _, err := second.Claim(); !errors.Is(err, ErrNotYet) {
		t.Errorf("while it is claimed: %v", err)
	}
	first.Release()
	defer second.Release()
	if got, err := second.Claim(); err != nil || got == nil || *got != 7 {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestAFileThatCannotBeUsedSaysWhatToDo(t *testing.T) {
	file := File[int]{Path: filepath.Join(t.TempDir(), "a.json")}
	for text, want := range map[string]string{"": "remove it", `{"version":1}`: "remove it", `{"version":2,"state":"x"}`: "upgrade"} {
		testtool.WriteFile(t, file.Path, text)
		if _, err := file.Load(); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q gave %v", text, err)
		}
	}
}

func TestThereIsNoLastStepAfterAnInterrupt(t *testing.T) {
	for _, isInterrupted := range []bool{false, true} {
		ctx, cancel := context.WithCancel(t.Context())
		stop := Run(ctx, &retry.Waiter{Log: slog.New(slog.DiscardHandler)}, func(_ context.Context, isLast bool) error {
			return fmt.Errorf("last: %t", isLast)
		})
		want := "last: true"
		if isInterrupted {
			cancel()
			want = "<nil>"
		}
		if got := fmt.Sprint(stop()); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		cancel()
	}
}
