package parquet

import (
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
	left    int64             // rows in the open group
	cursors []cursor          // by leaf column
	leaves  [][]parquet.Value // of the current row, for the leaves of nested columns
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

func (p *source) NewDecoder(size rows.Size) format.Decoder { return typed.NewDecoder(p, size) }

func (p *source) Finish() error { return nil }

func (p *source) damaged(reason error) error {
	return rows.Refusef("Parquet row %d is damaged: %w", p.count+1, reason)
}

func (p *source) closeGroup() error {
	for i := range p.cursors {
		if err := p.cursors[i].close(); err != nil {
			return p.damaged(err)
		}
	}
	return nil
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
	for i := range p.cursors {
		p.cursors[i].open(chunks[i])
	}
	p.isOpen = true
	p.left = p.groups[0].NumRows()
	p.groups = p.groups[1:]
	return nil
}

func (p *source) AppendRow(batch *rows.Batch) (size int, err error) {
	defer refusePanic(&err)
	for p.left <= 0 {
		if err := p.nextGroup(); err != nil {
			return 0, err
		}
	}
	for i, node := range p.nodes {
		if err := p.prepare(node); err != nil {
			return 0, p.damaged(err)
		}
		column := batch.Varying[i]
		size -= len(column.Bytes)
		if err := p.appendField(column, node); err != nil {
			column.AppendNull()
			batch.Fail(batch.Len(), p.fields[i].Name, fmt.Errorf("the value %w", err))
		}
		size += len(column.Bytes)
	}
	p.left--
	p.count++
	batch.Lines = append(batch.Lines, p.count)
	return size, nil
}

// prepare reads as far as appendField needs.
func (p *source) prepare(node *node) (err error) {
	if node.isPlain() {
		return p.cursors[node.firstLeaf].fill()
	}
	for leaf := node.firstLeaf; leaf < node.endLeaf && err == nil; leaf++ {
		p.leaves[leaf], err = p.cursors[leaf].takeRow()
	}
	return err
}

func (p *source) appendField(column *rows.Vector, node *node) (err error) {
	if node.isPlain() {
		value := p.cursors[node.firstLeaf].take()
		if value.DefinitionLevel() < node.definition {
			column.AppendNull()
			return nil
		}
		return node.convert(column, value)
	}
	if !node.isRepeated && p.leaves[node.firstLeaf][0].DefinitionLevel() < node.definition {
		column.AppendNull()
		return nil
	}
	if p.json, err = node.appendJSON(p.json[:0], p.leaves); err == nil {
		column.AppendBytes(p.json)
	}
	return err
}
