package job_test

import (
	"errors"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/option"
	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/report/health"
	"github.com/piecewise-mft/piecewise/internal/send/job"
	"github.com/piecewise-mft/piecewise/internal/send/sendstate"
	"github.com/piecewise-mft/piecewise/internal/source"
	"github.com/piecewise-mft/piecewise/internal/testing/testjob"
)

func TestTwoSpellingsOfAQueueAreOne(t *testing.T) {
	r := testjob.New(t, func(o *job.Options) { o.To = []string{"queue", "./queue/", "other"} })
	if transfers := r.Begin("f", "data"); len(transfers) != 2 || transfers[0].Series == transfers[1].Series {
		t.Errorf("the file has the transfers %+v", transfers)
	}
}

func TestAJobRunsOnlyOnceAtATime(t *testing.T) {
	r := testjob.New(t, func(*job.Options) {})
	second, err := job.New(t.Context(), r.Options, report.Output{})
	r.Must(err)
	defer second.Close()
	if err := second.Start(t.Context()); !errors.Is(err, sendstate.ErrBusy) {
		t.Errorf("a second start gives %v", err)
	}
}

func TestAWatchersProblemEndsOnlyWithItsOwnStep(t *testing.T) {
	r := testjob.New(t, func(o *job.Options) {
		o.Watch = true
		o.IsDaemon = true
	})
	f := r.Begin("f", "data")[0].File
	r.OpenProblem(f, job.StepRead, "it cannot be read")
	r.OpenProblem(f, job.StepDispose, "it cannot be deleted")
	r.CloseProblem(f, job.StepRead)
	if open := r.Problems.List(health.NotSent); len(open) != 1 || open[0].Text != "it cannot be deleted" {
		t.Errorf("the problems are %+v", open)
	}
	r.CloseProblemsIf(func(id source.ID) bool { return id == f.ID() })
	if r.Problems.Count(health.NotSent) != 0 {
		t.Error("a file that has gone has a problem")
	}
}

func TestOptionsThatCannotWorkNameTheirKey(t *testing.T) {
	for want, change := range map[string]func(*job.Options){
		"to":          func(o *job.Options) { o.To = nil },
		"trust-queue": func(o *job.Options) { o.TrustQueue = true },
		"archive":     func(o *job.Options) { o.After = source.Archive },
		"after":       func(o *job.Options) { o.After = "remove" },
		"target-name": func(o *job.Options) { o.Source = []string{"-"} },
		"source":      func(o *job.Options) { o.Source = []string{"-", "in"} },
	} {
		options := job.Options{Settings: source.Settings{Source: []string{"in"}, State: "state"}, To: []string{"queue"}}
		change(&options)
		if rejected, is := errors.AsType[*option.Error](options.Validate()); !is || rejected.Key != want {
			t.Errorf("want an error about %s, got %v", want, rejected)
		}
	}
}
