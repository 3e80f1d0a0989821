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
	fields rows.Fields
	nodes  []*node
	groups []parquet.RowGroup // those not yet opened
	open   parquet.Rows
	buffer []parquet.Row
	ready  []parquet.Row
	leaves [][]parquet.Value // of the current row, by leaf column
	json   []byte
	count  int64
	total  int64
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
	p := &source{groups: file.RowGroups(), total: file.NumRows(), buffer: make([]parquet.Row, 64)}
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

func (p *source) refill() error {
	for len(p.ready) == 0 {
		if p.open == nil {
			if len(p.groups) == 0 && p.count != p.total {
				return rows.Refusef("it is a damaged Parquet file: it promises %d rows, but has %d", p.total, p.count)
			} else if len(p.groups) == 0 {
				return io.EOF
			}
			p.open = p.groups[0].Rows()
			p.groups = p.groups[1:]
		}
		count, err := p.open.ReadRows(p.buffer)
		p.ready = p.buffer[:count]
		if errors.Is(err, io.EOF) && count == 0 { // values are valid only while their reader is open
			err = p.open.Close()
			p.open = nil
		}
		if err != nil && !errors.Is(err, io.EOF) {
			return rows.Refusef("Parquet row %d is damaged: %w", p.count+int64(count)+1, err)
		}
	}
	return nil
}

func (p *source) AppendRow(batch *rows.Batch) (size int, err error) {
	defer refusePanic(&err)
	if err := p.refill(); err != nil {
		return 0, err
	}
	p.ready[0].Range(func(leaf int, values []parquet.Value) bool {
		p.leaves[leaf] = values
		return true
	})
	p.ready = p.ready[1:]
	p.count++
	batch.Lines = append(batch.Lines, p.count)
	for i, node := range p.nodes {
		column := batch.Varying[i]
		size -= len(column.Bytes)
		if err := p.appendField(column, node); err != nil {
			column.AppendNull()
			batch.Fail(batch.Len()-1, p.fields[i].Name, fmt.Errorf("the value %w", err))
		}
		size += len(column.Bytes)
	}
	return size, nil
}

func (p *source) appendField(column *rows.Vector, node *node) (err error) {
	first := p.leaves[node.firstLeaf][0]
	switch {
	case !node.isRepeated && first.DefinitionLevel() < node.definition:
		column.AppendNull()
	case node.isPlain():
		return node.convert(column, first)
	default:
		if p.json, err = node.appendJSON(p.json[:0], p.leaves); err == nil {
			column.AppendBytes(p.json)
		}
	}
	return err
}
