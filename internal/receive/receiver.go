// Package receive takes pieces from a queue to the aggregator, and reports what became of them.
//
// A Receiver runs one session after another: a failure of the disk ends one, and the next goes
// on from the last sync. A session takes a batch of pieces, syncs it, acknowledges it, and lands
// the files that are whole. While a landing is slow, it goes on taking batches (meanwhile.go).
// Receipts, events and arrival commands leave the ledger through the outbox.
package receive

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/internal/carrier"
	"github.com/piecewise-mft/piecewise/internal/disk/sqlite"
	"github.com/piecewise-mft/piecewise/internal/option"
	"github.com/piecewise-mft/piecewise/internal/piece/pack"
	"github.com/piecewise-mft/piecewise/internal/receive/dest"
	"github.com/piecewise-mft/piecewise/internal/receive/step"
	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/report/health"
	"github.com/piecewise-mft/piecewise/internal/retry"
	"github.com/piecewise-mft/piecewise/queue"
)

const (
	// The most bytes that are taken from the queue between two syncs.
	largestBatch = 256 << 20
	// A one-shot run starts over this often when somebody removes a part of its state.
	oneShotRestarts = 8
)

// Receiver lands the pieces of one queue.
type Receiver struct {
	*report.Reporter
	options Options
	queue   carrier.Queue
	keys    pack.Keys
	place   dest.Place
	prepare step.Step
	root    string // where the aggregator keeps its state
	outbox  outbox

	// openedRoot is the folder that the state was last opened in.
	openedRoot fs.FileInfo
	// isNewQueue says that the queue's folder was missing at the start, and no piece has come.
	isNewQueue bool
	waiter     retry.Waiter
	// batchLimit shrinks while the disk is nearly full.
	batchLimit, lastPieceSize int64
}

// New checks the options. It changes nothing and connects nowhere.
func New(ctx context.Context, options Options, output report.Output) (*Receiver, error) {
	if err := options.Validate(); err != nil {
		return nil, err
	}
	reporter, err := report.New(output, options.Events)
	if err != nil {
		return nil, option.Blame("events", "", err)
	}
	r := &Receiver{Reporter: reporter, options: options, root: dest.StateRoot(options.Into, options.State), batchLimit: largestBatch}
	r.waiter = retry.Waiter{Log: r.Log, For: "the folder " + r.root}
	if r.queue, err = carrier.Open(options.From, queue.Options{Logger: r.Log, Patient: r.isDaemon(), State: r.stateFolder()}); err != nil {
		return nil, option.Blame("from", "", err)
	}
	if events, err := carrier.Open(options.Events, queue.Options{}); err == nil && events.Is(r.queue) {
		return nil, option.Errorf("events", "", "it is the receiver's own queue, where each event would land and cause another: use a second queue")
	}
	if r.keys, err = options.Keys.Load(); err != nil {
		return nil, err
	}
	if r.prepare, err = step.Chain(options.Steps, r.Log); err != nil {
		return nil, err
	}
	if r.place, err = options.openPlace(ctx, r.Log); err != nil {
		return nil, err
	}
	r.outbox.subscribers = r.subscribers()
	return r, nil
}

func (r *Receiver) isDaemon() bool { return r.options.Finish == nil }

func (r *Receiver) stateFolder() string { return filepath.Join(r.root, aggregator.StateFolder) }

// Queue returns the queue that the receiver reads.
func (r *Receiver) Queue() carrier.Queue { return r.queue }

// Place says where the status command finds the receiver's problems.
func (r *Receiver) Place() health.Place {
	return health.Place{Folder: r.stateFolder(), Agent: "receiver " + r.options.Label, IsDaemon: r.isDaemon()}
}

func (r *Receiver) aggregatorOptions() aggregator.Options {
	o := r.options
	options := aggregator.Options{
		Host: o.Host, IfExists: o.IfExists, Expire: o.Expire, Retain: o.Retain, Reserved: o.reservedNames(),
		Keys: r.keys.Shared(), Identities: r.keys.Identities(), Partners: r.keys.Partners(),
		Hints: r.hints(), Prepare: r.prepare, Destination: r.place.Destination(), Subscribers: r.outbox.subscribersOf, Logger: r.Log,
	}
	if o.Table != nil {
		options.IfExists = aggregator.Append // it takes files in the order in which they were sent
		ordered, can := r.place.(dest.Ordered)
		options.InOrder = can && ordered.NeedsOrder()
	}
	if len(o.OnArrival) > 0 {
		options.Reader = arrivalsName
	}
	return options
}

// Run receives until the context ends or the receiver's work is done. After a
// failure of the disk it starts over from the last sync, as it would after a crash.
func (r *Receiver) Run(ctx context.Context) error {
	defer r.Close()
	defer r.place.Close()
	if !r.isDaemon() {
		if err := r.place.Check(ctx); err != nil {
			return err
		}
		_, err := os.Stat(r.queue.Folder)
		r.isNewQueue = r.queue.Folder != "" && errors.Is(err, os.ErrNotExist)
	}
	restartsLeft := oneShotRestarts
	isWorthRestarting := func(err error) bool {
		if carrier.IsError(err) || report.IsVerdict(err) || errors.Is(err, sqlite.ErrNewer) {
			return false
		}
		wasStateRemoved := errors.Is(err, fs.ErrNotExist) && r.openedRoot != nil
		if wasStateRemoved && restartsLeft > 0 {
			restartsLeft--
			return true
		}
		return retry.WorthWaiting(r.isDaemon())(err)
	}
	err := r.waiter.While(ctx, isWorthRestarting, func() error { return r.runSession(ctx) })
	if err != nil && ctx.Err() != nil && isWorthRestarting(err) {
		return ctx.Err() // it was stopped while it waited, and has said what for
	}
	return err
}

// checkRootStays keeps a receiver off the disk beneath a mount that has gone. A state
// that was removed from the same folder is made anew.
func (r *Receiver) checkRootStays() error {
	state := r.stateFolder()
	_, err := os.Stat(state)
	hasVanished := r.openedRoot != nil && errors.Is(err, os.ErrNotExist)
	if !hasVanished {
		return nil
	}
	if root, err := os.Stat(r.root); err == nil && os.SameFile(root, r.openedRoot) {
		r.Log.Warn(state + " was removed, with the pieces of unfinished files: keep tidy-up jobs out of it")
		return nil
	}
	return fmt.Errorf("%s has vanished, as when its mount goes away: mount it again, or restart the receiver to start afresh", state)
}

// Dismiss ends a problem of the receiver that has its state in a root.
func Dismiss(root, id string) error {
	if health.Dismiss(filepath.Join(root, aggregator.StateFolder), id) {
		return nil
	}
	return aggregator.Dismiss(root, id)
}
