//go:build unix

package manual_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/table/tabletest"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

func TestTheNightlyDumpExampleRunsAsWritten(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	binary, err := testtool.BuildBinary()
	if err := errors.Join(err, os.CopyFS(dir, os.DirFS(filepath.Join(testtool.Checkout(), "examples", "nightly-dump")))); err != nil {
		t.Fatal(err)
	}
	database := tabletest.StartPostgres(t)
	programs := filepath.Dir(binary) + string(os.PathListSeparator) + filepath.Join(testtool.Tool(t, "postgresql"), "bin")
	steps := examplesOf(t, "examples/nightly-dump/README.md")
	settings := strings.Replace(steps[0].script, "postgres://shop@db.example/shop", "'"+database.URL+"'", 1)
	start := func(script string) *testtool.Process {
		return startShell(t, dir, settings+script, pathWith(programs), "XDG_STATE_HOME="+filepath.Join(dir, ".state"))
	}
	office := start(becomeDaemon + steps[1].script)
	for _, step := range steps[2:] {
		step.check(t, start(step.script))
	}
	stopCleanly(t, office)
}
