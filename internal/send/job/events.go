package job

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/piecewise-mft/piecewise/internal/piece/checksum"
	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/retry"
	"github.com/piecewise-mft/piecewise/internal/send/sendstate"
	"github.com/piecewise-mft/piecewise/internal/source"
)

// FileEvent returns an event about a file that has no transfer. The problem may be nil.
func (j *Job) FileEvent(kind report.Kind, f source.File, problem error) report.Event {
	info := j.Input.Info(f)
	e := report.Event{Kind: kind, Time: time.Now().UTC(), TargetName: f.TargetName, SourceHost: j.Options.SourceHost, SourceFileInfo: &info}
	if problem != nil {
		e.Reason = report.WithoutPath(problem, j.Input.URL(f))
		e.ReasonCode = source.CodeOf(problem)
	}
	e.ID = checksum.Key(string(kind), info.File, f.Version, e.Reason)
	return e
}

// TransferEvent returns an event about a transfer of this job. The problem may be nil.
func (j *Job) TransferEvent(kind report.Kind, t *sendstate.Transfer, problem error) report.Event {
	info := j.Input.Info(t.File)
	e := report.Event{
		Kind: kind, ID: checksum.Key(string(kind), t.ID), Time: time.Now().UTC(), TransferID: t.ID, KeyID: t.KeyID,
		TargetName: t.Template.TargetName, SourceHost: j.Options.SourceHost, SourceFileInfo: &info, Queue: j.Queue(t.Queue).String(),
		StartTime: t.Template.StartTime.UTC(),
	}
	if kind == report.PiecesResent { // each time is a happening of its own
		e.ID = rand.Text()
	}
	if problem != nil {
		e.Reason = problem.Error()
		e.ReasonCode = source.CodeOf(problem)
		e.ID = checksum.Key(e.ID, string(e.ReasonCode))
	} else {
		e.Checksum = t.Checksum
		e.ChecksumAlgorithm = t.Cut.Checksum
	}
	return e
}

// Record writes to the history and the event log. It waits for one that is away if the sender
// is a daemon, or the disk is full.
func (j *Job) Record(ctx context.Context, events ...report.Event) error {
	return j.Reporter.Record(ctx, retry.WorthWaiting(j.Options.IsDaemon), events...)
}

// EventsKey stands for the event log in the state. It is "" if there is none.
func (j *Job) EventsKey() string {
	if j.Options.Events == "" {
		return ""
	}
	return report.SinkKey(j.Options.Events)
}
