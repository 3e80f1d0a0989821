package view

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/piecewise-mft/piecewise/internal/carrier"
	"github.com/piecewise-mft/piecewise/internal/operator"
	"github.com/piecewise-mft/piecewise/internal/piece/spool"
	"github.com/piecewise-mft/piecewise/internal/report/deadline"
	"github.com/piecewise-mft/piecewise/internal/report/health"
	"github.com/piecewise-mft/piecewise/internal/report/history"
	"github.com/piecewise-mft/piecewise/internal/text/redact"
	"github.com/piecewise-mft/piecewise/queue"
)

// The overview lists this many problems.
const problemsAtAGlance = 4

// Overview is how all the agents stand.
type Overview struct {
	// Verdict is "attention" if there is a problem, else "stopped" if an agent that should run does not,
	// else "failed" if an idle sender has failed in the last day, else "well".
	Verdict      string     `json:"verdict"`
	ProblemCount int        `json:"problemCount"`
	Problems     []Problem  `json:"problems"`
	Arriving     int64      `json:"arriving"`
	Leaving      int64      `json:"leaving"`
	Agents       []Agent    `json:"agents"`
	Queues       []Queue    `json:"queues"`
	Expected     []Expected `json:"expected"`
	Traffic      Traffic    `json:"traffic"`
}

// Agent is a sender or a receiver.
type Agent struct {
	Site  string   `json:"site"`
	Role  string   `json:"role"`
	Label string   `json:"label"`
	From  []string `json:"from"`
	To    []string `json:"to"`
	// State is running, waiting, paused, stopped, or idle for a sender that makes one pass and ends.
	State   string   `json:"state"`
	Actions []Action `json:"actions"`

	keepsRunning bool
}

// Queue is a queue with the labels of its agents.
type Queue struct {
	Name      string   `json:"name"`
	Senders   []string `json:"senders"`
	Receivers []string `json:"receivers"`
	// Pieces wait in a folder, and HasMore says that counting was given up. Pieces is nil for a broker, or after an Error.
	Pieces  *int   `json:"pieces"`
	HasMore bool   `json:"hasMore,omitempty"`
	Error   string `json:"error,omitempty"`

	folder string
}

// Expected is how a rule for expected files stands.
type Expected struct {
	Files   string         `json:"files"`
	Agent   string         `json:"agent"`
	State   deadline.State `json:"state"`
	Due     time.Time      `json:"due"`
	Arrived time.Time      `json:"arrived,omitzero"`
	Wanted  int            `json:"wanted"`
	Landed  int            `json:"landed"`
}

// Overview reads it. span is that of Traffic.
func (r *Reader) Overview(ctx context.Context, span string) (*Overview, error) {
	traffic, err := r.traffic(ctx, span)
	if err != nil {
		return nil, err
	}
	problems, expected := r.problems(ctx)
	o := &Overview{
		ProblemCount: len(problems), Problems: problems[:min(len(problems), problemsAtAGlance)],
		Agents: r.agents(), Queues: slices.Clone(r.queues), Expected: expected, Traffic: traffic,
	}
	for i := range o.Queues {
		o.Queues[i].count()
	}
	for _, s := range r.sites {
		_, count, _ := s.underway(ctx, 0, 0) // a state that cannot be read is among the problems
		if s.isReceiver() {
			o.Arriving += count
		} else {
			o.Leaving += count
		}
	}
	switch {
	case len(problems) > 0:
		o.Verdict = "attention"
	case slices.ContainsFunc(o.Agents, func(a Agent) bool { return a.State == "stopped" }):
		o.Verdict = "stopped"
	case r.hasFailedRun(ctx, o.Agents):
		o.Verdict = "failed"
	default:
		o.Verdict = "well"
	}
	return o, nil
}

// hasFailedRun reports whether an idle sender has failed in the last day. Its problems end with
// its run, so only the history tells. One that cannot be read does not pass for well either.
func (r *Reader) hasFailedRun(ctx context.Context, agents []Agent) bool {
	return slices.ContainsFunc(agents, func(a Agent) bool {
		s, err := r.site(a.Site)
		if err != nil || a.State != "idle" {
			return false
		}
		failures := history.Query{Label: a.Label, Outcomes: []history.Outcome{history.Failed}, Since: time.Now().Add(-day), Limit: 1}
		found, err := search(ctx, []*site{s}, failures, "")
		return err != nil || len(found.Entries) > 0
	})
}

func (r *Reader) agents() (agents []Agent) {
	for _, s := range r.sites {
		running := health.Running(s.folder)
		pauses := operator.Pending(s.folder, operator.Pause)
		for _, a := range s.agents {
			a.State = a.stateAmong(running)
			a.Actions = []Action{{Action: Pause, Site: s.id, Label: a.Label}}
			for _, pause := range pauses {
				if pause.Subject == "" || pause.Subject == a.Name() {
					a.State = "paused"
					a.Actions = []Action{s.resuming(pause.Subject)}
				}
			}
			agents = append(agents, a)
		}
	}
	return agents
}

// resuming returns the action that ends the pause with a subject.
func (s *site) resuming(subject string) Action {
	return Action{Action: Resume, Site: s.id, Label: strings.TrimPrefix(subject, "sender ")}
}

func (a Agent) stateAmong(running []health.Agent) string {
	at := slices.IndexFunc(running, func(other health.Agent) bool { return a.Label == "" || other.Agent == a.Name() })
	has := func(kinds ...health.Kind) bool {
		return slices.ContainsFunc(running[at].Problems, func(p health.Problem) bool { return slices.Contains(kinds, p.Kind) })
	}
	switch {
	case at < 0 && !a.keepsRunning:
		return "idle"
	case at < 0 || has(health.Stopped):
		return "stopped"
	case has(health.Waiting, health.NoRoom):
		return "waiting"
	}
	return "running"
}

// queueAt returns the reader's queue with an address, which it adds if need be.
func (r *Reader) queueAt(address string) *Queue {
	q := Queue{Name: redact.URLs(address), Senders: []string{}, Receivers: []string{}}
	if opened, err := carrier.Open(address, queue.Options{}); err == nil {
		q.Name = opened.Identity
		q.folder = opened.Folder
	}
	at := slices.IndexFunc(r.queues, func(other Queue) bool { return other.Name == q.Name })
	if at < 0 {
		at = len(r.queues)
		r.queues = append(r.queues, q)
	}
	return &r.queues[at]
}

// Counting a folder's pieces ends after this many, so that a long queue makes no page slow.
const mostPiecesCounted = 10_000

var errEnough = errors.New("enough are counted")

func (q *Queue) count() {
	if q.folder == "" {
		return
	}
	count := 0
	folder, err := os.Open(q.folder)
	if err == nil {
		defer folder.Close()
		err = spool.EachName(folder, func(name string) error {
			if count == mostPiecesCounted {
				return errEnough
			}
			if strings.HasSuffix(name, spool.Suffix) {
				count++
			}
			return nil
		})
	}
	q.HasMore = errors.Is(err, errEnough)
	if err != nil && !q.HasMore {
		q.Error = err.Error()
		return
	}
	q.Pieces = &count
}
