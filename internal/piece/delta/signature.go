package delta

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"slices"
)

const (
	// maxIndexed bounds the memory, at 8 bytes each. Of a file with more blocks, every second,
	// third and so on is indexed, and those between are found as the neighbours of one that is.
	maxIndexed = 1 << 20
	// A block is first looked for among this many after the last match.
	neighbours = 256
)

// ErrBadSignature marks a signature that is damaged, or from a later release.
var ErrBadSignature = errors.New("it is no signature that this release can read")

// Signature finds blocks in a base. It leaves most of itself on the disk.
type Signature struct {
	entries *io.SectionReader
	count   int64
	last    block

	// index is sorted. Each element has the upper half of a block's hash, and then its number divided by step.
	index []uint64
	step  int64

	// window has some blocks from the number windowStart on.
	window      []block
	windowStart int64
	encoded     []byte
	// expected is the number of the block after the last match.
	expected int64
	err      error
}

// ReadSignature indexes what a Signer wrote, which must stay readable.
func ReadSignature(stored io.ReaderAt, size int64) (*Signature, error) {
	return readSignature(stored, size, maxIndexed)
}

func readSignature(stored io.ReaderAt, size, indexLimit int64) (*Signature, error) {
	header := make([]byte, len(signatureHeader))
	entriesSize := size - int64(len(header))
	if entriesSize <= 0 || entriesSize%entrySize != 0 {
		return nil, ErrBadSignature
	}
	if _, err := stored.ReadAt(header, 0); err != nil {
		return nil, err
	}
	if string(header) != signatureHeader {
		return nil, ErrBadSignature
	}
	s := &Signature{entries: io.NewSectionReader(stored, int64(len(header)), entriesSize), count: entriesSize / entrySize}
	s.step = (s.count + indexLimit - 1) / indexLimit
	return s, s.makeIndex()
}

func (s *Signature) makeIndex() error {
	s.index = make([]uint64, 0, s.count/s.step+1)
	entries := bufio.NewReaderSize(s.entries, 64<<10)
	entry := make([]byte, entrySize)
	for number := range s.count {
		if _, err := io.ReadFull(entries, entry); err != nil {
			return err
		}
		s.last = decodeBlock(entry, s.last.end)
		if length := s.last.end - s.last.start; length < 1 || length > largestBlock {
			return ErrBadSignature
		}
		if number%s.step == 0 {
			s.index = append(s.index, upperHalf(s.last.hash)|uint64(number/s.step))
		}
	}
	slices.Sort(s.index)
	return nil
}

func upperHalf(hash uint64) uint64 { return hash &^ math.MaxUint32 }

func decodeBlock(entry []byte, start int64) block {
	return block{start: start, end: int64(binary.BigEndian.Uint64(entry)), hash: binary.BigEndian.Uint64(entry[8:])}
}

// FileSize is the size of the base.
func (s *Signature) FileSize() int64 { return s.last.end }

// find returns where the base has a block's content.
func (s *Signature) find(wanted block) (offset int64, isFound bool) {
	offset, isFound = s.findFrom(s.expected, wanted)
	if isFound {
		return offset, true
	}
	at, _ := slices.BinarySearch(s.index, upperHalf(wanted.hash))
	if at == len(s.index) || upperHalf(s.index[at]) != upperHalf(wanted.hash) {
		return 0, false
	}
	return s.findFrom(int64(s.index[at]&math.MaxUint32)*s.step, wanted)
}

// findFrom looks among the neighbours from a number on.
func (s *Signature) findFrom(first int64, wanted block) (offset int64, isFound bool) {
	for i, b := range s.blocksFrom(first) {
		if b.hash == wanted.hash && b.end-b.start == wanted.end-wanted.start {
			s.expected = first + int64(i) + 1
			return b.start, true
		}
	}
	return 0, false
}

// blocksFrom returns none after a failure, which it keeps.
func (s *Signature) blocksFrom(first int64) []block {
	end := min(first+neighbours, s.count)
	if first < s.windowStart || end > s.windowStart+int64(len(s.window)) {
		s.err = cmp.Or(s.err, s.moveWindow(first))
	}
	if s.err != nil {
		return nil
	}
	return s.window[first-s.windowStart : end-s.windowStart]
}

func (s *Signature) moveWindow(first int64) error {
	// A block starts where the one before it ends, so that one is read too.
	before := min(first, 1)
	count := min(2*neighbours, s.count-first) + before
	s.encoded = slices.Grow(s.encoded[:0], int(count*entrySize))[:count*entrySize]
	if _, err := s.entries.ReadAt(s.encoded, (first-before)*entrySize); err != nil {
		return err
	}
	s.windowStart = first
	s.window = s.window[:0]
	var b block
	for entry := range slices.Chunk(s.encoded, entrySize) {
		b = decodeBlock(entry, b.end)
		s.window = append(s.window, b)
	}
	s.window = slices.Delete(s.window, 0, int(before))
	return nil
}
