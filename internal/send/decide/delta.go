package decide

import "github.com/piecewise-mft/piecewise/internal/send/sendstate"

// SmallestSigned is the size below which a file always goes whole.
const SmallestSigned = 64 << 10

// Base returns the transfer that a new one can be a delta of, or nil. recent has those before it in
// its series, the latest first. isUnfinished reports that a transfer's last piece surely never went.
func Base(next *sendstate.Transfer, recent []*sendstate.Transfer, isUnfinished func(*sendstate.Transfer) bool) *sendstate.Transfer {
	for _, t := range recent {
		switch {
		case t.Stage == sendstate.Confirmed || t.Stage == sendstate.Awaiting || t.Stage == sendstate.Landed:
			if !isFromSameSender(t, next) {
				return nil
			}
			return t
		case !isUnfinished(t):
			return nil // it may have taken the place of the one before, or not
		}
	}
	return nil
}

// isFromSameSender reports whether a receiver lets the one transfer build on the other.
func isFromSameSender(a, b *sendstate.Transfer) bool {
	return a.KeyID == b.KeyID && a.Recipients == b.Recipients && a.Template.SourceHost == b.Template.SourceHost
}

// GoesAsDelta reports whether a delta saves enough to risk that its base is missing. isRestDropped says
// that what the file shares with its base was not kept, so that it can go whole only if that is nothing.
func GoesAsDelta(d *sendstate.Delta, isRestDropped bool) bool {
	largest := d.FileSize / 10 * 9
	if isRestDropped {
		largest = d.FileSize - 1
	}
	return d.FileSize >= SmallestSigned && d.Size <= largest
}
