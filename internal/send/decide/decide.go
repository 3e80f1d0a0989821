// Package decide says what to send, skip, resume and delete. Its functions are pure: they
// read no file, no state and no clock, so a table can test each rule.
package decide

import (
	"github.com/piecewise-mft/piecewise/internal/piece/provenance"
	"github.com/piecewise-mft/piecewise/internal/send/sendstate"
	"github.com/piecewise-mft/piecewise/internal/source"
)

// Policy is the part of a sender's settings that decisions depend on.
type Policy struct {
	// Run tells this run's transfers from those of earlier runs and other jobs.
	Run string
	// Removes says that sources are deleted or archived once they are safe.
	Removes bool
	// NeedsReceipts says that a file is safe only once its receiver says so. Wait implies it.
	NeedsReceipts bool
	// Wait, Watch and ChangedOnly are the flags, and ByTime is --changed-by mtime.
	Wait, Watch, ChangedOnly, ByTime bool

	Cut sendstate.Cut
	// AnyPieceSize says that the user has left the size of a piece to us.
	AnyPieceSize bool
	KeyID        string
	Recipients   string
}

// File is a source as it is now.
type File struct {
	source.File
	// VersionIsProof says that the same Version means the same content.
	VersionIsProof bool
	// WasMerelyTouched says that its Version may differ from the last transfer's only through
	// a chmod or a hard link.
	WasMerelyTouched bool
	// Checksum is by the last transfer's algorithm. It is empty until Compare has asked for it.
	Checksum string
}

// Action is what a file needs in one of its queues.
type Action string

// The actions. All but Send and Compare mean that the last transfer carries what the file holds.
const (
	// Send starts a new transfer.
	Send Action = "send"
	// Compare asks for the file's Checksum, and then for another decision.
	Compare Action = "compare"
	// Resume sends the rest of the last transfer.
	Resume Action = "resume"
	// Await waits for its receipt.
	Await Action = "await"
	// Dispose deletes or archives the file.
	Dispose Action = "dispose"
	// Remember records the file's new Version, so that it is not read again.
	Remember Action = "remember"
	// Skip does nothing.
	Skip Action = "skip"
)

// Decide returns what to do with a file, given the last transfer of its series, which may be nil.
func (p Policy) Decide(last *sendstate.Transfer, f File) Action {
	if last != nil && p.staysCancelled(last, f) {
		return Skip
	}
	if last == nil || !p.counts(last) {
		return Send
	}
	if last.Stage == sendstate.Sending {
		if last.File.Version == f.Version && p.packsLike(last) {
			return Resume
		}
		return Send
	}
	switch p.compare(last, f) {
	case differs:
		return Send
	case unknown:
		return Compare
	}
	isDelivered := p.IsDelivered(last)
	switch {
	case last.Stage == sendstate.Awaiting && !isDelivered:
		return Await
	case isDelivered && p.Removes && !f.IsFolder():
		return Dispose
	case last.File.Version == f.Version || p.TrustsTimes():
		return Skip
	}
	return Remember
}

// staysCancelled reports whether a file is the one that an operator has cancelled. Only a new run
// that is to send everything sends it again. A chmod must not, so its Version does not count.
func (p Policy) staysCancelled(t *sendstate.Transfer, f File) bool {
	isSameFile := t.File.Size == f.Size && t.File.ModTime.Equal(f.ModTime)
	return t.Stage == sendstate.Cancelled && isSameFile && (t.Run == p.Run || p.Remembers() || p.Removes)
}

// Remembers reports whether what other runs have sent counts as sent.
func (p Policy) Remembers() bool { return p.Watch || p.ChangedOnly }

// TrustsTimes reports whether a file with the same size and time counts as unchanged. It never
// does where files are removed: that needs to know their content.
func (p Policy) TrustsTimes() bool { return p.ChangedOnly && p.ByTime && !p.Removes }

