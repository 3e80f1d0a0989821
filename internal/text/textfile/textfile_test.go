package textfile_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/text/textfile"
)

func TestLinesAsEditorsSaveThem(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	for content, want := range map[string][]string{
		"":                            nil,
		" \r\n\n":                     nil,
		" a b ":                       {" a b "},
		"\ufeffa\r\n\r\nb\r\n":        {"a", "b"},
		"\xff\xfe\xe9\x00\n\x00b\x00": {"é", "b"},
		"\xfe\xff\x00a":               {"a"},
		"caf\xe9":                     {"caf\xe9"},
	} {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := textfile.ReadLines(path); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q gave %q and %v, want %q", content, got, err, want)
		}
	}
}

func TestMissingFile(t *testing.T) {
	if _, err := textfile.ReadLines(filepath.Join(t.TempDir(), "absent")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}
