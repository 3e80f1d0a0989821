package schema

import (
	"encoding/hex"
	"errors"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/piecewise-mft/piecewise/internal/table/picture"
	"github.com/piecewise-mft/piecewise/internal/text/descriptor"
)

// Words that the keys of a mainframe file take.
const (
	// Lines is the record-format of records that end as lines do. Package descriptor has the others.
	Lines = "lines"
	// RawBytes is the type of a column that has a field's bytes as they are.
	RawBytes = "binary"

	HexFloats, IEEEFloats   = "hex", "ieee"
	BigEndian, LittleEndian = "big-endian", "little-endian"
	IBM, GnuCOBOL           = "ibm", "gnucobol"
)

// MainframeEncoding is that of a file with pictures, unless another is given.
const MainframeEncoding = "IBM037"

const (
	// maxOuterBytes bounds a header or a trailer that is no record.
	maxOuterBytes = 64 << 10
	maxTypes      = 200
)

// Mainframe has a schema's keys for the files that COBOL programs write.
type Mainframe struct {
	RecordFormat, RecordDescriptor string
	HeaderBytes, TrailerBytes      int
	HeaderCount                    *Total
	RecordTypes                    []RecordType

	Floats, ByteOrder, BinarySpaces string
	// FullOccurs says that a list takes the room of its most entries, however few it has.
	FullOccurs bool
	// Compiler is only for a copybook, whose fields it gives their sizes.
	Compiler string
}

// RecordType is one kind of record in a file that has several.
type RecordType struct {
	Name      string
	Where     *Condition // nil for every record that no earlier type has taken
	IsSkipped bool
	Columns   []Column
	// Length is the most bytes that its records have if they vary, or 0 for the schema's record-length.
	Length int
	// Use names the 01 level and the REDEFINES branches of a copybook, which then gives the Columns.
	Use []string
	// These are for a table of the type's own.
	Key         []string
	PartitionBy string
}

// Cobol has a column's keys for a field of a COBOL record.
//
// Starts are those of a record whose lists are full. Within an Entry they count from its start.
type Cobol struct {
	picture.Clauses
	// Stored is what the clauses mean, once the schema is checked.
	Stored *picture.Field

	// Occurs makes the column a list, and its Width that of one entry.
	Occurs int
	// DependingOn names the earlier column that counts the list's entries.
	DependingOn string
	// Entry has the columns of a list of groups.
	Entry []Column
	// IsFiller leaves the column out of the table.
	IsFiller bool
	// Branches are several ways to read the same bytes. A column that has them has nothing else.
	Branches [][]Column
}

func (m *Mainframe) keys(lists *columnLists) map[string]setter {
	return map[string]setter{
		"record-format":     word(&m.RecordFormat),
		"record-descriptor": word(&m.RecordDescriptor),
		"header-bytes":      number(&m.HeaderBytes, 0, maxOuterBytes),
		"trailer-bytes":     number(&m.TrailerBytes, 0, maxOuterBytes),
		"header-count":      total(&m.HeaderCount),
		"floats":            word(&m.Floats),
		"byte-order":        word(&m.ByteOrder),
		"binary-spaces":     word(&m.BinarySpaces),
		"full-occurs":       boolean(&m.FullOccurs),
		"compiler":          word(&m.Compiler),
		"record-types":      listOf(&m.RecordTypes, func(t *RecordType) map[string]setter { return t.keys(lists) }),
	}
}

func (t *RecordType) keys(lists *columnLists) map[string]setter {
	return map[string]setter{
		"name":          text(&t.Name),
		"where":         condition(&t.Where),
		"use":           texts(&t.Use),
		"record-length": number(&t.Length, 1, MaxRecord),
		"skip":          boolean(&t.IsSkipped),
		"key":           texts(&t.Key),
		"partition-by":  text(&t.PartitionBy),
		"columns":       lists.into(&t.Columns),
	}
}

func (c *Cobol) keys(lists *columnLists) map[string]setter {
	return map[string]setter{
		"occurs":       number(&c.Occurs, 1, MaxRecord),
		"depending-on": text(&c.DependingOn),
		"filler":       boolean(&c.IsFiller),
		"columns":      lists.into(&c.Entry),
		"branches":     listOf(&c.Branches, func(branch *[]Column) map[string]setter { return map[string]setter{"columns": lists.into(branch)} }),
	}
}

