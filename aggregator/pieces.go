package aggregator

import (
	"cmp"

	"github.com/piecewise-mft/piecewise/internal/disk/sqlite"
	"github.com/piecewise-mft/piecewise/internal/piece/ranges"
)

type heldPiece struct {
	number, size, parkedAt int64
	hash                   string
}

func (l *ledger) addPiece(t *transfer, p heldPiece) error {
	if t.Head.TotalPieceCount == 1 {
		return nil
	}
	return l.Exec("INSERT INTO pieces VALUES (?, ?, ?, ?, ?)", t.key, p.number, p.size, p.hash, p.parkedAt)
}

// hashOf returns the hash of a piece's content, or "" if none is on record.
func (l *ledger) hashOf(t *transfer, number int64) (hash string, err error) {
	switch {
	case number == t.Head.TotalPieceCount && t.LastHash != "":
		return t.LastHash, nil
	case number <= t.Highest:
		_, err = l.Get("SELECT hash FROM pieces WHERE transfer = ? AND number = ?", sqlite.Args{t.key, number}, &hash)
	}
	return hash, err
}

func (l *ledger) dropPieces(t *transfer, keep int64) error {
	if t.Highest <= keep {
		return nil
	}
	return l.Exec("DELETE FROM pieces WHERE transfer = ? AND number > ?", t.key, keep)
}

// forgetPieces takes a stretch of held pieces from a transfer.
func (l *ledger) forgetPieces(t *transfer, first, last int64) error {
	t.Held -= last - first + 1
	if last == t.Head.TotalPieceCount {
		t.LastHash = ""
	}
	return l.Exec("DELETE FROM pieces WHERE transfer = ? AND number BETWEEN ? AND ?", t.key, first, last)
}

// eachPiece visits the held pieces after a number, in order, while visit returns true.
func (l *ledger) eachPiece(t *transfer, after int64, visit func(heldPiece) (bool, error)) error {
	if t.Head.TotalPieceCount == 1 && after == 0 && t.Held == 1 {
		_, err := visit(heldPiece{number: 1, size: t.StagedSize, hash: t.LastHash})
		return err
	}
	// Most visits stop at once, so pages start small.
	for limit := 1; ; limit = min(8*limit, pageSize) {
		var page []heldPiece
		var p heldPiece
		err := l.Each("SELECT number, size, hash, parked_at FROM pieces WHERE transfer = ? AND number > ? ORDER BY number LIMIT ?",
			sqlite.Args{t.key, after, limit}, func() error { page = append(page, p); return nil }, &p.number, &p.size, &p.hash, &p.parkedAt)
		if err != nil || len(page) == 0 {
			return err
		}
		for _, p := range page {
			if more, err := visit(p); err != nil || !more {
				return err
			}
			after = p.number
		}
	}
}

// eachPieceFromEnd visits the pieces in one of a transfer's files, with their offsets, the last first.
func (l *ledger) eachPieceFromEnd(t *transfer, suffix string, visit func(p heldPiece, offset int64) error) error {
	var p heldPiece
	if suffix == parkedFile {
		return l.Each("SELECT number, size, hash, parked_at FROM pieces WHERE transfer = ? AND number > ? ORDER BY parked_at DESC, size DESC",
			sqlite.Args{t.key, t.Staged}, func() error { return visit(p, p.parkedAt) }, &p.number, &p.size, &p.hash, &p.parkedAt)
	}
	if t.Head.TotalPieceCount == 1 {
		return l.eachPiece(t, 0, func(p heldPiece) (bool, error) { return false, visit(p, 0) })
	}
	offset := t.StagedSize
	return l.Each("SELECT number, size, hash FROM pieces WHERE transfer = ? AND number <= ? ORDER BY number DESC", sqlite.Args{t.key, t.Staged}, func() error {
		offset -= p.size
		return visit(p, offset)
	}, &p.number, &p.size, &p.hash)
}

// gaps returns the pieces that are missing below the highest one that came.
func (l *ledger) gaps(t *transfer) (gaps ranges.Set, err error) {
	next := t.Staged + 1
	err = l.eachPiece(t, t.Staged, func(p heldPiece) (bool, error) {
		if p.number > next {
			gaps = append(gaps, ranges.Range{First: next, Last: p.number - 1})
		}
		next = p.number + 1
		return true, nil
	})
	if next <= t.Highest { // it came, and was lost here
		gaps = append(gaps, ranges.Range{First: next, Last: t.Highest})
	}
	return gaps, err
}

// missing returns every piece that an incomplete transfer lacks.
func (l *ledger) missing(t *transfer) (ranges.Set, error) {
	set, err := l.gaps(t)
	end := cmp.Or(t.Head.TotalPieceCount, ranges.Open)
	switch last := len(set) - 1; {
	case t.Highest >= end:
	case last >= 0 && set[last].Last == t.Highest:
		set[last].Last = end
	default:
		set = append(set, ranges.Range{First: t.Highest + 1, Last: end})
	}
	return set, err
}
