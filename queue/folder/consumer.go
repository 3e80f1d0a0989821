package folder

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/piecewise-mft/piecewise/internal/disk/durable"
	"github.com/piecewise-mft/piecewise/internal/disk/notify"
	"github.com/piecewise-mft/piecewise/queue"
	"github.com/piecewise-mft/piecewise/queue/internal/waits"
)

const (
	// This many pieces are read ahead. While small ones come, the number grows up to
	// readAheadSmall, but the further ones are read only if they are small too.
	readAhead      = 6
	readAheadSmall = 64
	// A batch of this many pieces or bytes is worth a sync.
	batchPieces = 2048
	batchBytes  = 64 << 20
	// File events wake the consumer at once. Shares have none, so it polls too.
	pollEvery = 500 * time.Millisecond
	// Events are not worth setting up for a shorter wait than this.
	watchFrom  = 20 * time.Millisecond
	sweepEvery = time.Hour
)

type consumer struct {
	*mount
	lock  *flock.Flock
	swept time.Time

	listed  []string
	ahead   []chan *loaded
	current *loaded
	held    heldBack
	// deferred has base names, which no listing includes.
	deferred map[string]struct{}

	smallInARow int

	unacked      map[string]fs.FileInfo
	unackedBytes int64
	removal      *removal // of the last batch, if nobody has waited for it
	// stuck pieces were acknowledged, and could not be removed.
	stuck       map[string]fs.FileInfo
	removeAgain time.Time

	changes   <-chan notify.Change
	stopWatch context.CancelFunc
}

func (a address) Consumer(ctx context.Context) (queue.Consumer, error) {
	m, err := a.open(ctx, "consumer")
	if err != nil {
		return nil, err
	}
	c := &consumer{
		mount:    m,
		stuck:    map[string]fs.FileInfo{},
		held:     heldBack{},
		deferred: map[string]struct{}{},
		unacked:  map[string]fs.FileInfo{},
	}
	if a.token != "" {
		if err := m.prepareReplies(); err != nil {
			return nil, errors.Join(err, c.Close())
		}
	}
	err = waits.Repeat(ctx, c.activate, func(err error) bool {
		if a.options.Patient {
			c.report(err)
		}
		return a.options.Patient
	})
	if err != nil {
		return nil, errors.Join(cmp.Or(ctx.Err(), err), c.Close())
	}
	c.report(nil)
	return c, nil
}

// report takes the result of a look at the folder, and opens or ends the waits to match.
func (c *consumer) report(err error) {
	switch {
	case err == nil:
		c.waits.Over(c.forFolder())
		c.waits.Over(c.forTurn())
	case errors.Is(err, queue.ErrBusy):
		c.waits.Report(c.forTurn(), err)
		c.waits.Over(c.forFolder())
	default:
		c.waits.Report(c.forFolder(), err)
	}
}

func (c *consumer) Next(ctx context.Context, wait time.Duration) (queue.Delivery, error) {
	deadline := time.Now().Add(wait)
	for {
		if err := ctx.Err(); err != nil {
			return queue.Delivery{}, err
		}
		if delivery, found := c.nextListed(); found {
			return delivery, nil
		}
		if err := c.finishRemovals(); err != nil {
			return queue.Delivery{}, err
		}
		if c.relist() {
			if delivery, found := c.nextListed(); found {
				return delivery, nil
			}
		}
		left := time.Until(deadline)
		if left <= 0 {
			return queue.Delivery{}, queue.ErrIdle
		}
		mayHaveChanged := c.awaitChange(ctx, min(left, pollEvery))
		wasWatchedToTheEnd := left <= pollEvery && left >= watchFrom
		if !mayHaveChanged && wasWatchedToTheEnd {
			return queue.Delivery{}, errors.Join(queue.ErrIdle, ctx.Err())
		}
	}
}

// nextListed returns the next listed piece that is fit to be delivered.
func (c *consumer) nextListed() (queue.Delivery, bool) {
	for {
		c.readAhead()
		if len(c.ahead) == 0 {
			return queue.Delivery{}, false
		}
		c.current = <-c.ahead[0]
		c.ahead = c.ahead[1:]
		if c.current.gone() {
			continue
		}
		delivery := c.current.finish()
		if c.held.holds(c.current, c.isBeingWritten) {
			continue
		}
		if delivery.Raw != nil {
			c.unacked[c.current.name] = c.current.info
			c.unackedBytes += c.current.info.Size()
		}
		delivery.AckNow = len(c.unacked) >= batchPieces || c.unackedBytes >= batchBytes
		return delivery, true
	}
}

