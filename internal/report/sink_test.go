package report

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

func TestATornLineDoesNotSwallowTheNext(t *testing.T) {
	path := filepath.Join(t.TempDir(), "events")
	testtool.WriteFile(t, path, `{"event":"to`)
	if err := toFile(path).Write(t.Context(), Event{Kind: "a", Details: map[string]Detail{"code": "007", "rows": "7"}}); err != nil {
		t.Fatal(err)
	}
	lines := strings.Split(testtool.ReadFile(t, path), "\n")
	if len(lines) != 3 || !strings.HasPrefix(lines[1], `{"event":"a"`) || !strings.HasSuffix(lines[1], `{"code":"007","rows":7}}`) {
		t.Errorf("the file holds %q", lines)
	}
}
