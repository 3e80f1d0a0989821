// Package copybook reads the COBOL description of a file's records, and makes a schema of it.
//
// Lines become tokens, tokens entries, and entries a tree of items, each with its position
// and size. The schema's record types then pick the items that become columns.
package copybook

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"regexp"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/table/schema"
	"github.com/piecewise-mft/piecewise/internal/text/textfile"
)

const maxFileSize = 4 << 20

// Options are the settings that describe a source's records. Any may be empty.
type Options struct {
	Copybook, Schema string // paths
	// These take the place of the schema's keys.
	Encoding, RecordFormat, RecordDescriptor string
}

// LoadSchema returns the checked schema that some settings amount to. If there is
// both a copybook and a schema, the first gives the columns and the second all else.
func LoadSchema(o Options) (*schema.Schema, error) {
	return schema.Load(o.Schema, func(s *schema.Schema) error {
		s.Encoding = cmp.Or(o.Encoding, s.Encoding)
		s.RecordFormat = cmp.Or(o.RecordFormat, s.RecordFormat)
		s.RecordDescriptor = cmp.Or(o.RecordDescriptor, s.RecordDescriptor)
		if o.Copybook == "" {
			return nil
		}
		text, err := readFile(o.Copybook)
		if err == nil {
			err = Apply(text, s)
		}
		if err != nil {
			return fmt.Errorf("copybook %s: %w", o.Copybook, err)
		}
		return nil
	})
}

func readFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", errors.Unwrap(err) // the caller names the path
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(textfile.NewReader(file), maxFileSize+1))
	if len(text) > maxFileSize {
		return "", errors.New("it is over 4 MiB; is this the data file?")
	}
	return string(text), err
}

// Apply gives a schema the columns of a copybook, and the positions of the fields that
// the schema's other keys name. The schema is yet to be checked.
func Apply(text string, s *schema.Schema) error {
	if s.Compiler != "" && s.Compiler != schema.IBM && s.Compiler != schema.GnuCOBOL {
		return fmt.Errorf("compiler: %q is neither ibm nor gnucobol", s.Compiler)
	}
	entries, err := readEntries(text)
	if err != nil {
		return err
	}
	b, err := newBook(entries, s)
	if err != nil {
		return err
	}
	s.Compiler = ""
	return b.fill(s)
}

var (
	lineEnds        = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\u0085", "\n", "\x1a", "")
	formatDirective = regexp.MustCompile(`(?im)^.{0,6}\s*(?:>>\s*SOURCE(?:\s+FORMAT)?(?:\s+IS)?\s+|\$\s*SET\s+SOURCEFORMAT\W+)(FREE|FIXED|VARIABLE)`)
	formatNames     = map[string]sourceFormat{"FREE": free, "FIXED": fixed, "VARIABLE": fixedWidth}
)

// readEntries reads a copybook in the format that it names, or else in the one that makes sense of it.
func readEntries(text string) ([]entry, error) {
	const ebcdicPicture = "\x40\xd7\xc9\xc3" // " PIC"
	if strings.Contains(text, ebcdicPicture) {
		return nil, errors.New("it is in EBCDIC; transfer the copybook as text, and only the data in binary")
	}
	text = lineEnds.Replace(text)
	if match := formatDirective.FindStringSubmatch(text); match != nil {
		return readAs(text, formatNames[strings.ToUpper(match[1])])
	}
	asFree, errFree := readAs(text, free)
	// What stands after column 72 is code if it makes sense as that, which sequence numbers never do.
	asFixed, errFixed := readAs(text, fixedWidth)
	if errFixed != nil {
		asFixed, errFixed = readAs(text, fixed)
	}
	switch {
	case errFree == nil && errFixed == nil && len(asFixed) > 0 && !reflect.DeepEqual(asFree, asFixed):
		return nil, errorAt(firstDifference(asFree, asFixed), "it depends on whether only columns 8 to 72 count; "+
			"start the copybook with the line >>SOURCE FORMAT FIXED if so, and else with >>SOURCE FORMAT FREE")
	case errFree == nil:
		return asFree, nil
	case errFixed == nil && len(asFixed) > 0:
		return asFixed, nil
	}
	if lineOf(errFixed) > lineOf(errFree) || (errFixed != nil && hasSequenceNumbers.MatchString(text)) {
		return nil, errFixed
	}
	return nil, errFree
}

var hasSequenceNumbers = regexp.MustCompile(`^\d{6}`)

func readAs(text string, format sourceFormat) ([]entry, error) {
	tokens, err := scan(text, format)
	if err != nil {
		return nil, err
	}
	return parseEntries(tokens)
}

// lineOf returns 0 for an error without a line.
func lineOf(err error) int {
	if placed, is := errors.AsType[*lineError](err); is {
		return placed.line
	}
	return 0
}

// firstDifference returns the line from which two readings differ.
func firstDifference(a, b []entry) int {
	for len(a) > 0 && len(b) > 0 && reflect.DeepEqual(a[0], b[0]) {
		a = a[1:]
		b = b[1:]
	}
	switch {
	case len(a) == 0:
		return b[0].line
	case len(b) == 0:
		return a[0].line
	}
	return min(a[0].line, b[0].line)
}
