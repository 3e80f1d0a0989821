package delta

import (
	"bufio"
	"errors"
	"io"

	"github.com/piecewise-mft/piecewise/internal/fault"
)

// Builder gives the file that a delta makes of its base.
type Builder struct {
	streams *fault.Streams
	delta   *bufio.Reader
	base    *io.SectionReader
	// current is what is left of an instruction, and unclaimed what the later ones must add up to.
	current   instruction
	unclaimed int64
}

// NewBuilder returns a reader of exactly fileSize bytes. A delta that is malformed, reaches outside
// the base or gives another size is a fault. A base that has shrunk is io.ErrUnexpectedEOF.
func NewBuilder(delta io.Reader, base *io.SectionReader, fileSize int64) *Builder {
	streams := &fault.Streams{Source: delta}
	return &Builder{streams: streams, delta: bufio.NewReaderSize(streams, 64<<10), base: base, unclaimed: fileSize}
}

func (b *Builder) Read(buffer []byte) (count int, err error) {
	if b.current.length == 0 {
		if err := b.advance(); err != nil {
			return 0, err
		}
	}
	buffer = buffer[:min(int64(len(buffer)), b.current.length)]
	if b.current.isCopy {
		count, err = readFullAt(b.base, buffer, b.current.offset)
	} else {
		count, err = b.readNew(buffer)
	}
	b.current.offset += int64(count)
	b.current.length -= int64(count)
	return count, err
}

func (b *Builder) readNew(buffer []byte) (int, error) {
	count, err := io.ReadFull(b.delta, buffer)
	if err != nil {
		return count, b.blame(errBadInstruction)
	}
	return count, nil
}

func (b *Builder) advance() error {
	in, err := readInstruction(b.delta)
	switch {
	case errors.Is(err, io.EOF) && b.unclaimed == 0:
		return io.EOF
	case errors.Is(err, io.EOF):
		return b.blame(errors.New("it ends before its FileSize"))
	case err != nil:
		return b.blame(err)
	case in.length > b.unclaimed:
		return b.blame(errors.New("it goes on past its FileSize"))
	case in.isCopy && in.offset > b.base.Size()-in.length:
		return b.blame(errors.New("it copies from beyond the end of its base"))
	}
	b.current = in
	b.unclaimed -= in.length
	return nil
}

// blame makes a fault of what is wrong with the delta, unless it could not be read.
func (b *Builder) blame(wrong error) error {
	if err := b.streams.Err(); err != nil {
		return err
	}
	return fault.Errorf(fault.BadPiece, "its delta is malformed: %w", wrong)
}
