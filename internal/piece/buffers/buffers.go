// Package buffers reuses the memory of piece bodies, since allocating and clearing
// each anew costs more than copying it.
package buffers

import "sync"

// Pool keeps spare buffers. It is safe for concurrent use.
type Pool struct {
	// Allocate returns a new buffer of at least size bytes. Some room to spare lets
	// pieces of about one size share buffers.
	Allocate func(size int) []byte
	// Smallest is the least capacity that is worth keeping, and Largest the most.
	// A Largest of 0 sets no limit.
	Smallest, Largest int
	// A spare buffer serves a size that fills half of it. One with a capacity up to
	// ServesAnyUpTo serves smaller sizes too.
	ServesAnyUpTo int
	// Lasting, if set, holds the spare buffers for good, as many as it has room for. Otherwise
	// the garbage collector takes those that are not soon used again.
	Lasting chan []byte

	collectable sync.Pool
}

// Get returns size bytes, which may hold anything.
func (p *Pool) Get(size int) []byte {
	if size < p.Smallest {
		return make([]byte, size)
	}
	if spare := p.takeSpare(); p.serves(cap(spare), size) {
		return spare[:size]
	}
	return p.Allocate(size)[:size]
}

// takeSpare returns nil if there is none.
func (p *Pool) takeSpare() []byte {
	select {
	case spare := <-p.Lasting:
		return spare
	default:
	}
	if spare, found := p.collectable.Get().(*[]byte); found {
		return *spare
	}
	return nil
}

func (p *Pool) serves(capacity, size int) bool {
	return size <= capacity && capacity <= max(2*size, p.ServesAnyUpTo)
}

// Put takes back a buffer from Get, or nil. Nobody may use it afterwards.
func (p *Pool) Put(buffer []byte) {
	isTooLarge := p.Largest > 0 && cap(buffer) > p.Largest
	if cap(buffer) < p.Smallest || isTooLarge {
		return
	}
	if p.Lasting == nil {
		p.collectable.Put(new(buffer))
		return
	}
	select {
	case p.Lasting <- buffer:
	default:
	}
}
