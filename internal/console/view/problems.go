package view

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/internal/report/deadline"
	"github.com/piecewise-mft/piecewise/internal/report/health"
	"github.com/piecewise-mft/piecewise/internal/report/history"
	"github.com/piecewise-mft/piecewise/internal/send/sendstatus"
)

// unreadable is the console's own kind of problem: a state folder that it cannot read.
const unreadable health.Kind = "unreadable"

// Problem is something that is wrong now.
type Problem struct {
	Kind  health.Kind `json:"kind"`
	Title string      `json:"title"`
	ID    string      `json:"id"`
	Agent string      `json:"agent"`
	Since time.Time   `json:"since,omitzero"`
	Cause string      `json:"cause"`
	Cure  string      `json:"cure"`
	// IsTransfer says that the ID is that of a transfer, which has a story.
	IsTransfer bool     `json:"isTransfer"`
	Actions    []Action `json:"actions"`
}

// advice has what all problems of a kind share.
var advice = map[health.Kind]struct {
	title, cure string
	isTransfer  bool
	actions     []string
}{
	health.Waiting:        {"Waiting", "Bring back what it waits for. It then goes on by itself.", false, nil},
	health.Stopped:        {"Agent stopped", "Mend the cause, and start the agent if it is not running.", false, []string{Dismiss}},
	health.NotSent:        {"Not sent", "Mend the file, or the cause at the receiver, and retry.", false, []string{Retry}},
	health.NoReceipt:      {"No receipt", "Check that the receiver runs and reaches the queue. The source is kept meanwhile.", true, []string{Cancel, Dismiss}},
	health.Stalled:        {"Stalled", "Check its sender and its target. It lands by itself once it can.", true, []string{Cancel, Dismiss}},
	health.Missing:        {"Never came", "Take this receiver's status to the sender, and use resend there.", false, []string{Dismiss}},
	health.NoRoom:         {"No room", "Make room on the target's disk. It then goes on by itself.", true, []string{Cancel, Dismiss}},
	health.SetAside:       {"Refused", "Its pieces are kept. Mend the cause, and retry.", true, []string{Retry, Dismiss}},
	health.ArrivalCommand: {"Arrival command fails", "The file has landed. Mend the command, and retry.", true, []string{Retry, Dismiss}},
	health.Late:           {"Late", "Have the file sent. This ends when it lands.", false, []string{Dismiss}},
	health.Paused:         {"Paused", "Nothing is lost meanwhile. Resume when you are ready.", false, nil},
	unreadable:            {"State cannot be read", "Check that its folder is there, and that the console's user may read it.", false, nil},
}

func (s *site) describe(p health.Problem) Problem {
	known := advice[p.Kind]
	actions := s.actionsOn(p.Subject, known.actions...)
	switch {
	case p.Kind == health.Paused:
		actions = []Action{s.resuming(p.Subject)}
	case p.Subject == "": // an agent that is being restarted
		actions = []Action{}
	case p.Kind == health.Stalled && strings.Contains(p.Text, "it waits to land"):
		actions = append(s.actionsOn(p.Subject, Retry), actions...)
	}
	return Problem{
		Kind: p.Kind, Title: cmp.Or(known.title, string(p.Kind)), ID: p.Subject, Agent: s.name(), Since: p.Since,
		Cause: p.Text, Cure: known.cure, IsTransfer: known.isTransfer, Actions: actions,
	}
}

func (s *site) problems(ctx context.Context) ([]health.Problem, []deadline.Status, error) {
	if !s.isReceiver() {
		status, err := sendstatus.ReadUnderway(ctx, s.folder, health.MaxListed)
		return status.Problems, nil, unlessUnused(err)
	}
	problems, err := aggregator.ReadProblems(s.root)
	rules, lateErr := deadline.Read(ctx, s.folder, time.Now())
	return append(problems, deadline.Problems(rules)...), rules, errors.Join(unlessUnused(err), unlessUnused(lateErr))
}

// problems returns all that are open, the newest first, and the expected files, which are read with them.
func (r *Reader) problems(ctx context.Context) ([]Problem, []Expected) {
	all := []Problem{}
	expected := []Expected{}
	for _, s := range r.sites {
		problems, rules, err := s.problems(ctx)
		if err != nil {
			problems = append(problems, health.Problem{Kind: unreadable, Text: err.Error(), Since: time.Now()})
		}
		for _, p := range problems {
			all = append(all, s.describe(p))
		}
		for _, rule := range rules {
			expected = append(expected, Expected{
				Files: rule.Files, Agent: s.name(), State: rule.State, Due: rule.Due, Arrived: rule.Arrived, Wanted: rule.Wanted, Landed: rule.Landed,
			})
		}
	}
	slices.SortStableFunc(all, func(a, b Problem) int { return b.Since.Compare(a.Since) })
	if ctx.Err() == nil {
		r.problemCount.Store(int64(len(all)))
	}
	return all, expected
}

// CountProblems reads how many are open.
func (r *Reader) CountProblems(ctx context.Context) int {
	problems, _ := r.problems(ctx)
	return len(problems)
}

// LastProblemCount returns how many were open when they were last read.
func (r *Reader) LastProblemCount() int { return int(r.problemCount.Load()) }

// Attention is what an operator may have to act on.
type Attention struct {
	Page
	Problems []Problem `json:"problems"`
	Agents   []Agent   `json:"agents"`
	// Failed are the latest failures of the last day, which may have been cured since.
	Failed []Entry `json:"failed"`
}

// Attention reads a page of the open problems.
func (r *Reader) Attention(ctx context.Context, skip int) *Attention {
	problems, _ := r.problems(ctx)
	a := &Attention{Page: Page{skip, int64(len(problems))}, Problems: pageOf(problems, skip), Agents: r.agents()}
	failures := history.Query{Outcomes: []history.Outcome{history.Failed}, Since: time.Now().Add(-24 * time.Hour), Limit: 10}
	found, err := search(ctx, r.sites, failures, "")
	if err != nil { // the problems matter more
		a.Problems = append(a.Problems, Problem{Kind: unreadable, Title: advice[unreadable].title, Cause: err.Error(), Cure: advice[unreadable].cure})
	}
	a.Failed = found.Entries
	return a
}

// ProblemOf returns the open problem that offers an action.
func (r *Reader) ProblemOf(ctx context.Context, action Action) (Problem, error) {
	problems, _ := r.problems(ctx)
	at := slices.IndexFunc(problems, func(p Problem) bool { return slices.Contains(p.Actions, action) })
	if at < 0 {
		return Problem{}, ErrNotFound
	}
	return problems[at], nil
}
