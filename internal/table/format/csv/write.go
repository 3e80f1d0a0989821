package csv

import (
	"bytes"
	"slices"

	"github.com/piecewise-mft/piecewise/internal/table/format"
	"github.com/piecewise-mft/piecewise/internal/table/format/records"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/text/formula"
)

const (
	// plainSpecial needs quotes. A guarded file also quotes what splits cells in other locales.
	plainSpecial   = ",\"\n\r"
	guardedSpecial = plainSpecial + ";\t"
)

func newCodec(fields rows.Fields, options format.WriteOptions) (*format.Codec, error) {
	return &format.Codec{
		Header:     headerLine(fields, options.GuardFormulas),
		NewEncoder: func() format.Encoder { return newEncoder(options.GuardFormulas) },
		BatchSize:  format.SmallBatches(fields),
	}, nil
}

// encoder spells a few rows of each column, and then joins those cells into lines.
type encoder struct {
	guard     bool
	special   string
	isSpecial [256]bool

	guarded int64 // in this batch
	data    []byte
	json    []byte // of one nested value
	columns []spelled
}

func newEncoder(guard bool) *encoder {
	e := &encoder{guard: guard, special: plainSpecial}
	if guard {
		e.special = guardedSpecial
	}
	for _, b := range []byte(e.special) {
		e.isSpecial[b] = true
	}
	return e
}

// spelled is a column's cells for some rows.
type spelled struct {
	text    []byte
	offsets []uint32 // where each cell starts in text, and where the last ends

	isPlain    bool // the batch's texts have nothing that needs quotes
	ownText    []byte
	ownOffsets []uint32
}

func headerLine(fields rows.Fields, guard bool) (header []byte) {
	e := newEncoder(guard)
	for _, field := range fields {
		header = append(e.appendText(header, []byte(field.Name)), ',')
	}
	header[len(header)-1] = '\n'
	return header
}

func (e *encoder) Encode(batch *rows.Batch) (format.Block, error) {
	e.guarded = 0
	e.data = e.data[:0]
	step := records.BlockRows(len(batch.Columns))
	if e.columns == nil {
		e.columns = make([]spelled, len(batch.Columns))
	}
	for i, column := range batch.Columns {
		e.columns[i].isPlain = column.Kind == rows.String && !containsAny(column.Bytes, e.special)
	}
	for first := 0; first < batch.Len(); first += step {
		count := min(step, batch.Len()-first)
		for i, column := range batch.Columns {
			e.spell(&e.columns[i], column, first, count)
		}
		e.join(count)
	}
	return format.Block{Data: e.data, Guarded: e.guarded}, nil
}

func (e *encoder) spell(into *spelled, column *rows.Vector, first, count int) {
	if into.isPlain && !column.Constant && standAsTheyAre(column, first, count) {
		into.text = column.Bytes
		into.offsets = column.Offsets[first:][:count+1]
		return
	}
	text := into.ownText[:0]
	into.ownOffsets = slices.Grow(into.ownOffsets[:0], count+1)[:count+1]
	ends := into.ownOffsets[1:]
	switch {
	case column.Constant:
		text = e.appendConstant(text, column, ends)
	case column.Kind == rows.String || column.Nested():
		for i := range ends {
			text = e.appendCell(text, column, first+i)
			ends[i] = uint32(len(text))
		}
	default:
		text = column.AppendTexts(text, first, ends)
	}
	into.ownText = text
	into.text = text[:cap(text)]
	into.offsets = into.ownOffsets
}

// standAsTheyAre reports whether none of some texts is empty, or starts like a formula.
func standAsTheyAre(column *rows.Vector, first, count int) bool {
	offsets := column.Offsets[first:][:count+1]
	for i, isPresent := range column.Present[first:][:count] {
		if isPresent != 0 && (offsets[i] == offsets[i+1] || formula.MayStartWith(column.Bytes[offsets[i]])) {
			return false
		}
	}
	return true
}

func (e *encoder) appendConstant(text []byte, column *rows.Vector, ends []uint32) []byte {
	before := e.guarded
	text = e.appendCell(text, column, 0)
	e.guarded += (e.guarded - before) * int64(len(ends)-1)
	for i := range ends {
		ends[i] = uint32((i + 1) * len(text))
	}
	for size := len(ends) * len(text); len(text) < size; {
		text = append(text, text[:min(len(text), size-len(text))]...)
	}
	return text
}

func (e *encoder) appendCell(dst []byte, column *rows.Vector, slot int) []byte {
	switch {
	case column.IsNull(slot):
		return dst
	case column.Kind == rows.String:
		return e.appendText(dst, column.Text(slot))
	case column.Nested():
		e.json = column.AppendJSON(e.json[:0], slot)
		return e.appendText(dst, e.json)
	}
	return column.AppendText(dst, slot)
}

// join adds a line for each row of the cells.
func (e *encoder) join(count int) {
	const emptyLine = `"",` // readers would pass over a line with nothing on it
	columns := e.columns
	size := count*(len(columns)+len(emptyLine)) + rows.Slack
	for i := range columns {
		size += int(columns[i].offsets[count] - columns[i].offsets[0])
	}
	at := len(e.data)
	data := slices.Grow(e.data, size)[:at+size]
	for row := range count {
		start := at
		for i := range columns {
			column := &columns[i]
			from := column.offsets[row]
			length := int(column.offsets[row+1] - from)
			rows.CopyText(data[at:], column.text[from:], length)
			at += length + 1
			data[at-1] = ','
		}
		if at == start+1 {
			at = start + copy(data[start:], emptyLine)
		}
		data[at-1] = '\n'
	}
	e.data = data[:at]
}

// containsAny is bytes.ContainsAny at the speed of vector instructions.
func containsAny(data []byte, set string) bool {
	for _, b := range []byte(set) {
		if bytes.IndexByte(data, b) >= 0 {
			return true
		}
	}
	return false
}

func (e *encoder) appendText(dst, text []byte) []byte {
	prefix := ""
	if e.guard && formula.Is(text) {
		prefix = formula.Guard
		e.guarded++
	}
	if len(text) > 0 && !e.needsQuotes(text) {
		return append(append(dst, prefix...), text...)
	}
	dst = append(append(dst, '"'), prefix...)
	for at := bytes.IndexByte(text, '"'); at >= 0; at = bytes.IndexByte(text, '"') {
		dst = append(append(dst, text[:at+1]...), '"')
		text = text[at+1:]
	}
	return append(append(dst, text...), '"')
}

func (e *encoder) needsQuotes(text []byte) bool {
	for _, b := range text {
		if e.isSpecial[b] {
			return true
		}
	}
	return false
}
