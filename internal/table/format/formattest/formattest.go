// Package formattest reads small files as a table would, for the tests of formats.
package formattest

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/table/format"
	"github.com/piecewise-mft/piecewise/internal/table/format/registry"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
	"github.com/piecewise-mft/piecewise/internal/table/unpack"
)

// Example is a schema, a file's content, and the Outcome, in which … stands for any text.
type Example [3]string

func (e Example) parts() (schemaText, content, want string) { return e[0], e[1], e[2] }

// Check reads each example as a file of some name.
func Check(t *testing.T, fileName string, examples map[string]Example) {
	t.Helper()
	for name, e := range examples {
		schemaText, content, want := e.parts()
		pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta(want), "…", ".*") + "$"
		if got := Outcome(t, fileName, schemaText, content); !regexp.MustCompile(pattern).MatchString(got) {
			t.Errorf("%s: got\n%.1000s\nwant\n%s", name, got, want)
		}
	}
}

func loadSchema(t rapid.TB, text string) *schema.Schema {
	if text == "" {
		return schema.New()
	}
	file, err := os.CreateTemp("", "schema")
	if err != nil {
		t.Fatal(err)
	}
	defer os.Remove(file.Name())
	_, err = file.WriteString(text)
	s, loadErr := schema.Load(file.Name(), "")
	if err := errors.Join(err, file.Close(), loadErr); err != nil {
		t.Fatal(err)
	}
	return s
}

// Outcome returns a file's rows as JSON with its bad rows among them, and then its notes; or else its refusal.
func Outcome(t rapid.TB, name, schemaText, content string) string {
	var copies unpack.TempFiles
	defer copies.Close()
	var found, notes []string
	var source format.Source
	file, err := registry.Identify(name, strings.NewReader(content), copies.Copy)
	if err == nil {
		source, err = file.Open(loadSchema(t, schemaText), func(note *format.Hint) { notes = append(notes, "note: "+note.Text) })
	}
	if err == nil {
		found, err = readAll(source)
	}
	if fault.Is(err) {
		return "refused: " + err.Error()
	}
	if err != nil {
		t.Fatal(err)
	}
	return strings.Join(append(found, notes...), " ")
}

// readAll takes tiny batches, so that every example spans several.
func readAll(source format.Source) (found []string, err error) {
	decoder := source.NewDecoder(rows.Size{Rows: 2, Bytes: 1 << 20})
	for len(source.Fields()) > 0 {
		batch := rows.NewBatch(source.Fields(), nil)
		err := decoder.Take(batch)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		decoder.Decode(batch)
		batch.SortFaults()
		faults := map[int]string{}
		for _, bad := range batch.Faults {
			faults[bad.Row] = fmt.Sprintf("bad %d: %v", batch.Lines[bad.Row], bad.Reason)
		}
		for row := range batch.Len() {
			found = append(found, cmp.Or(faults[row], string(batch.AppendJSON(nil, source.Fields(), row))))
		}
	}
	return found, source.Finish()
}

// JSONText quotes a text as an Outcome has it.
func JSONText(text string) []byte { return rows.AppendJSONString(nil, []byte(text)) }
