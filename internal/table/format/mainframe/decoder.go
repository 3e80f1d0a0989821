package mainframe

import (
	"bytes"
	"errors"
	"fmt"
	"math/big"
	"unicode/utf8"

	"github.com/piecewise-mft/piecewise/internal/table/format"
	"github.com/piecewise-mft/piecewise/internal/table/format/records"
	"github.com/piecewise-mft/piecewise/internal/table/picture"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
	"github.com/piecewise-mft/piecewise/internal/text/charset"
)

// decoder takes chunks, and reads the rows in them.
type decoder struct {
	source  *source
	size    rows.Size
	layouts []*layout // of each record type
	text    *charset.Decoder
	line    []byte // a line with its blanks restored

	chunk records.Chunk
	rows  []row
}

// A row is a record of a chunk that is to be loaded.
type row struct{ at, kind int }

func (t *source) NewDecoder(size rows.Size) format.Decoder {
	// A list has many values in one column, so a batch takes only as many bytes as can hold its share of them.
	for _, recordType := range t.types {
		if values := mostValues(recordType.Columns); values > len(t.fields) {
			share := int64(size.Rows) * int64(len(t.fields)) * int64(schema.EndOf(recordType.Columns)) / int64(values)
			size.Bytes = int(min(int64(size.Bytes), share))
		}
	}
	return t.newDecoder(size, picture.NoDoubt)
}

func (t *source) newDecoder(size rows.Size, doubt picture.Doubt) *decoder {
	d := &decoder{source: t, size: size, text: charset.Text{Charset: t.machine.Charset}.NewDecoder()}
	for _, recordType := range t.types {
		d.layouts = append(d.layouts, t.newLayout(recordType.Columns, doubt))
	}
	return d
}

func (d *decoder) Take(*rows.Batch) error {
	t := d.source
	if t.sample.Len() > 0 {
		d.chunk = t.sample
		t.sample = records.Chunk{}
	} else if err := t.reader.Fill(&d.chunk, d.size); err != nil {
		return err
	}
	d.findRows()
	t.counts.body += int64(d.chunk.Len())
	t.counts.rows += int64(len(d.rows))
	return t.copyToParts(&d.chunk, d.rows)
}

// findRows tells the type of each record, and counts those of each.
func (d *decoder) findRows() {
	t := d.source
	d.rows = d.rows[:0]
	for at := range d.chunk.Len() {
		kind := t.sorter.typeOf(d.chunk.Record(at))
		if kind >= 0 {
			t.counts.byType[kind]++
		}
		if t.isRow(kind) {
			d.rows = append(d.rows, row{at, kind})
		}
	}
}

func (d *decoder) Decode(batch *rows.Batch) {
	t := d.source
	emptied := d.readRows(batch)
	var sum big.Int
	if total := t.schema.TrailerSum; total != nil {
		records.AddUp(&sum, batch.Varying[t.fields.Index(total.Of)])
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.emptied += emptied
	t.sum.Add(&t.sum, &sum)
}

// readRows counts the values that are null since they do not fit their branch.
func (d *decoder) readRows(batch *rows.Batch) (emptied int64) {
	t := d.source
	for _, l := range d.layouts {
		bind(l.fields, batch.Varying)
	}
	for _, column := range batch.Varying {
		column.Reserve(len(d.rows), len(d.chunk.Data)/len(batch.Varying))
	}
	hasLines := t.hasLines()
	for number, r := range d.rows {
		batch.Lines = append(batch.Lines, d.chunk.Lines[r.at])
		w := walk{record: d.chunk.Record(r.at), slides: !t.schema.FullOccurs}
		if hasLines {
			d.line = t.padded(append(d.line[:0], w.record...), t.schema.RecordLength)
			w.record = d.line
		}
		if r.kind == unknown {
			for _, column := range batch.Varying {
				column.AppendNull()
			}
			batch.Fail(number, "", d.explainUnknown(w.record))
			continue
		}
		l := d.layouts[r.kind]
		w.readFields(l.fields, 0)
		for _, slot := range l.absent {
			batch.Varying[slot].AppendNull()
		}
		emptied += w.emptied
		if w.fault.err != nil {
			batch.Fail(number, w.fault.field.name, d.explain(w.fault, w.record))
		} else if err := d.checkRest(r.kind, &w); err != nil {
			batch.Fail(number, "", err)
		}
	}
	return emptied
}

// checkRest makes a row bad that has bytes which its layout does not account for.
func (d *decoder) checkRest(kind int, w *walk) error {
	t := d.source
	end := t.schema.RecordLength
	if own := t.types[kind].Length; own > 0 && !t.isFixed() { // a fixed record is filled up with anything
		end = own
	}
	// Only a fixed record needs filling after its last list. In another, more entries mean that the count is wrong.
	endsSooner := w.shift > 0 && (d.layouts[kind].hasMoving || !t.isFixed())
	if endsSooner {
		end = max(end, schema.EndOf(t.types[kind].Columns)) - w.shift
	}
	if len(w.record) <= end || t.schema.Filler || len(t.machine.Trim(w.record[end:])) == 0 {
		return nil
	}
	cure := "if the rest is to be left out, give the schema filler: true"
	if endsSooner {
		cure = "a list's count may be too low; if its lists always take the room of their most entries, give the schema full-occurs: true; " + cure
	}
	return fmt.Errorf("the record has %d bytes, but its fields end at %d; %s", len(w.record), end, cure)
}

func (d *decoder) explain(m misfit, record []byte) error {
	switch {
	case errors.Is(m.err, errShort):
		return fmt.Errorf("%w: it has only %d bytes", m.err, len(record))
	case m.raw == nil:
		return m.err
	}
	return fmt.Errorf("%s %w", d.show(m.raw, m.field.isText), m.err)
}

// show spells some bytes for a message.
func (d *decoder) show(raw []byte, isText bool) string {
	if isText {
		return fmt.Sprintf("%.40q (X'%.20X')", d.text.Decode(raw), raw)
	}
	return fmt.Sprintf("X'%.20X'", raw)
}

func (d *decoder) explainUnknown(record []byte) error {
	place := d.source.schema.Where
	if place == nil {
		place = d.source.types[0].Where
	}
	c := place.Place
	if len(record) < c.End() {
		return fmt.Errorf("the record has only %d bytes, so its type cannot be told", len(record))
	}
	return fmt.Errorf("the record has %s at %d, and is of none of the schema's types; add its type, be it with skip: true",
		d.show(record[c.Start:c.End()], true), c.Start)
}

func (d *decoder) Record(number int) format.Record {
	raw := d.chunk.Record(d.rows[number].at)
	text := bytes.ToValidUTF8(d.text.Decode(raw), []byte(string(utf8.RuneError)))
	return format.Record{Text: string(text), Raw: bytes.Clone(raw)}
}
