package sample_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/table/copybook"
	"github.com/piecewise-mft/piecewise/internal/table/format/registry"
	"github.com/piecewise-mft/piecewise/internal/table/sample"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

func TestOnlyTheFirstRowsOfTheLatestFilesAreKept(t *testing.T) {
	dir := t.TempDir()
	testtool.WriteFile(t, filepath.Join(dir, "s.yaml"), "{header-rows: 0, columns: [{name: a, start: 0, width: 2}, {name: n, start: 3, width: 2, type: integer}]}")
	testtool.WriteFile(t, filepath.Join(dir, "f.txt"), "øl 07\nab x1\n"+strings.Repeat("cd 01\n", 50))
	file, err := os.Open(filepath.Join(dir, "f.txt"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	stated, err := copybook.LoadSchema(copybook.Options{Schema: filepath.Join(dir, "s.yaml")})
	if err != nil {
		t.Fatal(err)
	}
	taken, err := sample.Take("f.txt", file, nil, stated, func(s *schema.Schema, _ *registry.File) (*schema.Schema, error) { return s, nil })
	if err != nil {
		t.Fatal(err)
	}
	folder := t.TempDir()
	for i := range 250 {
		if err := taken.Store(folder, fmt.Sprint(i), 0o600, func(path string) error { return os.MkdirAll(path, 0o700) }); err != nil {
			t.Fatal(err)
		}
	}
	read := sample.Read(folder, "249")
	cells, _ := json.Marshal(read.Rows[0].Cells)
	if string(cells) != `[{"text":"øl","value":"øl"},{"text":" ","value":null},{"text":"07","value":"7"}]` || read.Rows[1].Column != "n" || len(read.Rows) != 10 {
		t.Errorf("%s %+v", cells, read)
	}
	if kept, _ := os.ReadDir(folder); len(kept) != 150 {
		t.Error(len(kept))
	}
}