// counts reports whether a known transfer can serve this run, whatever its file holds.
func (p Policy) counts(t *sendstate.Transfer) bool {
	isOurs := t.Run == p.Run
	if t.Stage == sendstate.Failed || t.Stage == sendstate.Abandoned || t.Stage == sendstate.Cancelled {
		return false
	}
	if p.Removes && !t.File.IsFolder() {
		// The receiver of a file that was sent as kept would let a later one replace
		// what is about to be the last copy.
		if provenance.Of(t.Template).Kept {
			return false
		}
		// A command line with other sources may have sent it, or its removal may have failed.
		if t.Stage == sendstate.Awaiting || t.Stage == sendstate.Landed {
			return true
		}
	}
	if t.Stage == sendstate.Awaiting && !p.Wait {
		return p.Remembers()
	}
	askedForNoReceipt := t.Stage == sendstate.Confirmed
	mustHaveReceipt := p.Removes || (isOurs && !p.Watch)
	if askedForNoReceipt && mustHaveReceipt && p.AwaitsReceiptFor(t.File) {
		return false
	}
	return isOurs || p.Remembers()
}

// packsLike reports whether this run would make the same pieces as a transfer. One may go on with
// its own piece size where the user has asked for none.
func (p Policy) packsLike(t *sendstate.Transfer) bool {
	cut := t.Cut
	if p.AnyPieceSize {
		cut.Count = p.Cut.Count
	}
	return cut == p.Cut && t.KeyID == p.KeyID && t.Recipients == p.Recipients
}

type likeness int

const (
	same likeness = iota
	differs
	unknown
)

func sameIf(isSame bool) likeness {
	if isSame {
		return same
	}
	return differs
}

// compare says whether a file holds what a whole transfer has carried. It reads as little as is safe.
func (p Policy) compare(t *sendstate.Transfer, f File) likeness {
	isSameVersion := t.File.Version == f.Version
	isSameTime := t.File.ModTime.Equal(f.ModTime)
	isNewDelivery := t.IsFollowedBy(f.File) || (!isSameVersion && !f.WasMerelyTouched)
	needsProof := p.ChangedOnly || p.Removes
	switch {
	case isNewDelivery && p.Removes && !p.ChangedOnly:
		return differs // a second delivery counts, be it of the same content
	case isSameVersion && (f.VersionIsProof || !needsProof):
		return same
	case t.File.Size != f.Size:
		return differs
	case !isSameVersion && !p.Remembers() && !p.Removes:
		return differs
	case p.TrustsTimes() && f.ModTime.Unix() > 0: // some servers give no time
		return sameIf(isSameTime)
	case !isSameTime && !p.ChangedOnly:
		return differs
	case f.Checksum == "":
		return unknown
	}
	return sameIf(f.Checksum == t.Checksum)
}

// NeedsControlCheck reports whether a file that needs no sending must still answer to its
// own control file, because it has come again and is about to be removed.
func (p Policy) NeedsControlCheck(last *sendstate.Transfer, f source.File) bool {
	isOtherVersion := last.File.Version != f.Version && last.File.Control != nil
	return p.Removes && (last.IsFollowedBy(f) || isOtherVersion)
}

// Abandons reports whether a new transfer of a file gives up the last one. It leaves alone
// one of this very version that another job may be sending right now.
func (p Policy) Abandons(last *sendstate.Transfer, f source.File) bool {
	if last == nil || last.Stage != sendstate.Sending {
		return false
	}
	return last.Run == p.Run || last.File.Version != f.Version
}

// Adopts reports whether a run that sends a newer version takes over another job's last
// transfer, whose receipt nobody else may come for.
func (p Policy) Adopts(last *sendstate.Transfer) bool {
	isAnothersAwaiting := last != nil && last.Stage == sendstate.Awaiting && last.Run != p.Run
	return isAnothersAwaiting && p.Removes && p.NeedsReceipts
}

// Provenance returns what a new transfer says of its source's past. mayHaveGrown says that the
// file is larger than at the last transfer, and may be the same file.
func (p Policy) Provenance(last *sendstate.Transfer, mayHaveGrown bool) provenance.Facts {
	facts := provenance.Facts{Kept: !p.Removes}
	if last == nil || last.Source == sendstate.Gone || last.Source == sendstate.Leaving {
		return facts
	}
	earlier := provenance.Of(last.Template)
	wasWhole := last.Checksum != ""
	facts.Grown = p.Removes && mayHaveGrown && (wasWhole || earlier.Grown)
	// The first release said nothing of kept sources, so its receiver knows the last version only by its content.
	wasKeptInSilence := last.Source == sendstate.Present && last.Archive == "" && !earlier.Kept
	if facts.Kept && wasKeptInSilence {
		facts.Earlier = last.Checksum
	}
	return facts
}
