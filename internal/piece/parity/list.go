package parity

import (
	"bytes"
	"compress/flate"
	"errors"
	"fmt"
	"io"

	"github.com/tinylib/msgp/msgp"

	"github.com/piecewise-mft/piecewise/internal/piece/bundle"
	"github.com/piecewise-mft/piecewise/message"
)

// A list is full at half of what a receiver takes, packed or unpacked.
const (
	maxListSize         = 8 << 20
	maxUnpackedListSize = 192 << 20
)

// Entry describes one piece of a member.
type Entry struct {
	TransferID                   string
	PieceNumber, TotalPieceCount int64
	TargetName, SourceHost       string
	// FileInfo and ReplyTo may differ when the piece is sent again.
	FileInfo, ReplyTo string
	// Size is that of its piece file in the shard, and Hash that of the file's header.
	Size int64
	Hash uint64
}

func (e *Entry) texts() []*string {
	return []*string{&e.TransferID, &e.TargetName, &e.SourceHost, &e.FileInfo, &e.ReplyTo}
}

func (e *Entry) numbers() []*int64 { return []*int64{&e.PieceNumber, &e.TotalPieceCount, &e.Size} }

// List has the entries of all members. It tells a receiver what it has lost, if that is too much to rebuild.
type List struct {
	packed   bytes.Buffer
	packer   *flate.Writer
	unpacked int
	scratch  []byte
}

// Add takes the entries of the next member.
func (l *List) Add(entries []Entry) {
	if l.packer == nil {
		l.packer, _ = flate.NewWriter(&l.packed, flate.BestSpeed) // the level is valid
	}
	l.scratch = msgp.AppendInt(l.scratch[:0], len(entries))
	for _, e := range entries {
		for _, text := range e.texts() {
			l.scratch = msgp.AppendString(l.scratch, *text)
		}
		for _, number := range e.numbers() {
			l.scratch = msgp.AppendInt64(l.scratch, *number)
		}
		l.scratch = msgp.AppendUint64(l.scratch, e.Hash)
	}
	_, _ = l.packer.Write(l.scratch) // it writes to memory
	l.unpacked += len(l.scratch)
}

// IsFull reports whether the group is to end here.
func (l *List) IsFull() bool {
	return l.packed.Len() >= maxListSize/2 || l.unpacked >= maxUnpackedListSize/2
}

// Bytes ends a list that has a member.
func (l *List) Bytes() []byte {
	_ = l.packer.Close() // it writes to memory
	return l.packed.Bytes()
}

// ReadList visits the members of a list, by their slots. What is wrong with the list is an ErrMismatch.
func ReadList(list io.Reader, shape Shape, visit func(Slot, []Entry) error) error {
	reader := msgp.NewReader(io.LimitReader(flate.NewReader(list), maxUnpackedListSize))
	reader.SetMaxStringLength(message.MaxPropertiesSize)
	for _, slot := range shape.Slots() {
		entries, err := readMember(reader)
		if err != nil {
			return fmt.Errorf("%w: %w", ErrMismatch, err)
		}
		if err := visit(slot, entries); err != nil {
			return err
		}
	}
	return nil
}

func readMember(reader *msgp.Reader) (entries []Entry, err error) {
	count, err := reader.ReadInt()
	if err != nil {
		return nil, err
	}
	size := 0
	for range count {
		e, err := readEntry(reader)
		if err != nil {
			return nil, err
		}
		entries = append(entries, e)
		size += e.Weight()
		if len(entries) > bundle.MaxPieces || size > 2*bundle.MaxSize {
			return nil, errors.New("a member is larger than any bundle")
		}
	}
	return entries, nil
}

func readEntry(reader *msgp.Reader) (e Entry, err error) {
	for _, text := range e.texts() {
		if *text, err = reader.ReadString(); err != nil {
			return e, err
		}
	}
	for _, number := range e.numbers() {
		if *number, err = reader.ReadInt64(); err != nil {
			return e, err
		}
	}
	e.Hash, err = reader.ReadUint64()
	return e, err
}

// Weight returns about how many bytes it takes to keep the entry.
func (e *Entry) Weight() int {
	weight := 64
	for _, text := range e.texts() {
		weight += len(*text)
	}
	return weight
}
