package csv

import (
	"bytes"

	"github.com/piecewise-mft/piecewise/internal/table/format"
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
		NewEncoder: func() format.Encoder { return &encoder{guard: options.GuardFormulas} },
		BatchSize:  format.SmallBatches(fields),
	}, nil
}

type encoder struct {
	guard   bool
	guarded int64 // in this batch
	data    []byte
	json    []byte // of one nested value
	// plain marks the text columns of this batch that need no quotes.
	plain []bool
}

func headerLine(fields rows.Fields, guard bool) (header []byte) {
	e := encoder{guard: guard}
	for _, field := range fields {
		header = append(e.appendText(header, []byte(field.Name)), ',')
	}
	header[len(header)-1] = '\n'
	return header
}

func (e *encoder) Encode(batch *rows.Batch) (format.Block, error) {
	e.guarded = 0
	e.plain = e.plain[:0]
	for _, column := range batch.Columns {
		e.plain = append(e.plain, !containsAny(column.Bytes, e.special()))
	}
	data := e.data[:0]
	for row := range batch.Len() {
		start := len(data)
		for i, column := range batch.Columns {
			slot := column.Slot(row)
			switch {
			case column.IsNull(slot):
			case column.Nested():
				e.json = column.AppendJSON(e.json[:0], slot)
				data = e.appendText(data, e.json)
			case column.Kind != rows.String:
				data = column.AppendText(data, slot)
			case e.plain[i] && len(column.Text(slot)) > 0 && !formula.MayStartWith(column.Text(slot)[0]):
				data = append(data, column.Text(slot)...)
			default:
				data = e.appendText(data, column.Text(slot))
			}
			data = append(data, ',')
		}
		if len(data) == start+1 { // readers would pass over an empty line
			data = append(data[:start], `"",`...)
		}
		data[len(data)-1] = '\n'
	}
	e.data = data
	return format.Block{Data: data, Guarded: e.guarded}, nil
}

func (e *encoder) special() string {
	if e.guard {
		return guardedSpecial
	}
	return plainSpecial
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
	if len(text) > 0 && !containsAny(text, e.special()) {
		return append(append(dst, prefix...), text...)
	}
	dst = append(append(dst, '"'), prefix...)
	for _, b := range text {
		dst = append(dst, b)
		if b == '"' {
			dst = append(dst, b)
		}
	}
	return append(dst, '"')
}
