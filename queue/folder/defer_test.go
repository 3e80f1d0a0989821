package folder

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
	"github.com/piecewise-mft/piecewise/queue"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestDeferredPieceStaysPutAndIsNotReadUntilRecall(t *testing.T) {
	path := t.TempDir()
	file := filepath.Join(path, "a.piece")
	testtool.WriteFile(t, file, stored("first"))
	c := consume(t, path)
	delivery, err := c.Next(t.Context(), time.Minute)
	must(t, err)
	must(t, c.(queue.Deferrer).Defer(t.Context(), delivery))
	must(t, c.Ack(t.Context()))
	if testtool.ReadFile(t, file) != string(stored("first")) {
		t.Fatal("the file has changed")
	}
	testtool.WriteFile(t, file, stored("a reader would notice this"))
	expectIdle(t, c, 2*lookAgainAfter, true)
	must(t, c.(queue.Deferrer).Recall(t.Context()))
	expectBody(t, c, "a reader would notice this")
}

func TestMoreDeferredPiecesThanAListingHoldsHideNoOther(t *testing.T) {
	const count, linksToAFile = listedAtOnce + 100, 10_000
	path := t.TempDir()
	name := func(i int) string { return filepath.Join(path, fmt.Sprintf("%06d.piece", i)) }
	for i := range count {
		if first := i - i%linksToAFile; i == first {
			testtool.WriteFile(t, name(i), stored("large"))
		} else {
			must(t, os.Link(name(first), name(i)))
		}
	}
	testtool.WriteFile(t, name(count), stored("behind them"))
	c := consume(t, path)
	for range count {
		delivery, err := c.Next(t.Context(), time.Minute)
		must(t, err)
		must(t, c.(queue.Deferrer).Defer(t.Context(), delivery))
	}
	expectBody(t, c, "behind them")
	must(t, c.Ack(t.Context()))
	expectIdle(t, c, 0, true)
}
