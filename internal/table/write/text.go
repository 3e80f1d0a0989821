package write

import (
	"bytes"

	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

const (
	// csvSpecial needs quotes. A guarded file also quotes what splits cells in other locales.
	csvSpecial     = ",\"\n\r"
	guardedSpecial = csvSpecial + ";\t"
)

func prepareCSV(c *Codec) error { //nolint:unparam // other formats can fail
	c.header = csvHeader(c.fields, c.guardFormulas)
	c.NewEncoder = func() Encoder { return &csvEncoder{guard: c.guardFormulas} }
	return nil
}

type csvEncoder struct {
	guard   bool
	guarded int64 // in this batch
	data    []byte
	// plain marks the text columns of this batch that need no quotes.
	plain []bool
}

func csvHeader(fields rows.Fields, guard bool) (header []byte) {
	encoder := csvEncoder{guard: guard}
	for _, field := range fields {
		header = append(encoder.appendText(header, []byte(field.Name)), ',')
	}
	header[len(header)-1] = '\n'
	return header
}

func (e *csvEncoder) Encode(batch *rows.Batch) (Block, error) {
	e.guarded = 0
	e.plain = e.plain[:0]
	for _, column := range batch.Columns {
		e.plain = append(e.plain, !containsAny(column.Bytes, e.special()))
	}
	data := e.data[:0]
	for row := range batch.Len() {
		start := len(data)
		for i, column := range batch.Columns {
			switch slot := column.Slot(row); {
			case column.IsNull(slot):
			case column.Kind != rows.String:
				data = column.AppendText(data, slot)
			case e.plain[i] && len(column.Text(slot)) > 0 && !mayStartFormula[column.Text(slot)[0]]:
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
	return Block{data: data, Guarded: e.guarded}, nil
}

func (e *csvEncoder) special() string {
	if e.guard {
		return guardedSpecial
	}
	return csvSpecial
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

func (e *csvEncoder) appendText(dst, text []byte) []byte {
	prefix := ""
	if e.guard && isFormula(text) {
		prefix = "'"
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

func prepareJSONL(c *Codec) error { //nolint:unparam // other formats can fail
	c.NewEncoder = func() Encoder { return newJSONEncoder(c.fields) }
	return nil
}

type jsonEncoder struct {
	keys [][]byte // each with what comes before it, and its colon
	data []byte
}

func newJSONEncoder(fields rows.Fields) *jsonEncoder {
	encoder := &jsonEncoder{}
	before := byte('{')
	for _, field := range fields {
		encoder.keys = append(encoder.keys, append(rows.AppendJSONString([]byte{before}, []byte(field.Name)), ':'))
		before = ','
	}
	return encoder
}

func (e *jsonEncoder) Encode(batch *rows.Batch) (Block, error) {
	data := e.data[:0]
	for row := range batch.Len() {
		for i, column := range batch.Columns {
			data = column.AppendJSON(append(data, e.keys[i]...), column.Slot(row))
		}
		data = append(data, "}\n"...)
	}
	e.data = data
	return Block{data: data}, nil
}
