package folder

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/piecewise-mft/piecewise/internal/disk/durable"
	"github.com/piecewise-mft/piecewise/internal/piece/spool"
	"github.com/piecewise-mft/piecewise/message"
	"github.com/piecewise-mft/piecewise/queue"
	"github.com/piecewise-mft/piecewise/queue/internal/room"
)

// The window of unconfirmed pieces, which are kept in memory so that any of them
// can be written again.
const (
	windowPieces = 4096
	windowBytes  = 32 << 20
	writers      = 3
)

var (
	errClosed = errors.New("the publisher was closed before the piece was confirmed")
	errBlank  = errors.New("the disk was blank, so the queue's pieces may be on another")
)

// outgoing is a piece on its way into the folder.
type outgoing struct {
	name    string
	mode    fs.FileMode
	size    int64
	data    []byte // set after it has joined the window
	done    func(error)
	written chan error
}

type publisher struct {
	*mount
	rootInUse sync.RWMutex // held exclusively to attach and to let go
	// folderInfo is the folder as of the last batch. It gives new pieces their rights.
	folderInfo atomic.Pointer[fs.FileInfo]
	room       room.Room
	id         string
	names      spool.Names
	// isUmaskOpen says that the group may read new files, so that they need no look.
	isUmaskOpen atomic.Bool
	// refusal is why the folder may not be changed, where that is final.
	refusal error
	// isBlank says that the queue was made on a blank disk, and nothing was published since.
	isBlank bool
	// hasWaited says that somebody may be changing disks. It is for the committer.
	hasWaited bool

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
	isBlank := false
	m, err := a.open(ctx, "publisher", func(at site) error {
		isBlank = at.isKnown && at.isAtTop()
		return a.makeQueue(at)
	})
	if err != nil {
		return nil, a.explainPublishing(err)
	}
	defer m.release()
	p := &publisher{
		mount:   m,
		isBlank: isBlank,
		room: room.Room{
			Limit: a.options.MaxQueued, Waits: m.waits, What: a.forRoom(),
			Fresh: 100 * time.Millisecond, Shortest: 5 * time.Millisecond, Longest: pollEvery,
		},
		id:      rand.Text()[:8],
		toWrite: make(chan *outgoing, windowPieces),
		changed: make(chan struct{}),
		wake:    make(chan struct{}, 1),
	}
	if err := p.prepare(); err != nil {
		m.detach()
		return nil, a.explainPublishing(err)
	}
	p.closing, p.close = context.WithCancel(context.Background())
	for range writers {
		p.workers.Go(p.writeAll)
	}
	p.workers.Go(p.commitAll)
	return p, nil
}

// prepare makes the folder ready for the first piece.
func (p *publisher) prepare() error {
	if p.token != "" {
		if err := p.makeRepliesFolder(); !durable.IsFull(err) { // else the first piece waits for it
			return err
		}
		return nil
	}
	p.sweep()
	if !p.options.Patient {
		p.refusal = refusal(p.root)
	}
	return nil
}

func (p *publisher) Publish(ctx context.Context, piece *message.Piece, done func(error)) error {
	if p.closing.Err() != nil {
		return errClosed
	}
	// The piece is not at fault, so its transfer can go on with the right disk.
	if p.refusal != nil {
		return fmt.Errorf("writing to the queue %s: %w", p.path, p.refusal)
	}
	p.isBlank = false
	header, err := piece.EncodeHeader()
	if err != nil {
		return err
	}
	size := int64(len(header) + len(piece.Body))
	if err := p.room.Await(ctx, size, p.queuedBytes); err != nil {
		return err
	}
	item := &outgoing{name: p.token + p.names.Next() + "-" + p.id, mode: pieceMode(piece), size: size, done: done, written: make(chan error, 1)}
	if err := p.await(ctx, func() bool { return p.join(item) }); err != nil {
		return err
	}
	item.data = pieceFiles.Get(int(size))
	copy(item.data, header)
	copy(item.data[len(header):], piece.Body)
	p.toWrite <- item
	return nil
}

// join adds a piece to the window, and reports whether it could. Call it under the lock, so
// that no piece slips past those that wait for room on the disk.
func (p *publisher) join(item *outgoing) bool {
	hasRoom := p.pieces < windowPieces && p.bytes+item.size <= windowBytes
	if p.pieces > 0 && (!hasRoom || p.isRecovering) {
		return false
	}
	p.waiting = append(p.waiting, item)
	p.pieces++
	p.bytes += item.size
	if len(p.waiting) == 1 || p.batchIsReady() {
		p.wakeCommitter()
	}
	return true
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

// Backlog does not take a blank disk for a queue that a receiver has emptied.
func (p *publisher) Backlog(context.Context) (count int, err error) {
	if p.isBlank {
		return 0, errBlank
	}
	err = p.eachPiece(p.refuse, func(*os.Root, string) { count++ })
	return count, err
}

// queuedBytes adds up the pieces in the folder and those on their way. One that is
// confirmed meanwhile counts twice.
func (p *publisher) queuedBytes() (int64, error) {
	p.mu.Lock()
	total := p.bytes
	p.mu.Unlock()
	err := p.eachPiece(p.makeQueueOnBlankDisk, func(root *os.Root, name string) {
		if info, err := root.Lstat(p.file(name)); err == nil {
			total += info.Size()
		}
	})
	return total, err
}

func (p *publisher) eachPiece(admit admit, visit func(root *os.Root, name string)) error {
	root, err := p.enter(admit)
	if err != nil {
		return err
	}
	defer root.Close()
	return eachName(root, p.folder(), func(name string) {
		if p.isPiece(name) {
			visit(root, name)
		}
	})
}

// hold opens the folder if need be. If it succeeds, the caller must unlock rootInUse for reading.
func (p *publisher) hold() error {
	for {
		p.rootInUse.RLock()
		if p.root != nil {
			return nil
		}
		p.rootInUse.RUnlock()
		if err := p.reattach(); err != nil {
			return err
		}
	}
}

// reattach makes sure that the folder at the queue's path is the one that is held open.
func (p *publisher) reattach() error {
	p.rootInUse.Lock()
	defer p.rootInUse.Unlock()
	if p.isAttached() {
		return nil
	}
	if err := p.attach(p.makeQueueOnBlankDisk); err != nil {
		return err
	}
	p.folderInfo.Store(new(p.identity))
	p.isUmaskOpen.Store(false)
	return nil
}

// letGo closes the folder, unless a writer may have a piece in it. It is for the committer.
func (p *publisher) letGo() {
	isInUse := func() bool {
		p.mu.Lock()
		defer p.mu.Unlock()
		return len(p.waiting) > 0
	}
	if isInUse() {
		return
	}
	p.rootInUse.Lock()
	defer p.rootInUse.Unlock()
	if !isInUse() {
		p.release()
	}
}

func (p *publisher) Close() error {
	if p.closing.Err() == nil {
		p.close()
		close(p.toWrite)
		p.workers.Wait()
	}
	p.detach()
	return nil
}
