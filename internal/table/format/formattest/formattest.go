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
	"github.com/piecewise-mft/piecewise/internal/table/copybook"
	"github.com/piecewise-mft/piecewise/internal/table/format"
	"github.com/piecewise-mft/piecewise/internal/table/format/csv"
	"github.com/piecewise-mft/piecewise/internal/table/format/registry"
	"github.com/piecewise-mft/piecewise/internal/table/rejects"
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
	if err := errors.Join(err, file.Close()); err != nil {
		t.Fatal(err)
	}
	s, err := copybook.LoadSchema(copybook.Options{Schema: file.Name()})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// Outcome returns a file's rows as JSON with its bad rows among them, and then its notes; or else its refusal.
// It takes tiny batches, so that every example spans several.
func Outcome(t rapid.TB, name, schemaText, content string) string {
	var found []string
	notes, refusal := read(t, name, schemaText, content, 2, func(fields rows.Fields, batch *rows.Batch) {
		faults := map[int]string{}
		for _, bad := range batch.Faults {
			faults[bad.Row] = fmt.Sprintf("bad %d: %v", batch.Lines[bad.Row], bad.Reason)
		}
		for row := range batch.Len() {
			found = append(found, cmp.Or(faults[row], string(batch.AppendJSON(nil, fields, row))))
		}
	})
	if refusal != "" {
		return "refused: " + refusal
	}
	for _, note := range notes {
		found = append(found, "note: "+note)
	}
	return strings.Join(found, " ")
}

// Converted is what a table in CSV would make of a file.
type Converted struct {
	CSV     string   // the good rows, under a header if there are any
	Bad     []string // what is wrong with each of the others
	Notes   []string
	Refusal string
}

// Convert reads a file in large batches, and writes its good rows as CSV.
func Convert(t rapid.TB, name, schemaText, content string) (c Converted) {
	c.Notes, c.Refusal = read(t, name, schemaText, content, 50_000, func(fields rows.Fields, batch *rows.Batch) {
		for _, bad := range batch.Faults {
			c.Bad = append(c.Bad, rejects.Row{Line: batch.Lines[bad.Row], Column: bad.Column, Reason: bad.Reason.Error()}.String())
		}
		batch.DropFaulty()
		if batch.Len() == 0 {
			return
		}
		codec, err := csv.Format.NewCodec(fields, format.WriteOptions{})
		if err != nil {
			t.Fatal(err)
		}
		block, err := codec.NewEncoder().Encode(batch)
		if err != nil {
			t.Fatal(err)
		}
		c.CSV = cmp.Or(c.CSV, string(codec.Header)) + string(block.Data)
	})
	return c
}

// read calls visit for each batch, whose faults are sorted. Any error but a refusal fails the test.
func read(t rapid.TB, name, schemaText, content string, batchRows int, visit func(rows.Fields, *rows.Batch)) (notes []string, refusal string) {
	var copies unpack.TempFiles
	defer copies.Close()
	var source format.Source
	file, err := registry.Identify(name, strings.NewReader(content), copies.Copy)
	if err == nil {
		source, err = file.Open(loadSchema(t, schemaText), func(note *format.Hint) { notes = append(notes, note.Text) })
	}
	if err == nil {
		err = readAll(source, batchRows, visit)
	}
	if fault.Is(err) {
		return nil, err.Error()
	}
	if err != nil {
		t.Fatal(err)
	}
	return notes, ""
}

func readAll(source format.Source, batchRows int, visit func(rows.Fields, *rows.Batch)) error {
	decoder := source.NewDecoder(rows.Size{Rows: batchRows, Bytes: 1 << 20})
	for len(source.Fields()) > 0 {
		batch := rows.NewBatch(source.Fields(), nil)
		err := decoder.Take(batch)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		decoder.Decode(batch)
		batch.SortFaults()
		visit(source.Fields(), batch)
	}
	return source.Finish()
}

// JSONText quotes a text as an Outcome has it.
func JSONText(text string) []byte { return rows.AppendJSONString(nil, []byte(text)) }
