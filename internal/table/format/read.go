package format

import (
	"io"

	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/table/unpack"
)

// Input is a file's content, past any compression.
type Input struct {
	io.Reader
	// Spool copies a stream to where it can be read at any offset, for a format that starts at a file's end.
	Spool unpack.Spool
}

// Source is an open file whose columns are known.
type Source interface {
	Fields() rows.Fields
	// NewDecoder returns one of the decoders that share the source's rows.
	NewDecoder(rows.Size) Decoder
	// Finish judges the file as a whole, once all of its rows are decoded.
	Finish() error
}

// HeaderGuesser is a Source that may have to guess whether its first line has the columns' names.
type HeaderGuesser interface {
	// GuessesHeader reports whether that line was taken for the names without any sign that it has them.
	GuessesHeader() bool
}

// Decoder fills the varying columns of a batch, in two steps.
type Decoder interface {
	// Take claims the next rows, or returns io.EOF. Only one decoder may be in it at a time.
	Take(*rows.Batch) error
	// Decode does the rest of the work, beside other decoders. It may find no row to load.
	Decode(*rows.Batch)
	// Record returns a row as the source has it, if it is text.
	Record(row int) Record
}

// Record is a source's row, for the rejects file.
type Record struct {
	Text string
	Raw  []byte // set if Text does not tell every byte
}
