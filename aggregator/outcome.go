package aggregator

import (
	"time"

	"github.com/piecewise-mft/piecewise/message"
)

// Kind says what became of a piece or a transfer.
type Kind string

// The kinds of Outcome. All but the first four have set something aside, unless IsDropped.
const (
	Landed  Kind = "landed"
	Skipped Kind = "skipped"
	// Gaps tells a sender that asked for receipts which pieces to send again.
	Gaps Kind = "gaps"
	// Stalled says that a transfer has been unable to finish for a while: see MarkStalled.
	Stalled Kind = "stalled"
	// Damaged is a refusal that sending the piece again can cure.
	Damaged    Kind = "damaged"
	Refused    Kind = "refused"
	Superseded Kind = "superseded"
	Expired    Kind = "expired"
)

// Outcome is something that the world should hear of.
type Outcome struct {
	ID   string // the same however often it is heard
	Time time.Time
	Kind Kind
	// Repeat marks old news, for a sender that has asked again.
	Repeat bool
	// Properties describe the transfer, as far as it is known. They are never nil.
	Properties *message.Piece
	// KeyID names the key that the transfer was sealed with.
	KeyID  string
	Reason string
	// ReasonCode names the Reason for programs, such as "checksumMismatch".
	ReasonCode string
	// Missing lists piece numbers, such as "2,5-7".
	Missing string

	// Name is where a file landed, and Size is how many bytes that added.
	Name string
	Size int64
	// Checksum is that of the source, as it was verified.
	Checksum          string
	ChecksumAlgorithm string
	Details           map[string]string // see File

	// Wanted is the name that a file asked for, if it landed under a numbered one.
	Wanted string
	// Replaced describes the file that a landing took the place of.
	Replaced string
	// IsIdentical says that Name held the same content already.
	IsIdentical bool
	// Shortfall says what a Destination did not take of a file that has landed.
	Shortfall string
	// IsNewEnd says that only what a source had grown by was appended.
	IsNewEnd bool
	// IsDropped says that the pieces of a superseded transfer were not kept: it could never land.
	IsDropped bool

	// Sequence is set by Pending and Due, and Attempts by Due.
	Sequence int64
	Attempts int
}

func (t *transfer) outcome(kind Kind, reason string) Outcome {
	outcome := Outcome{Kind: kind, Properties: t.Head, KeyID: t.KeyID, Reason: reason}
	if t.stage != finished {
		return outcome
	}
	p := t.Plan
	outcome.Name = p.Name
	outcome.Size = p.Size
	outcome.Details = p.Details
	outcome.Checksum = p.Checksum
	outcome.ChecksumAlgorithm = string(algorithmOf(t.Head))
	outcome.IsIdentical = p.IsIdentical
	outcome.Shortfall = p.Shortfall
	outcome.IsNewEnd = p.Whole != nil
	if p.Name != p.Wanted {
		outcome.Wanted = p.Wanted
	}
	if p.Replaces != nil {
		outcome.Replaced = p.Replaces.Description
	}
	return outcome
}

func (t *transfer) finalOutcome() Outcome {
	if t.stage == abandoned {
		outcome := t.outcome(Superseded, "it was incomplete, and was given up or dismissed, or a newer version has taken its place")
		outcome.IsDropped = true
		return outcome
	}
	if t.Plan.Skipped {
		return t.outcome(Skipped, "the target exists, and --if-exists is skip")
	}
	return t.outcome(Landed, "")
}

func (a *Aggregator) repeatOutcome(t *transfer, in *arrival) error {
	outcome := t.finalOutcome()
	outcome.Repeat = true
	outcome.Properties = in.head()
	outcome.KeyID = in.keyID
	return a.announce(outcome)
}
