package delta

import (
	"bufio"
	"errors"
	"io"
)

// ErrBadRecipe marks a recipe that is damaged, or from a later release.
var ErrBadRecipe = errors.New("it is no recipe that this release can read")

// Reader gives the delta that a recipe stands for. It reads only the new bytes of the source, in order.
type Reader struct {
	recipe *bufio.Reader
	source io.ReaderAt
	// encoded is what is left of the current instruction, and newBytes counts those still to follow it.
	encoded  []byte
	newBytes int64
	offset   int64 // in the source
}

// NewReader takes what a Comparer wrote, and the file that was written to that.
func NewReader(recipe io.Reader, source io.ReaderAt) (*Reader, error) {
	r := &Reader{recipe: bufio.NewReader(recipe), source: source}
	if header, _ := r.recipe.ReadSlice('\n'); string(header) != recipeHeader {
		return nil, ErrBadRecipe
	}
	return r, nil
}

// advance takes the next instruction once all of the current one has been given.
func (r *Reader) advance() error {
	if len(r.encoded) > 0 || r.newBytes > 0 {
		return nil
	}
	in, err := readInstruction(r.recipe)
	if errors.Is(err, errBadInstruction) {
		return ErrBadRecipe
	} else if err != nil {
		return err
	}
	r.encoded = in.appendTo(nil)
	if in.isCopy {
		r.offset += in.length
	} else {
		r.newBytes = in.length
	}
	return nil
}

func (r *Reader) Read(buffer []byte) (int, error) {
	if err := r.advance(); err != nil {
		return 0, err
	}
	if len(r.encoded) > 0 {
		count := copy(buffer, r.encoded)
		r.encoded = r.encoded[count:]
		return count, nil
	}
	count, err := readFullAt(r.source, buffer[:min(int64(len(buffer)), r.newBytes)], r.offset)
	r.offset += int64(count)
	r.newBytes -= int64(count)
	return count, err
}

// Skip passes over some of the delta without reading the source.
func (r *Reader) Skip(count int64) error {
	for count > 0 {
		if err := r.advance(); err != nil {
			return err
		}
		ofInstruction := min(count, int64(len(r.encoded)))
		ofSource := min(count-ofInstruction, r.newBytes)
		r.encoded = r.encoded[ofInstruction:]
		r.offset += ofSource
		r.newBytes -= ofSource
		count -= ofInstruction + ofSource
	}
	return nil
}

// readFullAt never returns io.EOF, which would pass for the end of what is being made.
func readFullAt(from io.ReaderAt, buffer []byte, offset int64) (int, error) {
	count, err := from.ReadAt(buffer, offset)
	switch {
	case count == len(buffer):
		return count, nil
	case errors.Is(err, io.EOF):
		return count, io.ErrUnexpectedEOF
	}
	return count, err
}
