package durable

import (
	"os"
	"sync"
)

// streamBlock is how much a Reader or a Writer asks of the disk at a time. Each holds two blocks.
const streamBlock = 2 << 20

var streamBlocks = sync.Pool{New: func() any { return (*[streamBlock]byte)(HugeBuffer(streamBlock)) }}

// blockPair lets the disk work on one block while its caller works on the other.
type blockPair struct {
	ours, disks *[streamBlock]byte
	working     sync.WaitGroup
}

// swap takes the block that the disk is done with, and gives it the other to work on.
func (p *blockPair) swap(work func(block []byte)) {
	block := p.ours
	p.ours = p.disks
	p.disks = block
	p.working.Go(func() { work(block[:]) })
}

// ready returns the caller's block.
func (p *blockPair) ready() []byte {
	if p.ours == nil {
		p.ours = streamBlocks.Get().(*[streamBlock]byte)
	}
	return p.ours[:]
}

func (p *blockPair) release() {
	p.working.Wait()
	for _, block := range []*[streamBlock]byte{p.ours, p.disks} {
		if block != nil {
			streamBlocks.Put(block)
		}
	}
	p.ours = nil
	p.disks = nil
}

// Reader reads a file once from its start, a block ahead of its caller and around the page cache.
type Reader struct {
	file   *os.File
	blocks blockPair
	unread []byte
	// ahead is how many whole blocks are still to be handed out. What follows them is read plainly.
	ahead  int64
	offset int64 // of what follows unread
	err    error // of the disk's block
}

// NewReader returns a reader that owns the file.
func NewReader(file *os.File) *Reader {
	r := &Reader{file: file}
	if info, err := file.Stat(); err == nil { // else the plain read reports errors
		r.ahead = info.Size() / streamBlock
	}
	r.readAhead()
	return r
}

func (r *Reader) readAhead() {
	if r.ahead == 0 {
		return
	}
	offset := r.offset
	r.blocks.ready()
	r.blocks.swap(func(block []byte) {
		setDirect(r.file, true)
		_, r.err = r.file.ReadAt(block, offset)
		setDirect(r.file, false)
	})
}

func (r *Reader) Read(buffer []byte) (int, error) {
	if len(r.unread) == 0 && r.ahead > 0 {
		r.nextBlock()
	}
	if len(r.unread) == 0 {
		count, err := r.file.ReadAt(buffer, r.offset)
		r.offset += int64(count)
		return count, err
	}
	count := copy(buffer, r.unread)
	r.unread = r.unread[count:]
	return count, nil
}

// nextBlock leaves the rest to plain reads after a failure, which may be of direct I/O alone.
func (r *Reader) nextBlock() {
	r.blocks.working.Wait()
	if r.err != nil {
		r.ahead = 0
		return
	}
	r.unread = r.blocks.disks[:]
	r.offset += streamBlock
	r.ahead--
	r.readAhead()
}

// Close closes the file.
func (r *Reader) Close() error {
	r.blocks.release()
	r.unread = nil
	r.ahead = 0
	return r.file.Close()
}

// Writer fills an empty file, a block behind its caller and around the page cache.
type Writer struct {
	file   *os.File
	blocks blockPair
	filled int
	offset int64 // of the block that is being filled
	err    error // to be read only while the disk has no work
}

// NewWriter returns a writer that owns the file.
func NewWriter(file *os.File) *Writer { return &Writer{file: file} }

// Write may report the failure of an earlier write.
func (w *Writer) Write(data []byte) (int, error) {
	written := 0
	for written < len(data) {
		if w.filled == streamBlock {
			if err := w.writeBehind(); err != nil {
				return written, err
			}
		}
		count := copy(w.blocks.ready()[w.filled:], data[written:])
		w.filled += count
		written += count
	}
	return written, nil
}

func (w *Writer) writeBehind() error {
	w.blocks.working.Wait()
	if w.err != nil || w.filled == 0 {
		return w.err
	}
	size := w.filled
	offset := w.offset
	w.blocks.swap(func(block []byte) { w.err = WriteAt(w.file, block[:size], offset) })
	w.offset += int64(size)
	w.filled = 0
	return nil
}

// Flush returns once all that was written is in the file. It does not sync.
func (w *Writer) Flush() error {
	if err := w.writeBehind(); err != nil {
		return err
	}
	w.blocks.working.Wait()
	return w.err
}

// Close closes the file, and drops what was not flushed.
func (w *Writer) Close() error {
	w.blocks.release()
	return w.file.Close()
}
