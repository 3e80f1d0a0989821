// Package metrics publishes what senders and receivers do, for Prometheus and
// for health checks. All methods are safe for concurrent use.
package metrics

import (
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/report/health"
)

// Registry holds the metrics of one process.
type Registry struct {
	prometheus *prometheus.Registry

	mu     sync.Mutex
	agents []*Agent
}

// New returns a registry with the metrics of the process itself.
func New() *Registry {
	r := &Registry{prometheus: prometheus.NewRegistry()}
	r.prometheus.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return r
}

// Agent holds the metrics of one sender or receiver.
type Agent struct {
	role, name string
	problems   *health.Set

	mu    sync.Mutex
	state state
}

type state struct {
	bytes, files, refusals int64
	lastFile               time.Time
	incomplete             int
	oldest                 time.Time
	deadlineEvents         [len(deadlineKinds)]int64
}

var deadlineKinds = [...]report.Kind{report.FileDueSoon, report.FileLate, report.LateFileArrived}

// Agent returns the metrics with these labels, which start at zero. The agent is
// healthy while the set that it was first given is empty.
func (r *Registry) Agent(role, name string, problems *health.Set) *Agent {
	name = strings.ToValidUTF8(name, "\uFFFD") // a name may be a path
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, agent := range r.agents {
		if agent.role == role && agent.name == name {
			return agent
		}
	}
	agent := &Agent{role: role, name: name, problems: problems}
	r.agents = append(r.agents, agent)
	agent.register(r.prometheus)
	return agent
}

func (a *Agent) register(registry *prometheus.Registry) {
	labels := prometheus.Labels{"role": a.role, "name": a.name}
	counter := func(name, help string, value func(state) int64) {
		options := prometheus.CounterOpts{Namespace: "piecewise", Name: name, Help: help, ConstLabels: labels}
		registry.MustRegister(prometheus.NewCounterFunc(options, func() float64 { return float64(value(a.snapshot())) }))
	}
	gauge := func(name, help string, value func(state) float64) {
		options := prometheus.GaugeOpts{Namespace: "piecewise", Name: name, Help: help, ConstLabels: labels}
		registry.MustRegister(prometheus.NewGaugeFunc(options, func() float64 { return value(a.snapshot()) }))
	}
	counter("bytes_total", "Bytes sent or received.", func(s state) int64 { return s.bytes })
	counter("files_total", "Files sent or landed.", func(s state) int64 { return s.files })
	counter("refusals_total", "Files, pieces and transfers refused.", func(s state) int64 { return s.refusals })
	gauge("incomplete_transfers", "Transfers that have begun and not landed.", func(s state) float64 { return float64(s.incomplete) })
	gauge("oldest_incomplete_transfer_age_seconds", "Age of the oldest incomplete transfer, or 0.", state.oldestAge)
	gauge("last_file_timestamp_seconds", "When the last file was sent or landed, or 0.", state.lastFileTimestamp)
	gauge("healthy", "1 while the agent works, 0 while it has a problem.", a.healthy)
	for _, kind := range health.Kinds {
		options := prometheus.GaugeOpts{
			Namespace: "piecewise", Name: "open_problems", Help: "Problems that are not cured yet.",
			ConstLabels: prometheus.Labels{"role": a.role, "name": a.name, "kind": string(kind)},
		}
		registry.MustRegister(prometheus.NewGaugeFunc(options, func() float64 { return float64(a.problems.Count(kind)) }))
	}
	for i, kind := range deadlineKinds {
		options := prometheus.CounterOpts{
			Namespace: "piecewise", Name: "deadline_events_total", Help: "Early warnings, missed deadlines and late arrivals.",
			ConstLabels: prometheus.Labels{"role": a.role, "name": a.name, "event": string(kind)},
		}
		registry.MustRegister(prometheus.NewCounterFunc(options, func() float64 { return float64(a.snapshot().deadlineEvents[i]) }))
	}
}

func (s state) oldestAge() float64 {
	if s.incomplete == 0 || s.oldest.IsZero() {
		return 0
	}
	return max(0, time.Since(s.oldest).Seconds())
}

func (s state) lastFileTimestamp() float64 { return float64(max(0, s.lastFile.Unix())) }

func (a *Agent) healthy(state) float64 {
	for _, kind := range health.Kinds {
		if a.problems.Count(kind) > 0 {
			return 0
		}
	}
	return 1
}

// AddBytes counts bytes that were sent or received.
func (a *Agent) AddBytes(count int64) { a.update(func(s *state) { s.bytes += count }) }

// Count counts an event of a deadline, a failure, or a file that was sent or has landed.
func (a *Agent) Count(e report.Event) {
	deadline := slices.Index(deadlineKinds[:], e.Kind)
	switch {
	case deadline >= 0:
		a.update(func(s *state) { s.deadlineEvents[deadline]++ })
	case e.Level >= slog.LevelError:
		a.update(func(s *state) { s.refusals++ })
	case slices.Contains([]report.Kind{report.FileSent, report.FileLanded, report.FolderCreated, report.FileIngested}, e.Kind):
		a.update(func(s *state) {
			s.files++
			s.lastFile = time.Now()
		})
	}
}

// SetIncomplete records how many transfers are open, and when the oldest began.
func (a *Agent) SetIncomplete(count int, oldest time.Time) {
	a.update(func(s *state) {
		s.incomplete = count
		s.oldest = oldest
	})
}

func (a *Agent) update(change func(*state)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	change(&a.state)
}

func (a *Agent) snapshot() state {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.state
}
