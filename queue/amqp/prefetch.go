package amqp

import (
	"math/bits"
	"time"

	"github.com/piecewise-mft/piecewise/message"
)

const (
	// prefetchBytes is how much the broker should have on its way to a consumer.
	prefetchBytes = 48 << 20

	// farAway is the round trip from which twice as much must be on its way.
	farAway = 20 * time.Millisecond

	leastPrefetch = 4
	firstPrefetch = 32
	mostPrefetch  = 256
)

// tally counts pieces and their bytes.
type tally struct{ pieces, bytes int }

func (t *tally) add(size int) {
	t.pieces++
	t.bytes += size
}

// weight is the size that a piece counts as: its own, but at least a sixth of its sender's
// piece size, since the broker loads a whole prefetch at once when a large file
// follows small ones.
func weight(piece *message.Piece) int {
	if piece.TransferUnitType != message.UnitBytes {
		return len(piece.Body)
	}
	return max(len(piece.Body), int(min(piece.TransferUnitCount, message.MaxBodySize))/6)
}

// prefetchTuner finds the prefetch that suits the size of the pieces that come.
type prefetchTuner struct {
	prefetch int
	seen     tally
}

// add counts a piece, and reports whether the prefetch changed. It changes only by a
// factor of four or more, since a change costs a new subscription.
func (t *prefetchTuner) add(size int) bool {
	t.seen.add(size)
	if t.seen.pieces < 2*t.prefetch && t.seen.bytes < prefetchBytes/2 {
		return false
	}
	fitting := min(max(prefetchBytes/(t.seen.bytes/t.seen.pieces+1), leastPrefetch), mostPrefetch)
	suited := 1 << (bits.Len(uint(fitting)) - 1)
	t.seen = tally{}
	if suited < 4*t.prefetch && t.prefetch < 4*suited {
		return false
	}
	t.prefetch = suited
	return true
}

// share divides a prefetch among queues, any one of which may be the busy one.
func (c *consumer) share(s *subscription, prefetch int) int {
	if c.queue.prefetch == 0 && s.roundTrip > farAway {
		prefetch *= 2
	}
	return min(prefetch, max(prefetch/len(s.routes), 2*leastPrefetch))
}
