package instore

import (
	"context"

	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/queue"
)

// Peek also takes the URL of one piece.
func (a address) Peek(ctx context.Context, visit func(queue.Delivery) bool) error {
	l, err := a.attach(ctx, "viewer")
	if err != nil {
		return err
	}
	defer l.detach()
	ahead := newReadAhead(l.files)
	defer ahead.close()
	if a.token == "" && isPiece(a.location.Key) {
		object, err := l.files.Stat(ctx, a.location.Key)
		if err != nil {
			return err
		}
		if !object.Mode.IsDir() {
			_, err := show(ctx, ahead, []store.Object{object}, visit)
			return err
		}
	}
	last := ""
	for {
		listed, _, err := l.list(ctx, func(object store.Object) bool { return object.Key > last })
		if err != nil || len(listed) == 0 {
			return err
		}
		last = listed[len(listed)-1].Key
		if wantsMore, err := show(ctx, ahead, listed, visit); !wantsMore {
			return err
		}
	}
}

func show(ctx context.Context, ahead *readAhead, listed []store.Object, visit func(queue.Delivery) bool) (wantsMore bool, err error) {
	ahead.listed = listed
	for !ahead.isEmpty() {
		item, err := ahead.next(ctx, nil)
		switch {
		case err != nil:
			return false, err
		case isOutage(item.unreadable):
			return false, item.unreadable
		case !item.isGone() && !visit(item.delivery()):
			return false, nil
		}
	}
	return true, nil
}
