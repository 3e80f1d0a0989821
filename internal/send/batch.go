package send

import (
	"context"
	"slices"
	"time"

	"github.com/piecewise-mft/piecewise/internal/send/decide"
	"github.com/piecewise-mft/piecewise/internal/send/job"
	"github.com/piecewise-mft/piecewise/internal/send/sendstate"
	"github.com/piecewise-mft/piecewise/internal/source"
)

// Transfers are recorded in batches, each with one sync, before their first piece goes.
const (
	batchFiles = 512
	batchBytes = 32 << 20
	batchTime  = 250 * time.Millisecond
)

// A file that was merely touched while it was being sent goes again this often.
const maxRetries = 3

// batch collects tasks that are planned and not yet recorded.
type batch struct {
	*Sender
	// onLeft is called for each file that is not sent.
	onLeft func(source.File, error)
	// onGrown is called for each file that goes again because it grew before it could be removed.
	onGrown func(source.File)
	// onlyRecords leaves the transfers in line, for the caller to ship.
	onlyRecords bool

	tasks []task
	bytes int64
	begun time.Time
	// retries counts how often the files of this batch were merely touched before.
	retries int
}

func (s *Sender) newBatch() *batch {
	return &batch{Sender: s, onLeft: s.leave, onGrown: func(source.File) {}}
}

// add plans a file, and sends the batch if that fills it. It fails only if no file can be sent any more.
func (b *batch) add(ctx context.Context, f source.File) error {
	j := b.job
	tasks, err := b.planner.plan(ctx, f)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil {
		b.onLeft(f, err)
		return nil
	}
	j.CloseProblem(f, job.StepRead)
	if slices.ContainsFunc(tasks, func(t task) bool { return t.hasGrown }) {
		j.Remark(j.FileEvent("", f, nil), "%s has grown before it could be removed, so it goes again, whole: let its writer finish under another name", j.Input.URL(f))
		b.onGrown(f)
	}
	if len(b.tasks) == 0 {
		b.begun = time.Now()
		b.bytes = 0
	}
	b.tasks = append(b.tasks, tasks...)
	b.bytes += f.Size
	if len(b.tasks) >= batchFiles || b.bytes >= batchBytes || time.Since(b.begun) >= batchTime {
		return b.send(ctx)
	}
	return nil
}

// send records the tasks, and then does them.
func (b *batch) send(ctx context.Context) error {
	tasks := b.tasks
	b.tasks = nil
	numbers := b.newNumbering(tasks)
	err := b.job.State.Do(ctx, func(tx sendstate.Tx) error {
		if err := numbers.apply(tx); err != nil {
			return err
		}
		return recordTasks(tx, tasks)
	})
	if err != nil {
		return err
	}
	for _, t := range tasks {
		b.do(t)
	}
	if b.onlyRecords {
		return b.recorder.CatchUp(ctx)
	}
	return b.shipAll(ctx)
}

func recordTasks(tx sendstate.Tx, tasks []task) error {
	for _, t := range tasks {
		for _, id := range t.abandons {
			if err := tx.SetStage(id, sendstate.Failed); err != nil {
				return err
			}
		}
		record := tx.Adopt
		if t.action == decide.Send {
			record = tx.Insert
		}
		if err := record(t.Transfer); err != nil {
			return err
		}
	}
	return nil
}

func (b *batch) do(t task) {
	switch t.action {
	case decide.Send, decide.Resume:
		b.joinLine(b, t)
		return
	case decide.Dispose:
		b.recorder.AddDelivered(t.Transfer)
	}
	b.repairer.NoteToken(t.Transfer)
}

// wasMerelyTouched reports whether a file is worth another try at once. Our own removal of
// a hard link to it is enough to change its version.
func (b *batch) wasMerelyTouched(ctx context.Context, f source.File, failure error) bool {
	if !source.IsChanged(failure) || b.retries >= maxRetries || b.job.Files == nil {
		return false
	}
	return b.job.Files.Refresh(ctx, f, f.Object).Version != f.Version
}
