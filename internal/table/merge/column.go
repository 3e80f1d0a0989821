package merge

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"unicode/utf8"

	"github.com/piecewise-mft/piecewise/internal/table/parse"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

// family groups the types of column that treat a value alike.
type family uint8

const (
	// otherFamily is left to the database to read from text.
	otherFamily family = iota
	textFamily
	binaryFamily
	booleanFamily
	integerFamily
	decimalFamily
	floatFamily
	timeFamily
	// numericFamily is SQLite's column that keeps a number as an integer or else as a float.
	numericFamily
)

// column is one of a table's columns, as the database describes it.
type column struct {
	name     string
	declared string // its type, for people
	staged   string // the type of its values on their way in
	family   family

	bits int // of an integer or a float
	// wholeDigits and fractionDigits bound a decimal. A time has only the second.
	wholeDigits, fractionDigits int
	time                        rows.Type
	length                      int  // the most characters of a text, or 0
	isStrict                    bool // SQLite lets nothing but its own type in
	// probe is an SQL condition that holds if the text v arrives as it is. Without one, no server is asked.
	probe string
}

// alters is the fault of a value that its column would change.
func (c column) alters(value []byte) error {
	return parse.Explain(value, fmt.Errorf("would not stay as it is in the table's column of type %s", c.declared))
}

func (c column) takesNo(value []byte) error {
	return parse.Explain(value, fmt.Errorf("is no value for the table's column of type %s", c.declared))
}

var (
	errLeadingZero = errors.New("would lose its leading zeros in the table's column of numbers; if they mean nothing, give the column a type in the schema")
	errNUL         = errors.New("has the character NUL, which PostgreSQL cannot hold in text")
)

// isBlank reports whether a value is null, or a text of blanks that stands for none outside a column of text.
func (c column) isBlank(value *rows.Vector, slot int) bool {
	if value.IsNull(slot) {
		return true
	}
	return value.Kind == rows.String && c.family != textFamily && c.family != binaryFamily && len(bytes.TrimSpace(value.Text(slot))) == 0
}

// fitNumber refuses a number that a column of numbers would round, cut or strip of its zeros.
func (c column) fitNumber(n number, text []byte) error {
	var fits bool
	switch c.family {
	case integerFamily:
		_, fits = n.integer(c.bits)
	case decimalFamily:
		fits = n.digits == "" || (-n.exponent <= c.fractionDigits && len(n.digits)+n.exponent <= c.wholeDigits)
	default:
		_, fits = n.float(c.bits)
	}
	if n.hasLeadingZero {
		return parse.Explain(text, errLeadingZero)
	}
	if !fits {
		return c.alters(text)
	}
	return nil
}

// The days from 1970 of the first date and the last timestamp that PostgreSQL reads as we write them.
const (
	firstDay = -719_162
	lastDay  = math.MaxInt64/rows.MicrosPerDay - 1
)

// appendTime appends a date, a timestamp or the text of one as a column of times takes it. A time
// without an offset counts as UTC. It uses scratch.
func (c column) appendTime(dst []byte, value *rows.Vector, slot int, scratch *rows.Vector) ([]byte, error) {
	original := func() []byte { return value.AppendText(nil, slot) }
	source := value
	at := slot
	if value.Kind == rows.String {
		text := bytes.TrimSpace(value.Text(slot))
		if string(text) == "infinity" || string(text) == "-infinity" {
			return append(dst, text...), nil
		}
		scratch.Reset()
		scratch.Type = rows.Type{Kind: rows.Timestamp}
		if err := readTimestamp(scratch, text); err != nil {
			return dst, parse.Explain(text, err)
		}
		source = scratch
		at = 0
	} else if value.Kind != rows.Date && value.Kind != rows.Timestamp {
		return dst, c.takesNo(original())
	}
	word := source.Words[at]
	if source.Kind == rows.Date {
		word = min(max(word, firstDay-1), lastDay+1) * rows.MicrosPerDay
	}
	if word < firstDay*rows.MicrosPerDay || word > lastDay*rows.MicrosPerDay {
		return dst, c.takesNo(original())
	}
	unit := int64(math.Pow10(6 - c.fractionDigits))
	if c.time.Kind == rows.Date {
		unit = rows.MicrosPerDay
	}
	if word%unit != 0 {
		return dst, c.alters(original())
	}
	if c.time.Kind == rows.Date {
		word /= rows.MicrosPerDay
	}
	scratch.Reset()
	scratch.Type = c.time
	scratch.AppendWord(word)
	return scratch.AppendText(dst, 0), nil
}

var readTimestamp = parse.For(rows.Timestamp, parse.Notation{})

// fitText refuses a text that PostgreSQL cannot hold, or would cut.
func (c column) fitText(text []byte) error {
	if bytes.IndexByte(text, 0) >= 0 {
		return parse.Explain(text, errNUL)
	}
	if c.length > 0 && len(text) > c.length && utf8.RuneCount(text) > c.length {
		return c.alters(text)
	}
	return nil
}
