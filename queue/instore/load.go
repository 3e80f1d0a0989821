package instore

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"sync"
	"time"

	"github.com/piecewise-mft/piecewise/internal/piece/buffers"
	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/message"
	"github.com/piecewise-mft/piecewise/queue"
)

const (
	// As many pieces are read ahead as can move at once, up to aheadBytes, or one that is
	// larger. A receiver needs most of its memory for writing.
	aheadBytes = 13 << 20
	// More are read ahead while they are small.
	aheadPieces     = 64
	smallAheadBytes = 2 << 20
	// A file above this size is read only once its header was found sound.
	largePiece = 9 << 20
)

// pieceFiles holds whole piece files. Room to spare lets the pieces of a file, whose headers differ, share buffers.
var pieceFiles = buffers.Pool{
	Smallest: 64 << 10,
	Largest:  largePiece,
	Lasting:  make(chan []byte, 24), // a busy agent collects garbage often
	Allocate: func(size int) []byte { return make([]byte, size+4096) },
}

// loaded is a piece file as it was read.
type loaded struct {
	object     store.Object
	isReady    chan struct{} // closed once the other fields are set
	data       []byte        // the whole file, or the front of a large one that is no piece
	stream     io.ReadCloser // that large one
	piece      *message.Piece
	malformed  error
	unreadable error
}

func (l *loaded) load(ctx context.Context, files store.Spooler) error {
	if l.object.Size > largePiece {
		if _, err := l.read(ctx, files, message.MaxHeaderSize); err != nil {
			return err
		}
		if l.malformed != nil {
			var err error
			l.stream, err = files.Open(ctx, l.object, 0)
			return err
		}
	}
	bodyStart, err := l.read(ctx, files, int(l.object.Size))
	if err == nil && l.piece != nil {
		l.piece.Body = l.data[bodyStart:len(l.data):len(l.data)]
	}
	return err
}

// read reads the front of the file, and decodes its header.
func (l *loaded) read(ctx context.Context, files store.Spooler, size int) (bodyStart int, err error) {
	l.data = pieceFiles.Get(size)
	if err := files.Load(ctx, l.object.Key, l.data); err != nil {
		return 0, err
	}
	l.piece, bodyStart, l.malformed = message.DecodeHeader(l.data, l.object.Size)
	return bodyStart, nil
}

// isGone reports whether the file was removed or replaced since it was listed.
func (l *loaded) isGone() bool { return errors.Is(l.unreadable, store.ErrChanged) }

func (l *loaded) delivery() queue.Delivery {
	delivery := queue.Delivery{Origin: path.Base(l.object.Key), Piece: l.piece, Err: l.malformed, Raw: bytes.NewReader(l.data)}
	switch {
	case l.unreadable != nil:
		return queue.Delivery{Origin: delivery.Origin, Err: fmt.Errorf("it cannot be read, and stays in the queue: %w", l.unreadable)}
	case l.stream != nil:
		delivery.Raw = l.stream
	}
	return delivery
}

func (l *loaded) release() {
	if l.stream != nil {
		_ = l.stream.Close() // it was only read
	}
	pieceFiles.Put(l.data)
}

// readAhead downloads listed pieces in parallel, and hands them out in their order. It is for one goroutine.
type readAhead struct {
	files  store.Spooler
	window *window
	// listed has the pieces whose download has not begun.
	listed []store.Object

	loading []*loaded
	current *loaded
	bytes   int64 // of loading
	// entered is closed once the latest download has its place in the window, so that they start in order.
	entered chan struct{}

	closing   context.Context
	stop      context.CancelFunc
	downloads sync.WaitGroup
}

func newReadAhead(files store.Spooler) *readAhead {
	r := &readAhead{files: files, window: newWindow(files.Parallel()), entered: make(chan struct{})}
	close(r.entered)
	r.closing, r.stop = context.WithCancel(context.Background())
	return r
}

func (r *readAhead) isEmpty() bool { return len(r.listed)+len(r.loading) == 0 }

// next returns the next piece, which is valid until the next call, or queue.ErrIdle on the timeout.
func (r *readAhead) next(ctx context.Context, timeout <-chan time.Time) (*loaded, error) {
	r.releaseCurrent()
	for len(r.listed) > 0 && r.hasRoomFor(r.listed[0]) {
		r.start(r.listed[0])
		r.listed = r.listed[1:]
	}
	select {
	case <-r.loading[0].isReady:
	case <-timeout:
		return nil, queue.ErrIdle
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	r.current = r.loading[0]
	r.loading[0] = nil
	r.loading = r.loading[1:]
	r.bytes -= r.current.object.Size
	return r.current, nil
}

func (r *readAhead) hasRoomFor(object store.Object) bool {
	count := len(r.loading)
	size := r.bytes + object.Size
	keepsWindowFull := count <= r.files.Parallel() && size <= aheadBytes
	isSmall := count < aheadPieces && size <= smallAheadBytes
	return count == 0 || keepsWindowFull || isSmall
}

func (r *readAhead) start(object store.Object) {
	item := &loaded{object: object, isReady: make(chan struct{})}
	r.loading = append(r.loading, item)
	r.bytes += object.Size
	turn := r.entered
	entered := make(chan struct{})
	r.entered = entered
	r.downloads.Go(func() {
		defer close(item.isReady)
		<-turn
		item.unreadable = r.window.enter(r.closing)
		close(entered)
		if item.unreadable == nil {
			began := time.Now()
			item.unreadable = item.load(r.closing, r.files)
			r.window.leave(time.Since(began))
		}
	})
}

func (r *readAhead) releaseCurrent() {
	if r.current != nil {
		r.current.release()
		r.current = nil
	}
}

func (r *readAhead) close() {
	r.stop()
	r.downloads.Wait()
	r.releaseCurrent()
	for _, item := range r.loading {
		item.release()
	}
	r.loading = nil
}
