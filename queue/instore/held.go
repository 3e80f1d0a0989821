package instore

import (
	"errors"
	"io/fs"
	"time"

	"github.com/piecewise-mft/piecewise/internal/retry"
	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/message"
)

const (
	// A file counts as unreadable once the store has refused it this often, while it answered listings.
	mostRefusals = 5
	// arrivalGrace is how long a piece file that is cut short must keep its size before it
	// counts as damaged, and not as somebody's upload under way.
	arrivalGrace = 30 * time.Second
)

var readAgainAfter = retry.Backoff{First: 500 * time.Millisecond, Longest: time.Minute}

// heldBack remembers the files that could not be delivered as they were, by key.
type heldBack map[string]*heldFile

type heldFile struct {
	version  string
	since    time.Time // when it was first seen in this version
	due      time.Time // when to read it again
	refusals int
	// isStalled says that it was reported, and that a one-shot run does not wait for it.
	isStalled bool
	isLeft    bool // see consumer.Leave
}

func (h heldBack) of(object store.Object) *heldFile {
	held := h[object.Key]
	if held == nil || held.version != object.Version {
		held = &heldFile{version: object.Version, since: time.Now()}
		h[object.Key] = held
	}
	return held
}

// holdsUnreadable reports whether a file that could not be read is to be passed over in silence.
// It is delivered once, so that it is reported.
func (h heldBack) holdsUnreadable(item *loaded) bool {
	held := h.of(item.object)
	held.refusals++
	held.due = time.Now().Add(readAgainAfter.After(held.refusals))
	isHopeless := errors.Is(item.unreadable, fs.ErrPermission) || held.refusals >= mostRefusals
	if held.isStalled || !isHopeless {
		return true
	}
	held.isStalled = true
	return false
}

// holdsArriving reports whether a file is cut short, and another program's upload could yet make it whole.
func (h heldBack) holdsArriving(item *loaded) bool {
	if !errors.Is(item.malformed, message.ErrTruncated) {
		return false
	}
	held := h.of(item.object)
	held.due = held.since.Add(arrivalGrace)
	return time.Now().Before(held.due)
}

// isDue reports whether a listed file should be read, and keeps what is known of it in present.
func (h heldBack) isDue(object store.Object, present heldBack) bool {
	held := h[object.Key]
	if held == nil || held.version != object.Version {
		return true
	}
	present[object.Key] = held
	return !held.isLeft && !time.Now().Before(held.due)
}

// areAllStalled reports whether waiting for the held files is no use.
func (h heldBack) areAllStalled() bool {
	for _, held := range h {
		if !held.isStalled {
			return false
		}
	}
	return true
}
