package aggregator

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/piece/notice"
	"github.com/piecewise-mft/piecewise/internal/piece/provenance"
	"github.com/piecewise-mft/piecewise/internal/piece/ranges"
	"github.com/piecewise-mft/piecewise/internal/report/health"
	"github.com/piecewise-mft/piecewise/message"
)

// MissingTransfers are those of one sender that were sent, and of which no piece has come. Only
// the sender knows their names.
type MissingTransfers struct {
	// Counter is the id of the sender's counter, and Numbers has theirs, such as "12,15-40".
	Counter    string
	Numbers    string
	Count      int64
	SourceHost string
	KeyID      string `json:"KeyId,omitempty"`
	Partner    string `json:",omitempty"`
	// Noticed is when the latest loss was found.
	Noticed time.Time
}

func (c counter) describe(numbers ranges.Set) MissingTransfers {
	return MissingTransfers{
		Counter: string(c.id), Numbers: numbers.String(), Count: numbers.Count(),
		SourceHost: c.host, KeyID: c.KeyID, Partner: c.Partner, Noticed: instant(c.noticed),
	}
}

// String gives the cause and the cure.
func (m MissingTransfers) String() string {
	what := fmt.Sprintf("%d whole transfers", m.Count)
	if m.Count == 1 {
		what = "a whole transfer"
	}
	return fmt.Sprintf("%s from %.260s never came (missing numbers %.200s): take status --json to its sender and use resend, or dismiss %s",
		what, cmp.Or(m.Partner, m.SourceHost, "an unnamed host"), m.Numbers, m.Counter)
}

// AddTally is Add for a tally that was found beside the pieces. It reports whether that could be
// read. One that cannot is not set aside, since it holds nobody's data.
func (a *Aggregator) AddTally(p *message.Piece) (isRead bool) {
	in, reason := a.unpack(p)
	if reason != nil || !notice.IsTally(&in.Piece) {
		return false
	}
	a.noteStamp(in, provenance.Of(&in.Piece))
	return true
}

// MarkMissing makes a Missing outcome for the transfers that were found missing before a time. They
// are then a problem until they come or are dismissed. Call it only while the queue is drained.
func (a *Aggregator) MarkMissing(before time.Time) error {
	if err := a.Sync(); err != nil {
		return err
	}
	due, err := a.ledger.counters("WHERE unannounced != '' AND noticed < ?", before.UnixNano())
	if err != nil {
		return err
	}
	for _, c := range due {
		if err := a.announce(c); err != nil {
			return err
		}
	}
	return a.commit()
}

func (a *Aggregator) announce(c counter) error {
	lost := c.describe(c.unannounced)
	outcome := a.withReason(newOutcome(Missing, &message.Piece{SourceHost: c.host}, c.Origin), fault.MissingPieces, lost.String())
	outcome.Details = map[string]string{"counter": lost.Counter, "numbers": lost.Numbers, "count": strconv.FormatInt(lost.Count, 10)}
	c.unannounced = nil
	if err := a.ledger.saveCounter(c); err != nil {
		return err
	}
	return a.addOutcome(outcome)
}

// Missing returns the transfers that never came, as of the last Sync.
func (a *Aggregator) Missing() ([]MissingTransfers, error) { return a.ledger.missingTransfers() }

func (l *ledger) missingTransfers() ([]MissingTransfers, error) {
	counters, err := l.counters("WHERE missing != '' ORDER BY noticed")
	all := []MissingTransfers{}
	for _, c := range counters {
		all = append(all, c.describe(c.missing))
	}
	return all, err
}

func (l *ledger) missingProblems() (problems []Problem, err error) {
	counters, err := l.counters("WHERE missing != unannounced LIMIT ?", health.MaxListed)
	for _, c := range counters {
		lost := c.describe(c.missing.Without(c.unannounced))
		problems = append(problems, Problem{Kind: health.Missing, Subject: lost.Counter, Text: lost.String(), Since: lost.Noticed})
	}
	return problems, err
}

// dismissMissing stops waiting for a counter's transfers, but for those that nobody has been told of yet.
func (l *ledger) dismissMissing(id string) error {
	counters, err := l.counters("WHERE id = ?", id)
	if err != nil {
		return err
	}
	for _, c := range counters {
		c.came = ranges.Union(c.came, c.missing.Without(c.unannounced))
		c.missing = c.unannounced
		if err := l.saveCounter(c); err != nil {
			return err
		}
	}
	return nil
}
