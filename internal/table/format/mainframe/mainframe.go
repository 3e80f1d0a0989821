// Package mainframe reads the records that COBOL programs write, by a schema with pictures.
//
// Almost any bytes pass for such records. So before it gives a row, it tries the schema on the
// start of the file, and refuses a file that does not fit with the likely cause.
package mainframe

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"slices"

	"github.com/piecewise-mft/piecewise/internal/table/format"
	"github.com/piecewise-mft/piecewise/internal/table/format/records"
	"github.com/piecewise-mft/piecewise/internal/table/format/typed"
	"github.com/piecewise-mft/piecewise/internal/table/picture"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
	"github.com/piecewise-mft/piecewise/internal/text/charset"
)

// Format is only read. It is that of every file whose schema has pictures, whatever its name.
var Format = &format.Format{
	Name:  "mainframe",
	Title: "mainframe",
	Open: func(in format.Input, s *schema.Schema, note format.NoteFunc) (format.Source, error) {
		return OpenSplitting(in, s, note, nil)
	},
	NeedsPositions: true,
}

// OpenSplitting is Format's Open. As the rows are taken, it also copies each record to the
// part for its type, from which OpenPart reads. Parts has a writer for each record type, or is nil.
func OpenSplitting(in format.Input, s *schema.Schema, note format.NoteFunc, parts []io.Writer) (format.Source, error) {
	t, err := newSource(in, s, note)
	if err != nil {
		return nil, err
	}
	t.parts = parts
	if err := t.start(); err != nil {
		return nil, err
	}
	return t, nil
}

func newSource(content io.Reader, s *schema.Schema, note format.NoteFunc) (t *source, err error) {
	t = &source{schema: s, types: s.Types(), fields: schema.FieldsOf(s.InRows()), note: note}
	t.counts.byType = make([]int64, len(t.types))
	if t.machine, err = machineFor(s); err != nil {
		return nil, err
	}
	t.sorter = t.newSorter()
	t.reader, err = records.NewReader(content)
	return t, err
}

// machineFor takes a file in EBCDIC to be from z/OS, and any other from a PC, unless the schema says otherwise.
func machineFor(s *schema.Schema) (*picture.Machine, error) {
	encoding, err := charset.Lookup(cmp.Or(s.Encoding, schema.MainframeEncoding))
	if err != nil {
		return nil, rows.Refusef("encoding: %w", err)
	}
	if !encoding.IsSingleByte() && (encoding.Stateful || !encoding.ASCIIIsSingleByte()) {
		return nil, rows.Refusef("records with pictures cannot be in %s; give the encoding of the program that wrote them, such as IBM037", encoding.Name)
	}
	return picture.NewMachine(picture.Notation{
		Charset:        encoding,
		IsLittleEndian: s.ByteOrder == schema.LittleEndian || (s.ByteOrder == "" && !encoding.EBCDIC),
		HasHexFloats:   s.Floats == schema.HexFloats || (s.Floats == "" && encoding.EBCDIC),
		DoubtsFloats:   s.Floats == "",
		BinarySpaces:   s.BinarySpaces,
		Widen:          typed.WidenFloat,
	}), nil
}

// start reads the header and the first records, and judges them.
func (t *source) start() error {
	if t.machine.Charset == charset.UTF8 && t.schema.RecordFormat == schema.Lines {
		t.reader.Uncut = charset.TrimBOM(t.reader.Uncut)
	}
	if size := t.schema.HeaderBytes; size > 0 && len(t.reader.Uncut) > 0 {
		if len(t.reader.Uncut) < size {
			return rows.Refusef("it ends within the %d bytes of its header-bytes", size)
		}
		t.header = append(t.header, bytes.Clone(t.reader.Uncut[:size]))
		t.reader.Uncut = t.reader.Uncut[size:]
	}
	t.head = bytes.Clone(t.reader.Uncut[:max(len(t.reader.Uncut)-t.schema.TrailerBytes, 0)])
	t.isAllInHead = t.reader.AtEOF
	t.cutter = t.newCutter()
	t.reader.Cutter = t.cutter
	if err := t.checkFraming(); err != nil {
		return err
	}
	if err := t.readHeader(); err != nil {
		return err
	}
	t.reader.HoldBack = t.schema.TrailerRows
	const sampleRows = 1000
	err := t.reader.Fill(&t.sample, rows.Size{Rows: sampleRows, Bytes: records.ReadSize})
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	return t.checkSample()
}

func (t *source) readHeader() error {
	for at := range t.schema.SkipRows + t.schema.HeaderRows {
		var one records.Chunk
		err := t.reader.Fill(&one, rows.Size{Rows: 1})
		if errors.Is(err, io.EOF) {
			t.endsInHeader = true
			return nil
		}
		if err != nil {
			return err
		}
		t.counts.outer++
		if at >= t.schema.SkipRows {
			t.header = append(t.header, slices.Clone(one.Record(0)))
		}
	}
	return nil
}
