// Package queue is the contract between Piecewise and whatever carries its
// pieces. The folder and amqp packages implement it, and queuetest checks it.
//
// Delivery is at least once, usually but not always in order. A driver rides
// out outages, full disks and full queues by itself: it waits, and says why on
// its logger. The errors that it returns are those that waiting cannot cure.
package queue

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"time"

	"github.com/piecewise-mft/piecewise/message"
)

var (
	// ErrIdle says that no piece came within the time allowed.
	ErrIdle = errors.New("no piece is ready")
	// ErrBusy says that the queue already has its one active consumer.
	ErrBusy = errors.New("another receiver is active on this queue")
	// ErrReadOnly says that replies cannot go back through a queue that can only be read.
	// The driver has said so on its logger.
	ErrReadOnly = errors.New("the queue is read-only")
)

// ReplyLifetime is how long replies that nobody collects are kept.
const ReplyLifetime = 30 * 24 * time.Hour

// Options are the settings that every driver takes.
type Options struct {
	// Logger gets the reasons why the driver waits. Nil discards them.
	Logger *slog.Logger
	// Patient suits a daemon: wait for a queue that cannot be reached at first,
	// and stand by while another consumer is active. Otherwise both are errors.
	Patient bool
	// MaxQueued makes a publisher wait while this many bytes are queued. One
	// piece may always go. Zero sets no bound.
	MaxQueued int64
	// State is an existing folder where a driver may keep a note for later runs, such as
	// where a queue's disk is mounted. It may be empty.
	State string
	// WhenFull, if set, is called now and then, on any goroutine, while a publisher waits for
	// room on a disk. It may make some by consuming replies, and must not call the Publisher.
	WhenFull func(ctx context.Context)
}

// Log returns the logger, or one that discards.
func (o Options) Log() *slog.Logger {
	if o.Logger == nil {
		return slog.New(slog.DiscardHandler)
	}
	return o.Logger
}

// Queue is the address of a queue. It holds nothing open and is safe for
// concurrent use. A context bounds the call that it is given to, no more.
type Queue interface {
	// Publisher connects for publishing, and creates a missing queue.
	Publisher(ctx context.Context) (Publisher, error)
	// Consumer connects as the active consumer, and creates a missing queue.
	Consumer(ctx context.Context) (Consumer, error)
	// Peek shows waiting pieces until visit returns false. It consumes and
	// creates nothing. A delivery is valid during its visit.
	Peek(ctx context.Context, visit func(Delivery) bool) error
	// Replies returns the side queue that carries answers to the sender with
	// this token, which must pass message.IsReplyToken. It is never patient,
	// and it drops what nobody collects within ReplyLifetime. One that does not
	// exist is empty to Peek. The error of a missing right is fs.ErrPermission.
	Replies(token string) Queue
	// String names the queue, without any password.
	String() string
}

// Describer is a Queue that states its identity and its features. Both drivers do.
type Describer interface {
	Describe() Description
}

// Description is what can be said of a queue without connecting to it.
type Description struct {
	// Identity names the queue in the same way from any working directory, without any password.
	Identity string
	// Folder is the queue's path if it is a folder on this host.
	Folder string
	// IsSharded says that two transfers may go to different receivers.
	IsSharded bool
}

// Publisher puts pieces into a queue. Its methods are for one goroutine.
type Publisher interface {
	// Publish starts a piece on its way and blocks only while the window of
	// unconfirmed pieces is full. The caller may reuse the piece and its body
	// as soon as Publish returns.
	//
	// If Publish returns nil, done is called once: with nil when the piece is on
	// stable storage, or with the reason why it never will be. Such a reason
	// concerns this piece alone. Calls of done come in publishing order, one at
	// a time, on any goroutine, and must not block or call the Publisher.
	Publish(ctx context.Context, piece *message.Piece, done func(error)) error
	// Flush waits until done was called for every piece published so far.
	Flush(ctx context.Context) error
	// Backlog counts the pieces that wait in the queue for a consumer. An account
	// that may publish and not count gets fs.ErrPermission, and can go on publishing.
	Backlog(ctx context.Context) (int, error)
	// Close returns promptly. Pieces still unconfirmed get an error first.
	Close() error
}

// Consumer takes pieces from a queue. Its methods are for one goroutine.
type Consumer interface {
	// Next returns the next delivery, or ErrIdle if none comes within wait. The
	// delivery, body included, is valid until the next call of Next or Close.
	Next(ctx context.Context, wait time.Duration) (Delivery, error)
	// Ack removes from the queue everything that Next has returned so far. With
	// nothing to acknowledge it does nothing. What an outage keeps it from
	// removing may be delivered again. The removal may go on while more is read, and
	// a later call then returns its failure. A queue that can only be read keeps its
	// pieces, and does not deliver them to this consumer again.
	Ack(ctx context.Context) error
	// Drained reports whether the queue is reachable and Next has nothing left
	// to return. Call it with everything acknowledged.
	Drained(ctx context.Context) (bool, error)
	// Close returns promptly and leaves unacknowledged pieces in the queue.
	Close() error
}

// Leaver is a Consumer that can pass over one item, as a folder's can.
type Leaver interface {
	// Leave keeps the unacknowledged delivery with this Origin in the queue, and
	// out of this consumer's sight until it changes.
	Leave(origin string)
}

// Deferrer is a Consumer that can keep pieces in the carrier, out of the way of the
// rest, while its own disk has no room for them.
type Deferrer interface {
	// Defer takes the delivery that Next returned last, which must have a Piece, unchanged.
	// After the next Ack the carrier still holds it, on stable storage and without expiry,
	// but neither Next nor Drained sees it. A later consumer may, even before a Recall.
	// After an error the delivery is as it was. That of a missing right is fs.ErrPermission.
	Defer(ctx context.Context, delivery Delivery) error
	// Recall makes Next deliver again, in their order, the pieces that were deferred
	// up to now, by this consumer or an earlier one. Each comes once, though it may be
	// deferred anew, and other pieces may come between them. Call it with everything
	// acknowledged.
	Recall(ctx context.Context) error
}

// Discarder is a Consumer of replies whose queue would outlast it, as on a broker.
type Discarder interface {
	// Discard closes the consumer and deletes its queue, with whatever that holds.
	Discard(ctx context.Context) error
}

// Delivery is one item from a queue.
type Delivery struct {
	// Piece is decoded but not validated. It is nil if Err is set.
	Piece *message.Piece
	// Err says why the item is no piece at all.
	Err error
	// Raw reads the item as it was stored, if it was stored as a piece file.
	// An item with neither Piece nor Raw could not be read, and Ack leaves it.
	Raw io.Reader
	// Origin names the item for people, such as by its file name.
	Origin string
	// AckNow says that the queue flows best if Ack follows this delivery.
	AckNow bool
}
