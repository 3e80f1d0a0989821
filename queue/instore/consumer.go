package instore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"time"

	"github.com/piecewise-mft/piecewise/internal/retry"
	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/queue"
)

const (
	// A batch of this many pieces or bytes is worth a sync.
	batchPieces = 1024
	batchBytes  = 64 << 20
	// Next waits at least this long for a download that is under way, so that a batch can fill.
	downloadPatience = 100 * time.Millisecond
	// A listing is as good as a new one for this long. A daemon asks Drained every second.
	freshFor = 2 * time.Second
)

// consumer knows each piece by its key.
type consumer struct {
	*link
	lease *lease // nil for replies, which have one reader anyway
	ahead *readAhead

	pace pace
	// failure is that of the last listing.
	failure       error
	filesSentSeen int64
	held          heldBack
	deferred      map[string]bool

	unacked      map[string]store.Object
	unackedBytes int64
	remover      *remover
}

func (a address) Consumer(ctx context.Context) (queue.Consumer, error) {
	l, err := a.open(ctx, "consumer")
	if err != nil {
		return nil, err
	}
	c := &consumer{
		link: l, ahead: newReadAhead(l.files), pace: newPace(), remover: newRemover(l),
		held: heldBack{}, deferred: map[string]bool{}, unacked: map[string]store.Object{},
	}
	if a.token != "" {
		return c, nil
	}
	if l.isNew && !a.options.Patient {
		a.options.Log().Warn(fmt.Sprintf("the queue %s was not used before. If you expected pieces, check its URL", a))
	}
	if c.lease, err = takeLease(ctx, l); err != nil {
		return nil, errors.Join(cmp.Or(ctx.Err(), err), c.Close())
	}
	return c, nil
}

// isActive reports whether this consumer may take pieces. One whose lease has run out stands by.
func (c *consumer) isActive() (bool, error) {
	if c.lease == nil {
		return true, nil
	}
	return c.lease.isHeld()
}

func (c *consumer) Next(ctx context.Context, wait time.Duration) (queue.Delivery, error) {
	deadline := time.Now().Add(wait)
	for {
		isActive, err := c.isActive()
		if err := cmp.Or(ctx.Err(), err); err != nil {
			return queue.Delivery{}, err
		}
		if !isActive && !c.ahead.isEmpty() { // another receiver may take these meanwhile
			c.ahead.close()
			c.ahead = newReadAhead(c.files)
		}
		if isActive && c.ahead.isEmpty() && c.isListingDue() {
			if err := c.relist(ctx); err != nil {
				return queue.Delivery{}, err
			}
		}
		left := time.Until(deadline)
		if !c.ahead.isEmpty() {
			item, err := c.ahead.next(ctx, time.After(max(left, downloadPatience)))
			if err != nil {
				return queue.Delivery{}, err
			}
			if c.isDeliverable(item) {
				return c.deliver(item), nil
			}
			continue
		}
		if left <= 0 {
			return queue.Delivery{}, queue.ErrIdle
		}
		// It wakes often, since a file that this process sends makes a listing of replies due sooner.
		pause := min(left, shortestPause)
		if untilDue := time.Until(c.pace.due()); untilDue > 0 {
			pause = min(pause, untilDue)
		}
		_ = retry.Sleep(ctx, pause) // the loop sees the context end
	}
}

func (c *consumer) isListingDue() bool {
	if sent := c.filesSent.Load(); sent != c.filesSentSeen {
		c.filesSentSeen = sent
		c.pace.active = time.Now()
	}
	return c.pace.isDue()
}

// relist lists the pieces that are due. It fails only if waiting is pointless.
func (c *consumer) relist(ctx context.Context) error {
	if err := c.remover.catchUp(); err != nil {
		return err
	}
	began := time.Now()
	present := heldBack{}
	listed, files, err := c.list(ctx, func(object store.Object) bool {
		_, isDelivered := c.unacked[object.Key]
		return !isDelivered && !c.deferred[object.Key] && !c.remover.has(object.Key) && c.held.isDue(object, present)
	})
	if ctx.Err() != nil {
		return ctx.Err()
	}
	c.pace.noteListing(began, files)
	c.failure = err
	switch {
	case err == nil:
		c.waits.Over(c.forStore())
		c.ahead.listed = listed
		c.held = present
	case c.endsReading(err):
		return err
	default:
		c.waits.Report(c.forStore(), err)
	}
	if c.held.areAllStalled() {
		c.waits.Over(c.forPiece())
	}
	return nil
}

