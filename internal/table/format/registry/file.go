package registry

import (
	"bufio"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/piecewise-mft/piecewise/internal/table/format"
	"github.com/piecewise-mft/piecewise/internal/table/format/mainframe"
	"github.com/piecewise-mft/piecewise/internal/table/format/orc"
	"github.com/piecewise-mft/piecewise/internal/table/format/orc/orcfile"
	"github.com/piecewise-mft/piecewise/internal/table/frompath"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
	"github.com/piecewise-mft/piecewise/internal/table/unpack"
)

// longestMagic is as much of a file as is needed to recognize it.
const longestMagic = 8

// File is a source that is being read.
type File struct {
	format.Input
	// Format is nil for text that may be anything. The caller may set it before Open.
	Format       *format.Format
	IsCompressed bool

	head     string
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
	plain, err := unpack.Open(frompath.BaseName(name), content, spool)
	if err != nil {
		return nil, err
	}
	file := &File{IsCompressed: plain.WasPacked, unpacked: &checksum{hash: xxhash.New()}}
	if plain.WasPacked {
		plain.Reader = io.TeeReader(plain.Reader, file.unpacked)
	}
	buffered := bufio.NewReader(plain)
	file.Input = format.Input{Reader: buffered, Spool: spool}
	head, _ := buffered.Peek(longestMagic) // the next read meets the error again
	file.head = string(head)
	file.Format = recognize(file.head, strings.ToLower(path.Ext(plain.Name)))
	return file, nil
}

func recognize(head, extension string) *format.Format {
	byContent := first(func(f *format.Format) bool { return f.Magic != "" && strings.HasPrefix(head, f.Magic) })
	if byContent != nil {
		return byContent
	}
	return first(func(f *format.Format) bool { return slices.Contains(f.Extensions, extension) })
}

// UnpackedSum reads a compressed file to its end, and returns the xxHash of all that it holds.
func (f *File) UnpackedSum() (uint64, error) {
	_, err := io.Copy(io.Discard, f.Reader)
	return f.unpacked.hash.Sum64(), err
}

// UnpackedSize counts the bytes that have been decompressed so far.
func (f *File) UnpackedSize() int64 { return f.unpacked.size }

// Open reads the header. A file whose format is not known yet gets the one that the schema describes.
func (f *File) Open(s *schema.Schema, note format.NoteFunc) (format.Source, error) {
	if s.HasPictures() {
		f.Format = mainframe.Format
	}
	if f.Format == nil {
		f.Format = first(func(f *format.Format) bool { return f.Suits != nil && f.Suits(s) })
	}
	// Hive's files have no extension. Text may start like them, so this comes last.
	if f.Format == nil && strings.HasPrefix(f.head, orcfile.Magic) {
		f.Format = orc.Format
	}
	if f.Format == nil || (f.Format.NeedsPositions && !s.Positioned()) {
		return nil, rows.Refusef("it is not %s, so it needs a --schema with starts and widths (piecewise schema detect proposes one); "+
			"if it is CSV, add --source-format csv", recognizable())
	}
	if f.Format.IsTyped && picksOrRenames(s) {
		return nil, rows.Refusef("it is a file of the format %s, but the schema's where, trailer-rows, field and from-header "+
			"are for fixed-width and CSV files", f.Format.Name)
	}
	return f.Format.Open(f.Input, s, note)
}

// recognizable lists the formats that a file's name can show, as in "CSV, Avro or Parquet".
func recognizable() string {
	var titles []string
	for _, f := range all {
		if len(f.Extensions) > 0 {
			titles = append(titles, f.Title)
		}
	}
	last := len(titles) - 1
	return strings.Join(titles[:last], ", ") + " or " + titles[last]
}

func picksOrRenames(s *schema.Schema) bool {
	renames := func(c schema.Column) bool { return c.FromHeader != "" || c.FieldNumber > 0 }
	return s.Where != nil || s.TrailerRows > 0 || slices.ContainsFunc(s.Columns, renames)
}
