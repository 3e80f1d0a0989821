package watch

import (
	"iter"
	"maps"
	"time"

	"github.com/piecewise-mft/piecewise/internal/retry"
	"github.com/piecewise-mft/piecewise/internal/source"
)

// retries are the waits of a file whose failure may pass.
var retries = retry.Backoff{First: 15 * time.Second, Longest: 4 * time.Hour}

// Reason says why a file is held, and what ends the hold besides a change of the file.
type Reason struct {
	Text string
	// MayPass has the file tried again after a while.
	MayPass bool
	// ControlKey has it tried again once that control file has another version than ControlVersion.
	ControlKey, ControlVersion string
}

type hold struct {
	Reason
	version uint64
	retryAt time.Time // zero if no try is planned
	// lateFailures counts how often this version failed after it had been published.
	lateFailures int
	isTried      bool
}

// Hold puts off a file that could not be sent. It reports whether that is worth telling,
// which the same reason for the same version is not.
func (m *Machine) Hold(f source.File, reason Reason) (isNew bool) {
	h := &hold{Reason: reason, version: m.hash(f.Version)}
	if reason.MayPass {
		h.retryAt = m.now().Add(retries.After(1))
	}
	last := m.held[f.ID()]
	m.setHold(f.ID(), h)
	return last == nil || last.Text != h.Text || last.version != h.version
}

// FailedLate holds a file that its queue has refused, or that could not be removed. The wait
// doubles with each such failure of one version.
func (m *Machine) FailedLate(f source.File) {
	h := &hold{version: m.hash(f.Version), lateFailures: 1}
	if last := m.held[f.ID()]; last != nil && last.version == h.version {
		if last.lateFailures > 0 && !last.retryAt.IsZero() {
			return // another of its queues has failed too
		}
		h.lateFailures += last.lateFailures
	}
	h.retryAt = m.now().Add(retries.After(h.lateFailures))
	m.setHold(f.ID(), h)
}

func (m *Machine) setHold(id source.ID, h *hold) {
	m.release(id)
	m.held[id] = h
	if h.ControlKey == "" {
		return
	}
	if m.byControl[h.ControlKey] == nil {
		m.byControl[h.ControlKey] = map[source.ID]bool{}
	}
	m.byControl[h.ControlKey][id] = true
}

func (m *Machine) release(id source.ID) {
	if h := m.held[id]; h != nil && h.ControlKey != "" {
		delete(m.byControl[h.ControlKey], id)
		if len(m.byControl[h.ControlKey]) == 0 {
			delete(m.byControl, h.ControlKey)
		}
	}
	delete(m.held, id)
}

// Retry makes the held files due whose wait is over. Each keeps its reason, so that the same
// one is not told twice.
func (m *Machine) Retry() {
	now := m.now()
	for id, h := range m.held {
		if !h.retryAt.IsZero() && now.After(h.retryAt) {
			h.retryAt = time.Time{}
			m.schedule(id, h.version, 0)
		}
	}
}

// ControlKeys yields the keys of the control files that are waited for.
func (m *Machine) ControlKeys() iter.Seq[string] { return maps.Keys(m.byControl) }

// WaitingFor yields the files that wait for a control file.
func (m *Machine) WaitingFor(controlKey string) iter.Seq[source.ID] {
	return maps.Keys(m.byControl[controlKey])
}

// ObserveControl takes the version of a held file's control file. If that is new, the file is
// due once the control file has had its time to settle.
func (m *Machine) ObserveControl(id source.ID, version string) {
	if h := m.held[id]; h != nil && h.ControlVersion != version {
		h.ControlVersion = version
		m.schedule(id, h.version, m.settle)
	}
}