// listOf reads a list whose items have keys.
func listOf[Item any](target *[]Item, keysOf func(*Item) map[string]setter) setter {
	return func(list *yaml.Node) error {
		if list.Kind != yaml.SequenceNode {
			return errors.New("must be a list, each of whose entries starts with a dash")
		}
		*target = make([]Item, len(list.Content))
		for i, node := range list.Content {
			if err := decodeMap(node, keysOf(&(*target)[i])); err != nil {
				return &placedError{err}
			}
		}
		return nil
	}
}

// HasPictures reports whether the schema describes records as COBOL does.
func (s *Schema) HasPictures() bool {
	isCobol := func(c Column) bool {
		return c.Clauses != picture.Clauses{} || c.Occurs+len(c.Entry)+len(c.Branches) > 0
	}
	return len(s.RecordTypes) > 0 || slices.ContainsFunc(s.Columns, isCobol)
}

// Framing returns the record-format and the record-descriptor of a schema that is checked.
func (s *Schema) Framing() descriptor.Framing {
	kind, _ := descriptor.ParseKind(s.RecordDescriptor)
	return descriptor.Framing{Format: descriptor.Format(s.RecordFormat), Kind: kind}
}

// Types returns the record types of a schema with pictures. One that states none has one without a name.
func (s *Schema) Types() []RecordType {
	if len(s.RecordTypes) > 0 {
		return s.RecordTypes
	}
	return []RecordType{{Columns: slices.DeleteFunc(slices.Clone(s.Columns), func(c Column) bool { return c.FromFilename != nil })}}
}

// OfType returns the schema for a table that has only the records of one type.
func (s *Schema) OfType(t RecordType) *Schema {
	one := *s
	one.RecordTypes = []RecordType{t}
	one.TrailerSum = nil // it is of the whole file, and its column may be another type's
	return &one
}

// Flatten returns the columns that a table gets: those of all branches, and no fillers.
func Flatten(columns []Column) (flat []Column) {
	for _, c := range columns {
		for _, branch := range c.Branches {
			flat = append(flat, Flatten(branch)...)
		}
		if len(c.Branches) == 0 && !c.IsFiller {
			flat = append(flat, c)
		}
	}
	return flat
}

// columnsOfAllTypes has each name once.
func (s *Schema) columnsOfAllTypes() (all []Column) {
	seen := map[string]bool{}
	for _, t := range s.Types() {
		for _, c := range Flatten(t.Columns) {
			if !seen[c.Name] {
				all = append(all, c)
			}
			seen[c.Name] = true
		}
	}
	return all
}

// EndOf returns the position after some columns, if their lists are full.
func EndOf(columns []Column) (end int) {
	for _, c := range columns {
		end = max(end, c.End())
		for _, branch := range c.Branches {
			end = max(end, EndOf(branch))
		}
	}
	return end
}

// Varies reports whether the column takes more bytes in some records than in others.
func (c Column) Varies() bool {
	inBranch := func(branch []Column) bool { return slices.ContainsFunc(branch, Column.Varies) }
	return c.DependingOn != "" || inBranch(c.Entry) || slices.ContainsFunc(c.Branches, inBranch)
}

var hexValue = regexp.MustCompile(`^[Xx]'((?:[0-9A-Fa-f]{2})+)'$`)

// BytesOf reads a value such as X'FF' in the is or the null-if of a column with
// a picture, and returns nil for another. One byte fills the column.
func (c Column) BytesOf(value string) []byte {
	match := hexValue.FindStringSubmatch(value)
	if match == nil {
		return nil
	}
	digits := match[1]
	if len(digits) == 2 {
		digits = strings.Repeat(digits, c.Width)
	}
	raw, _ := hex.DecodeString(digits) // the pattern has checked it
	return raw
}

// PlainNumber matches a number in a schema, or in a field of text.
var PlainNumber = regexp.MustCompile(`^[-+]?(\d{1,80}\.?|\d{0,80}\.\d{1,80})$`)
