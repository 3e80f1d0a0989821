package agent

import (
	"context"
	"sync"
	"time"

	"github.com/piecewise-mft/piecewise/internal/piece/receipt"
	"github.com/piecewise-mft/piecewise/internal/report/events"
	"github.com/piecewise-mft/piecewise/internal/send/sendstate"
	"github.com/piecewise-mft/piecewise/internal/source"
)

// The keeper rests this long between two syncs, so that news gathers.
const keeperRest = 25 * time.Millisecond

// keeper does a sender's bookkeeping on a goroutine of its own, so that neither a
// full queue nor a slow source holds it up. It records confirms and receipts, and
// deletes or archives what they have made safe.
type keeper struct {
	sender *Sender
	wake   chan struct{}
	hurry  chan struct{}
	// receiptCame tells the sender that a transfer has ended, or wants repair.
	receiptCame chan struct{}
	// setbackCame tells a watcher to call takeSetbacks.
	setbackCame chan struct{}
	isAborted   func() bool
	ended       chan struct{}
	failure     error // set before ended is closed

	mu       sync.Mutex
	news     news
	closing  bool
	stopping bool
	// setbacks holds files that the queue refused, or that could not be deleted or archived.
	setbacks []source.File
}

type news struct {
	flights   []*flight
	receipts  []receipt.Receipt
	delivered []*sendstate.Transfer // by an earlier attempt
	events    []events.Event
	waiters   []chan struct{}
}

// flight follows the confirms of one transfer. Its keeper's lock guards it.
type flight struct {
	keeper   *keeper
	transfer *sendstate.Transfer
	flightReport
	isNews bool
}

type flightReport struct {
	progress sendstate.Progress
	failure  error
	isCut    bool // the sender stopped; the next attempt goes on from here
}

// startKeeper calls abort if the state cannot be kept.
func startKeeper(parent context.Context, s *Sender, abort context.CancelCauseFunc) *keeper {
	k := &keeper{
		sender: s, wake: make(chan struct{}, 1), hurry: make(chan struct{}, 1),
		receiptCame: make(chan struct{}, 1), setbackCame: make(chan struct{}, 1), ended: make(chan struct{}),
		isAborted: func() bool { return parent.Err() != nil },
	}
	ctx, cancel := lingering(parent)
	go func() {
		defer cancel()
		defer close(k.ended)
		if k.failure = k.run(ctx); k.failure != nil {
			abort(k.failure)
		}
	}()
	return k
}

func (k *keeper) run(ctx context.Context) error {
	for {
		<-k.wake
		k.mu.Lock()
		latest := k.news
		stopping := k.stopping
		k.news = news{}
		reports := make([]flightReport, len(latest.flights))
		for i, f := range latest.flights {
			reports[i] = f.flightReport
			f.isNews = false
		}
		k.mu.Unlock()

		if err := k.sender.settle(ctx, latest, reports); err != nil || stopping {
			return err
		}
		for _, waiter := range latest.waiters {
			close(waiter)
		}
		if len(latest.receipts) > 0 {
			signal(k.receiptCame)
		}
		select {
		case <-k.hurry:
		case <-time.After(keeperRest):
		}
	}
}

func (k *keeper) tell(add func(*news)) {
	k.mu.Lock()
	add(&k.news)
	k.mu.Unlock()
	signal(k.wake)
}

func (k *keeper) follow(t *sendstate.Transfer) *flight {
	return &flight{keeper: k, transfer: t, flightReport: flightReport{progress: t.Progress}}
}

func (f *flight) hear(progress sendstate.Progress, err error) {
	f.keeper.tell(func(n *news) {
		switch {
		case f.failure != nil || f.isCut:
			return
		case err != nil && (f.keeper.closing || f.keeper.isAborted()):
			f.isCut = true
			return
		case err != nil:
			f.failure = err
		default:
			if progress.Confirmed == progress.Total {
				progress.Checkpoint = f.progress.Checkpoint
			}
			f.progress = progress
		}
		if !f.isNews {
			f.isNews = true
			n.flights = append(n.flights, f)
		}
	})
}

func (f *flight) isLost() bool {
	f.keeper.mu.Lock()
	defer f.keeper.mu.Unlock()
	return f.failure != nil
}

func (k *keeper) dispose(t *sendstate.Transfer) {
	k.tell(func(n *news) { n.delivered = append(n.delivered, t) })
}

func (k *keeper) announce(event events.Event) {
	k.tell(func(n *news) { n.events = append(n.events, event) })
}

func (k *keeper) retryLater(f source.File) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.sender.settings.Watch {
		k.setbacks = append(k.setbacks, f)
		signal(k.setbackCame)
	}
}

func (k *keeper) takeSetbacks() []source.File {
	k.mu.Lock()
	defer k.mu.Unlock()
	files := k.setbacks
	k.setbacks = nil
	return files
}

// flush returns once all that the keeper was told, and these receipts, is settled.
func (k *keeper) flush(ctx context.Context, receipts ...receipt.Receipt) error {
	settled := make(chan struct{})
	k.tell(func(n *news) {
		n.receipts = append(n.receipts, receipts...)
		n.waiters = append(n.waiters, settled)
	})
	signal(k.hurry)
	select {
	case <-settled:
		return nil
	case <-k.ended:
		return k.failure
	case <-ctx.Done():
		return ctx.Err()
	}
}

// catchUp holds the sender back while the keeper is far behind, so that memory does
// not grow with the number of files.
func (k *keeper) catchUp(ctx context.Context) error {
	k.mu.Lock()
	behind := len(k.news.flights) + len(k.news.delivered) + len(k.news.events)
	k.mu.Unlock()
	if behind < 4*batchFiles {
		return nil
	}
	return k.flush(ctx)
}

// expectClose says that pieces which fail from now on were merely cut off.
func (k *keeper) expectClose() { k.tell(func(*news) { k.closing = true }) }

func (k *keeper) stop() error {
	k.tell(func(*news) { k.stopping = true })
	signal(k.hurry)
	<-k.ended
	return k.failure
}
