package iterator

import (
	"io/fs"

	"github.com/piecewise-mft/piecewise/internal/piece/buffers"
)

const (
	// A buffer below smallBuffer is cheaper to allocate than to keep.
	smallBuffer = 32 << 10
	// Above largeBuffer, memory counts for more than reading far ahead.
	largeBuffer   = 8 << 20
	maxInUse      = 4
	maxLargeInUse = 2
)

var bodies = buffers.Pool{
	Smallest:      smallBuffer,
	ServesAnyUpTo: largeBuffer,
	// Pieces of records vary in size, and the next should fit too.
	Allocate: func(size int) []byte { return make([]byte, size+size/32) },
}

// buffer holds one or more pieces. Its address tells whether two pieces share it.
type buffer struct{ data []byte }

// takeBuffer returns an empty buffer with room for size bytes.
func takeBuffer(size int64) *buffer { return &buffer{bodies.Get(int(size))[:0]} }

func (b *buffer) recycle() {
	if b != nil {
		bodies.Put(b.data)
	}
}

// bufferLimit bounds the buffers between the reader and the caller.
type bufferLimit struct {
	inUse    int // counted by the reader
	returned chan struct{}
	stopped  <-chan struct{}
}

// awaitRoom counts a buffer that the reader is done with, and waits until it may take one of nextSize.
func (l *bufferLimit) awaitRoom(nextSize int64) error {
	limit := maxInUse
	if nextSize > largeBuffer {
		limit = maxLargeInUse
	}
	l.inUse++
	for l.inUse >= limit {
		select {
		case <-l.returned:
			l.inUse--
		case <-l.stopped:
			return fs.ErrClosed
		}
	}
	return nil
}

func (l *bufferLimit) giveBack(b *buffer) {
	b.recycle()
	l.returned <- struct{}{}
}

func (l *bufferLimit) isStopped() bool {
	select {
	case <-l.stopped:
		return true
	default:
		return false
	}
}
