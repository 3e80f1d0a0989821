// Package format is the contract between a table and the kinds of file that it reads and writes.
//
// Each format has a folder here, with its reader and its writer, and exports one Format.
// Package registry lists them, so a new format is one folder and one line there. Beside
// them lies what they share: records for formats of text, typed for those that bring
// their own types, and formattest for their tests.
package format

import (
	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
)

// Format is a kind of file.
type Format struct {
	// Name is how settings spell it, and the extension of the files that are written in it.
	Name string
	// Title is how messages spell it.
	Title string

	// Open reads a file's header. It is nil for a format that is only written.
	Open func(Input, *schema.Schema, NoteFunc) (Source, error)
	// A file is recognized by Magic, which it may start with, or else by one of Extensions.
	// If neither fits, Suits is asked whether the schema describes this format. It may be nil.
	Magic      string
	Extensions []string
	Suits      func(*schema.Schema) bool
	// IsTyped says that a file gives its columns their types.
	IsTyped bool
	// NeedsPositions says that a file can be read only by a schema with starts and widths.
	NeedsPositions bool

	// NewCodec prepares to write some columns. It is nil for a format that is only read.
	NewCodec func(rows.Fields, WriteOptions) (*Codec, error)
	// GuardsFormulas says that spreadsheets open the files, so that WriteOptions.GuardFormulas applies.
	GuardsFormulas bool
	// OmitsPartitionColumn says that in the Hive layout, the column that names the folders is
	// left out of the files. pyarrow refuses a Parquet table that has it in both.
	OmitsPartitionColumn bool
}
