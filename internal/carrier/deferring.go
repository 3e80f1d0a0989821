package carrier

import (
	"context"
	"errors"

	"github.com/piecewise-mft/piecewise/queue"
)

// Consumer is a consumer that can be asked to defer a piece, whatever its queue.
type Consumer interface {
	queue.Consumer
	queue.Deferrer
}

// Deferring returns the consumer itself, or if it is no Deferrer, one whose Defer fails.
func Deferring(consumer queue.Consumer) Consumer {
	if deferrer, is := consumer.(Consumer); is {
		return deferrer
	}
	return unableToDefer{consumer}
}

type unableToDefer struct{ queue.Consumer }

func (unableToDefer) Defer(context.Context, queue.Delivery) error {
	return errors.New("this kind of queue cannot keep a piece back")
}

func (unableToDefer) Recall(context.Context) error { return nil }
