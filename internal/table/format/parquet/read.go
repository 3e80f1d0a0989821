package parquet

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding"
	spec "github.com/parquet-go/parquet-go/format"

	"github.com/piecewise-mft/piecewise/internal/table/format"
	"github.com/piecewise-mft/piecewise/internal/table/format/typed"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
)

type source struct {
	fields  rows.Fields
	nodes   []*node
	groups  []parquet.RowGroup // those not yet opened
	isOpen  bool
	left    int64 // rows in the open group
	plain   []*plainColumn
	nested  []int             // the other fields
	cursors []cursor          // by leaf column, for the leaves of nested columns
	leaves  [][]parquet.Value // of the current row, for the leaves of nested columns
	places  [2048]int32       // for the plain columns to use in turn
	json    []byte
	count   int64
	total   int64
}

// open reads the footer, from a copy of the file.
func open(in format.Input, _ *schema.Schema, _ format.NoteFunc) (_ format.Source, err error) {
	content, err := in.Spool(in)
	if err != nil {
		return nil, err
	}
	defer refusePanic(&err)
	patched := newPatchedFile(content)
	file, err := parquet.OpenFile(patched, content.Size(), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	switch {
	case err != nil && strings.Contains(err.Error(), "DecryptionConfig"): // the library has no type for this
		return nil, errEncrypted
	case err != nil:
		return nil, rows.Refusef("it is not a whole Parquet file: %w", err)
	}
	p := &source{groups: file.RowGroups(), total: file.NumRows()}
	var leaves []*node
	for _, field := range file.Schema().Fields() {
		top, err := newNode(field, &node{}, &leaves)
		if err != nil {
			return nil, rows.Refusef("column %q: %w", field.Name(), err)
		}
		column := rows.Field{Name: field.Name()}
		if top.isPlain() {
			column.Type = top.scratch.Type
			p.plain = append(p.plain, newPlainColumn(top, field.Type(), len(p.fields)))
		} else {
			p.nested = append(p.nested, len(p.fields))
		}
		p.fields = append(p.fields, column)
		p.nodes = append(p.nodes, top)
	}
	p.cursors = make([]cursor, len(leaves))
	p.leaves = make([][]parquet.Value, len(leaves))
	return p, prepareChunks(file, patched, leaves)
}

func prepareChunks(file *parquet.File, patched *patchedFile, leaves []*node) error {
	for _, group := range file.Metadata().RowGroups {
		for i, leaf := range leaves {
			if err := checkChunk(&group.Columns[i]); err != nil {
				return err
			}
			patched.patch(&group.Columns[i].MetaData, leaf)
		}
	}
	return nil
}

var errEncrypted = rows.Refusef("it is an encrypted Parquet file, which cannot be read; have it written without encryption")

// checkChunk refuses a feature that is valid Parquet but cannot be read, and names it.
func checkChunk(chunk *spec.ColumnChunk) error {
	meta := &chunk.MetaData
	column := strings.Join(meta.PathInSchema, ".")
	if chunk.FilePath != "" {
		return rows.Refusef("it is a Parquet summary, whose rows are in other files such as %q; load those", chunk.FilePath)
	}
	if !slices.Contains(readableCodecs, meta.Codec) {
		return rows.Refusef("column %q is compressed with %s, which cannot be read; have it written with Snappy, gzip, zstd, Brotli or LZ4", column, meta.Codec)
	}
	for _, used := range meta.Encoding {
		if _, isUnknown := parquet.LookupEncoding(used).(encoding.NotSupported); isUnknown {
			return rows.Refusef("column %q has Parquet's encoding number %d, which cannot be read; have it written with another", column, used)
		}
	}
	return nil
}

var readableCodecs = []spec.CompressionCodec{spec.Uncompressed, spec.Snappy, spec.Gzip, spec.Brotli, spec.Lz4, spec.Zstd, spec.Lz4Raw}

// refusePanic turns a panic into a refusal, since the library trusts some of a file's lengths.
func refusePanic(err *error) {
	if cause := recover(); cause != nil {
		*err = rows.Refusef("it is a damaged Parquet file: %v", cause)
	}
}

func (p *source) Fields() rows.Fields { return p.fields }

func (p *source) NewDecoder(size rows.Size) format.Decoder { return decoder{source: p, size: size} }

func (p *source) Finish() error { return nil }

func (p *source) damaged(reason error) error {
	return rows.Refusef("Parquet row %d is damaged: %w", p.count+1, reason)
}

func (p *source) closeGroup() error {
	for _, column := range p.plain {
		if err := column.close(); err != nil {
			return p.damaged(err)
		}
	}
	for leaf := range p.nestedLeaves {
		if err := p.cursors[leaf].close(); err != nil {
			return p.damaged(err)
		}
	}
	return nil
}

// nestedLeaves yields the numbers of the leaves that have cursors.
func (p *source) nestedLeaves(yield func(int) bool) {
	for _, field := range p.nested {
		for leaf := p.nodes[field].firstLeaf; leaf < p.nodes[field].endLeaf; leaf++ {
			if !yield(leaf) {
				return
			}
		}
	}
}

func (p *source) nextGroup() error {
	if p.isOpen {
		p.isOpen = false
		if err := p.closeGroup(); err != nil {
			return err
		}
	}
	if len(p.groups) == 0 && p.count != p.total {
		return rows.Refusef("it is a damaged Parquet file: it promises %d rows, but has %d", p.total, p.count)
	}
	if len(p.groups) == 0 {
		return io.EOF
	}
	chunks := p.groups[0].ColumnChunks()
	for _, column := range p.plain {
		column.open(chunks[column.node.firstLeaf])
	}
	for leaf := range p.nestedLeaves {
		p.cursors[leaf].open(chunks[leaf])
	}
	p.isOpen = true
	p.left = p.groups[0].NumRows()
	p.groups = p.groups[1:]
	return nil
}

// decoder does all of its work in Take, since pages are read in order.
type decoder struct {
	source *source
	size   rows.Size
}

func (d decoder) Take(batch *rows.Batch) (err error) {
	defer refusePanic(&err)
	for room := d.size.Bytes; batch.Len() < d.size.Rows && room > 0; {
		before := batch.Len()
		size, err := d.source.appendRows(batch, rows.Size{Rows: d.size.Rows - batch.Len(), Bytes: room})
		if errors.Is(err, io.EOF) && batch.Len() > 0 {
			break
		}
		if err != nil {
			return err
		}
		room -= size
		if before < typed.SampleRows && batch.Len() >= typed.SampleRows {
			typed.Reserve(batch, d.size, d.size.Bytes-room)
		}
	}
	return nil
}

func (decoder) Decode(*rows.Batch) {}

func (decoder) Record(int) format.Record { return format.Record{} }

// appendRows adds one row or more, up to the end of some column's page. It returns the size of their texts.
func (p *source) appendRows(batch *rows.Batch, room rows.Size) (size int, err error) {
	for p.left <= 0 {
		if err := p.nextGroup(); err != nil {
			return 0, err
		}
	}
	most := int(min(int64(min(room.Rows, len(p.places))), p.left))
	for _, column := range p.plain {
		if err := column.fill(); err != nil {
			return 0, p.damaged(err)
		}
		most = min(most, column.left)
	}
	for most > 1 && p.sizeOf(most) > room.Bytes {
		most /= 2
	}
	first := batch.Len()
	for batch.Len()-first < most && size < room.Bytes {
		for _, field := range p.nested {
			added, err := p.appendNested(batch, field)
			if err != nil {
				return 0, p.damaged(err)
			}
			size += added
		}
		p.count++
		batch.Lines = append(batch.Lines, p.count)
	}
	count := batch.Len() - first
	p.left -= int64(count)
	for _, column := range p.plain {
		into := batch.Varying[column.field]
		size -= len(into.Bytes)
		column.appendRows(batch, p.places[:count])
		size += len(into.Bytes)
	}
	return size, nil
}

// sizeOf returns at least the size of the plain columns' texts in the next rows.
func (p *source) sizeOf(count int) (size int) {
	for _, column := range p.plain {
		size += column.sizeOf(count)
	}
	return size
}

// fail adds a null in the place of a value that cannot be converted, and makes its row bad.
func (n *node) fail(batch *rows.Batch, column *rows.Vector, reason error) {
	batch.Fail(column.Len(), n.name, fmt.Errorf("the value %w", reason))
	column.AppendNull()
}

// appendNested adds one row's value of a field, and returns its size.
func (p *source) appendNested(batch *rows.Batch, field int) (size int, err error) {
	node := p.nodes[field]
	for leaf := node.firstLeaf; leaf < node.endLeaf; leaf++ {
		if p.leaves[leaf], err = p.cursors[leaf].takeRow(); err != nil {
			return 0, err
		}
	}
	column := batch.Varying[field]
	before := len(column.Bytes)
	if err := p.appendJSON(column, node); err != nil {
		node.fail(batch, column, err)
	}
	return len(column.Bytes) - before, nil
}

func (p *source) appendJSON(column *rows.Vector, node *node) (err error) {
	if !node.isRepeated && p.leaves[node.firstLeaf][0].DefinitionLevel() < node.definition {
		column.AppendNull()
		return nil
	}
	if p.json, err = node.appendJSON(p.json[:0], p.leaves); err == nil {
		column.AppendBytes(p.json)
	}
	return err
}
