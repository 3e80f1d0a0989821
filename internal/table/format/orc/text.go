package orc

import (
	"io"
	"math"
	"unicode/utf8"

	"github.com/piecewise-mft/piecewise/internal/table/format/orc/orcfile"
	"github.com/piecewise-mft/piecewise/internal/table/format/orc/streams"
	"github.com/piecewise-mft/piecewise/internal/table/format/typed"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/table/unpack"
)

// texts reads strings and binary values. A stripe has them end to end with their
// lengths, or else has the distinct ones in that way, and an index for each value.
type texts struct {
	file         *streams.File
	dictionaries *dictionaries
	data         streams.Reader
	lengths      streams.Integers

	hasDictionary bool
	indexes       streams.Integers
	offsets       []uint32 // where each entry starts, and where the last ends
	start         int64    // of the entries, among those in memory or those on disk
	isOnDisk      bool
	isAllUTF8     bool // known only of entries in memory
}

func (t *texts) open(s stripe) {
	s.openIntegers(&t.lengths, orcfile.Length, streams.Unsigned)
	t.hasDictionary = s.Encoding.HasDictionary()
	t.isAllUTF8 = false
	if !t.hasDictionary {
		t.data.Open(s.file, s.Streams[orcfile.Data])
		return
	}
	t.data.Open(s.file, s.Streams[orcfile.DictionaryData])
	s.openIntegers(&t.indexes, orcfile.Data, streams.Unsigned)
	t.dictionaries.add(t, s.DictionarySize)
}

// nextLength is 0 after a failure.
func (t *texts) nextLength() int {
	length := uint64(t.lengths.Next())
	if length > largestRow {
		t.file.Fail(errLargeRow)
		return 0
	}
	return int(length)
}

func (t *texts) appendNext(vector *rows.Vector) error {
	var text []byte
	isUTF8 := t.isAllUTF8
	switch {
	case t.hasDictionary:
		text = t.entry(uint64(t.indexes.Next()))
	case vector.Kind == rows.String:
		text, isUTF8 = t.data.NextText(t.nextLength())
	default:
		text = t.data.Next(t.nextLength())
	}
	if vector.Kind == rows.String && !isUTF8 {
		return typed.AppendText(vector, text)
	}
	vector.AppendBytes(text)
	return nil
}

// entry returns bytes that are valid until the next call for any column.
func (t *texts) entry(index uint64) []byte {
	if index >= uint64(len(t.offsets)-1) {
		t.file.Fail(errIndex)
		return nil
	}
	start := t.start + int64(t.offsets[index])
	end := t.start + int64(t.offsets[index+1])
	if t.isOnDisk {
		return t.dictionaries.readFromDisk(start, end)
	}
	return t.dictionaries.inMemory[start:end]
}

// A stripe's dictionaries may be as large as the stripe.
const (
	mostInMemory = 48 << 20 // bytes; the dictionaries that do not fit are copied to the disk
	mostEntries  = 1 << 26
)

var (
	errIndex        = streams.Damagedf("a value is not in its dictionary")
	errDictionaries = rows.Refusef("a stripe's dictionaries have over %d entries or 4 GiB, or it is a damaged ORC file", mostEntries)
)

// dictionaries holds the entries of all columns of one stripe.
type dictionaries struct {
	file     *streams.File
	spool    unpack.Spool
	entries  uint64
	inMemory []byte

	large    []io.Reader // on their way to the disk
	diskSize int64
	onDisk   io.ReaderAt
	buffer   []byte
}

func (d *dictionaries) reset() {
	*d = dictionaries{file: d.file, spool: d.spool, inMemory: d.inMemory[:0], buffer: d.buffer}
}

// add reads a column's dictionary, or if that is large, only its lengths.
func (d *dictionaries) add(t *texts, count uint64) {
	size := d.readOffsets(t, count)
	t.isOnDisk = int64(len(d.inMemory))+size > mostInMemory
	if t.isOnDisk {
		t.start = d.diskSize
		d.diskSize += size
		d.large = append(d.large, io.LimitReader(&t.data, size))
		return
	}
	t.start = int64(len(d.inMemory))
	d.inMemory = t.data.Append(d.inMemory, int(size))
	t.isAllUTF8 = d.file.Err() == nil
	for index := uint64(0); t.isAllUTF8 && index < count; index++ {
		t.isAllUTF8 = utf8.Valid(t.entry(index))
	}
}

// readOffsets returns the size of all entries.
func (d *dictionaries) readOffsets(t *texts, count uint64) (size int64) {
	if count > mostEntries-d.entries {
		d.file.Fail(errDictionaries)
	}
	d.entries += count
	t.offsets = append(t.offsets[:0], 0)
	for ; count > 0 && d.file.Err() == nil; count-- {
		size += int64(t.nextLength())
		if size > math.MaxUint32 {
			d.file.Fail(errDictionaries)
		}
		t.offsets = append(t.offsets, uint32(size))
	}
	return size
}

// spoolLarge follows the last add.
func (d *dictionaries) spoolLarge() (err error) {
	if len(d.large) > 0 {
		d.onDisk, err = d.spool(io.MultiReader(d.large...))
	}
	return err
}

func (d *dictionaries) readFromDisk(start, end int64) []byte {
	d.buffer = d.file.ReadAt(d.onDisk, d.buffer, int(end-start), start)
	return d.buffer
}
