package avro

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/piecewise-mft/piecewise/internal/table/format/avro/avrofile"
	"github.com/piecewise-mft/piecewise/internal/table/format/typed"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

// jsonWriter writes values as people read them: a union as what it holds, and a logical type as its text.
// It keeps its memory from value to value.
type jsonWriter struct {
	text []byte
	// The members of the records and maps that are open, the innermost last.
	fields  []avrofile.Cursor
	entries []avrofile.Entry

	leaf   *rows.Vector
	orders map[*avrofile.Type][]int
}

func newJSONWriter() *jsonWriter {
	return &jsonWriter{leaf: rows.NewVector(rows.Type{}), orders: map[*avrofile.Type][]int{}}
}

func (w *jsonWriter) write(t *avrofile.Type, cursor *avrofile.Cursor) error {
	switch t.Kind {
	case avrofile.Union:
		branch := cursor.Branch(t)
		if branch < 0 {
			w.text = append(w.text, "null"...)
			return nil
		}
		return w.write(t.Branches[branch], cursor)
	case avrofile.Record:
		return w.writeRecord(t, cursor)
	case avrofile.Map:
		return w.writeMap(t, cursor)
	case avrofile.Array:
		return w.writeArray(t, cursor)
	}
	return w.writeLeaf(t, cursor)
}

// byName sorts a record's fields, so that equal values have equal text whichever schema wrote them.
func (w *jsonWriter) byName(t *avrofile.Type) []int {
	if order, isKnown := w.orders[t]; isKnown {
		return order
	}
	order := make([]int, len(t.Fields))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int { return strings.Compare(t.Fields[a].Name, t.Fields[b].Name) })
	w.orders[t] = order
	return order
}

func (w *jsonWriter) writeRecord(t *avrofile.Type, cursor *avrofile.Cursor) error {
	first := len(w.fields)
	defer func() { w.fields = w.fields[:first] }()
	for _, field := range t.Fields {
		w.fields = append(w.fields, *cursor)
		cursor.Skip(field.Type)
	}
	w.text = append(w.text, '{')
	for i, at := range w.byName(t) {
		if err := w.writeMember(i, []byte(t.Fields[at].Name), t.Fields[at].Type, &w.fields[first+at]); err != nil {
			return err
		}
	}
	w.text = append(w.text, '}')
	return nil
}

func (w *jsonWriter) writeMap(t *avrofile.Type, cursor *avrofile.Cursor) error {
	first := len(w.entries)
	defer func() { w.entries = w.entries[:first] }()
	w.entries = cursor.AppendEntries(w.entries, t)
	w.text = append(w.text, '{')
	for i := range len(w.entries) - first {
		entry := &w.entries[first+i]
		if !utf8.Valid(entry.Key) {
			return fmt.Errorf("has the key %.80q, which is not UTF-8", entry.Key)
		}
		if err := w.writeMember(i, entry.Key, t.Element, &entry.Value); err != nil {
			return err
		}
	}
	w.text = append(w.text, '}')
	return nil
}

func (w *jsonWriter) writeMember(position int, key []byte, t *avrofile.Type, cursor *avrofile.Cursor) error {
	if position > 0 {
		w.text = append(w.text, ',')
	}
	w.text = append(rows.AppendJSONString(w.text, key), ':')
	return w.write(t, cursor)
}

func (w *jsonWriter) writeArray(t *avrofile.Type, cursor *avrofile.Cursor) error {
	w.text = append(w.text, '[')
	start := len(w.text)
	for count := cursor.Items(); count > 0; count = cursor.Items() {
		for range count {
			if len(w.text) > start {
				w.text = append(w.text, ',')
			}
			if err := w.write(t.Element, cursor); err != nil {
				return err
			}
		}
	}
	w.text = append(w.text, ']')
	return nil
}

func (w *jsonWriter) writeLeaf(t *avrofile.Type, cursor *avrofile.Cursor) error {
	if t.Logical == avrofile.Timestamp || t.Logical == avrofile.LocalTimestamp { // here nanoseconds can stay
		layout := time.RFC3339Nano
		if t.Logical == avrofile.LocalTimestamp {
			layout = strings.TrimSuffix(layout, "Z07:00")
		}
		w.text = append(typed.SinceEpoch(cursor.Int(), t.Unit).AppendFormat(append(w.text, '"'), layout), '"')
		return nil
	}
	w.leaf.Reset()
	w.leaf.Type = columnType(t)
	if err := appendLeaf(w.leaf, t, cursor); err != nil {
		return err
	}
	if t.Logical == avrofile.Decimal || t.Logical == avrofile.BigDecimal { // a number, even if no column holds it
		w.text = w.leaf.AppendText(w.text, 0)
	} else {
		w.text = w.leaf.AppendJSON(w.text, 0)
	}
	return nil
}
