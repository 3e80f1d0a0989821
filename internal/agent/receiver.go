package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/config"
	"github.com/piecewise-mft/piecewise/internal/disk/durable"
	"github.com/piecewise-mft/piecewise/internal/disk/sqlite"
	"github.com/piecewise-mft/piecewise/internal/retry"
	"github.com/piecewise-mft/piecewise/queue"
	"github.com/piecewise-mft/piecewise/queue/amqp"
	"github.com/piecewise-mft/piecewise/seal"
)

const (
	// The most bytes that are taken from the queue between two syncs.
	largestBatch = 256 << 20
	// A one-shot run starts over this often when somebody removes a part of its state.
	oneShotRestarts = 8
)

// Receiver lands the pieces of one queue.
type Receiver struct {
	*reporter
	settings *config.Receiver
	queue    queue.Queue
	keys     []seal.Key
	landing  *landing
	root     string // where the aggregator keeps its state
	options  aggregator.Options
	outbox   outbox
	// finish is nil for a daemon. Otherwise the receiver ends once it is closed and
	// the queue is drained.
	finish <-chan struct{}

	started time.Time
	// openedRoot is the folder that the state was last opened in.
	openedRoot fs.FileInfo
	// isUnheardOf says that the queue's folder was missing at the start, and no piece has come.
	isUnheardOf bool
	waiter      retry.Waiter
	// batchLimit shrinks while the disk is nearly full.
	batchLimit, lastPieceSize int64
}

// NewReceiver checks what the settings alone cannot show. It changes nothing and
// connects nowhere. With a nil finish it is a daemon; else it ends once finish is
// closed and the queue is drained.
func NewReceiver(ctx context.Context, settings *config.Receiver, env Environment, finish <-chan struct{}) (*Receiver, error) {
	reporter, err := newReporter(env, "receiver", cmp.Or(settings.Label, "receive"), settings.Events)
	if err != nil {
		return nil, err
	}
	r := &Receiver{reporter: reporter, settings: settings, finish: finish, batchLimit: largestBatch}
	if r.queue, err = OpenQueue(settings.From, queue.Options{Logger: r.waits, Patient: finish == nil}); err != nil {
		return nil, err
	}
	if settings.Events != "" {
		if q, err := OpenQueue(settings.Events, queue.Options{}); err == nil && isSameQueue(q, r.queue) {
			return nil, &config.Error{Key: "events", Err: errors.New("it is the receiver's own queue, where each event would land and cause another: use a second queue")}
		}
	}
	if r.keys, err = seal.Load(settings.KeyFiles...); err != nil {
		return nil, err
	}
	if r.landing, err = newLanding(ctx, settings, r.reporter); err != nil {
		return nil, err
	}
	r.root = r.landing.root
	r.waiter = retry.Waiter{Log: r.waits, For: "the folder " + r.root}
	r.subscribe()
	r.options = aggregator.Options{
		Host: settings.Host, IfExists: r.landing.policy, KeyFiles: settings.KeyFiles, Expire: settings.Expire, Retain: settings.Retain,
		Prepare: r.landing.prepare, Destination: r.landing.destination, Subscribers: r.outbox.subscribers, Logger: r.Log,
	}
	if r.outbox.arrivals != nil {
		r.options.Reader = arrivalsName
	}
	return r, nil
}

// Run receives until the context ends or the receiver's work is done. After a
// failure of the disk it starts over from the last sync, as it would after a crash.
func (r *Receiver) Run(ctx context.Context) error { return r.published(ctx, r.place(), r.run) }

func (r *Receiver) place() place {
	return place{folder: filepath.Join(r.root, aggregator.StateFolder), isDaemon: r.finish == nil}
}

func (r *Receiver) run(ctx context.Context) error {
	defer r.events.Close()
	defer r.landing.close()
	r.started = time.Now()
	if r.finish != nil {
		if err := r.landing.check(ctx); err != nil {
			return err
		}
		_, err := os.Stat(r.settings.From)
		r.isUnheardOf = !amqp.IsURL(r.settings.From) && errors.Is(err, os.ErrNotExist)
	}
	restartsLeft := oneShotRestarts
	waits := func(err error) bool {
		if isQueueError(err) || isVerdict(err) || errors.Is(err, sqlite.ErrNewer) {
			return false
		}
		if errors.Is(err, fs.ErrNotExist) && r.openedRoot != nil && restartsLeft > 0 {
			restartsLeft--
			return true
		}
		return isWorthWaiting(r.finish == nil)(err)
	}
	err := r.waiter.While(ctx, waits, func() error { return r.runSession(ctx) })
	if err != nil && ctx.Err() != nil && waits(err) {
		return ctx.Err() // it was stopped while it waited, and has said what for
	}
	return err
}

// checkRootStays keeps a receiver off the disk beneath a mount that has gone. A state
// that was removed from the same folder is made anew.
func (r *Receiver) checkRootStays(state string) error {
	if _, err := os.Stat(state); r.openedRoot == nil || !errors.Is(err, os.ErrNotExist) {
		return nil
	}
	if root, err := os.Stat(r.root); err == nil && os.SameFile(root, r.openedRoot) {
		r.warn("%s was removed, with the pieces of unfinished files: keep tidy-up jobs out of it", state)
		return nil
	}
	return fmt.Errorf("%s has vanished, as when its mount goes away: mount it again, or restart the receiver to start afresh", state)
}

func (r *Receiver) runSession(ctx context.Context) (err error) {
	state := filepath.Join(r.root, aggregator.StateFolder)
	if err := r.checkRootStays(state); err != nil {
		return err
	}
	s := &session{Receiver: r}
	options := r.options
	options.Report = s.report
	if s.aggregator, err = aggregator.Open(r.root, options); err != nil {
		return err
	}
	defer s.aggregator.Close()
	s.began = time.Now()
	if r.openedRoot, err = os.Stat(r.root); err != nil {
		return err
	}

	working, stopWorking := lingering(ctx)
	defer stopWorking()
	defer r.outbox.start(working)()
	if err := cmp.Or(s.aggregator.TakeDismissals(false), r.outbox.arrivals.retryAll(s.aggregator), s.land(ctx), s.showProblems()); err != nil {
		return err
	}
	if err := r.checkRoom(state); err != nil {
		return err
	}
	if s.consumer, err = r.queue.Consumer(ctx); err != nil {
		return queueError{err}
	}
	defer s.consumer.Close()

	if err := s.recall(ctx); err != nil {
		return err
	}
	err = s.receive(ctx)
	switch {
	case durable.IsFull(err):
		r.batchLimit = max(min(s.unackedBytes, r.batchLimit)/2, 1)
	case ctx.Err() != nil && errors.Is(err, ctx.Err()):
		if err := s.windDown(working); err != nil {
			r.warn("the last pieces could not be saved, and stay in the queue: %v", err)
		}
	}
	return err
}

// checkRoom keeps a receiver whose disk was full from taking pieces that it would
// only hand back: a broker may drop one that is delivered too often.
func (r *Receiver) checkRoom(state string) error {
	if r.batchLimit == largestBatch {
		return nil
	}
	probe, err := os.Create(filepath.Join(state, "room"))
	if err != nil {
		return err
	}
	defer os.Remove(probe.Name())
	zeros := make([]byte, 64<<10)
	for left := r.batchLimit + r.lastPieceSize; left > 0 && err == nil; left -= int64(len(zeros)) {
		_, err = probe.Write(zeros)
	}
	if err = errors.Join(err, probe.Sync(), probe.Close()); err != nil {
		r.batchLimit = max(r.batchLimit/2, 1)
	}
	return err
}
