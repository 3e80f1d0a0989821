package aggregator

import "github.com/piecewise-mft/piecewise/internal/disk/sqlite"

// Undecoded is a pending outcome as the ledger holds it.
type Undecoded struct {
	sequence int64
	encoded  []byte
}

// PendingUndecoded is Pending, but leaves most of the work to Decode, so that it holds up no pieces.
func (a *Aggregator) PendingUndecoded(subscriber string, after int64, limit int) (pending []Undecoded, err error) {
	var row Undecoded
	const query = "SELECT sequence, outcome FROM outbox WHERE subscriber = ? AND sequence > ? ORDER BY sequence LIMIT ?"
	err = a.ledger.Each(query, sqlite.Args{subscriber, after, limit}, func() error {
		pending = append(pending, row)
		return nil
	}, &row.sequence, &row.encoded)
	return pending, err
}

// Decode may be called on any goroutine.
func (u Undecoded) Decode() (Outcome, error) {
	outcome, err := decodeOutcome(u.encoded)
	outcome.Sequence = u.sequence
	return outcome, err
}
