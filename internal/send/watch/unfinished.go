package watch

import (
	"time"

	"github.com/piecewise-mft/piecewise/internal/source"
)

const (
	// A file that changes while it is sent must be still for twice as long each time, up to this.
	longestSettle = 10 * time.Minute
	// A file that somebody has open is looked at this often, since closing it makes no event.
	writerLookEvery = 250 * time.Millisecond
)

// unfinished is a file that is still being written, though it was still for the settle time.
type unfinished struct {
	since  time.Time
	settle time.Duration
	// isTried says that it is being sent, and has not been put off again.
	isTried   bool
	hasWriter bool
}

func (m *Machine) settleTime(id source.ID) time.Duration {
	if u := m.unfinished[id]; u != nil {
		return u.settle
	}
	return m.settle
}

func (m *Machine) markUnfinished(id source.ID) *unfinished {
	u := m.unfinished[id]
	if u == nil {
		u = &unfinished{since: m.now(), settle: m.settle}
		m.unfinished[id] = u
	}
	u.isTried = false
	return u
}

// UnfinishedFor returns how long a file has been known to be unfinished.
func (m *Machine) UnfinishedFor(id source.ID) time.Duration {
	if u := m.unfinished[id]; u != nil {
		return m.now().Sub(u.since)
	}
	return 0
}

// SlowDown doubles the time for which a file must be still, and returns that.
func (m *Machine) SlowDown(id source.ID) time.Duration {
	u := m.markUnfinished(id)
	u.settle = min(2*max(u.settle, time.Second), max(longestSettle, m.settle))
	return u.settle
}

// ChangedWhileSent is SlowDown for a file that must go again. That keeps one that grows
// now and then from filling the queue with transfers that never end.
func (m *Machine) ChangedWhileSent(id source.ID) time.Duration {
	m.LookAgain(id)
	return m.SlowDown(id)
}

// AwaitWriter has a file that somebody keeps open looked at again soon. It reports whether
// the wait is new.
func (m *Machine) AwaitWriter(f source.File) (isNew bool) {
	u := m.markUnfinished(f.ID())
	isNew = !u.hasWriter
	u.hasWriter = true
	m.schedule(f.ID(), m.hash(f.Version), writerLookEvery)
	return isNew
}
