package amqp

import (
	"bytes"
	"context"
	"fmt"
	"io"

	"golang.org/x/sync/semaphore"

	"github.com/piecewise-mft/piecewise/message"
	"github.com/piecewise-mft/piecewise/queue"
)

// inboxSize bounds the bodies that wait in memory, whatever the prefetch is.
// The rest of a prefetch waits in the network.
const inboxSize = 20 << 20

// arrival is one message as it came off the wire.
type arrival struct {
	tag        uint64
	properties []byte
	body       []byte
}

func (a *arrival) cost() int64 {
	return min(memoryCost(a.body, inboxSize)+int64(len(a.properties)), inboxSize/2)
}

func (a *arrival) delivery(source string) queue.Delivery {
	delivery := queue.Delivery{Origin: fmt.Sprintf("message %d from %s", a.tag, source)}
	headers, err := decodeHeaders(a.properties)
	if err != nil {
		delivery.Err = err
		delivery.Raw = io.MultiReader(bytes.NewReader(a.properties), bytes.NewReader(a.body))
		return delivery
	}
	delivery.Piece = message.FromProperties(headers, a.body)
	return delivery
}

// inbox holds the arrivals of one link. While it is full the link reads
// nothing, answers to requests included.
type inbox struct {
	arrivals chan *arrival
	room     *semaphore.Weighted
	full     chan struct{} // signalled when the link starts to wait for room
}

func newInbox() *inbox {
	return &inbox{
		arrivals: make(chan *arrival, inboxSize/leastCost),
		room:     semaphore.NewWeighted(inboxSize),
		full:     make(chan struct{}, 1),
	}
}

func (in *inbox) reserve(ctx context.Context, a *arrival) error {
	if in.room.TryAcquire(a.cost()) {
		return nil
	}
	select {
	case in.full <- struct{}{}:
	default:
	}
	return in.room.Acquire(ctx, a.cost())
}

func (in *inbox) release(a *arrival) {
	in.room.Release(a.cost())
	bodies.Put(a.body)
}
