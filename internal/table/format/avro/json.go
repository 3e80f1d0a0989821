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

// appendJSON writes a value as people read it: a union as what it holds, and a logical type as its text.
func appendJSON(dst []byte, value avrofile.Value) ([]byte, error) {
	switch value.Type.Kind {
	case avrofile.Union:
		held, branch := value.Branch()
		if branch < 0 {
			return append(dst, "null"...), nil
		}
		return appendJSON(dst, held)
	case avrofile.Record:
		return appendObject(dst, fieldsByName(value))
	case avrofile.Map:
		return appendObject(dst, value.Entries())
	case avrofile.Array:
		return appendArray(dst, value)
	}
	return appendLeafJSON(dst, value)
}

type memberSeq = func(yield func(string, avrofile.Value) bool)

// fieldsByName sorts a record's fields, so that equal values have equal text whichever schema wrote them.
func fieldsByName(record avrofile.Value) memberSeq {
	fields := record.Type.Fields
	order := make([]int, len(fields))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int { return strings.Compare(fields[a].Name, fields[b].Name) })
	return func(yield func(string, avrofile.Value) bool) {
		for _, i := range order {
			if !yield(fields[i].Name, record.Field(i)) {
				return
			}
		}
	}
}

func appendObject(dst []byte, members memberSeq) (_ []byte, err error) {
	dst = append(dst, '{')
	start := len(dst)
	for key, member := range members {
		if !utf8.ValidString(key) {
			return nil, fmt.Errorf("has the key %.80q, which is not UTF-8", key)
		}
		if len(dst) > start {
			dst = append(dst, ',')
		}
		dst = append(rows.AppendJSONString(dst, []byte(key)), ':')
		if dst, err = appendJSON(dst, member); err != nil {
			return nil, err
		}
	}
	return append(dst, '}'), nil
}

func appendArray(dst []byte, array avrofile.Value) (_ []byte, err error) {
	dst = append(dst, '[')
	for i := range array.Len() {
		if i > 0 {
			dst = append(dst, ',')
		}
		if dst, err = appendJSON(dst, array.Item(i)); err != nil {
			return nil, err
		}
	}
	return append(dst, ']'), nil
}

func appendLeafJSON(dst []byte, value avrofile.Value) ([]byte, error) {
	t := value.Type
	if t.Logical == avrofile.Timestamp || t.Logical == avrofile.LocalTimestamp { // here nanoseconds can stay
		layout := time.RFC3339Nano
		if t.Logical == avrofile.LocalTimestamp {
			layout = strings.TrimSuffix(layout, "Z07:00")
		}
		return append(typed.SinceEpoch(value.Int(), t.Unit).AppendFormat(append(dst, '"'), layout), '"'), nil
	}
	leaf := rows.NewVector(columnType(t))
	if err := appendLeaf(leaf, value); err != nil {
		return nil, err
	}
	if t.Logical == avrofile.Decimal || t.Logical == avrofile.BigDecimal { // a number, even if no column holds it
		return leaf.AppendText(dst, 0), nil
	}
	return leaf.AppendJSON(dst, 0), nil
}
