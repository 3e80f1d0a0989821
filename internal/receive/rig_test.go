package receive

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/internal/carrier"
	"github.com/piecewise-mft/piecewise/internal/piece/pack"
	"github.com/piecewise-mft/piecewise/internal/piece/receipt"
	"github.com/piecewise-mft/piecewise/internal/receive/dest"
	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
	"github.com/piecewise-mft/piecewise/message"
	"github.com/piecewise-mft/piecewise/queue"
	"github.com/piecewise-mft/piecewise/queue/folder"
)

var token = strings.Repeat("a", 32)

// rig is a queue folder, and the options of a receiver that reads it.
type rig struct {
	*testing.T
	dir     string
	options Options
	queue   queue.Queue
	// wrap, if set, changes the receiver's consumer.
	wrap func(queue.Consumer) queue.Consumer

	mu     sync.Mutex
	events []report.Event
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	dir := t.TempDir()
	options := Options{From: filepath.Join(dir, "queue"), Into: filepath.Join(dir, "out"), Overdue: time.Hour, Retain: time.Hour}
	return &rig{T: t, dir: dir, options: options, queue: folder.New(options.From, queue.Options{})}
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// file is a transfer of one piece that asks for a receipt. Its name is its id and its content too.
func file(name string) *message.Piece {
	return message.Single(message.Piece{TransferID: name, TargetName: name, ReplyTo: token}, []byte(name))
}

func (r *rig) publish(pieces ...*message.Piece) {
	r.Helper()
	r.must(carrier.PublishOnce(r.Context(), r.queue, pieces))
}

func (r *rig) queued() int {
	pieces, _ := filepath.Glob(filepath.Join(r.options.From, "*.piece"))
	return len(pieces)
}

func (r *rig) awaitEmptyQueue() {
	r.Helper()
	testtool.Eventually(r, "the queue is empty", func() bool { return r.queued() == 0 })
}

func (r *rig) receipts() map[string]receipt.Receipt {
	found := map[string]receipt.Receipt{}
	r.must(r.queue.Replies(token).Peek(r.Context(), func(d queue.Delivery) bool {
		if d.Piece != nil {
			answer, err := receipt.Read(d.Piece, pack.Keys{})
			r.must(err)
			found[answer.TransferID] = answer
		}
		return true
	}))
	return found
}

func (r *rig) awaitReceipt(id string) receipt.Receipt {
	r.Helper()
	testtool.Eventually(r, "a receipt for "+id, func() bool { return r.receipts()[id].Outcome != "" })
	return r.receipts()[id]
}

func (r *rig) eventsOf(kind report.Kind) []report.Event {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.events), func(e report.Event) bool { return e.Kind != kind })
}

func (r *rig) wantLanded(names string) {
	r.Helper()
	var landed []string
	for _, e := range r.eventsOf(report.FileLanded) {
		landed = append(landed, e.TargetName)
	}
	if got := strings.Join(landed, " "); got != names {
		r.Errorf("%q has landed, want %q", got, names)
	}
}

type wrappedQueue struct {
	queue.Queue
	wrap func(queue.Consumer) queue.Consumer
}

func (q wrappedQueue) Consumer(ctx context.Context) (queue.Consumer, error) {
	consumer, err := q.Queue.Consumer(ctx)
	if err != nil {
		return nil, err
	}
	return q.wrap(consumer), nil
}

func (r *rig) run(ctx context.Context, finish <-chan struct{}) error {
	options := r.options
	options.Finish = finish
	receiver, err := New(ctx, options, report.Output{OnEvent: func(e report.Event) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.events = append(r.events, e)
	}})
	if err != nil {
		return err
	}
	if r.wrap != nil {
		receiver.queue.Queue = wrappedQueue{receiver.queue.Queue, r.wrap}
	}
	return receiver.Run(ctx)
}

func (r *rig) once(want error) {
	r.Helper()
	if err := r.run(r.Context(), AtOnce()); !errors.Is(err, want) {
		r.Fatalf("the run ended with %v, want %v", err, want)
	}
}

// start runs a daemon until stop is called, or the test ends.
func (r *rig) start() (stop func()) {
	ctx, cancel := context.WithCancel(r.Context())
	ended := make(chan error)
	go func() { ended <- r.run(ctx, nil) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-ended; !errors.Is(err, context.Canceled) {
			r.Errorf("the daemon ended with %v", err)
		}
	})
	r.Cleanup(stop)
	return stop
}

// slowPlace takes files at once, except that the one named "slow" waits for resume to be closed.
type slowPlace struct {
	dest.Folder
	began, resume chan struct{}
}

func (r *rig) useSlowPlace() *slowPlace {
	place := &slowPlace{Folder: dest.Folder(filepath.Join(r.dir, "place")), began: make(chan struct{}, 8), resume: make(chan struct{})}
	r.must(os.Mkdir(string(place.Folder), 0o777))
	r.options.Table = func(*slog.Logger) (dest.Place, error) { return place, nil }
	return place
}

func (p *slowPlace) Destination() aggregator.Destination { return p }

func (p *slowPlace) Exists(context.Context, string) (bool, error) { return false, nil }

func (p *slowPlace) Deliver(ctx context.Context, f *aggregator.File, _ bool) error {
	if f.Name == "slow" {
		p.began <- struct{}{}
		select {
		case <-p.resume:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	staged, err := f.Open()
	if err != nil {
		return err
	}
	defer staged.Close()
	content, err := io.ReadAll(staged)
	return errors.Join(err, os.WriteFile(p.Locate(f.Name), content, 0o666))
}
