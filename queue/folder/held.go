package folder

import (
	"io/fs"
	"time"
)

// arrivalGrace is how long a damaged piece file must be still before it counts
// as damaged, and not as a copy under way.
var arrivalGrace = 5 * time.Second

const lookAgainAfter = 250 * time.Millisecond

// heldBack remembers the files that could not be delivered as they were.
type heldBack map[string]*heldFile

type heldFile struct {
	info   fs.FileInfo
	since  time.Time // when it last changed
	looked time.Time
	// isStalled says that the file cannot be read, or that its writer has stopped. A
	// one-shot run does not wait for it.
	isStalled bool
	left      bool // see consumer.Leave
}

// holds reports whether a file must not be delivered now. An unreadable file is
// delivered once, so that it is reported.
func (h heldBack) holds(item *loaded, isBeingWritten func(name string) bool) bool {
	held := h[item.name]
	isNew := held == nil || !sameContent(held.info, item.info)
	if !isNew && held.left {
		held.looked = time.Now().Add(time.Minute)
		return true
	}
	if item.unreadable == nil && !item.mayBeArriving() {
		delete(h, item.name)
		return false
	}
	if isNew {
		held = &heldFile{info: item.info, since: time.Now()}
		h[item.name] = held
	}
	held.looked = time.Now()
	switch {
	case item.unreadable != nil:
		held.isStalled = true
		return !isNew
	case time.Since(held.since) < arrivalGrace:
		return true
	case isBeingWritten(item.name):
		held.isStalled = true
		return true
	}
	delete(h, item.name)
	return false
}

// isDue reports whether a listed file should be read, and keeps what is known of it in present.
func (h heldBack) isDue(name string, present heldBack) bool {
	held, found := h[name]
	if !found {
		return true
	}
	present[name] = held
	return time.Since(held.looked) >= lookAgainAfter
}

// allStalled reports whether every listed or held file is stalled, so that waiting is no use.
func (h heldBack) allStalled(listed []string, file func(string) string) bool {
	for _, name := range listed {
		if h[file(name)] == nil {
			return false
		}
	}
	for _, held := range h {
		if !held.isStalled {
			return false
		}
	}
	return true
}
