package iterator

import (
	"encoding"
	"fmt"
	"hash"
	"io/fs"
	"sync"

	"github.com/piecewise-mft/piecewise/internal/piece/checksum"
)

// stageDepth lets small pieces pass in bursts. The bufferLimit bounds their memory.
const stageDepth = 64

// chunk is a piece's bytes on their way to the caller.
type chunk struct {
	cut
	body     []byte
	buffer   *buffer
	encoding string
	digest   []byte // the checksum's state after body, if it can be saved
	checksum string // on the last
	err      error
}

// pipeline reads and cuts on one goroutine and hashes on another, so that the
// hash, the slowest stage, never waits for a read.
type pipeline struct {
	splitter *splitter
	digest   hash.Hash
	limit    bufferLimit
	inline   bool // no goroutines, for a small file

	hashed  chan chunk
	held    *buffer // under the caller's piece
	stopped chan struct{}
	stop    func()
}

func newPipeline(s *splitter, savedDigest []byte) (*pipeline, error) {
	stopped := make(chan struct{})
	p := &pipeline{
		splitter: s,
		digest:   s.rule.algorithm.New(),
		limit:    bufferLimit{returned: make(chan struct{}, maxInUse), stopped: stopped},
		stopped:  stopped,
		stop:     sync.OnceFunc(func() { close(stopped) }),
	}
	s.window.limit = &p.limit
	if savedDigest == nil {
		return p, nil
	}
	if restorer, ok := p.digest.(encoding.BinaryUnmarshaler); !ok || restorer.UnmarshalBinary(savedDigest) != nil {
		return nil, fmt.Errorf("%w: it holds no state of %s", errBadCheckpoint, s.rule.algorithm)
	}
	return p, nil
}

// next returns the next chunk. Do not call it after one that is the last or has an error.
func (p *pipeline) next() chunk {
	if p.limit.isStopped() {
		return chunk{err: fs.ErrClosed}
	}
	var c chunk
	if p.inline {
		c = p.hash(p.read())
	} else {
		c = p.receive(p.start())
	}
	if c.err == nil { // after an error the reader may still be using the buffer
		p.hold(c.buffer)
	}
	return c
}

// hold gives back the buffer that the caller's piece was in, if the next is in another.
// Close does not, since its caller may not be the one who is using the piece.
func (p *pipeline) hold(next *buffer) {
	if p.held != nil && p.held != next {
		p.limit.giveBack(p.held)
	}
	p.held = next
}

func (p *pipeline) start() <-chan chunk {
	if p.hashed == nil {
		read := make(chan chunk, stageDepth)
		p.hashed = make(chan chunk, stageDepth)
		go p.run(read, p.read)
		go p.run(p.hashed, func() chunk { return p.hash(p.receive(read)) })
	}
	return p.hashed
}

func (p *pipeline) run(out chan<- chunk, stage func() chunk) {
	for {
		c := stage()
		select {
		case out <- c:
		case <-p.stopped:
			return
		}
		if c.last || c.err != nil {
			return
		}
	}
}

func (p *pipeline) receive(in <-chan chunk) chunk {
	select {
	case c := <-in:
		return c
	case <-p.stopped:
		return chunk{err: fs.ErrClosed}
	}
}

func (p *pipeline) read() (c chunk) {
	c.cut, c.err = p.splitter.next()
	if c.err == nil {
		c.body, c.buffer = p.splitter.window.lend(c.span)
		c.encoding = p.splitter.rule.encodingName()
	}
	return c
}

func (p *pipeline) hash(c chunk) chunk {
	if c.err != nil {
		return c
	}
	p.digest.Write(c.body)
	if c.last {
		c.checksum = checksum.Hex(p.digest)
	} else if saver, ok := p.digest.(encoding.BinaryMarshaler); ok {
		c.digest, c.err = saver.MarshalBinary()
	}
	return c
}
