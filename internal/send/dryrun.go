package send

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/send/sendstate"
	"github.com/piecewise-mft/piecewise/internal/source"
)

// dryRun shows what a run would send. It reads the state, if there is one, and changes nothing.
func (s *Sender) dryRun(ctx context.Context) (err error) {
	j := s.job
	if j.Policy.Remembers() && sendstate.Exists(j.Options.State) {
		if j.State, err = sendstate.Open(ctx, j.Options.State, j.Log); err != nil {
			return err
		}
		s.planner.looksBack = true
	}
	err = j.Input.Walk(ctx, func(f source.File, problem error) error {
		if problem == nil {
			problem = s.preview(ctx, f)
		}
		if problem != nil && ctx.Err() == nil {
			s.leave(f, problem)
		}
		return ctx.Err()
	})
	if err != nil {
		return err
	}
	return j.Verdict()
}

func (s *Sender) preview(ctx context.Context, f source.File) error {
	j := s.job
	tasks, err := s.planner.plan(ctx, f)
	tasks = slices.DeleteFunc(tasks, func(t task) bool { return t.Stage != sendstate.Sending })
	if err != nil || len(tasks) == 0 {
		return err
	}
	f = tasks[0].File
	routing, err := j.Route(f)
	if err != nil {
		return err
	}
	t := s.planner.newTransfer(f, routing.Template, routing.Queues[0])
	total, err := j.Transmitter.CountPieces(ctx, t, j.Input.Origin(f))
	if err != nil {
		return err
	}
	var queues []string
	for _, q := range routing.Queues {
		queues = append(queues, q.String())
	}
	info, err := json.Marshal(routing.Info)
	if err != nil {
		return err
	}
	event := j.FileEvent(report.FilePlanned, f, nil)
	event.TargetName = routing.Template.TargetName
	j.Done(event, "would send %s to %s as %s (%s)", j.Input.URL(f), strings.Join(queues, " and "), event.TargetName, report.Count(total, "piece"))
	j.Summary("  fileInfo %s", info)
	return nil
}
