// Package serial is how a receiver learns of a transfer of which no piece came.
//
// A sender numbers its transfers with a counter, of which it has one for each queue. A transfer
// carries its own number, and the numbers that the sender has put in the queue before it. A number
// that was sent and has not come is missing. Not every number is sent, since a file can fail first.
package serial

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/piecewise-mft/piecewise/internal/piece/provenance"
	"github.com/piecewise-mft/piecewise/internal/piece/ranges"
	"github.com/piecewise-mft/piecewise/message"
)

// The most ranges of numbers that a transfer carries, and that a tally does. Each names the latest.
const (
	MaxInTransfer = 16
	MaxInTally    = 1024
)

// Counter is the id of a counter: 16 hex digits for the time at which it began, and 8 random ones.
type Counter string

const counterLength = 24

// NewCounter returns the id of a counter that begins now.
func NewCounter() Counter {
	return Counter(fmt.Sprintf("%016x%08x", time.Now().UnixNano(), rand.Uint32()))
}

// IsValid reports whether the id is well-formed.
func (c Counter) IsValid() bool {
	return len(c) == counterLength && strings.Trim(string(c), "0123456789abcdef") == ""
}

// Began returns when a valid counter began, in Unix nanoseconds.
func (c Counter) Began() int64 {
	began, _ := strconv.ParseInt(string(c[:16]), 16, 64) // too large a time gives the largest
	return began
}

// Stamp is what a piece says of its sender's counter.
type Stamp struct {
	Counter Counter
	// Number is the transfer's own, or 0 in a tally.
	Number int64
	// Sent went into the queue before it. GivenUp are no longer worth waiting for.
	Sent, GivenUp ranges.Set
}

// Of returns a piece's stamp.
func Of(p *message.Piece) (s Stamp, found bool) { return Read(provenance.Of(p)) }

// Read returns the stamp among a piece's facts. One that is not well-formed counts as none.
func Read(facts provenance.Facts) (s Stamp, found bool) {
	counter, digits, _ := strings.Cut(facts.Serial, "/")
	s.Counter = Counter(counter)
	if !s.Counter.IsValid() {
		return Stamp{}, false
	}
	number, numberErr := strconv.ParseInt(digits, 10, 64)
	sent, sentErr := ranges.Parse(facts.Sent)
	givenUp, givenUpErr := ranges.Parse(facts.GivenUp)
	if numberErr != nil || sentErr != nil || givenUpErr != nil || number < 0 || sent.Has(ranges.Open) || givenUp.Has(ranges.Open) {
		return Stamp{}, false
	}
	s.Number = number
	s.Sent = sent.Latest(MaxInTally)
	s.GivenUp = givenUp.Latest(MaxInTally)
	return s, true
}

// Facts returns the stamp as it travels.
func (s Stamp) Facts() provenance.Facts {
	return provenance.Facts{Serial: string(s.Counter) + "/" + strconv.FormatInt(s.Number, 10), Sent: s.Sent.String(), GivenUp: s.GivenUp.String()}
}