// isDeliverable is false for a file that is left to a later listing.
func (c *consumer) isDeliverable(item *loaded) bool {
	if item.isGone() { // if listings go on showing it unchanged, it is unreadable after all
		return !c.held.holdsUnreadable(item)
	}
	if item.unreadable == nil {
		if !c.files.Features().NoPartialFiles && c.held.holdsArriving(item) {
			return false
		}
		delete(c.held, item.object.Key)
		return true
	}
	c.ahead.listed = nil // the next listing shows whether it is the store that fails
	if isOutage(item.unreadable) {
		c.failure = item.unreadable
		c.waits.Report(c.forStore(), item.unreadable)
		return false
	}
	if !c.held.holdsUnreadable(item) {
		return true
	}
	if !c.held.areAllStalled() {
		c.waits.Report(c.forPiece(), item.unreadable)
	}
	return false
}

func (c *consumer) deliver(item *loaded) queue.Delivery {
	c.pace.active = time.Now()
	delivery := item.delivery()
	if delivery.Raw != nil {
		c.unacked[item.object.Key] = item.object
		c.unackedBytes += item.object.Size
	}
	delivery.AckNow = len(c.unacked) >= batchPieces || c.unackedBytes >= batchBytes
	return delivery
}

// Ack removes the delivered pieces. While more are listed it does not wait, so that they are read
// meanwhile. After the lease has run out it leaves them, since the next receiver may need them.
func (c *consumer) Ack(ctx context.Context) error {
	if err := c.remover.await(ctx); err != nil {
		return err
	}
	if isActive, _ := c.isActive(); isActive { // Next returns the failure
		c.remover.start(c.unacked)
	}
	c.unacked = map[string]store.Object{}
	c.unackedBytes = 0
	if !c.ahead.isEmpty() {
		return nil
	}
	return c.remover.await(ctx)
}

// Drained costs a daemon no listing of its own. It also tells a daemon so only once the queue
// has been quiet for a while: until then a piece that seems lost may be an upload that was overtaken.
func (c *consumer) Drained(ctx context.Context) (bool, error) {
	if isActive, err := c.isActive(); !isActive || !c.ahead.isEmpty() {
		return false, err
	}
	if err := c.remover.await(ctx); err != nil {
		return false, err
	}
	isWaiting := c.options.Patient || c.failure != nil || !c.held.areAllStalled()
	if !isWaiting || c.isListingDue() {
		if err := c.relist(ctx); err != nil {
			return false, err
		}
	}
	for _, object := range c.ahead.listed {
		if c.held[object.Key] == nil {
			return false, nil
		}
	}
	isSettled := time.Since(c.pace.listed) < freshFor && time.Since(c.pace.active) >= longestPause
	return c.failure == nil && c.held.areAllStalled() && (isSettled || !c.options.Patient), nil
}

var (
	_ queue.Leaver   = (*consumer)(nil)
	_ queue.Deferrer = (*consumer)(nil)
)

// forget takes a delivery out of the next acknowledgement.
func (c *consumer) forget(origin string) (object store.Object, found bool) {
	object, found = c.unacked[path.Join(c.folder(), origin)]
	delete(c.unacked, object.Key)
	c.unackedBytes -= object.Size
	return object, found
}

func (c *consumer) Leave(origin string) {
	if object, found := c.forget(origin); found {
		c.held[object.Key] = &heldFile{version: object.Version, isStalled: true, isLeft: true}
	}
}

// Defer only remembers the piece's key, so a later consumer meets it like any other.
func (c *consumer) Defer(_ context.Context, delivery queue.Delivery) error {
	if delivery.Piece != nil {
		if object, found := c.forget(delivery.Origin); found {
			c.deferred[object.Key] = true
			return nil
		}
	}
	return fmt.Errorf("%s is no unacknowledged piece, and cannot be deferred", delivery.Origin)
}

// Recall drops the listing, so that the deferred pieces need not wait for its end.
func (c *consumer) Recall(context.Context) error {
	if len(c.deferred) > 0 {
		c.deferred = map[string]bool{}
		c.ahead.listed = nil
		c.pace = newPace()
	}
	return nil
}

// Close gives the removals and the lease a few seconds.
func (c *consumer) Close() error {
	c.ahead.close()
	err := c.remover.close()
	if c.lease != nil {
		c.lease.close()
	}
	c.detach()
	return err
}
