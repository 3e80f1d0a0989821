package read

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/piecewise-mft/piecewise/internal/table/format/avrofile"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
	"github.com/piecewise-mft/piecewise/internal/table/unpack"
)

// Format is a kind of source file.
type Format string

// The formats.
const (
	Fixed   Format = "fixed"
	CSV     Format = "csv"
	Avro    Format = "avro"
	Parquet Format = "parquet"
)

// reader says how to recognize and open one kind of file.
type reader struct {
	name       Format
	magic      []string // what such a file may start with
	extensions []string
	isTyped    bool // the file gives its columns their types
	open       func(*File, *schema.Schema, Notes) (Source, error)
}

var formats = []reader{
	{name: Fixed, open: openFixed},
	{name: CSV, extensions: []string{".csv", ".tsv", ".psv"}, open: openCSV},
	{name: Avro, magic: []string{avrofile.Magic}, extensions: []string{".avro"}, isTyped: true, open: openAvro},
	{name: Parquet, magic: []string{"PAR1\x15"}, extensions: []string{".parquet"}, isTyped: true, open: openParquet},
}

// findFormat returns the first that fits, or one without a name.
func findFormat(fits func(reader) bool) reader {
	if at := slices.IndexFunc(formats, fits); at >= 0 {
		return formats[at]
	}
	return reader{}
}

func (name Format) lookUp() reader { return findFormat(func(f reader) bool { return f.name == name }) }

// IsTyped reports whether a file of this format gives its columns their types.
func (name Format) IsTyped() bool { return name.lookUp().isTyped }

// ParseFormat reads a format's name. None, or auto, gives the empty format.
func ParseFormat(typed string) (Format, error) {
	name := Format(strings.ToLower(typed))
	if name == "" || name == "auto" {
		return "", nil
	}
	if name.lookUp().name != "" {
		return name, nil
	}
	known := "auto"
	for _, f := range formats {
		known += ", " + string(f.name)
	}
	return "", fmt.Errorf("source-format: %q is none of %s", typed, known)
}

// File is a source's content, past any compression.
type File struct {
	// Format is empty for text that may be anything. The caller may set it before Open.
	Format       Format
	IsCompressed bool

	content  io.Reader
	spool    unpack.Spool
	unpacked *checksum
}

// checksum hashes and counts what has been decompressed.
type checksum struct {
	hash *xxhash.Digest
	size int64
}

func (c *checksum) Write(data []byte) (int, error) {
	c.size += int64(len(data))
	return c.hash.Write(data)
}

// Identify decompresses a file, and tells its format by its first bytes or else by its name.
func Identify(name string, content io.Reader, spool unpack.Spool) (*File, error) {
	plain, err := unpack.Open(BaseName(name), content, spool)
	if err != nil {
		return nil, refuseIfDamaged(err)
	}
	unpacked := &checksum{hash: xxhash.New()}
	if plain.WasPacked {
		plain.Reader = io.TeeReader(plain.Reader, unpacked)
	}
	buffered := bufio.NewReader(refusingReader{plain})
	head, _ := buffered.Peek(8) // the next read meets the error again
	byContent := findFormat(func(f reader) bool {
		return slices.ContainsFunc(f.magic, func(magic string) bool { return bytes.HasPrefix(head, []byte(magic)) })
	})
	byName := findFormat(func(f reader) bool { return slices.Contains(f.extensions, strings.ToLower(path.Ext(plain.Name))) })
	return &File{Format: cmp.Or(byContent.name, byName.name), IsCompressed: plain.WasPacked, content: buffered, spool: spool, unpacked: unpacked}, nil
}

// UnpackedSum reads a compressed file to its end, and returns the xxHash of all that it holds.
func (f *File) UnpackedSum() (uint64, error) {
	_, err := io.Copy(io.Discard, f.content)
	return f.unpacked.hash.Sum64(), err
}

// UnpackedSize counts the bytes that have been decompressed so far.
func (f *File) UnpackedSize() int64 { return f.unpacked.size }

// Open reads the header. Text of no known format is fixed-width or CSV as the schema suggests.
func (f *File) Open(s *schema.Schema, note Notes) (Source, error) {
	switch {
	case f.Format == "" && s.Positioned():
		f.Format = Fixed
	case f.Format == "" && describesCSV(s):
		f.Format = CSV
	case f.Format == "" || (f.Format == Fixed && !s.Positioned()):
		return nil, rows.Refusef("it is not CSV, Avro or Parquet, so it needs a --schema with starts and widths (piecewise schema detect proposes one); if it is CSV, add --source-format csv")
	case f.Format.IsTyped() && picksOrRenames(s):
		return nil, rows.Refusef("it is a file of the format %s, but the schema's where, trailer-rows, field and from-header are for fixed-width and CSV files", f.Format)
	}
	return f.Format.lookUp().open(f, s, note)
}

func describesCSV(s *schema.Schema) bool {
	return len(s.InRows()) > 0 || s.Delimiter != "" || s.Quote != "" || s.Escape != ""
}

func picksOrRenames(s *schema.Schema) bool {
	renames := func(c schema.Column) bool { return c.FromHeader != "" || c.FieldNumber > 0 }
	return s.Where != nil || s.TrailerRows > 0 || slices.ContainsFunc(s.Columns, renames)
}

// refusingReader makes a refusal of what cannot be decompressed.
type refusingReader struct{ io.Reader }

func (r refusingReader) Read(buffer []byte) (int, error) {
	count, err := r.Reader.Read(buffer)
	return count, refuseIfDamaged(err)
}

func refuseIfDamaged(err error) error {
	if unpack.IsFault(err) {
		return rows.Refusef("%w", err)
	}
	return err
}
