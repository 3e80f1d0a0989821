// Package carrier turns what a user typed, a path or a URL, into a queue. Nothing else
// imports a queue driver.
package carrier

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/store/remote"
	"github.com/piecewise-mft/piecewise/internal/text/redact"
	"github.com/piecewise-mft/piecewise/queue"
	"github.com/piecewise-mft/piecewise/queue/amqp"
	"github.com/piecewise-mft/piecewise/queue/folder"
	"github.com/piecewise-mft/piecewise/queue/instore"
)

// Queue is a queue with what its driver says of it.
type Queue struct {
	queue.Queue
	queue.Description
}

// drivers has the drivers of brokers, by scheme. An address without a scheme is a folder.
var drivers = map[string]func(url string, options queue.Options) (queue.Queue, error){
	"amqp":  amqp.New,
	"amqps": amqp.New,
}

// ErrNoQueue marks an address that is neither a path nor the URL of a queue.
var ErrNoQueue = errors.New("a queue is a folder's path, or amqp://user:password@host:port/vhost?queue=NAME, or a store's URL such as s3://BUCKET/PATH")

// Open checks an address, and connects nowhere.
func Open(address string, options queue.Options) (Queue, error) {
	q, err := open(address, options)
	if err != nil {
		return Queue{}, err
	}
	return Queue{Queue: q, Description: q.(queue.Describer).Describe()}, nil
}

func open(address string, options queue.Options) (queue.Queue, error) {
	url, _ := redact.SplitURL(address)
	if driver := drivers[strings.ToLower(url.Scheme)]; driver != nil {
		return driver(address, options)
	}
	if remote.IsScheme(strings.ToLower(url.Scheme)) {
		return instore.New(address, options)
	}
	if strings.TrimSpace(address) == "" || address == "-" || redact.MayBeURL(address) {
		return nil, ErrNoQueue
	}
	return folder.New(address, options), nil
}

// Is reports whether two queues are one, however their paths are spelled.
func (q Queue) Is(other Queue) bool {
	return q.Identity == other.Identity || (q.Folder != "" && IsSameFolder(q.Folder, other.Folder))
}

// IsSameFolder sees through symlinks, and also serves for folders that do not exist yet.
func IsSameFolder(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	if errA == nil && errB == nil {
		return os.SameFile(infoA, infoB)
	}
	absoluteA, errA := filepath.Abs(a)
	absoluteB, errB := filepath.Abs(b)
	return errA == nil && errB == nil && absoluteA == absoluteB
}

// Peek shows the pieces that wait in a queue, or the one in a piece file.
func Peek(ctx context.Context, q Queue, visit func(queue.Delivery) bool) error {
	if info, err := os.Stat(q.Folder); err != nil || info.IsDir() {
		return q.Peek(ctx, visit)
	}
	path, err := filepath.EvalSymlinks(q.Folder)
	if err != nil {
		return err
	}
	return folder.PeekFile(path, visit)
}

// Error is a failure of a queue as a whole, as opposed to that of one file or of a disk.
type Error struct{ Err error }

func (e Error) Error() string { return e.Err.Error() }

func (e Error) Unwrap() error { return e.Err }

// IsError reports whether an error is or wraps an Error.
func IsError(err error) bool {
	_, is := errors.AsType[Error](err)
	return is
}
