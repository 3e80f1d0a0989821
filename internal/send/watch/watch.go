// Package watch knows which of a watched folder's files are due to be sent. It is a state
// machine: its caller lists and sends the files, tells it what happened, and gives it the clock.
//
// A file that is new or has changed is settling, and is due once it has been still for the
// settle time. From there it goes one of three ways. It is sent, and needs nothing until it
// changes. It turns out to be unfinished, and settles again, for longer. Or it is held: for its
// control file, for another try, or until it changes.
package watch

import (
	"cmp"
	"hash/maphash"
	"maps"
	"slices"
	"time"

	"github.com/piecewise-mft/piecewise/internal/source"
	"github.com/piecewise-mft/piecewise/internal/store"
)

// Machine is for one goroutine.
type Machine struct {
	settle time.Duration
	now    func() time.Time
	seed   maphash.Seed

	listing    uint32              // counts the full listings
	seen       map[uint64]seenFile // by the hash of a file's ID
	settling   map[source.ID]settling
	nextDue    time.Time
	unfinished map[source.ID]*unfinished
	held       map[source.ID]*hold
	// byControl has the held files by the key of their control file.
	byControl map[string]map[source.ID]bool
}

// seenFile is small, since there is one for every file in the folder.
type seenFile struct {
	version uint64
	listing uint32 // the last that saw it
	root    uint32
}

// settling is a file that is sent if it still has this version when it is due.
type settling struct {
	version uint64
	due     time.Time
}

// New returns a machine that has seen no file.
func New(settle time.Duration, now func() time.Time) *Machine {
	return &Machine{
		settle: settle, now: now, seed: maphash.MakeSeed(),
		seen: map[uint64]seenFile{}, settling: map[source.ID]settling{}, unfinished: map[source.ID]*unfinished{},
		held: map[source.ID]*hold{}, byControl: map[string]map[source.ID]bool{},
	}
}

func (m *Machine) hash(version string) uint64 { return maphash.String(m.seed, version) }

// Note remembers a file's version, and reports whether that is new.
func (m *Machine) Note(f source.File) bool {
	id := maphash.Comparable(m.seed, f.ID())
	now := seenFile{version: m.hash(f.Version), listing: m.listing, root: uint32(f.Root)}
	before, found := m.seen[id]
	m.seen[id] = now
	return !found || before.version != now.version
}

// Observe lets a file settle if its version is new.
func (m *Machine) Observe(f source.File) {
	if m.Note(f) {
		m.schedule(f.ID(), m.hash(f.Version), m.settleTime(f.ID()))
	}
}

// LookAgain has a file settle anew and then be due, whether it has changed or not.
func (m *Machine) LookAgain(id source.ID) {
	m.schedule(id, 0, 0) // no version has this hash
}

func (m *Machine) schedule(id source.ID, version uint64, after time.Duration) {
	due := m.now().Add(after)
	if len(m.settling) == 0 || due.Before(m.nextDue) {
		m.nextDue = due
	}
	m.settling[id] = settling{version: version, due: due}
}

// BeginListing starts a look at every file.
func (m *Machine) BeginListing() { m.listing++ }

// EndListing forgets the files that were not seen since BeginListing. It keeps those of the
// sources that could not be listed.
func (m *Machine) EndListing(isUnlisted map[int]bool) {
	maps.DeleteFunc(m.seen, func(_ uint64, s seenFile) bool { return s.listing != m.listing && !isUnlisted[int(s.root)] })
	maps.DeleteFunc(m.unfinished, func(id source.ID, _ *unfinished) bool { return m.IsGone(id) })
	for id := range m.held {
		if m.IsGone(id) {
			m.release(id)
		}
	}
}

// IsGone reports whether a file was missing at the last look.
func (m *Machine) IsGone(id source.ID) bool {
	_, found := m.seen[maphash.Comparable(m.seed, id)]
	return !found
}

// NextDue says when TakeDue is worth a call, if any file is settling.
func (m *Machine) NextDue() (due time.Time, isSettling bool) { return m.nextDue, len(m.settling) > 0 }

// Due is a file that has had its time to settle.
type Due struct {
	source.ID
	settling
}

// TakeDue returns the files that are due, in the order in which they came to rest. The caller
// looks at each again, and then calls Gone, IsStill or Hold.
func (m *Machine) TakeDue() []Due {
	now := m.now()
	if len(m.settling) == 0 || now.Before(m.nextDue) {
		return nil
	}
	var due []Due
	m.nextDue = now.Add(m.settle)
	for id, s := range m.settling {
		if !s.due.After(now) {
			due = append(due, Due{id, s})
			delete(m.settling, id)
		} else if s.due.Before(m.nextDue) {
			m.nextDue = s.due
		}
	}
	// Going through a crowd of files takes time, so let that be a fiftieth of all time at most.
	if soonest := now.Add(50 * m.now().Sub(now)); m.nextDue.Before(soonest) {
		m.nextDue = soonest
	}
	if len(m.settling) == 0 {
		m.settling = map[source.ID]settling{} // a map never shrinks
	}
	slices.SortFunc(due, func(a, b Due) int { return cmp.Or(a.due.Compare(b.due), store.CompareNames(a.Key, b.Key)) })
	return due
}

// Gone forgets a due file that is no longer there.
func (m *Machine) Gone(id source.ID) { delete(m.seen, maphash.Comparable(m.seed, id)) }

// IsStill reports whether a due file is as it was. If not, it settles anew.
func (m *Machine) IsStill(due Due, f source.File) bool {
	version := m.hash(f.Version)
	if version == due.version {
		return true
	}
	m.Note(f)
	m.schedule(due.ID, version, m.settleTime(due.ID))
	return false
}

// BeginTry says that a file is about to be sent.
func (m *Machine) BeginTry(id source.ID) {
	if u := m.unfinished[id]; u != nil {
		u.isTried = true
	}
	if h := m.held[id]; h != nil {
		h.isTried = true
	}
}

// EndTry takes a file to be sent, unless something has put it off since BeginTry. It reports
// whether that ends the wait for an unfinished file.
func (m *Machine) EndTry(id source.ID) (isFinished bool) {
	// The count of late failures stays, since the next one comes after this call.
	if h := m.held[id]; h != nil && h.isTried && h.lateFailures == 0 {
		m.release(id)
	}
	if u := m.unfinished[id]; u == nil || !u.isTried {
		return false
	}
	delete(m.unfinished, id)
	return true
}
