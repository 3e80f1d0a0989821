package aggregator

import (
	"crypto/rand"
	"database/sql"
	"time"

	"github.com/piecewise-mft/piecewise/internal/disk/sqlite"
)

// addOutcome queues an outcome for Options.Report and for its subscribers, as of the next commit.
func (a *Aggregator) addOutcome(outcome Outcome) error {
	outcome.ID = rand.Text()
	outcome.Time = time.Now().UTC()
	a.outcomes = append(a.outcomes, outcome)
	if a.options.Subscribers == nil {
		return nil
	}
	subscribers := a.options.Subscribers(outcome)
	if len(subscribers) == 0 {
		return nil
	}
	encoded, err := encodeOutcome(outcome)
	if err != nil {
		return err
	}
	for _, subscriber := range subscribers {
		holds := sql.NullString{String: fold(outcome.Name), Valid: subscriber == a.options.Reader}
		sequence, err := a.ledger.Insert("INSERT INTO outbox (subscriber, touched, holds, outcome) VALUES (?, ?, ?, ?)", subscriber, outcome.Time.UnixNano(), holds, encoded)
		if err != nil {
			return err
		}
		if !holds.Valid {
			a.keepAtHand(sequence, &outcome)
		}
	}
	return nil
}

// outcomes returns the pending outcomes that the rest of a query picks.
func (l *ledger) outcomes(rest string, args ...any) (outcomes []Outcome, err error) {
	var sequence int64
	var attempts int
	var encoded []byte
	err = l.Each("SELECT sequence, attempts, outcome FROM outbox "+rest, args, func() error {
		outcome, err := decodeOutcome(encoded)
		outcome.Sequence = sequence
		outcome.Attempts = attempts
		outcomes = append(outcomes, outcome)
		return err
	}, &sequence, &attempts, &encoded)
	return outcomes, err
}

// Pending returns, in order, up to limit of a subscriber's outcomes after a
// Sequence. They stay pending, across crashes too, until Heard. Call it after Sync
// or Land, or from Options.Report.
func (a *Aggregator) Pending(subscriber string, after int64, limit int) ([]Outcome, error) {
	return a.ledger.outcomes("WHERE subscriber = ? AND sequence > ? ORDER BY sequence LIMIT ?", subscriber, after, limit)
}

// Heard records that a subscriber has dealt with its outcomes up to a Sequence, and syncs.
func (a *Aggregator) Heard(subscriber string, sequence int64) error {
	if err := a.ledger.Exec("DELETE FROM outbox WHERE subscriber = ? AND sequence <= ?", subscriber, sequence); err != nil {
		return err
	}
	return a.Sync()
}

// Attempt is how a subscriber fared with one outcome.
type Attempt struct {
	Sequence int64
	// Failure is empty if the subscriber is done. Otherwise the outcome is due again at RetryAt.
	Failure string
	RetryAt time.Time
}

// Due is Pending for a subscriber that can fail at one outcome and go on with the next.
// It leaves out those whose RetryAt is after a time. They stay pending until Tried.
func (a *Aggregator) Due(subscriber string, by time.Time, limit int) ([]Outcome, error) {
	return a.ledger.outcomes("WHERE subscriber = ? AND retry_at <= ? ORDER BY sequence LIMIT ?", subscriber, by.UnixNano(), limit)
}

// RetryNow makes all of a subscriber's outcomes due, and syncs.
func (a *Aggregator) RetryNow(subscriber string) error {
	if err := a.ledger.Exec("UPDATE outbox SET retry_at = 0 WHERE attempts > 0 AND subscriber = ?", subscriber); err != nil {
		return err
	}
	return a.Sync()
}

// Tried records attempts, and syncs.
func (a *Aggregator) Tried(attempts ...Attempt) (err error) {
	for _, attempt := range attempts {
		if attempt.Failure == "" {
			err = a.dropPending(attempt.Sequence)
		} else {
			err = a.ledger.Exec("UPDATE outbox SET attempts = attempts + 1, retry_at = ?, failure = ? WHERE sequence = ?",
				attempt.RetryAt.UnixNano(), attempt.Failure, attempt.Sequence)
		}
		if err != nil {
			return err
		}
	}
	return a.Sync()
}

// dropPending removes a pending outcome. If that held back a file of the same name, it can now land.
func (a *Aggregator) dropPending(sequence int64) error {
	var name string
	if _, err := a.ledger.Get("SELECT coalesce(holds, '') FROM outbox WHERE sequence = ?", sqlite.Args{sequence}, &name); err != nil {
		return err
	}
	a.landing.release(name)
	return a.ledger.Exec("DELETE FROM outbox WHERE sequence = ?", sequence)
}
