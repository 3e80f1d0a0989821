package aggregator

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/piecewise-mft/piecewise/internal/piece/targetname"
)

// Parallel is an Inspector that is safe for concurrent use, and that gets small files several at a
// time. They may then land out of order, except for those that may say that another is complete:
// an empty file, and one that is named like a file before it.
type Parallel interface {
	Inspector
	// Parallel is how many files are worth delivering at once.
	Parallel() int
}

const (
	// A round for a Destination has at most this many files, since a crash delivers them all again.
	mostTogether    = 32
	largestTogether = 1 << 20
)

// parallel returns how many calls a Destination gets at once.
func (a *Aggregator) parallel() int {
	destination, is := a.options.Destination.(Parallel)
	if !is || a.options.IfExists == Append || a.options.Prepare != nil {
		return 1
	}
	return max(destination.Parallel(), 1)
}

// goesAlone reports whether a transfer is for a Destination, and is to have a round to itself.
func (a *Aggregator) goesAlone(t *transfer) bool {
	isSmall := t.StagedSize > 0 && t.StagedSize <= largestTogether && t.Head.Delta == ""
	return a.options.Destination != nil && (a.parallel() == 1 || !isSmall)
}

// mustWaitFor reports whether a round has to land before a transfer is planned.
func (a *Aggregator) mustWaitFor(r *round, t *transfer) bool {
	if a.options.Destination == nil || len(r.transfers) == 0 {
		return false
	}
	stem := targetname.Stem(t.sentName())
	isNamedAlike := func(other *transfer) bool { return targetname.Stem(other.sentName()) == stem }
	return a.goesAlone(t) || len(r.transfers) == mostTogether || slices.ContainsFunc(r.transfers, isNamedAlike)
}

// together runs some calls of a Destination for a transfer and those that go with it.
func (a *Aggregator) together(ctx context.Context, first *transfer, count int, call func(i int)) error {
	return a.callDestination(ctx, first, func() error {
		var calls errgroup.Group
		calls.SetLimit(a.parallel())
		for i := range count {
			calls.Go(func() error {
				call(i)
				return nil
			})
		}
		return calls.Wait()
	})
}

// findFreeNames looks at the names of the next transfers at once, so that each need not wait for its
// own look. A name that is taken after that is found as after any look, when its file is delivered.
func (a *Aggregator) findFreeNames(ctx context.Context, ids []string) error {
	a.freeNames = nil
	if a.parallel() == 1 || len(ids) == 1 {
		return nil
	}
	var first *transfer
	var names []string
	for _, id := range ids {
		t, err := a.find(id)
		if err != nil {
			return err
		}
		if t == nil || t.stage != complete || t.Plan != nil || a.goesAlone(t) {
			break // what is slow would let the looks go stale
		}
		if first == nil {
			first = t
		}
		names = append(names, t.sentName())
	}
	if len(names) < 2 {
		return nil
	}
	isFree := make([]bool, len(names))
	err := a.together(ctx, first, len(names), func(i int) {
		_, err := a.inspector().Inspect(ctx, names[i])
		isFree[i] = errors.Is(err, fs.ErrNotExist)
	})
	if failure, is := errors.AsType[turnError](err); is {
		return failure.cause
	}
	a.freeNames = map[string]bool{}
	for i, name := range names {
		a.freeNames[name] = isFree[i]
	}
	return nil
}
