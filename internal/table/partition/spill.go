package partition

import (
	"context"
	"encoding/binary"
	"maps"
	"os"
	"slices"

	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

// maxPartitions is how many values one source may have.
const maxPartitions = 100_000

// linkSize is the size of a link on disk.
const linkSize = 16

// link finds a run of packed rows in the spill. Each run starts with the link to
// the one before it, so that memory holds one link a partition whatever the source's size.
type link struct{ offset, length int64 }

// Spill sorts rows by partition. It keeps their order within each.
type Spill struct {
	scheme Scheme
	column int
	file   *os.File
	size   int64
	last   map[string]link
}

// NewSpill uses an empty file, which stays the caller's to close and remove.
func NewSpill(file *os.File, scheme Scheme, column int) *Spill {
	return &Spill{scheme: scheme, column: column, file: file, last: map[string]link{}}
}

// NewWriter returns one of the writers that fill the spill.
func (s *Spill) NewWriter() rows.Writer { return &splitter{spill: s, numbers: map[string]int32{}} }

// Keys returns the keys of the partitions that have rows, sorted.
func (s *Spill) Keys() []string { return slices.Sorted(maps.Keys(s.last)) }

// Read fills the batch with a partition's rows, as often as needed, and calls
// visit each time. Several partitions may be read at once.
func (s *Spill) Read(key string, batch *rows.Batch, size rows.Size, visit func() error) error {
	var runs []link
	buffer := make([]byte, linkSize)
	for run := s.last[key]; run.length > 0; {
		runs = append(runs, run)
		if _, err := s.file.ReadAt(buffer, run.offset); err != nil {
			return err
		}
		run = link{int64(binary.LittleEndian.Uint64(buffer)), int64(binary.LittleEndian.Uint64(buffer[8:]))}
	}
	batch.Reset()
	held := 0
	for i, run := range slices.Backward(runs) {
		buffer = slices.Grow(buffer[:0], int(run.length))[:run.length]
		if _, err := s.file.ReadAt(buffer, run.offset+linkSize); err != nil {
			return err
		}
		batch.Unpack(buffer)
		held += len(buffer)
		if i == 0 || held >= size.Bytes || batch.Len() >= size.Rows {
			if err := visit(); err != nil {
				return err
			}
			batch.Reset()
			held = 0
		}
	}
	return nil
}

// splitter packs a batch as one run for each partition.
type splitter struct {
	spill   *Spill
	numbers map[string]int32 // of this batch's partitions
	keys    []string
	owners  []int32 // each row's partition
	sorted  []int32 // the rows, by partition
	ends    []int   // of each partition's run in data
	data    []byte
}

func (w *splitter) Prepare(batch *rows.Batch) error {
	next := w.count(batch)
	start := int32(0)
	for number, count := range next {
		next[number] = start
		start += count
	}
	w.sorted = slices.Grow(w.sorted[:0], batch.Len())[:batch.Len()]
	for row, number := range w.owners {
		w.sorted[next[number]] = int32(row)
		next[number]++
	}
	w.data = w.data[:0]
	w.ends = w.ends[:0]
	start = 0
	for _, end := range next {
		w.data = batch.Pack(append(w.data, make([]byte, linkSize)...), w.sorted[start:end])
		w.ends = append(w.ends, len(w.data))
		start = end
	}
	return nil
}

// count numbers the batch's partitions, and returns the rows in each.
func (w *splitter) count(batch *rows.Batch) (counts []int32) {
	clear(w.numbers)
	w.keys = w.keys[:0]
	w.owners = w.owners[:0]
	column := batch.Columns[w.spill.column]
	var key []byte
	for row := range batch.Len() {
		key = w.spill.scheme.AppendKey(key[:0], column, row)
		number, seen := w.numbers[string(key)]
		if !seen {
			number = int32(len(w.keys))
			w.keys = append(w.keys, string(key))
			counts = append(counts, 0)
			w.numbers[w.keys[number]] = number
		}
		counts[number]++
		w.owners = append(w.owners, number)
	}
	return counts
}

func (w *splitter) Write(context.Context) error {
	s := w.spill
	start := 0
	for number, key := range w.keys {
		before, seen := s.last[key]
		if !seen && len(key) > maxName {
			_, err := s.scheme.Path(key, "", "", "")
			return err
		}
		binary.LittleEndian.PutUint64(w.data[start:], uint64(before.offset))
		binary.LittleEndian.PutUint64(w.data[start+8:], uint64(before.length))
		s.last[key] = link{s.size + int64(start), int64(w.ends[number] - start - linkSize)}
		start = w.ends[number]
	}
	if len(s.last) > maxPartitions {
		return rows.Refusef("column %q has over %d values; partition by one with fewer", s.scheme.Column, maxPartitions)
	}
	_, err := s.file.WriteAt(w.data, s.size)
	s.size += int64(len(w.data))
	return err
}
