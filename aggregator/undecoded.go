package aggregator

import "github.com/piecewise-mft/piecewise/internal/disk/sqlite"

// Undecoded is a pending outcome as the ledger holds it.
type Undecoded struct {
	sequence int64
	encoded  []byte
	// atHand is the outcome itself, if it was still in memory.
	atHand *Outcome
}

const maxAtHand = 4096

// keepAtHand forgets all that it has once that is too much, as for a subscriber that is stuck.
func (a *Aggregator) keepAtHand(sequence int64, outcome *Outcome) {
	if a.atHand == nil || len(a.atHand) >= maxAtHand {
		a.atHand = map[int64]*Outcome{}
	}
	a.atHand[sequence] = outcome
}

// PendingUndecoded is Pending, but leaves most of the work to Decode, so that it holds up no pieces.
func (a *Aggregator) PendingUndecoded(subscriber string, after int64, limit int) (pending []Undecoded, err error) {
	var row Undecoded
	const query = "SELECT sequence, outcome FROM outbox WHERE subscriber = ? AND sequence > ? ORDER BY sequence LIMIT ?"
	err = a.ledger.Each(query, sqlite.Args{subscriber, after, limit}, func() error {
		if known := a.atHand[row.sequence]; known != nil {
			delete(a.atHand, row.sequence)
			row.encoded = nil
			row.atHand = known
		}
		pending = append(pending, row)
		row.atHand = nil
		return nil
	}, &row.sequence, &row.encoded)
	return pending, err
}

// Decode may be called on any goroutine.
func (u Undecoded) Decode() (outcome Outcome, err error) {
	if u.atHand != nil {
		outcome = *u.atHand
	} else {
		outcome, err = decodeOutcome(u.encoded)
	}
	outcome.Sequence = u.sequence
	return outcome, err
}
