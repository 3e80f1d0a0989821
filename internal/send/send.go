// Package send runs one sender. A file goes through five stages, each in a file or a package
// of its own:
//
//   - plan asks [decide] what the file needs in each of its queues;
//   - batch records the transfers, and ship has [transmit] publish their pieces, in the order that [line] gives;
//   - [confirm] records what the queues and the receivers answer;
//   - [repair] collects those receipts, and sends again what is missing;
//   - [dispose] deletes or archives the sources that are safe.
//
// The confirm and dispose stages run on a second goroutine. [job] holds what all of them share.
package send

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/piecewise-mft/piecewise/internal/disk/durable"
	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/report/health"
	"github.com/piecewise-mft/piecewise/internal/send/confirm"
	"github.com/piecewise-mft/piecewise/internal/send/dispose"
	"github.com/piecewise-mft/piecewise/internal/send/job"
	"github.com/piecewise-mft/piecewise/internal/send/repair"
	"github.com/piecewise-mft/piecewise/internal/send/sendstate"
	"github.com/piecewise-mft/piecewise/internal/send/transmit"
	"github.com/piecewise-mft/piecewise/internal/source"
)

const purgeEvery = 24 * time.Hour

// Sender sends the files of one job, once.
type Sender struct {
	job      *job.Job
	planner  *planner
	disposer *dispose.Disposer
	// recorder and repairer are there while the sender works.
	recorder *confirm.Recorder
	repairer *repair.Repairer
	purged   time.Time

	shipper
	lookedForRequests time.Time
	// onRetry is set while a watcher runs.
	onRetry func(source.ID)
}

// New checks the options. It changes nothing and connects nowhere.
func New(ctx context.Context, options job.Options, output report.Output) (*Sender, error) {
	j, err := job.New(ctx, options, output)
	if err != nil {
		return nil, err
	}
	return &Sender{job: j, planner: newPlanner(j), disposer: dispose.New(j), shipper: newShipper(j.Options)}, nil
}

// Job returns what the sender was made from.
func (s *Sender) Job() *job.Job { return s.job }

// Verdict judges what the sender has reported so far.
func (s *Sender) Verdict() error { return s.job.Verdict() }

// Place says where the status command finds the sender's problems.
func (s *Sender) Place() health.Place {
	o := s.job.Options
	if o.DryRun {
		return health.Place{}
	}
	return health.Place{Folder: o.State, Identity: s.job.Key(), Agent: "sender " + o.Label, IsDaemon: o.IsDaemon}
}

// Run sends the job's files: in one pass, or as they come if it is a daemon that watches.
func (s *Sender) Run(ctx context.Context) error {
	j := s.job
	defer j.Close()
	if j.Options.DryRun {
		return s.dryRun(ctx)
	}
	if err := j.Start(ctx); err != nil {
		return err
	}
	s.purged = j.Stored.Purged
	j.Transmitter.Deltas = j.State.Deltas()
	for _, step := range []func(context.Context) error{s.planner.start, s.disposer.Recover, s.work, s.endRun} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return j.Verdict()
}

// work returns nil once the run has completed, be it with failures.
func (s *Sender) work(parent context.Context) error {
	ctx, abort := context.WithCancelCause(parent)
	defer abort(nil)
	if o := s.job.Options; o.Wait && o.WaitTimeout > 0 && !o.KeepsWatching() {
		s.job.Transmitter.Watchdog = &transmit.Watchdog{Limit: o.WaitTimeout, Abort: func() {
			abort(s.job.Timeout(" while the queue took no more pieces", "go on"))
		}}
	}
	s.recorder = confirm.Start(ctx, s.job, s.disposer.Dispose, abort)
	err := s.sendAll(ctx)
	s.closeLine()
	if cause := context.Cause(ctx); cause != nil {
		err = cause
	}
	return cmp.Or(s.recorder.Stop(), err)
}

