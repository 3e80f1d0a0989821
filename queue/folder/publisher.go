package folder

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"sync"
	"sync/atomic"

	"github.com/piecewise-mft/piecewise/internal/piece/spool"
	"github.com/piecewise-mft/piecewise/message"
	"github.com/piecewise-mft/piecewise/queue"
)

// The window of unconfirmed pieces, which are kept in memory so that any of them
// can be written again.
const (
	windowPieces = 2048
	windowBytes  = 32 << 20
	writers      = 3
)

var errClosed = errors.New("the publisher was closed before the piece was confirmed")

// outgoing is a piece on its way into the folder.
type outgoing struct {
	name    string
	mode    fs.FileMode
	data    []byte
	done    func(error)
	written chan error
}

type publisher struct {
	*mount
	rootInUse sync.RWMutex // held exclusively to reattach
	room      room
	id        string
	names     spool.Names
	// isUmaskOpen says that the group may read new files, so that they need no look.
	isUmaskOpen atomic.Bool

	closing context.Context
	close   context.CancelFunc
	workers sync.WaitGroup
	toWrite chan *outgoing

	mu           sync.Mutex
	waiting      []*outgoing // not yet taken by the committer
	pieces       int         // unconfirmed
	bytes        int64
	isRecovering bool          // the committer needs the disk to itself
	isAwaited    bool          // somebody waits for confirms
	changed      chan struct{} // closed when a batch is through
	wake         chan struct{} // tells the committer to look
}

func (a address) Publisher(ctx context.Context) (queue.Publisher, error) {
	m, err := a.open(ctx, "publisher")
	if err != nil {
		return nil, err
	}
	if a.token == "" {
		m.sweep()
	} else if err := m.makeRepliesFolder(); err != nil {
		return nil, errors.Join(err, m.detach())
	}
	p := &publisher{
		mount:   m,
		room:    room{limit: a.options.MaxQueued, waits: m.waits, what: a.forRoom()},
		id:      rand.Text()[:8],
		toWrite: make(chan *outgoing, windowPieces),
		changed: make(chan struct{}),
		wake:    make(chan struct{}, 1),
	}
	p.closing, p.close = context.WithCancel(context.Background())
	for range writers {
		p.workers.Go(p.writeAll)
	}
	p.workers.Go(p.commitAll)
	return p, nil
}

func (p *publisher) Publish(ctx context.Context, piece *message.Piece, done func(error)) error {
	if p.closing.Err() != nil {
		return errClosed
	}
	header, err := piece.EncodeHeader()
	if err != nil {
		return err
	}
	size := int64(len(header) + len(piece.Body))
	if err := p.room.await(ctx, size, p.queuedBytes); err != nil {
		return err
	}
	fits := func() bool {
		hasRoom := p.pieces < windowPieces && p.bytes+size <= windowBytes
		return p.pieces == 0 || (hasRoom && !p.isRecovering)
	}
	if err := p.await(ctx, fits); err != nil {
		return err
	}
	item := &outgoing{
		name: p.token + p.names.Next() + "-" + p.id, mode: pieceMode(piece),
		data: pieceFiles.Get(int(size)), done: done, written: make(chan error, 1),
	}
	copy(item.data, header)
	copy(item.data[len(header):], piece.Body)

	p.mu.Lock()
	p.waiting = append(p.waiting, item)
	p.pieces++
	p.bytes += size
	if len(p.waiting) == 1 || p.batchIsReady() {
		p.wakeCommitter()
	}
	p.mu.Unlock()
	p.toWrite <- item
	return nil
}

func (p *publisher) wakeCommitter() {
	select {
	case p.wake <- struct{}{}:
	default:
	}
}

// await waits until holds, which runs under the lock, is true. Meanwhile the committer
// syncs without waiting for a full batch.
func (p *publisher) await(ctx context.Context, holds func() bool) error {
	for {
		if err := ctx.Err(); err != nil {
			return err
		}
		p.mu.Lock()
		ready := holds()
		changed := p.changed
		p.isAwaited = !ready
		p.mu.Unlock()
		if ready {
			return nil
		}
		p.wakeCommitter()
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

func (p *publisher) Flush(ctx context.Context) error {
	return p.await(ctx, func() bool { return p.pieces == 0 })
}

func (p *publisher) Backlog(context.Context) (count int, err error) {
	err = p.eachPiece(func(string) { count++ })
	return count, err
}

// queuedBytes adds up the pieces in the folder and those on their way. One that is
// confirmed meanwhile counts twice.
func (p *publisher) queuedBytes() (int64, error) {
	p.mu.Lock()
	total := p.bytes
	p.mu.Unlock()
	err := p.eachPiece(func(name string) {
		if info, err := p.root.Lstat(p.file(name)); err == nil {
			total += info.Size()
		}
	})
	return total, err
}

func (p *publisher) eachPiece(visit func(name string)) error {
	if err := p.reattachLocked(); err != nil {
		return err
	}
	p.rootInUse.RLock()
	defer p.rootInUse.RUnlock()
	return eachName(p.root, p.folder(), func(name string) {
		if p.isPiece(name) {
			visit(name)
		}
	})
}

func (p *publisher) Close() error {
	if p.closing.Err() == nil {
		p.close()
		close(p.toWrite)
		p.workers.Wait()
	}
	return p.detach()
}
