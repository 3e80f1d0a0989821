package postgres

import (
	"bytes"
	"errors"
	"math"
	"unicode/utf8"

	"github.com/piecewise-mft/piecewise/internal/table/merge/database"
	"github.com/piecewise-mft/piecewise/internal/table/parse"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

var errNUL = errors.New("has the character NUL, which PostgreSQL cannot hold in text")

// The days from 1970 of the first date and the last timestamp that PostgreSQL reads as we write them.
const (
	firstDay = -719_162
	lastDay  = math.MaxInt64/rows.MicrosPerDay - 1
)

// appendTime appends a date, a timestamp or the text of one as a column of times takes it. A time
// without an offset counts as UTC. It uses scratch.
func appendTime(c *database.Column, dst []byte, value *rows.Vector, slot int, scratch *rows.Vector) ([]byte, error) {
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
		return dst, c.InvalidError(original())
	}
	word := source.Words[at]
	if source.Kind == rows.Date {
		word = min(max(word, firstDay-1), lastDay+1) * rows.MicrosPerDay
	}
	if word < firstDay*rows.MicrosPerDay || word > lastDay*rows.MicrosPerDay {
		return dst, c.InvalidError(original())
	}
	unit := int64(math.Pow10(6 - c.FractionDigits))
	if c.Time.Kind == rows.Date {
		unit = rows.MicrosPerDay
	}
	if word%unit != 0 {
		return dst, c.AlteredError(original())
	}
	if c.Time.Kind == rows.Date {
		word /= rows.MicrosPerDay
	}
	scratch.Reset()
	scratch.Type = c.Time
	scratch.AppendWord(word)
	return scratch.AppendText(dst, 0), nil
}

var readTimestamp = parse.For(rows.Timestamp, parse.Notation{})

// fitText refuses a text that PostgreSQL cannot hold, or would cut.
func fitText(c *database.Column, text []byte) error {
	if bytes.IndexByte(text, 0) >= 0 {
		return parse.Explain(text, errNUL)
	}
	if c.Length > 0 && len(text) > c.Length && utf8.RuneCount(text) > c.Length {
		return c.AlteredError(text)
	}
	return nil
}
