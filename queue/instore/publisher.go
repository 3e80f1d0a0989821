package instore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/piecewise-mft/piecewise/internal/piece/spool"
	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/message"
	"github.com/piecewise-mft/piecewise/queue"
	"github.com/piecewise-mft/piecewise/queue/internal/room"
	"github.com/piecewise-mft/piecewise/queue/internal/waits"
)

const (
	// Uploads hold at most uploadBytes, or one piece that is larger.
	uploadBytes = 17 << 20
	// This many pieces may be stored while an earlier one keeps them from being confirmed.
	mostUnconfirmed = 256
)

var errClosed = errors.New("the publisher was closed before the piece was confirmed")

// outgoing is a piece on its way into the store.
type outgoing struct {
	result chan error
	done   func(error)
}

type publisher struct {
	*link
	// id ends the name of each piece's first try. Parity knows a damaged piece by it.
	id     string
	names  spool.Names
	room   room.Room
	window *window
	memory *semaphore.Weighted
	// uploading is the bytes of the pieces that are not yet stored.
	uploading atomic.Int64

	unconfirmed chan outgoing
	closing     context.Context
	close       context.CancelFunc
	confirmer   sync.WaitGroup

	backlog     int // as last counted
	backlogPace pace
}

func (a address) Publisher(ctx context.Context) (queue.Publisher, error) {
	l, err := a.open(ctx, "publisher")
	if err != nil {
		return nil, err
	}
	p := &publisher{
		link: l,
		id:   randomID(),
		room: room.Room{
			Limit: a.options.MaxQueued, Waits: l.waits, What: a.forRoom(), IsFinal: a.isFinal,
			Fresh: time.Second, Shortest: shortestPause, Longest: longestPause,
		},
		window:      newWindow(l.files.Parallel()),
		memory:      semaphore.NewWeighted(uploadBytes),
		unconfirmed: make(chan outgoing, mostUnconfirmed),
		backlogPace: newPace(),
	}
	p.closing, p.close = context.WithCancel(context.Background())
	p.confirmer.Go(p.confirmAll)
	return p, nil
}

func (p *publisher) Publish(ctx context.Context, piece *message.Piece, done func(error)) error {
	if p.isClosed() {
		return errClosed
	}
	header, err := piece.EncodeHeader()
	if err != nil {
		return err
	}
	size := int64(len(header) + len(piece.Body))
	if err := p.room.Await(ctx, size, func() (int64, error) { return p.queuedBytes(ctx) }); err != nil {
		return err
	}
	item := outgoing{result: make(chan error, 1), done: done}
	leave, err := p.enter(ctx, item, size)
	if err != nil {
		return err
	}
	content := pieceFiles.Get(int(size))
	copy(content, header)
	copy(content[len(header):], piece.Body)
	stem := p.token + p.names.Next()
	mode := p.pieceMode(piece)
	isAnswered := p.token == "" && piece.IsLast()
	go func() {
		took, err := p.upload(stem, content, mode)
		if isAnswered {
			p.filesSent.Add(1)
		}
		leave(took)
		item.result <- err
	}()
	p.backlogPace = newPace()
	return nil
}

// enter waits until a piece may go, and gives it its place among the unconfirmed.
func (p *publisher) enter(ctx context.Context, item outgoing, size int64) (leave func(took time.Duration), err error) {
	weight := min(size, uploadBytes)
	if err := p.memory.Acquire(ctx, weight); err != nil {
		return nil, err
	}
	if err := p.window.enter(ctx); err != nil {
		p.memory.Release(weight)
		return nil, err
	}
	p.uploading.Add(size)
	leave = func(took time.Duration) {
		p.uploading.Add(-size)
		p.window.leave(took)
		p.memory.Release(weight)
	}
	select {
	case p.unconfirmed <- item:
		return leave, nil
	case <-ctx.Done():
		leave(quickPiece)
		return nil, ctx.Err()
	}
}

// upload tries until the piece is stored or waiting is pointless. Each try has a name of its
// own, since one that seemed to fail may be stored yet. That makes only a repeat.
func (p *publisher) upload(stem string, content []byte, mode fs.FileMode) (lastTry time.Duration, err error) {
	isRetry := false
	err = waits.Repeat(p.closing, func() error {
		if isRetry && p.token != "" {
			_ = p.addSubfolder(p.closing, repliesFolder) // if it stays missing, the upload says so
		}
		id := p.id
		if isRetry {
			id = randomID()
		}
		began := time.Now()
		defer func() { lastTry = time.Since(began) }()
		return p.files.Add(p.closing, path.Join(p.folder(), stem+"-"+id+spool.Suffix), content, mode)
	}, func(err error) bool {
		if p.isClosed() || p.isFinal(err) {
			return false
		}
		isRetry = true
		p.waits.Report(p.forStore(), err)
		return true
	})
	switch {
	case err == nil:
		if !isRetry { // a client may still be reading the content of a try that failed
			pieceFiles.Put(content)
		}
		p.waits.Over(p.forStore())
		return lastTry, nil
	case p.isClosed():
		return lastTry, errClosed
	}
	return lastTry, fmt.Errorf("writing to the queue: %w", err)
}

// confirmAll passes on the results in the order of the pieces.
func (p *publisher) confirmAll() {
	for item := range p.unconfirmed {
		item.done(<-item.result)
	}
}

func (p *publisher) Flush(ctx context.Context) error {
	if p.isClosed() {
		return nil
	}
	flushed := make(chan struct{})
	last := outgoing{result: make(chan error), done: func(error) { close(flushed) }}
	close(last.result)
	select {
	case p.unconfirmed <- last:
	case <-ctx.Done():
		return ctx.Err()
	}
	select {
	case <-flushed:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Backlog counts anew only at the pace of listings, since a sender that awaits a receipt asks every second.
func (p *publisher) Backlog(ctx context.Context) (int, error) {
	if !p.backlogPace.isDue() {
		return p.backlog, nil
	}
	began := time.Now()
	count := 0
	files, err := p.eachPiece(ctx, func(store.Object) {
		count++
	})
	if err != nil {
		return 0, err
	}
	p.backlog = count
	p.backlogPace.noteListing(began, files)
	return count, nil
}

// queuedBytes adds up the pieces in the store and those on their way. One that is
// stored meanwhile counts twice.
func (p *publisher) queuedBytes(ctx context.Context) (int64, error) {
	total := p.uploading.Load()
	_, err := p.eachPiece(ctx, func(object store.Object) {
		total += object.Size
	})
	return total, err
}

func (p *publisher) isClosed() bool { return p.closing.Err() != nil }

func (p *publisher) Close() error {
	if !p.isClosed() {
		p.close()
		close(p.unconfirmed)
		p.confirmer.Wait()
		p.detach()
	}
	return nil
}
