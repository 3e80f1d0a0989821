package instore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/piecewise-mft/piecewise/internal/retry"
	"github.com/piecewise-mft/piecewise/internal/store"
)

// closeLimit is how long Close waits for the store, once for the removals and once for the lease.
const closeLimit = 3 * time.Second

// remover removes acknowledged pieces in the background, a batch at a time. It is for one goroutine.
type remover struct {
	*link
	// pieces has those that are being removed, and those whose removal has failed.
	pieces  map[string]store.Object
	running *removal
	backoff retry.Backoff
	retryAt time.Time

	closing context.Context
	stop    context.CancelFunc
}

// removal is that of one batch. Its results are for after isOver is closed.
type removal struct {
	isOver  chan struct{}
	removed []string
	failure error // the first
}

func newRemover(l *link) *remover {
	r := &remover{link: l, pieces: map[string]store.Object{}, backoff: retry.Backoff{First: time.Second, Longest: time.Minute}}
	r.closing, r.stop = context.WithCancel(context.Background())
	return r
}

func (r *remover) has(key string) bool {
	_, found := r.pieces[key]
	return found
}

// start begins a removal. None may be running.
func (r *remover) start(batch map[string]store.Object) {
	if len(batch) == 0 {
		return
	}
	maps.Copy(r.pieces, batch)
	running := &removal{isOver: make(chan struct{})}
	r.running = running
	go func() {
		defer close(running.isOver)
		running.removed, running.failure = r.removeAll(batch)
	}()
}

// removeAll goes on after the failure of one piece, and stops at an outage.
func (r *remover) removeAll(batch map[string]store.Object) (removed []string, failure error) {
	var mu sync.Mutex
	group, untilOutage := errgroup.WithContext(r.closing)
	group.SetLimit(r.files.Parallel() / 2)
	for key, object := range batch {
		group.Go(func() error {
			if untilOutage.Err() != nil {
				return nil
			}
			err := r.remove(object)
			mu.Lock()
			defer mu.Unlock()
			if err == nil {
				removed = append(removed, key)
			} else if failure == nil {
				failure = err
			}
			if isOutage(err) {
				return err
			}
			return nil
		})
	}
	_ = group.Wait() // failure has it
	return removed, failure
}

// remove spares a file that another program has put under the name of one that was read.
func (r *remover) remove(object store.Object) error {
	if hasOwnName(object.Key) {
		return r.files.Delete(r.closing, object.Key)
	}
	err := r.files.Remove(r.closing, object)
	if errors.Is(err, store.ErrChanged) || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// await ends the removal under way. Pieces that it left are passed over from now on, and
// are an open problem until they are gone.
func (r *remover) await(ctx context.Context) error {
	if r.running == nil {
		return nil
	}
	select {
	case <-r.running.isOver:
	case <-ctx.Done():
		return ctx.Err()
	}
	ended := r.running
	r.running = nil
	for _, key := range ended.removed {
		delete(r.pieces, key)
	}
	switch {
	case len(r.pieces) == 0:
		r.backoff.Reset()
		r.waits.Over(r.forRemoval())
	case r.endsReading(ended.failure):
		return fmt.Errorf("a piece cannot be removed from the queue: %w", ended.failure)
	case ended.failure != nil:
		r.retryAt = time.Now().Add(r.backoff.Next())
		r.waits.Report(r.forRemoval(), fmt.Errorf("pieces that were taken cannot be removed, and are passed over (pieces: %d): %w", len(r.pieces), ended.failure))
	}
	return nil
}

// catchUp takes the result of a removal that has ended, and tries the failed ones again. It does not wait.
func (r *remover) catchUp() error {
	if r.running != nil {
		select {
		case <-r.running.isOver:
		default:
			return nil
		}
	}
	if err := r.await(r.closing); err != nil {
		return err
	}
	if time.Now().After(r.retryAt) {
		r.start(maps.Clone(r.pieces))
	}
	return nil
}

// close leaves what cannot be removed in time, which is then delivered again.
func (r *remover) close() error {
	timer := time.AfterFunc(closeLimit, r.stop)
	defer timer.Stop()
	defer r.stop()
	return r.await(context.Background())
}
