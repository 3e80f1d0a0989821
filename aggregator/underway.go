package aggregator

import (
	"path/filepath"
	"time"

	"github.com/piecewise-mft/piecewise/internal/disk/sqlite"
	"github.com/piecewise-mft/piecewise/internal/report/health"
)

// Underway is a transfer that has not landed yet, with how far it has come.
type Underway struct {
	IncompleteTransfer
	StartTime time.Time
	// Bytes have come, of Size, which is nil where it is not known.
	Bytes int64
	Size  *int64
	// Highest is the number of the furthest piece that has come.
	Highest   int64
	IsStalled bool
}

// ReadUnderway returns a page of a root's transfers that have not landed, the last to get a piece
// first, and counts them all. Unlike ReadStatus, its time does not grow with what has landed.
func ReadUnderway(root string, skip, limit int) (page []Underway, count int64, err error) {
	l, err := readLedger(root)
	if err != nil {
		return nil, 0, err
	}
	defer l.Close()
	const unfinished = "FROM transfers WHERE stage IN ('" + string(incomplete) + "', '" + string(complete) + "')"
	if _, err := l.Get("SELECT count(*) "+unfinished, nil, &count); err != nil {
		return nil, 0, err
	}
	const onPage = "WHERE key IN (SELECT key " + unfinished + " ORDER BY touched DESC LIMIT ? OFFSET ?) ORDER BY touched DESC"
	err = l.each(onPage, sqlite.Args{limit, skip}, func(t *transfer) error {
		entry, err := l.describe(t)
		page = append(page, Underway{
			IncompleteTransfer: entry, StartTime: instant(t.Started), Highest: t.Highest, IsStalled: t.isStalled,
			Bytes: t.StagedSize + t.ParkedSize - t.Unparked, Size: t.Head.FileSize,
		})
		return err
	})
	return page, count, err
}

// ReadProblems returns only the Problems of ReadStatus. If the root has no ledger yet, it returns
// those that are published, and fs.ErrNotExist.
func ReadProblems(root string) ([]Problem, error) {
	state := filepath.Join(root, StateFolder)
	published, err := health.Read(state)
	if err != nil {
		return nil, err
	}
	l, err := readLedger(root)
	if err != nil {
		return published, err
	}
	defer l.Close()
	status := &Status{Problems: published}
	err = l.readProblems(status, state)
	return status.Problems, err
}
