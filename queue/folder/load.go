package folder

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"github.com/piecewise-mft/piecewise/internal/disk/durable"
	"github.com/piecewise-mft/piecewise/internal/disk/filechange"
	"github.com/piecewise-mft/piecewise/message"
	"github.com/piecewise-mft/piecewise/queue"
)

// A copy that sets a file's size first leaves at least this many zeros at its end.
const zeroTail = 16

// loaded is a piece file as it was read.
type loaded struct {
	name       string
	info       fs.FileInfo // nil if it could not be opened
	file       *os.File    // open only for a large file
	data       []byte      // the whole file, or the front of a large one
	piece      *message.Piece
	bodyStart  int
	malformed  error
	unreadable error
}

// load reads a piece file, but only the header of one that is larger than upTo: see finish.
func load(root *os.Root, name string, upTo int64) *loaded {
	l := &loaded{name: name}
	l.unreadable = l.open(root)
	if l.unreadable != nil {
		return l
	}
	size := l.info.Size()
	if size > upTo {
		size = message.MaxHeaderSize
	}
	l.unreadable = l.read(int(size))
	if size == l.info.Size() {
		l.closeFile()
	}
	if l.unreadable == nil {
		l.piece, l.bodyStart, l.malformed = message.DecodeHeader(l.data, l.info.Size())
	}
	return l
}

func (l *loaded) open(root *os.Root) (err error) {
	// A FIFO with a piece's name must not block the open.
	l.file, err = root.OpenFile(l.name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	l.info, err = l.file.Stat()
	if err == nil && !l.info.Mode().IsRegular() {
		return errors.New("it is not a regular file")
	}
	return err
}

func (l *loaded) read(size int) error {
	pieceFiles.Put(l.data)
	l.data = pieceFiles.Get(size)
	count, err := durable.ReadStart(l.file, l.data)
	if err == nil && count < size {
		return errors.New("it shrank while it was being read")
	}
	return err
}

func (l *loaded) gone() bool { return errors.Is(l.unreadable, fs.ErrNotExist) }

// finish reads what load left, and returns the delivery.
func (l *loaded) finish() queue.Delivery {
	if l.piece != nil && l.file != nil {
		l.unreadable = l.read(int(l.info.Size()))
		l.closeFile()
	}
	delivery := queue.Delivery{Origin: l.name, Err: l.malformed, Raw: bytes.NewReader(l.data)}
	switch {
	case l.unreadable != nil:
		delivery.Err = fmt.Errorf("it cannot be read, and stays in the queue: %w", l.unreadable)
		delivery.Raw = nil
	case l.piece != nil:
		l.piece.Body = l.data[l.bodyStart:len(l.data):len(l.data)]
		delivery.Piece = l.piece
	case l.file != nil:
		delivery.Raw = io.NewSectionReader(l.file, 0, l.info.Size())
	}
	return delivery
}

// mayBeArriving reports whether somebody's copy could yet make the file whole.
// Call it after finish.
func (l *loaded) mayBeArriving() bool {
	if errors.Is(l.malformed, message.ErrTruncated) {
		return true
	}
	if l.unreadable != nil || !bytes.HasSuffix(l.data, make([]byte, zeroTail)) {
		return false
	}
	if l.piece == nil {
		return true
	}
	return l.piece.PieceHash != "" && !strings.EqualFold(l.piece.PieceHash, message.HashBody(l.piece.Body))
}

func (l *loaded) closeFile() {
	if l.file != nil {
		_ = l.file.Close() // it was only read
		l.file = nil
	}
}

func (l *loaded) release() {
	l.closeFile()
	pieceFiles.Put(l.data)
	l.data = nil
}

// sameContent reports whether two looks at a name saw the same file, unchanged.
func sameContent(a, b fs.FileInfo) bool {
	if a == nil || b == nil {
		return a == nil && b == nil
	}
	return filechange.Between(a, b) <= filechange.Touched
}
