// Package parse turns the text of one field into a typed value.
package parse

import (
	"bytes"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/text/datepattern"
)

// Func appends the value of text, which is trimmed and not empty. On an error,
// which reads well after the text, it appends nothing.
type Func func(column *rows.Vector, text []byte) error

// Notation says how values are written.
type Notation struct {
	Pattern      *datepattern.Pattern // of a date or timestamp; nil for the forms that have one meaning
	DecimalComma bool
	ImpliedPoint bool // a decimal without a point has its last digits behind one
	Zoned        bool // a decimal's sign is punched over a digit
	EBCDIC       bool // the text was decoded from it
}

// For returns the parser for a kind.
func For(kind rows.Kind, notation Notation) Func {
	switch kind {
	case rows.Integer:
		return notation.integer
	case rows.Decimal:
		if notation.Zoned {
			return notation.zoned
		}
		return notation.decimal
	case rows.Float:
		return notation.float
	case rows.Boolean:
		return boolean
	case rows.Date, rows.Timestamp:
		if notation.Pattern != nil {
			return timeByPattern(notation.Pattern)
		}
		return standardTime
	default:
		return Text
	}
}

// ErrEncoding says that a field's bytes are no text.
var ErrEncoding = errors.New("is not valid in the file's encoding; set the right encoding")

// Text is the Func for a String.
func Text(column *rows.Vector, value []byte) error {
	if !utf8.Valid(value) {
		return ErrEncoding
	}
	column.AppendBytes(value)
	return nil
}

var errBoolean = errors.New("is not a boolean (true, false, t, f, yes, no, y, n, 1 or 0)")

func boolean(column *rows.Vector, value []byte) error {
	var lower [5]byte
	if len(value) > len(lower) {
		return errBoolean
	}
	for i, b := range value {
		lower[i] = b
		if 'A' <= b && b <= 'Z' {
			lower[i] += 'a' - 'A'
		}
	}
	switch string(lower[:len(value)]) {
	case "true", "t", "yes", "y", "1":
		column.AppendBool(true)
	case "false", "f", "no", "n", "0":
		column.AppendBool(false)
	default:
		return errBoolean
	}
	return nil
}

// Explain puts the text, or its start, before a parser's error.
func Explain(value []byte, err error) error {
	const most = 80
	if len(value) > most {
		value = append(bytes.ToValidUTF8(value[:most], nil), "..."...)
	}
	return fmt.Errorf("%q %w", value, err)
}
