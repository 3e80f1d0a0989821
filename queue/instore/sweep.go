package instore

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"path"
	"time"

	"github.com/piecewise-mft/piecewise/internal/disk/durable"
	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/queue"
)

const (
	sweepEvery = time.Hour
	// tempLifetime is the age from which an unfinished upload is swept away. Should its
	// publisher still be running, it writes the piece again.
	tempLifetime = time.Hour
)

// sweepIfDue removes what killed uploads left, and replies that nobody collected. It is the
// lease's job, since that knows the store's clock. It ends before the next renewal is late.
func (l *lease) sweepIfDue(parent context.Context) {
	if time.Since(l.swept) < sweepEvery {
		return
	}
	l.swept = time.Now()
	ctx, cancel := context.WithTimeout(parent, renewEvery/2)
	defer cancel()
	folders := []string{repliesFolder}
	if !l.files.Features().NoPartialFiles {
		folders = append(folders, ".", leasesFolder)
	}
	for _, folder := range folders {
		if err := l.sweep(ctx, folder); err != nil && !errors.Is(err, fs.ErrNotExist) {
			l.options.Log().Debug("old files were not swept", slog.String("queue", l.String()), slog.Any("error", err))
		}
	}
}

func (l *lease) sweep(ctx context.Context, folder string) error {
	return l.files.List(ctx, l.key(folder), "", func(object store.Object) {
		isLeftover := durable.IsTemp(path.Base(object.Key)) && l.age(object) > tempLifetime
		isForgotten := folder == repliesFolder && isPiece(object.Key) && l.age(object) > queue.ReplyLifetime
		if (isLeftover || isForgotten) && ctx.Err() == nil {
			_ = l.files.Delete(ctx, object.Key) // the next sweep tries again
		}
	})
}
