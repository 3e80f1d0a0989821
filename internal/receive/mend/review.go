package mend

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/piecewise-mft/piecewise/internal/piece/parity"
)

const (
	// While pieces keep coming, the groups that they have changed are reviewed this often.
	reviewEvery = 2 * time.Second
	// All groups are reviewed this often, since transfers are cancelled and room is made.
	fullReviewEvery = time.Minute
)

func (m *Mender) isReviewDue(isIdle bool) bool {
	if m.store == nil {
		return false
	}
	isFullReviewDue := time.Since(m.lastFullReview) >= fullReviewEvery
	return isFullReviewDue || (len(m.changed) > 0 && (isIdle || time.Since(m.lastReview) >= reviewEvery))
}

// review goes by what the aggregator has, so that must have nothing unsynced.
func (m *Mender) review(ctx context.Context) error {
	if time.Since(m.lastFullReview) >= fullReviewEvery {
		m.lastFullReview = time.Now()
		keys, err := m.store.keys("WHERE NOT has_ended AND shape != ''")
		if err != nil {
			return err
		}
		for _, key := range keys {
			m.changed[key] = true
		}
	}
	for _, key := range slices.Sorted(maps.Keys(m.changed)) {
		g, err := m.store.load(key)
		if err != nil {
			return err
		}
		if err := m.reviewGroup(ctx, g); err != nil {
			return err
		}
		delete(m.changed, key)
	}
	m.lastReview = time.Now()
	if err := m.noteLost(); err != nil {
		return err
	}
	return m.store.sync()
}

func (m *Mender) reviewGroup(ctx context.Context, g *group) error {
	if g.hasEnded {
		return nil
	}
	err := m.advance(ctx, g)
	switch {
	case errors.Is(err, parity.ErrMismatch):
		m.Log.Warn(fmt.Sprintf("lost pieces cannot be rebuilt, so use resend for them: %v (group %s)", err, g.id))
		g.absent = notCompleted
		return m.store.end(g)
	case errors.Is(err, parity.ErrTooFew):
		return nil
	}
	return err
}

// advance takes a group as far as it can go. It returns ErrTooFew if not even its list can be read.
func (m *Mender) advance(ctx context.Context, g *group) error {
	if err := m.joinResent(g); err != nil {
		return err
	}
	held, came, err := m.store.held(g)
	if err != nil {
		return err
	}
	if came == len(held.Members) {
		return m.complete(g, held, came)
	}
	if held.Absent() <= held.ParityIn(0) {
		if !m.Aggregator.TakeRoom(2*held.ParitySize(), 0) {
			return nil // a later review tries again
		}
		err := m.rebuild(ctx, g, held)
		if err == nil {
			return m.complete(g, held, came)
		} else if !errors.Is(err, parity.ErrTooFew) {
			return err
		}
	}
	if !g.isListed {
		if err := m.list(ctx, g, held); err != nil {
			return err
		}
	}
	isWanted, err := m.plan(g, held)
	if err != nil || isWanted {
		return err
	}
	return m.complete(g, held, came)
}

// endIfWhole spares a group that has lost nothing the keeping of its parity.
func (m *Mender) endIfWhole(g *group) error {
	held, came, err := m.store.held(g)
	if err != nil || came < len(held.Members) {
		return err
	}
	return m.complete(g, held, came)
}

// complete ends a group of which the aggregator lacks nothing, or will once it has the rebuilt pieces.
func (m *Mender) complete(g *group, held parity.Held, came int) error {
	g.absent += len(held.Members) - came + len(held.Parity) - held.ParityIn(0)
	return m.store.end(g)
}

// withScratch lends the end of a group's file for results that are not kept.
func (g *group) withScratch(work func(*parity.Workspace) error) error {
	scratch := g.copies
	err := work(&scratch)
	if truncateErr := g.copies.File.Truncate(g.copies.End); truncateErr != nil {
		return truncateErr
	}
	return err
}