// sendAll returns once everything is confirmed, or has landed.
func (s *Sender) sendAll(ctx context.Context) (err error) {
	if s.repairer, err = repair.Start(ctx, s.job, s.recorder, repair.Sender{SendAnew: s.sendAnew, SendWhole: s.sendWhole}); err != nil {
		return err
	}
	send := s.sendOnce
	if s.job.Options.Watch {
		send = s.watch
	}
	steps := []func(context.Context) error{
		s.takeRequestsNow, send, s.recorder.Flush, s.repairer.Finish, s.recorder.Flush,
		s.takeRequestsNow, s.disposer.RemoveLinks, s.purgeIfDue,
	}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (s *Sender) sendOnce(ctx context.Context) error {
	b := s.newBatch()
	b.onlyRecords = s.job.Router.HasPriorities() // the most urgent file may be the last that is found
	// A file that may be unfinished goes last, so that it holds up no other.
	var unfinished []source.File
	err := s.job.Input.Walk(ctx, func(f source.File, problem error) error {
		switch {
		case errors.Is(problem, source.ErrNoSource) && s.disposer.HasRemoved(ctx, f.Root):
		case problem != nil:
			s.leave(f, problem)
		case s.job.Policy.Removes && s.job.Files.Writers(f) != durable.NoWriter:
			unfinished = append(unfinished, f)
		default:
			return b.add(ctx, f)
		}
		return nil
	})
	if err != nil {
		return err
	}
	b.onlyRecords = false
	return s.sendWhenFinished(ctx, b, unfinished)
}

// sendWhenFinished sends a batch, and then some more files, each once its writer is done.
func (s *Sender) sendWhenFinished(ctx context.Context, b *batch, files []source.File) error {
	settling := source.Settling{Listed: time.Now(), Settle: s.job.Options.Settle}
	if err := b.send(ctx); err != nil {
		return err
	}
	for _, f := range files {
		f, err := s.job.Files.AwaitFinished(ctx, f, settling)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(err, fs.ErrNotExist): // its writer has renamed it, so the next run finds it
		case err != nil:
			s.leave(f, err)
		default:
			if err := b.add(ctx, f); err != nil {
				return err
			}
		}
	}
	return b.send(ctx)
}

// sendAnew sends one file whose transfer was given up.
func (s *Sender) sendAnew(ctx context.Context, f source.File) error {
	b := s.newBatch()
	var unfinished []source.File
	if s.job.Policy.Removes {
		unfinished = append(unfinished, f)
	} else if err := b.add(ctx, f); err != nil {
		return err
	}
	if err := s.sendWhenFinished(ctx, b, unfinished); err != nil {
		return err
	}
	return s.recorder.Flush(ctx)
}

var errChangedWhileRead = fault.Errorf(fault.Changed, "it changed while it was being read: send it again once it is still")

// leave reports why a file is not sent.
func (s *Sender) leave(f source.File, problem error) {
	j := s.job
	if source.IsChanged(problem) {
		problem = errChangedWhileRead
	}
	name := j.Input.URL(f)
	event := j.FileEvent(report.FileRefused, f, problem)
	switch event.ReasonCode {
	case fault.NotAFile:
		event.Kind = report.FileSkipped
		j.Warn(event, "skipped %s: %s", name, event.Reason)
	case fault.AwaitsControl, fault.BeingWritten:
		j.Defer(event, "%s is not sent yet: %s", name, event.Reason)
	default:
		j.FailFile(f, job.StepRead, event, "%s was not sent: %s", name, event.Reason)
		if !j.Options.DryRun {
			s.recorder.AddEvent(event)
		}
	}
}

// endRun makes the next run of this command a new one. That waits while receipts are
// to come, or while a daemon is going to try again.
func (s *Sender) endRun(ctx context.Context) error {
	j := s.job
	triesAgain := j.Options.IsDaemon && j.Verdict() != nil
	if j.Options.Watch || triesAgain {
		return nil
	}
	return j.State.Do(ctx, func(tx sendstate.Tx) error {
		awaits, err := tx.IsAwaiting(j.Stored.Run)
		if err != nil || (awaits && j.Policy.NeedsReceipts) {
			return err
		}
		return tx.EndJob(j.Stored)
	})
}

func (s *Sender) purgeIfDue(ctx context.Context) error {
	j := s.job
	if time.Since(s.purged) < purgeEvery {
		return nil
	}
	isGone := func(t *sendstate.Transfer) bool {
		_, err := j.LookAtSource(ctx, t)
		return errors.Is(err, fs.ErrNotExist)
	}
	if err := j.State.Purge(ctx, isGone); err != nil || !j.Options.Watch {
		return err
	}
	s.purged = time.Now()
	stored := j.Stored
	stored.Purged = s.purged
	return j.State.Do(ctx, func(tx sendstate.Tx) error { return tx.SaveJob(stored) })
}
