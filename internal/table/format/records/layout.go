package records

import (
	"bytes"
	"fmt"
	"unicode/utf8"

	"github.com/piecewise-mft/piecewise/internal/table/format"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
)

// Layout is how a text's records hold their values: in fixed positions, or between delimiters.
type Layout interface {
	// Inspect sees every chunk, in order and before it is parsed.
	Inspect(*Chunk) error
	// NewParser returns a parser for one goroutine.
	NewParser() Parser
	// CheckPlace refuses a place that this layout cannot have, such as a start and a width in a CSV file.
	CheckPlace(schema.Column) error
	// Finish judges the file as a whole, and counts its lines up to the end of the header.
	Finish() (linesBefore int64, err error)
}

// Parser reads the values of records.
type Parser interface {
	// Parse adds a value to each column for each record.
	Parse(*Chunk, *rows.Batch)
	// NewValueReader returns the reader for a column's place and type.
	NewValueReader(schema.Column) ValueReader
	// Show returns a record for the rejects file.
	Show(record []byte) format.Record
}

// ValueReader adds the value at one place of a record.
type ValueReader func(into *rows.Vector, record []byte) error

// EndOfFile is the Ctrl-Z that DOS programs put last.
const EndOfFile = 0x1A

// Show returns a record in UTF-8 for the rejects file, with its bytes if they are not valid.
func Show(raw []byte) format.Record {
	if utf8.Valid(raw) {
		return format.Record{Text: string(raw)}
	}
	return format.Record{Text: string(bytes.ToValidUTF8(raw, []byte("?"))), Raw: bytes.Clone(raw)}
}

// IsValid reports whether text is UTF-8 and, if it was decoded with losses, has none of those.
func IsValid(text []byte, isLossy bool) bool {
	return utf8.Valid(text) && (!isLossy || !bytes.Contains(text, []byte(string(utf8.RuneError))))
}

// Counted spells a count with its noun, for a note.
func Counted(count int64, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", count, noun)
}
