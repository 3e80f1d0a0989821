package parity

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/klauspost/reedsolomon"
)

// A code word is worked through in columns that take this much memory in all.
const columnMemory = 8 << 20

// Extent is a stretch of a file. Its zero value stands for a shard that is not there.
type Extent struct{ Offset, Size int64 }

// IsAbsent reports whether the extent is empty.
func (e Extent) IsAbsent() bool { return e.Size == 0 }

// slice returns what the extent has from start to end.
func (e Extent) slice(start, end int64) Extent {
	return Extent{Offset: e.Offset + start, Size: max(min(e.Size, end)-start, 0)}
}

// Workspace is a file with shards. What is computed from them is added at End.
type Workspace struct {
	File *os.File
	End  int64
}

// Append adds some bytes to the file.
func (w *Workspace) Append(data []byte) (Extent, error) {
	if _, err := w.File.WriteAt(data, w.End); err != nil {
		return Extent{}, err
	}
	return w.take(int64(len(data))), nil
}

func (w *Workspace) take(size int64) Extent {
	w.End += size
	return Extent{Offset: w.End - size, Size: size}
}

// Read appends the bytes of some extents to a buffer.
func (w *Workspace) Read(buffer []byte, extents ...Extent) ([]byte, error) {
	for _, e := range extents {
		start := len(buffer)
		buffer = append(buffer, make([]byte, e.Size)...)
		if err := w.readAt(buffer[start:], e.Offset); err != nil {
			return nil, err
		}
	}
	return buffer, nil
}

func (w *Workspace) readAt(buffer []byte, offset int64) error {
	_, err := w.File.ReadAt(buffer, offset)
	if errors.Is(err, io.EOF) {
		return ErrMismatch
	}
	return err
}

// word is one Reed-Solomon code word. A shard that is shorter than width is padded with zeros.
type word struct {
	shards []Extent // the data, and then the parity
	data   int
	width  int64
}

// encode computes the word's parity, in place of the absent extents that stand for it.
func (w *Workspace) encode(ctx context.Context, c word) error {
	return w.compute(ctx, c, len(c.shards), reedsolomon.Encoder.Encode, true)
}

// decode computes the data that is absent. The word needs as much parity.
func (w *Workspace) decode(ctx context.Context, c word) error {
	return w.compute(ctx, c, c.data, reedsolomon.Encoder.ReconstructData, false)
}

// compute fills in the absent shards before an index.
func (w *Workspace) compute(ctx context.Context, c word, before int, code func(reedsolomon.Encoder, [][]byte) error, wantsBlanks bool) error {
	isComputed := make([]bool, len(c.shards))
	hasWork := false
	for i := range before {
		if c.shards[i].IsAbsent() {
			c.shards[i] = w.take(c.width)
			isComputed[i] = true
			hasWork = true
		}
	}
	if !hasWork {
		return nil
	}
	coder, err := reedsolomon.New(c.data, len(c.shards)-c.data, reedsolomon.WithCheetah(reedsolomon.CheetahTowerLCH))
	if err != nil {
		return err
	}
	step := min(c.width, columnMemory/int64(len(c.shards))/block*block)
	column := reedsolomon.AllocAligned(len(c.shards), int(step))
	for start := int64(0); start < c.width; start += step {
		if err := ctx.Err(); err != nil {
			return err
		}
		end := min(start+step, c.width)
		for i, shard := range c.shards {
			column[i] = column[i][:end-start]
			switch {
			case isComputed[i] && wantsBlanks:
			case isComputed[i] || shard.IsAbsent():
				column[i] = column[i][:0]
			default:
				if err := w.readPadded(column[i], shard.slice(start, end)); err != nil {
					return err
				}
			}
		}
		if err := code(coder, column); err != nil {
			return err
		}
		if err := w.writeComputed(c, isComputed, column, start); err != nil {
			return err
		}
	}
	return nil
}

func (w *Workspace) readPadded(buffer []byte, e Extent) error {
	clear(buffer[e.Size:])
	return w.readAt(buffer[:e.Size], e.Offset)
}

func (w *Workspace) writeComputed(c word, isComputed []bool, column [][]byte, start int64) error {
	for i, shard := range c.shards {
		if !isComputed[i] {
			continue
		}
		if _, err := w.File.WriteAt(column[i], shard.Offset+start); err != nil {
			return err
		}
	}
	return nil
}
