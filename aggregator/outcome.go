package aggregator

import (
	"time"

	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/piece/pack"
	"github.com/piecewise-mft/piecewise/message"
)

// Kind says what became of a piece or a transfer.
type Kind string

// The kinds of Outcome. All but the first five have set something aside, unless IsDropped.
const (
	Landed  Kind = "landed"
	Skipped Kind = "skipped"
	// Gaps tells a sender that asked for receipts which pieces to send again.
	Gaps Kind = "gaps"
	// Stalled says that a transfer has been unable to finish for a while: see MarkStalled.
	Stalled Kind = "stalled"
	// Missing says that whole transfers never came: see MarkMissing.
	Missing Kind = "missing"
	// Damaged is a refusal that sending the piece again can cure.
	Damaged    Kind = "damaged"
	Refused    Kind = "refused"
	Superseded Kind = "superseded"
	Expired    Kind = "expired"
	Cancelled  Kind = "cancelled"
)

// Outcome says what became of a piece or a transfer.
type Outcome struct {
	ID   string // the same however often it is reported
	Time time.Time
	Kind Kind
	// Repeat says that this was reported before, and a sender has asked again.
	Repeat bool
	// Properties describe the transfer, as far as it is known. They are never nil.
	Properties *message.Piece
	// KeyID names the key that the transfer was sealed or signed with.
	KeyID string
	// Partner has that key, and IdentityID names the key of this end that it sealed to.
	Partner    string
	IdentityID string
	// Proof is signed by both ends, once all of a partner's file has landed: see seal.ParseProof.
	Proof  string
	Reason string
	// ReasonCode names the Reason for programs, such as "checksumMismatch". Every outcome
	// has one, except a landing without a Shortfall.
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
	// IsBase says that the file has landed so that its next version can come as a delta.
	IsBase bool
	// DeltaSize is the size of the delta that it was built from, or 0.
	DeltaSize int64
	// IsDropped says that the pieces of a superseded or cancelled transfer were not kept.
	IsDropped bool

	// Sequence is set by Pending and Due, and Attempts by Due.
	Sequence int64
	Attempts int
}

// refusalKind returns the kind of outcome that a fault leads to.
func refusalKind(code fault.Code) Kind {
	switch code {
	case fault.DamagedPiece:
		return Damaged
	case fault.Superseded:
		return Superseded
	}
	return Refused
}

// withReason gives an outcome its reason, with the hint for the code if there is one.
func (a *Aggregator) withReason(outcome Outcome, code fault.Code, reason string) Outcome {
	outcome.ReasonCode = string(code)
	outcome.Reason = reason
	if hint := a.options.Hints[outcome.ReasonCode]; hint != "" {
		outcome.Reason += " (" + hint + ")"
	}
	return outcome
}

func newOutcome(kind Kind, properties *message.Piece, origin pack.Origin) Outcome {
	return Outcome{Kind: kind, Properties: properties, KeyID: origin.KeyID, Partner: origin.Partner, IdentityID: origin.IdentityID}
}

func (t *transfer) outcome(kind Kind) Outcome {
	outcome := newOutcome(kind, t.Head, t.Origin)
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
	if t.isDelta() {
		outcome.DeltaSize = t.StagedSize
	}
	if p.Name != p.Wanted {
		outcome.Wanted = p.Wanted
	}
	if p.Replaces != nil {
		outcome.Replaced = p.Replaces.Description
	}
	return outcome
}

// finalOutcome is that of a transfer that is over.
func (a *Aggregator) finalOutcome(t *transfer) Outcome {
	if t.isCancelled() {
		outcome := t.outcome(Cancelled)
		outcome.IsDropped = true
		return a.withReason(outcome, fault.Cancelled, t.Waiting)
	}
	if t.stage == abandoned {
		outcome := t.outcome(Superseded)
		outcome.IsDropped = true
		return a.withReason(outcome, fault.Superseded, "it was incomplete, and was given up or dismissed, or a newer version has taken its place")
	}
	if t.Plan.Skipped {
		return a.withReason(t.outcome(Skipped), fault.NameTaken, "the target exists, and is left as it is")
	}
	outcome := t.outcome(Landed)
	outcome.IsBase = a.isBase(t)
	if outcome.Shortfall != "" {
		outcome.ReasonCode = string(fault.BadRows)
	} else if t.Partner != "" {
		outcome.Proof = a.proofOf(t)
	}
	return outcome
}

func (a *Aggregator) repeatOutcome(t *transfer, in *pack.Unpacked) error {
	asked := *t
	asked.Origin = in.Origin // the answer is for the keys that its sender has now
	outcome := a.finalOutcome(&asked)
	outcome.Repeat = true
	outcome.Properties = headOf(in)
	return a.addOutcome(outcome)
}
