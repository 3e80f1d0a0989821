package receive

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/piecewise-mft/piecewise/aggregator"
)

// A job starts only between two batches of pieces, so it takes enough outcomes to keep up with those.
const outcomesPerJob = 8 * outcomesAtOnce

// feed is a subscriber that sends its outcomes somewhere, in order.
type feed struct {
	storedName string
	wants      func(aggregator.Outcome) bool
	// begin, if it is set, is called as a session starts.
	begin func()
	// send fails only if its context ends.
	send func(context.Context, []aggregator.Outcome) error

	mayHavePending bool
	isSending      atomic.Bool
	lastSent       atomic.Pointer[aggregator.Outcome]
	// damage is that of an outcome that a job could not decode. It ends the session.
	damage atomic.Pointer[error]
	// recorded is the Sequence up to which the ledger knows that all was sent.
	recorded int64
}

func (f *feed) name() string { return f.storedName }

func (f *feed) accept(outcome aggregator.Outcome) bool {
	isWanted := f.wants(outcome)
	f.mayHavePending = f.mayHavePending || isWanted
	return isWanted
}

func (f *feed) sentUpTo() int64 {
	if last := f.lastSent.Load(); last != nil {
		return last.Sequence
	}
	return 0
}

// resume goes on after the last outcome that was sent, if the ledger still has that. A ledger
// that was removed and made anew gives the same sequence numbers to other outcomes.
func (f *feed) resume(a *aggregator.Aggregator) error {
	if f.begin != nil {
		f.begin()
	}
	f.mayHavePending = true
	f.recorded = 0
	last := f.lastSent.Load()
	if last == nil {
		return nil
	}
	pending, err := a.Pending(f.storedName, last.Sequence-1, 1)
	if err != nil {
		return err
	}
	if len(pending) == 0 || pending[0].ID != last.ID {
		f.lastSent.Store(nil)
	}
	return nil
}

func (f *feed) record(a *aggregator.Aggregator) error {
	sent := f.sentUpTo()
	if sent <= f.recorded {
		return nil
	}
	if err := a.Heard(f.storedName, sent); err != nil {
		return err
	}
	f.recorded = sent
	return nil
}

func (f *feed) nextJob(a *aggregator.Aggregator) (func(context.Context), error) {
	if !f.mayHavePending || f.isSending.Load() {
		return nil, nil
	}
	if damage := f.damage.Swap(nil); damage != nil {
		return nil, *damage
	}
	pending, err := a.PendingUndecoded(f.storedName, f.sentUpTo(), outcomesPerJob)
	if err != nil {
		return nil, err
	}
	f.mayHavePending = len(pending) > 0
	if !f.mayHavePending {
		return nil, nil
	}
	f.isSending.Store(true)
	return func(ctx context.Context) {
		defer f.isSending.Store(false)
		for some := range slices.Chunk(pending, outcomesAtOnce) {
			if !f.sendAll(ctx, some) {
				return
			}
		}
	}, nil
}

// sendAll reports whether the outcomes were sent. Otherwise they stay pending.
func (f *feed) sendAll(ctx context.Context, pending []aggregator.Undecoded) bool {
	outcomes := make([]aggregator.Outcome, len(pending))
	for i, undecoded := range pending {
		var err error
		if outcomes[i], err = undecoded.Decode(); err != nil {
			f.damage.Store(new(err))
			return false
		}
	}
	if f.send(ctx, outcomes) != nil {
		return false
	}
	f.lastSent.Store(new(outcomes[len(outcomes)-1]))
	return true
}

func (f *feed) isBehind() bool { return f.mayHavePending || f.sentUpTo() > f.recorded }
