package history

import (
	"context"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/piecewise-mft/piecewise/internal/disk/sqlite"
	"github.com/piecewise-mft/piecewise/internal/report"
)

// Query picks the entries that meet all of its fields. A field that is empty picks all.
// Letter case does not matter.
type Query struct {
	// Name is a pattern with *, ? and [a-z], of which * also matches a slash. It is to match the
	// whole of a name or what follows a slash in it: the name as sent, the source's or the target's.
	Name                      string
	Host, Partner, TransferID string
	Role, Label               string
	// An entry is to have one of the Kinds, and one of the Outcomes.
	Kinds    []report.Kind
	Outcomes []Outcome
	// Since is the first moment, and Until the one after the last.
	Since, Until time.Time

	// Before asks for the next page: it is the Sequence of the last entry of the page before.
	Before int64
	Limit  int
}

// filter is one condition of a query.
type filter struct {
	field field
	// needs are texts that every matching line contains.
	needs   []string
	matches func(line string) bool
}

func oneOf[T ~string](f field, wanted ...T) []filter {
	var lines []string
	for _, value := range wanted {
		if value != "" {
			lines = append(lines, fold(string(value)))
		}
	}
	if len(lines) == 0 {
		return nil
	}
	result := filter{field: f, matches: func(line string) bool { return slices.Contains(lines, line) }}
	if len(lines) == 1 {
		result.needs = lines
	}
	return []filter{result}
}

func between(since, until time.Time) []filter {
	if since.IsZero() && until.IsZero() {
		return nil
	}
	from := since.UnixMicro()
	to := int64(math.MaxInt64)
	if !until.IsZero() {
		to = until.UnixMicro()
	}
	return []filter{{field: timeField, matches: func(line string) bool {
		moment, err := strconv.ParseInt(line, 10, 64)
		return err == nil && from <= moment && moment < to
	}}}
}

// filters starts with those that are cheap and leave little.
func (q Query) filters() ([]filter, error) {
	byName, err := named(q.Name)
	return slices.Concat(
		oneOf(transferField, q.TransferID), oneOf(partnerField, q.Partner), oneOf(hostField, q.Host),
		oneOf(outcomeField, q.Outcomes...), oneOf(kindField, q.Kinds...), oneOf(labelField, q.Label), oneOf(roleField, q.Role),
		byName, between(q.Since, q.Until),
	), err
}

func containsAll(text string, parts []string) bool {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return false
		}
	}
	return true
}

// narrow returns those of a block's sequences, which are in order, whose lines match.
func (f filter) narrow(db *sqlite.DB, block int64, sequences []int64) ([]int64, error) {
	lines, err := linesOf(db, block, f.field)
	if err != nil || !containsAll(lines, f.needs) {
		return nil, err
	}
	kept := sequences[:0]
	for at := firstOf(block); len(sequences) > 0 && lines != ""; at++ {
		var line string
		line, lines, _ = strings.Cut(lines, "\n")
		if at != sequences[0] {
			continue
		}
		sequences = sequences[1:]
		if f.matches(line) {
			kept = append(kept, at)
		}
	}
	return kept, nil
}

// Find returns the sequences of the entries that a query picks, the last added first.
// Those take little memory, so a caller can list millions, and Get them a few at a time.
func (l *Log) Find(ctx context.Context, q Query) (found []int64, err error) {
	filters, err := q.filters()
	if err != nil {
		return nil, err
	}
	isEnough := func() bool { return q.Limit > 0 && len(found) >= q.Limit }
	err = l.read(ctx, func(db *sqlite.DB, c chain) (err error) {
		last := c.last
		if q.Before > 0 {
			last = min(last, q.Before-1)
		}
		room := make([]int64, 0, blockSize)
		for last >= c.first && !isEnough() && ctx.Err() == nil {
			block := blockOf(last)
			sequences := room
			for sequence := max(firstOf(block), c.first); sequence <= last; sequence++ {
				sequences = append(sequences, sequence)
			}
			for i := 0; i < len(filters) && len(sequences) > 0; i++ {
				if sequences, err = filters[i].narrow(db, block, sequences); err != nil {
					return err
				}
			}
			slices.Reverse(sequences)
			found = append(found, sequences...)
			last = firstOf(block) - 1
		}
		return ctx.Err()
	})
	if isEnough() {
		found = found[:q.Limit]
	}
	return found, err
}

// Get returns the entries with these sequences, in that order, as far as they are there.
func (l *Log) Get(ctx context.Context, sequences ...int64) (entries []Entry, err error) {
	err = l.read(ctx, func(db *sqlite.DB, _ chain) error {
		for _, sequence := range sequences {
			r := row{sequence: sequence}
			found, err := db.Get("SELECT entry FROM entries WHERE sequence = ?", sqlite.Args{sequence}, &r.text)
			if err != nil {
				return err
			}
			if !found {
				continue
			}
			entry, err := r.decode()
			if err != nil {
				return err
			}
			entries = append(entries, entry)
		}
		return nil
	})
	return entries, err
}

// Search returns the entries that a query picks, the last added first.
func (l *Log) Search(ctx context.Context, q Query) ([]Entry, error) {
	sequences, err := l.Find(ctx, q)
	if err != nil {
		return nil, err
	}
	return l.Get(ctx, sequences...)
}
