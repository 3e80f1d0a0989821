//go:build unix

package manual_test

import (
	"path/filepath"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

func TestTheAirGapExampleRunsAsWritten(t *testing.T) {
	t.Parallel()
	binary, err := testtool.BuildBinary()
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	steps := examplesOf(t, "examples/air-gap/README.md")
	functions := steps[1].script
	for _, step := range steps {
		step.check(t, startShell(t, dir, functions+step.script, pathWith(filepath.Dir(binary)), "XDG_STATE_HOME="+filepath.Join(dir, ".state")))
	}
}
