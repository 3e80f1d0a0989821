package decide

import (
	"cmp"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/piece/receipt"
	"github.com/piecewise-mft/piecewise/internal/send/sendstate"
	"github.com/piecewise-mft/piecewise/internal/source"
)

// AwaitsReceiptFor reports whether a file's transfers ask for a receipt. An empty folder
// is never removed, so it needs one only for Wait.
func (p Policy) AwaitsReceiptFor(f source.File) bool {
	return p.Wait || (p.NeedsReceipts && !f.IsFolder())
}

// IsDelivered reports whether a transfer is as safe as this sender wants it.
func (p Policy) IsDelivered(t *sendstate.Transfer) bool {
	switch t.Stage {
	case sendstate.Landed:
		return true
	case sendstate.Confirmed, sendstate.Awaiting:
		return !p.AwaitsReceiptFor(t.File)
	}
	return false
}

// MayRemove reports whether a version of a file may be deleted or archived. latest has the last
// transfer to each of its queues, which is nil where there is none. Whoever removes the file
// makes sure that it still has this version, and no writer.
func (p Policy) MayRemove(f source.File, latest []*sendstate.Transfer) bool {
	if !p.Removes || f.IsFolder() || len(latest) == 0 {
		return false
	}
	for _, t := range latest {
		if t == nil || t.File.Version != f.Version || !p.IsDelivered(t) {
			return false
		}
	}
	return true
}

// Effect is what a receipt does to its transfer.
type Effect string

// The effects.
const (
	// Ignore is for old news, and for the transfers of other runs.
	Ignore Effect = "ignore"
	// Repair sends the missing pieces again.
	Repair Effect = "repair"
	// Drop ends a transfer without a word, since a newer one has rightly taken its place.
	Drop Effect = "drop"
	// End ends a transfer, as Check says.
	End Effect = "end"
)

// OnReceipt returns the effect of a receipt's outcome. isLatest says that the transfer is the
// last of its series. A landing is believed even of a transfer that was given up or refused:
// its pieces may have been replayed since.
func (p Policy) OnReceipt(t *sendstate.Transfer, outcome aggregator.Kind, isLatest bool) Effect {
	if t == nil || t.Run != p.Run || t.Stage == sendstate.Landed {
		return Ignore
	}
	isOpen := t.Stage == sendstate.Sending || t.Stage == sendstate.Awaiting
	switch {
	case outcome == aggregator.Landed:
		return End
	case !isOpen:
		return Ignore
	case outcome == aggregator.Gaps:
		return Repair
	case outcome == aggregator.Superseded && !isLatest && !p.Removes:
		return Drop
	}
	return End
}

// Check returns the fault that a receipt shows, or nil if it proves that the file has landed.
func (p Policy) Check(t *sendstate.Transfer, r receipt.Receipt, sourceURL string) error {
	switch {
	case r.Outcome == receipt.Partial:
		return fault.Errorf(fault.BadRows, "only a part of it landed: %s", r.Reason)
	case r.Outcome != aggregator.Landed:
		return fault.Errorf(cmp.Or(r.ReasonCode, fault.Refused), "the receiver did not land it (%s): %s", r.Outcome, r.Reason)
	case t.Checksum != "" && r.Checksum != t.Checksum:
		return fault.Errorf(fault.ChecksumMismatch, "the receiver landed something else under its id, with the checksum %s", r.Checksum)
	case p.Removes && r.URL == sourceURL:
		// A store may give the copy its source's version, and then both would go.
		return fault.Errorf(fault.Refused, "it landed on its own source, which is kept: give the receiver another --into")
	}
	return nil
}
