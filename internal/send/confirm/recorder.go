// Package confirm records the confirms of queues and the receipts of receivers. It works on a
// goroutine of its own, so that neither a full queue nor a slow source holds it up.
package confirm

import (
	"context"
	"sync"
	"time"

	"github.com/piecewise-mft/piecewise/internal/piece/receipt"
	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/retry"
	"github.com/piecewise-mft/piecewise/internal/send/job"
	"github.com/piecewise-mft/piecewise/internal/send/sendstate"
)

const (
	// The recorder rests this long between two syncs, so that one serves many confirms.
	rest = 25 * time.Millisecond
	// The sender is held back while this many things wait to be recorded.
	maxBacklog = 2048
)

// Recorder is safe for concurrent use.
type Recorder struct {
	job *job.Job
	// onDelivered is given the transfers that are safe, once that is on record.
	onDelivered func(context.Context, []*sendstate.Transfer) error
	isAborted   func() bool
	// endedEarly has the transfers whose receipt overtook their last confirm.
	endedEarly map[string]bool
	refusals   refusals
	// untallied has the folder queues that are to get a tally when tallyDue comes.
	untallied map[*job.Queue]bool
	tallyDue  <-chan time.Time

	wake, hurry chan struct{}
	receiptCame chan struct{}
	ended       chan struct{}
	failure     error // set before ended is closed

	mu      sync.Mutex
	backlog backlog
	// cancelled has the transfers that a receiver has cancelled while they were being sent.
	cancelled  map[string]bool
	isClosing  bool
	isStopping bool
}

// backlog is what waits to be recorded.
type backlog struct {
	trackers  []*Tracker // those that have changed
	receipts  []receipt.Receipt
	delivered []*sendstate.Transfer // by an earlier attempt
	events    []report.Event
	waiters   []chan struct{}
}

// Start calls abort if the state cannot be kept.
func Start(parent context.Context, j *job.Job, onDelivered func(context.Context, []*sendstate.Transfer) error, abort context.CancelCauseFunc) *Recorder {
	r := &Recorder{
		job: j, onDelivered: onDelivered, isAborted: func() bool { return parent.Err() != nil }, endedEarly: map[string]bool{}, cancelled: map[string]bool{},
		untallied: map[*job.Queue]bool{},
		wake:      make(chan struct{}, 1), hurry: make(chan struct{}, 1), receiptCame: make(chan struct{}, 1), ended: make(chan struct{}),
	}
	r.tallyAtStart()
	ctx, cancel := retry.WithGrace(parent)
	go func() {
		defer cancel()
		defer close(r.ended)
		r.failure = r.run(ctx)
		if r.failure != nil {
			abort(r.failure)
		}
	}()
	return r
}

func (r *Recorder) run(ctx context.Context) error {
	for {
		select {
		case <-r.wake:
		case <-r.tallyDue:
			r.writeTallies(ctx, false)
			continue
		}
		work, updates, isStopping := r.takeBacklog()
		if err := r.runRound(ctx, work, updates); err != nil {
			return err
		}
		if isStopping {
			r.writeTallies(ctx, true)
			return nil
		}
		for _, waiter := range work.waiters {
			close(waiter)
		}
		if len(work.receipts) > 0 {
			job.Signal(r.receiptCame)
		}
		select {
		case <-r.hurry:
		case <-time.After(rest):
		}
	}
}

func (r *Recorder) takeBacklog() (work backlog, updates []update, isStopping bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	work = r.backlog
	r.backlog = backlog{}
	updates = make([]update, len(work.trackers))
	for i, tracker := range work.trackers {
		updates[i] = tracker.update
		tracker.isInBacklog = false
	}
	return work, updates, r.isStopping
}

// change runs under the lock, and wakes the recorder.
func (r *Recorder) change(change func()) {
	r.mu.Lock()
	change()
	r.mu.Unlock()
	job.Signal(r.wake)
}

