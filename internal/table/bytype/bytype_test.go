package bytype_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/table/bytype"
	"github.com/piecewise-mft/piecewise/internal/table/copybook"
	"github.com/piecewise-mft/piecewise/internal/table/format"
	"github.com/piecewise-mft/piecewise/internal/table/rejects"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

const twoTypes = `encoding: UTF-8
record-types:
  - {name: a, where: {start: 0, width: 1, is: a}, columns: [{name: N, start: 1, width: 1, picture: '9'}]}
  - {name: b, where: {start: 0, width: 1, is: b}, columns: [{name: T, start: 1, width: 1, picture: X}]}`

func newJob(t *testing.T, records string) bytype.Job {
	path := filepath.Join(t.TempDir(), "schema.yaml")
	testtool.WriteFile(t, path, twoTypes)
	s, err := copybook.LoadSchema(copybook.Options{Schema: path})
	if err != nil {
		t.Fatal(err)
	}
	folder := t.TempDir()
	return bytype.Job{
		Input: format.Input{Reader: strings.NewReader(records)}, Schema: s, Folder: folder,
		Rejects: &rejects.File{Path: filepath.Join(folder, "bad"), MakeFolder: func() error { return nil }, Limit: 0o600, Threshold: schema.NoThreshold},
	}
}

// describe spells each row after its number in the file.
func describe(t *testing.T, source format.Source) (text string) {
	decoder := source.NewDecoder(rows.Size{Rows: 1, Bytes: 100})
	for {
		batch := rows.NewBatch(source.Fields(), nil)
		err := decoder.Take(batch)
		if errors.Is(err, io.EOF) {
			return text
		}
		if err != nil {
			t.Fatal(err)
		}
		decoder.Decode(batch)
		row := string(batch.AppendJSON(nil, source.Fields(), 0))
		if len(batch.Faults) > 0 {
			row = "bad"
		}
		text += fmt.Sprintf("%d:%s ", batch.Lines[0], row)
	}
}

func TestEachTypeGetsItsRecordsAndTheFirstThoseOfNone(t *testing.T) {
	job := newJob(t, "a1bx??a2by")
	var sorted bytype.Sorted
	if good, err := sorted.Fill(t.Context(), job); good != 4 || err != nil {
		t.Fatal(good, err)
	}
	for at, want := range []string{`1:{"N":1} 3:bad 4:{"N":2} `, `2:{"T":"x"} 5:{"T":"y"} `} {
		source, err := sorted.Open(job.Schema.RecordTypes[at])
		if err != nil {
			t.Fatal(err)
		}
		if got := describe(t, source); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	sorted.Close()
	if left, err := os.ReadDir(job.Folder); len(left) > 0 || err != nil {
		t.Error(left, err)
	}
}

func TestARefusedFileKeepsItsBadRows(t *testing.T) {
	job := newJob(t, strings.Repeat("a1", 1000)+strings.Repeat("ax", 1001))
	var sorted bytype.Sorted
	defer sorted.Close()
	_, err := sorted.Fill(t.Context(), job)
	if err == nil || !strings.Contains(err.Error(), "more bad rows than good") || !testtool.Exists(job.Rejects.Path) {
		t.Fatal(err)
	}
}
