package database

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/piecewise-mft/piecewise/internal/table/parse"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

// Family groups the types of column that treat a value alike.
type Family uint8

// The families.
const (
	// OtherFamily is left to the database to read from text.
	OtherFamily Family = iota
	TextFamily
	BinaryFamily
	BooleanFamily
	IntegerFamily
	DecimalFamily
	FloatFamily
	TimeFamily
	// NumericFamily is SQLite's column that keeps a number as an integer or else as a float.
	NumericFamily
)

// Column is one of a table's columns, as the database describes it.
type Column struct {
	Name     string
	Declared string // its type, for people
	Staged   string // the type of its values on their way in
	Family   Family

	Bits int // of an integer or a float
	// WholeDigits and FractionDigits bound a decimal. A time has only the second.
	WholeDigits, FractionDigits int
	Time                        rows.Type
	Length                      int  // the most characters of a text, or 0
	IsPadded                    bool // blanks at the end of a text mean nothing
	IsStrict                    bool // SQLite lets nothing but its own type in
	// Probe is an SQL condition that holds if the text v arrives as it is. Without one, no server is asked.
	Probe string
}

// AlteredError is the fault of a value that its column would change.
func (c *Column) AlteredError(value []byte) error {
	return parse.Explain(value, fmt.Errorf("would not stay as it is in the table's column of type %s", c.Declared))
}

// InvalidError is the fault of a value that its column cannot hold.
func (c *Column) InvalidError(value []byte) error {
	return parse.Explain(value, fmt.Errorf("is no value for the table's column of type %s", c.Declared))
}

var errLeadingZero = errors.New("would lose its leading zeros in the table's column of numbers; if they mean nothing, give the column a type in the schema")

// isBlank reports whether a value is null, or a text of blanks that stands for none outside a column of text.
func (c *Column) isBlank(value *rows.Vector, slot int) bool {
	if value.IsNull(slot) {
		return true
	}
	keepsBlanks := c.Family == TextFamily || c.Family == BinaryFamily
	return value.Kind == rows.String && !keepsBlanks && len(bytes.TrimSpace(value.Text(slot))) == 0
}

// FitNumber refuses a number that a column of numbers would round, cut or strip of its zeros.
func (c *Column) FitNumber(n Number, text []byte) error {
	var fits bool
	switch c.Family {
	case IntegerFamily:
		_, fits = n.Integer(c.Bits)
	case DecimalFamily:
		fits = n.digits == "" || (-n.exponent <= c.FractionDigits && len(n.digits)+n.exponent <= c.WholeDigits)
	default:
		_, fits = n.Float(c.Bits)
	}
	if n.HasLeadingZero {
		return parse.Explain(text, errLeadingZero)
	}
	if !fits {
		return c.AlteredError(text)
	}
	return nil
}
