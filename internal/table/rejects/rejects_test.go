package rejects

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

func newFile(t *testing.T, threshold int) *File {
	folder := filepath.Join(t.TempDir(), "rejects")
	return &File{
		Path: filepath.Join(folder, "a.rejects"), MakeFolder: func() error { return os.Mkdir(folder, 0o700) },
		Limit: 0o600, Source: "/a<b", Threshold: threshold,
	}
}

func TestRowsAreKeptEvenIfTheyRefuseTheirSource(t *testing.T) {
	file := newFile(t, 1)
	if err := file.Add(Row{Line: 2, Column: "n", Reason: "odd", Record: "x"}, 5); err != nil {
		t.Fatal(err)
	}
	err := file.Add(Row{Line: 3, Reason: "short", Bytes: []byte{0xFF}}, 5)
	if !fault.Is(err) || !strings.Contains(err.Error(), `the first is line 2, column "n": odd`) {
		t.Errorf("got %v", err)
	}
	if err := file.Close(); err != nil {
		t.Fatal(err)
	}
	want := `{"version":1,"file":"/a<b","line":2,"column":"n","reason":"odd","record":"x"}
{"version":1,"file":"/a<b","line":3,"column":"","reason":"short","bytes":"/w=="}
`
	if got := testtool.ReadFile(t, file.Path); got != want {
		t.Errorf("got\n%s", got)
	}
}

func TestBadRowsMayOutnumberGoodOnesOnlyUnderAThreshold(t *testing.T) {
	for _, c := range []struct {
		threshold int
		good      int64
		isRefused bool
	}{{schema.NoThreshold, 2, false}, {schema.NoThreshold, 1, true}, {2, 0, false}} {
		file := File{Threshold: c.threshold, Count: 2}
		if err := file.CheckShare(c.good); fault.Is(err) != c.isRefused {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestSourceWithoutBadRowsLeavesNoFile(t *testing.T) {
	file := newFile(t, schema.NoThreshold)
	testtool.WriteFile(t, file.Path, "of an earlier try")
	if err := file.Close(); err != nil || testtool.Exists(file.Path) {
		t.Errorf("got %v, or the file is still there", err)
	}
}
