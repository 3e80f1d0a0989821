package spool

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"
)

func TestNamesRiseAlthoughTheClockWasSetBack(t *testing.T) {
	names := Names{last: time.Now().Add(time.Hour).UnixNano()}
	last := names.Next()
	for range 100 {
		next := names.Next()
		if next <= last {
			t.Fatalf("%s follows %s", next, last)
		}
		last = next
	}
}

func TestEachNameVisitsAllUntilAnError(t *testing.T) {
	dir := t.TempDir()
	const count = namesAtOnce + 1
	for i := range count {
		if err := os.WriteFile(filepath.Join(dir, strconv.Itoa(i)), nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for result, want := range map[error]int{nil: count, errors.New("stop"): 1} {
		folder, err := os.Open(dir)
		if err != nil {
			t.Fatal(err)
		}
		defer folder.Close()
		seen := map[string]bool{}
		err = EachName(folder, func(name string) error {
			seen[name] = true
			return result
		})
		if !errors.Is(err, result) || len(seen) != want {
			t.Errorf("saw %d names and got %v, want %d and %v", len(seen), err, want, result)
		}
	}
}
