// Package avrofile reads Avro container files, for tables and for the conversion to Parquet.
//
// A Reader hands out runs of records that it has checked, and a Cursor reads a run's values, so several runs can
// be worked on at once. The library parses the schema. Its decoder is not used, since it boxes or copies every value.
package avrofile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/twmb/avro"
)

// Magic is what a container file starts with.
const Magic = "Obj\x01"

// LoneColumn names the only column of a file whose values are not records.
const LoneColumn = "value"

// Blocks are opened ahead, side by side, while they are small enough that so many take little memory.
const (
	blocksAhead = 4
	smallBlock  = 4 << 20
)

// IsAvro reports whether a file that starts with head is a container file.
func IsAvro(head []byte) bool { return bytes.HasPrefix(head, []byte(Magic)) }

// Reader reads the records of one file, in any codec of the specification.
type Reader struct {
	container *container
	root      *Type
	newCodec  func() codec
	count     int64

	current *block
	rest    Cursor   // what is left of the current block
	left    int64    // the records there
	ahead   []*block // in the file's order
	end     error    // what follows the blocks that are ahead

	hasLargeBlocks bool
}

// NewReader reads the header.
func NewReader(content io.Reader) (*Reader, error) {
	container, err := readHeader(content)
	if err != nil {
		return nil, err
	}
	newCodec := codecs[container.codec]
	if newCodec == nil {
		return nil, fmt.Errorf("its codec %.80q is unknown", container.codec)
	}
	// Lenient writers put blanks and dashes in names.
	options := []avro.SchemaOpt{avro.WithLaxNames(nil)}
	for logical := range logicalTypes {
		options = append(options, avro.CustomType{LogicalType: logical}) // leaves it to setLogical to judge
	}
	schema, err := avro.Parse(container.schema, options...)
	if err != nil {
		return nil, fmt.Errorf("its schema is not valid: %w", cutOff(err))
	}
	return &Reader{container: container, root: resolver{}.resolve(schema.Root(), ""), newCodec: newCodec}, nil
}

// Type returns the type of the file's values.
func (r *Reader) Type() *Type { return r.root }

// Schema returns the file's schema as JSON.
func (r *Reader) Schema() string { return r.container.schema }

// Count returns the number of records that have been taken, or after an error those before it.
func (r *Reader) Count() int64 { return r.count }

// Run holds records that follow each other. Its zero value is ready, and it keeps its memory.
type Run struct {
	First int64 // the number of its first record in the file, from 1
	Count int
	data  []byte
}

// Sample is the number of records that tell how much room the rest of a run needs, with the factor for that.
// Growing bit by bit would leave several times as much garbage.
// A short run has no sample, since one large record could be most of it.
func (r *Run) Sample() (records, factor int) {
	if r.Count < 1024 {
		return -1, 0
	}
	return r.Count / 16, 16
}

// Cursor returns one at the first record. It is valid until the run is filled again.
func (r *Run) Cursor() *Cursor { return &Cursor{data: r.data} }

// Take fills a run with the next records, or returns io.EOF at a clean end. It stops at mostRecords,
// or once their texts and the elements of their arrays would take about mostBytes of memory.
func (r *Reader) Take(run *Run, mostRecords, mostBytes int) error {
	*run = Run{First: r.count + 1, data: run.data[:0]}
	for size := 0; run.Count < mostRecords && size < mostBytes; {
		err := r.advance()
		if errors.Is(err, io.EOF) && run.Count > 0 {
			break
		}
		if err != nil {
			return err
		}
		size += r.takeFromBlock(run, mostRecords-run.Count, mostBytes-size)
	}
	return nil
}

// takeFromBlock returns the size of what it has added to the run.
func (r *Reader) takeFromBlock(run *Run, mostRecords, mostBytes int) (size int) {
	b := r.current
	check := checker{data: r.rest.data, at: r.rest.at}
	count := 0
	if r.left == b.count && b.count <= int64(mostRecords) && b.size <= int64(mostBytes) {
		count = int(b.count)
		size = int(b.size)
		check.at = len(b.plain)
	}
	for ; int64(count) < r.left && count < mostRecords && size < mostBytes; count++ {
		more, _ := check.record(r.root) // it has passed before
		size += more
	}
	records := r.rest.next(check.at - r.rest.at)
	if len(records) > cap(run.data)-len(run.data) {
		run.data = slices.Grow(run.data, len(records)+len(run.data)/2) // smaller steps would leave more garbage
	}
	run.data = append(run.data, records...)
	run.Count += count
	r.left -= int64(count)
	r.count += int64(count)
	return size
}

// advance moves to the next block, if the current one has no records left.
func (r *Reader) advance() error {
	if r.left > 0 {
		return nil
	}
	r.readAhead()
	if len(r.ahead) == 0 {
		return r.end
	}
	b := r.ahead[0]
	r.ahead = r.ahead[1:]
	b.opening.Wait()
	if errors.Is(b.fault, errLargeBlock) {
		r.hasLargeBlocks = true
		b.open(r.root, maxBlockSize)
	}
	if b.fault != nil {
		r.count += b.good
		r.ahead = nil
		r.end = b.fault
		return r.end
	}
	r.current = b
	r.rest = Cursor{data: b.plain}
	r.left = b.count
	return nil
}

// readAhead starts to open blocks. Once one has been large, it opens one at a time.
func (r *Reader) readAhead() {
	for r.end == nil && r.hasRoom() {
		b := r.spareBlock()
		r.end = r.container.readBlock(b)
		if r.end != nil {
			return
		}
		limit := smallBlock
		r.hasLargeBlocks = r.hasLargeBlocks || len(b.packed) > smallBlock
		if r.hasLargeBlocks && len(r.ahead) == 0 {
			limit = maxBlockSize
		}
		r.ahead = append(r.ahead, b)
		b.opening.Go(func() { b.open(r.root, limit) })
	}
}

func (r *Reader) hasRoom() bool {
	return len(r.ahead) == 0 || (len(r.ahead) < blocksAhead && !r.hasLargeBlocks)
}

// spareBlock returns the block that has just been used up, or else a new one.
func (r *Reader) spareBlock() *block {
	b := r.current
	r.current = nil
	if b == nil {
		return &block{expand: r.newCodec()}
	}
	return b
}
