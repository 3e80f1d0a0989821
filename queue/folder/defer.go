package folder

import (
	"context"
	"fmt"
	"path/filepath"
	"time"

	"github.com/piecewise-mft/piecewise/queue"
)

var _ queue.Deferrer = (*consumer)(nil)

// Defer only remembers the file's name. It writes nothing, since the queue may be on
// the very disk that is full, so a later consumer meets the piece like any other.
func (c *consumer) Defer(_ context.Context, delivery queue.Delivery) error {
	info, found := c.unacked[delivery.Origin]
	if !found || delivery.Piece == nil {
		return fmt.Errorf("%s is no unacknowledged piece, and cannot be deferred", delivery.Origin)
	}
	delete(c.unacked, delivery.Origin)
	c.unackedBytes -= info.Size()
	c.deferred[filepath.Base(delivery.Origin)] = struct{}{}
	return nil
}

// Recall drops the listing, so that the deferred pieces need not wait for its end.
func (c *consumer) Recall(context.Context) error {
	if len(c.deferred) > 0 {
		c.deferred = map[string]struct{}{}
		c.listed = nil
		c.listAgain = time.Time{}
	}
	return nil
}
