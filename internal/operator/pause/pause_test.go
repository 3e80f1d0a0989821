package pause

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/operator"
	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/report/health"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

// attempt pauses itself the first time, after it has reported a failure.
type attempt struct {
	folder  string
	isFirst bool
}

func (a attempt) Place() health.Place { return health.Place{Folder: a.folder, Agent: "sender a"} }

func (attempt) Verdict() error { return report.ErrFailed }

func (a attempt) Run(ctx context.Context) error {
	if !a.isFirst {
		return nil
	}
	request := operator.Request{Action: operator.Pause, Subject: "sender a"}
	if err := request.Store(a.folder); err != nil {
		return err
	}
	<-ctx.Done()
	return ctx.Err()
}

func TestAFailureBeforeAPauseStillFailsTheRun(t *testing.T) {
	folder := t.TempDir()
	testtool.WriteFile(t, filepath.Join(folder, "sender.db"), "")
	attempts := 0
	agent := Agent{Next: func(context.Context) (Attempt, error) {
		attempts++
		return attempt{folder, attempts == 1}, nil
	}}
	output := report.Output{Problems: new(health.Set)}
	ended := make(chan error)
	go func() { ended <- cmp.Or(agent.Check(t.Context()), agent.Run(t.Context(), output)) }()
	testtool.Eventually(t, "it is paused", func() bool { return output.Problems.Count(health.Paused) == 1 })
	if err := operator.Pending(folder, operator.Pause)[0].Remove(); err != nil {
		t.Fatal(err)
	}
	if err := <-ended; !errors.Is(err, report.ErrFailed) || attempts != 2 || output.Problems.Count(health.Paused) != 0 {
		t.Errorf("it ends with %v after %d attempts", err, attempts)
	}
}
