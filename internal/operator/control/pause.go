package control

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/piecewise-mft/piecewise/internal/operator"
	"github.com/piecewise-mft/piecewise/internal/report/health"
	"github.com/piecewise-mft/piecewise/internal/retry"
)

// ErrStillAtWork says that a pause holds, but that an agent has not stopped in time.
var ErrStillAtWork = errors.New("the pause is stored, but an agent is still at work: piecewise status shows when it has stopped")

// Pause holds the sender with a label, or all the agents at this end for "", and waits until they have stopped.
func (e End) Pause(ctx context.Context, label string) (result Result, err error) {
	request := &operator.Request{Action: operator.Pause, Subject: e.agentWith(label), User: e.User}
	isMeant := func(a health.Agent) bool { return request.Subject == "" || a.Agent == request.Subject }
	if running := health.Running(e.Folder); len(running) > 0 && !slices.ContainsFunc(running, isMeant) {
		result.Warning = "no " + request.Subject + " is running: check --label"
	}
	if err := request.Store(e.Folder); err != nil {
		return result, err
	}
	e.record("pause", request.Subject)
	isAtWork := func(a health.Agent) bool {
		return isMeant(a) && !slices.ContainsFunc(a.Problems, func(p health.Problem) bool { return p.Kind == health.Paused })
	}
	// A run that ends by itself shows nothing, so it gets the time to notice.
	if err := retry.Sleep(ctx, operator.PollEvery); err != nil {
		return result, err
	}
	if !await(ctx, retry.StopGrace+agentPatience, func() bool { return !slices.ContainsFunc(health.Running(e.Folder), isAtWork) }) {
		return result, ErrStillAtWork
	}
	result.Text = "paused " + e.describeAgents(request.Subject)
	return result, nil
}

// Resume ends the pause of the sender with a label, or all pauses at this end for "".
func (e End) Resume(label string) (Result, error) {
	agent := e.agentWith(label)
	pauses := operator.Pending(e.Folder, operator.Pause)
	if agent != "" && slices.ContainsFunc(pauses, func(r operator.Request) bool { return r.Subject == "" }) {
		return Result{}, errors.New("all the senders were paused together: resume them without --label")
	}
	pauses = slices.DeleteFunc(pauses, func(r operator.Request) bool { return agent != "" && r.Subject != agent })
	if len(pauses) == 0 {
		return Result{Text: "nothing to resume: no pause holds for " + e.describeAgents(agent)}, nil
	}
	for _, pause := range pauses {
		if err := pause.Remove(); err != nil {
			return Result{}, err
		}
	}
	e.record("resume", agent)
	return Result{Text: "resumed " + e.describeAgents(agent)}, nil
}

// agentWith returns "" for all the agents at this end. A receiver is alone there.
func (e End) agentWith(label string) string {
	if label == "" || e.isReceiver() {
		return ""
	}
	return "sender " + label
}

func (e End) describeAgents(agent string) string {
	if e.isReceiver() {
		return "the receiver"
	}
	return cmp.Or(agent, "the senders of "+e.Folder)
}