// Tracker follows the confirms of one transfer. The recorder's lock guards it.
type Tracker struct {
	recorder *Recorder
	update
	// isCutOff says that the sender has stopped. The next attempt goes on from the last confirm.
	isCutOff    bool
	isInBacklog bool
}

// update is how far a transfer has come.
type update struct {
	transfer *sendstate.Transfer
	progress sendstate.Progress
	failure  error
}

// Track returns the tracker for a transfer that is about to be published.
func (r *Recorder) Track(t *sendstate.Transfer) *Tracker {
	return &Tracker{recorder: r, update: update{transfer: t, progress: t.Progress}}
}

// Done takes the queue's answer to one piece.
func (t *Tracker) Done(progress sendstate.Progress, err error) {
	r := t.recorder
	r.change(func() {
		switch {
		case t.failure != nil || t.isCutOff:
			return
		case err != nil && (r.isClosing || r.isAborted()):
			t.isCutOff = true
			return
		case err != nil:
			t.failure = err
		default:
			if progress.Confirmed == progress.Total { // a probe needs the checkpoint before the last piece
				progress.Checkpoint = t.progress.Checkpoint
			}
			t.progress = progress
		}
		if !t.isInBacklog {
			t.isInBacklog = true
			r.backlog.trackers = append(r.backlog.trackers, t)
		}
	})
}

// CutOff has the answers that are still to come ignored, so that a cancelled transfer is not reported as sent.
func (t *Tracker) CutOff() { t.recorder.change(func() { t.isCutOff = true }) }

// HasFailed reports whether the queue has refused a piece, or the receiver has cancelled the transfer.
func (t *Tracker) HasFailed() bool {
	t.recorder.mu.Lock()
	defer t.recorder.mu.Unlock()
	return t.failure != nil || t.recorder.cancelled[t.transfer.ID]
}

// AddDelivered passes on a transfer that an earlier attempt has delivered.
func (r *Recorder) AddDelivered(t *sendstate.Transfer) {
	r.change(func() { r.backlog.delivered = append(r.backlog.delivered, t) })
}

// AddEvent has an event written with the next ones, so that they share a sync.
func (r *Recorder) AddEvent(e report.Event) {
	r.change(func() { r.backlog.events = append(r.backlog.events, e) })
}

// Record returns once these receipts, and all that came before them, are on record.
func (r *Recorder) Record(ctx context.Context, receipts ...receipt.Receipt) error {
	recorded := make(chan struct{})
	r.change(func() {
		r.backlog.receipts = append(r.backlog.receipts, receipts...)
		r.backlog.waiters = append(r.backlog.waiters, recorded)
	})
	job.Signal(r.hurry)
	select {
	case <-recorded:
		return nil
	case <-r.ended:
		return r.failure
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Flush is Record after the confirm of every piece so far. It is for the goroutine that publishes.
func (r *Recorder) Flush(ctx context.Context) error {
	if err := r.job.FlushQueues(ctx); err != nil {
		return err
	}
	return r.Record(ctx)
}

// CatchUp waits if the recorder is far behind, so that memory does not grow with the number of files.
func (r *Recorder) CatchUp(ctx context.Context) error {
	r.mu.Lock()
	waiting := len(r.backlog.trackers) + len(r.backlog.delivered) + len(r.backlog.events)
	r.mu.Unlock()
	if waiting < maxBacklog {
		return nil
	}
	return r.Record(ctx)
}

// ReceiptCame is ready once a receipt is on record: a transfer has ended, or wants repair.
func (r *Recorder) ReceiptCame() <-chan struct{} { return r.receiptCame }

// Stop closes the job's queues, and records what is left. A piece that was still unconfirmed
// counts as cut off, not as refused.
func (r *Recorder) Stop() error {
	r.change(func() { r.isClosing = true })
	r.job.CloseQueues()
	r.change(func() { r.isStopping = true })
	job.Signal(r.hurry)
	<-r.ended
	return r.failure
}
