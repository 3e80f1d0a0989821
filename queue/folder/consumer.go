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
	// A folder with only kept pieces rests this many times as long as its listing took.
	keptRest = 100
)

type consumer struct {
	*mount
	lock  *flock.Flock
	swept time.Time
	// refusal is why the folder may not be changed, if it may not.
	refusal error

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
	kept        kept
	hasSaidKept bool
	// listAgain puts off the next listing of a folder that holds only kept pieces.
	listAgain time.Time

	changes   <-chan notify.Change
	stopWatch context.CancelFunc
}

func (a address) Consumer(ctx context.Context) (queue.Consumer, error) {
	m, err := a.open(ctx, "consumer", a.makeFolder)
	if err != nil {
		return nil, err
	}
	c := &consumer{
		mount:    m,
		stuck:    map[string]fs.FileInfo{},
		held:     heldBack{},
		kept:     kept{},
		deferred: map[string]struct{}{},
		unacked:  map[string]fs.FileInfo{},
	}
	c.checkRights()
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
	c.letGoIfIdle()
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
		c.finishRemovals()
		if c.relist() {
			if delivery, found := c.nextListed(); found {
				return delivery, nil
			}
		}
		c.letGoIfIdle()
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
	if time.Now().Before(c.listAgain) {
		return true
	}
	err := c.activate()
	if err == nil {
		err = c.listDue()
	}
	c.report(err)
	if err != nil {
		clear(c.kept) // another disk may come
		return false
	}
	if c.token == "" && !c.isReadOnly() && time.Since(c.swept) > sweepEvery {
		c.swept = time.Now()
		c.sweep()
	}
	return true
}

// listDue also forgets the files that have gone, so that memory does not grow from disk to disk.
func (c *consumer) listDue() (err error) {
	began := time.Now()
	stillHeld := heldBack{}
	stillKept := make(kept, len(c.kept))
	c.listed, err = c.list(c.root, func(name string) bool {
		if _, isDeferred := c.deferred[name]; isDeferred {
			return false
		}
		name = c.file(name)
		_, delivered := c.unacked[name]
		_, isStuck := c.stuck[name]
		return !delivered && !isStuck && !c.kept.has(c.root, name, stillKept) && c.held.isDue(name, stillHeld)
	})
	c.held = stillHeld
	c.kept = stillKept
	if err == nil && len(c.kept) > 0 && c.held.allStalled(nil, c.file) && len(c.listed) == 0 {
		c.listAgain = time.Now().Add(min(keptRest*time.Since(began), time.Minute))
	}
	return err
}

// letGoIfIdle closes the folder of a consumer that needs no lock, so that its disk can be unmounted.
func (c *consumer) letGoIfIdle() {
	isIdle := !c.hasListed() && len(c.unacked)+len(c.stuck) == 0 && c.removal == nil
	if isIdle && c.lock == nil {
		c.release()
	}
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
	c.awaitRemoval()
	if c.isReadOnly() {
		c.keep(c.unacked, c.refusal)
	} else {
		c.removal = removePieces(c.root, c.unacked)
	}
	c.unacked = map[string]fs.FileInfo{}
	c.unackedBytes = 0
	if !c.hasListed() {
		c.awaitRemoval()
		c.letGoIfIdle()
	}
	return nil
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
	defer c.letGoIfIdle()
	c.finishRemovals()
	if c.hasListed() || !c.relist() {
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
	c.awaitRemoval()
	c.unlock()
	c.detach()
	return nil
}