// readAhead lets go of the current piece, and starts to read those after it.
func (c *consumer) readAhead() {
	c.smallInARow++
	if c.current == nil || len(c.current.data) > smallPiece {
		c.smallInARow = 0
	}
	c.releaseCurrent()
	for len(c.listed) > 0 && len(c.ahead) < min(readAhead+c.smallInARow/4, readAheadSmall) {
		result := make(chan *loaded, 1)
		root := c.root
		name := c.file(c.listed[0])
		upTo := int64(largePiece)
		if len(c.ahead) >= readAhead {
			upTo = smallPiece
		}
		go func() { result <- load(root, name, upTo) }()
		c.ahead = append(c.ahead, result)
		c.listed = c.listed[1:]
	}
}

func (c *consumer) isBeingWritten(name string) bool {
	file, err := c.root.Open(name)
	if err != nil {
		return false
	}
	defer file.Close()
	return durable.IsBeingWritten(file)
}

func (c *consumer) releaseCurrent() {
	if c.current != nil {
		c.current.release()
		c.current = nil
	}
}

// relist lists the pieces that are due, and reports whether it could.
func (c *consumer) relist() bool {
	err := c.activate()
	if err == nil {
		present := heldBack{}
		c.listed, err = c.list(c.root, func(name string) bool {
			if _, isDeferred := c.deferred[name]; isDeferred {
				return false
			}
			name = c.file(name)
			_, delivered := c.unacked[name]
			_, isStuck := c.stuck[name]
			return !delivered && !isStuck && c.held.isDue(name, present)
		})
		c.held = present
	}
	c.report(err)
	if err != nil {
		return false
	}
	if c.token == "" && time.Since(c.swept) > sweepEvery {
		c.swept = time.Now()
		c.sweep()
	}
	return true
}

// awaitChange waits for a file event, and reports whether the folder is worth another look.
func (c *consumer) awaitChange(ctx context.Context, wait time.Duration) bool {
	if c.changes == nil && wait >= watchFrom {
		var watching context.Context
		watching, c.stopWatch = context.WithCancel(context.Background())
		c.changes = notify.Changes(watching, []string{filepath.Join(c.path, c.folder())}, false, nil, c.options.Log())
		return true // a piece may have come before the watch was set
	}
	timer := time.NewTimer(wait)
	defer timer.Stop()
	for {
		select {
		case change := <-c.changes:
			if change.Rescan || filepath.Base(change.Path)[0] != '.' || c.token != "" {
				for len(c.changes) > 0 {
					<-c.changes
				}
				return true
			}
		case <-timer.C:
			return false
		case <-ctx.Done():
			return true
		}
	}
}

// Ack removes the delivered pieces. While more are listed it does not wait, so that they are
// read meanwhile. It needs no sync: a piece that a power loss brings back is only a repeat.
func (c *consumer) Ack(context.Context) error {
	earlier := c.awaitRemoval()
	c.removal = removePieces(c.root, c.unacked)
	c.unacked = map[string]fs.FileInfo{}
	c.unackedBytes = 0
	if earlier == nil && c.hasListed() {
		return nil
	}
	return cmp.Or(c.awaitRemoval(), earlier)
}

func (c *consumer) hasListed() bool { return len(c.ahead)+len(c.listed) > 0 }

var _ queue.Leaver = (*consumer)(nil)

func (c *consumer) Leave(origin string) {
	if info, found := c.unacked[origin]; found {
		delete(c.unacked, origin)
		c.held[origin] = &heldFile{info: info, looked: time.Now(), isStalled: true, left: true}
	}
}

func (c *consumer) Drained(context.Context) (bool, error) {
	if err := c.finishRemovals(); err != nil || c.hasListed() {
		return false, err
	}
	if !c.relist() {
		return false, nil
	}
	return c.held.allStalled(c.listed, c.file), nil
}

func (c *consumer) Close() error {
	c.releaseCurrent()
	for _, result := range c.ahead {
		go func() { (<-result).release() }()
	}
	c.ahead = nil
	if c.stopWatch != nil {
		c.stopWatch()
	}
	err := c.awaitRemoval()
	if c.lock != nil {
		err = errors.Join(err, c.lock.Close())
	}
	return errors.Join(err, c.detach())
}
