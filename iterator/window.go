package iterator

import (
	"fmt"
	"io"
	"io/fs"

	"github.com/piecewise-mft/piecewise/internal/text/charset"
)

const unknownSize = -1

// window holds the part of the source that is being cut, addressed by offsets
// in the source. It only ever appends to a buffer whose bytes it has lent.
type window struct {
	source    io.Reader
	size      int64
	pieceSize int64
	// limit is nil where only the cuts matter: then bytes go as soon as they are passed.
	limit *bufferLimit

	buffer    *buffer
	isLent    bool
	base      int64 // the offset of the buffer's first byte
	keep      int64 // the first offset that is still needed
	lastPiece int64 // the size of the piece before, as a guess at the next
	atEOF     bool
	err       error // it came with bytes, which are used first
}

func (w *window) bytes() []byte {
	if w.buffer == nil {
		return nil
	}
	return w.buffer.data
}

func (w *window) end() int64 { return w.base + int64(len(w.bytes())) }

func (w *window) from(offset int64) []byte { return w.bytes()[offset-w.base:] }

// lend returns bytes that stay as they are until their buffer is given back.
func (w *window) lend(s span) ([]byte, *buffer) {
	w.isLent = true
	size := s.end - s.start
	return w.from(s.start)[:size:size], w.buffer
}

// restart goes on at an offset to which the source has been moved.
func (w *window) restart(offset int64) {
	w.buffer.data = w.buffer.data[:0]
	w.base = offset
	w.atEOF = false
}

// reach reads up to the offset want, or to the source's end.
func (w *window) reach(passed, want int64) error {
	for w.end() < want && !w.atEOF {
		if err := w.read(passed, want); err != nil {
			return err
		}
	}
	return nil
}

// read reads once, aiming at the offset want. All before passed has been scanned.
func (w *window) read(passed, want int64) error {
	if w.err != nil {
		return w.err
	}
	if w.limit != nil && w.limit.isStopped() {
		return fs.ErrClosed
	}
	if w.limit == nil {
		w.keep = passed
		w.lastPiece = 0
		want = min(want, passed+w.pieceSize+charset.MaxCharSize)
	}
	if w.size != unknownSize {
		want = min(want, w.size+1)
	}
	if err := w.makeRoom(want); err != nil {
		return err
	}
	data := w.buffer.data
	room := data[len(data):cap(data)]
	n, err := readSome(w.source, room[:min(int64(len(room)), max(want-w.end(), w.step()))])
	w.buffer.data = data[:len(data)+n]
	w.atEOF = err == io.EOF //nolint:errorlint // a wrapped EOF is a failure, by io.Reader's contract
	if !w.atEOF {
		w.err = err
	}
	return w.checkSize()
}

// step is the least that a read asks for, and so the most that is read in vain
// and must be copied to the next buffer.
func (w *window) step() int64 { return w.pieceSize/16 + charset.MaxCharSize }

func readSome(r io.Reader, into []byte) (int, error) {
	const patience = 100
	for range patience {
		if n, err := r.Read(into); n > 0 || err != nil {
			return n, err
		}
	}
	return 0, io.ErrNoProgress
}

func (w *window) checkSize() error {
	switch {
	case w.size == unknownSize:
		return nil
	case w.end() > w.size:
		return fmt.Errorf("%w: it holds more than the %d bytes that it had at the start", ErrSourceChanged, w.size)
	case w.atEOF && w.end() < w.size:
		return fmt.Errorf("%w: it ended after %d of %d bytes", ErrSourceChanged, w.end(), w.size)
	}
	return nil
}

// makeRoom moves to another buffer as soon as the piece looks too large for this
// one, while there is still little to copy.
func (w *window) makeRoom(want int64) error {
	capacity := int64(cap(w.bytes()))
	expected := w.clamp(max(want, w.keep+w.lastPiece))
	isFull := w.end() == w.base+capacity
	willFit := expected <= w.base+capacity
	// A stream may end early, so a buffer that holds nothing but this piece is filled first.
	fillsFirst := w.keep == w.base && w.size == unknownSize
	if !isFull && (willFit || fillsFirst) {
		return nil
	}
	size := w.bufferSize(expected)
	kept := w.from(w.keep)
	if !w.isLent && size <= capacity {
		w.buffer.data = append(w.buffer.data[:0], kept...)
		w.base = w.keep
		return nil
	}
	if w.isLent {
		if err := w.limit.awaitRoom(size); err != nil {
			return err
		}
	}
	next := takeBuffer(size)
	next.data = append(next.data, kept...)
	w.release()
	w.buffer = next
	w.base = w.keep
	w.isLent = false
	return nil
}

// bufferSize returns the size for the next buffer. It trusts the offset expected only if
// the source is known to be that long.
func (w *window) bufferSize(expected int64) int64 {
	held := w.end() - w.keep
	size := expected - w.keep
	if w.size == unknownSize {
		size = min(size, max(4*held, w.lastPiece))
	}
	if size <= held+w.step() {
		size = max(size, 2*held)
	}
	return w.clamp(w.keep+max(size, w.pieceSize)+w.step()) - w.keep
}

// clamp limits an offset to one byte beyond the source's end. That byte shows a source that grew.
func (w *window) clamp(offset int64) int64 {
	if w.size == unknownSize {
		return offset
	}
	return min(offset, w.size+1)
}

// release recycles the buffer, unless it is lent. The pipeline recycles that one.
func (w *window) release() {
	if !w.isLent {
		w.buffer.recycle()
	}
}
