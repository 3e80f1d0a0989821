// Package tabletest has the independent programs that tests read tables back with.
package tabletest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

var duckDB = sync.OnceValues(func() (string, error) { return testtool.Prefix("duckdb") })

var pyarrow = sync.OnceValues(func() (string, error) { return testtool.Prefix("pyarrow") })

// Python runs a program in dir that may import pyarrow, and returns what it prints.
func Python(t testing.TB, dir, program string) string {
	t.Helper()
	prefix, err := pyarrow()
	if err != nil {
		t.Fatal(err)
	}
	command := exec.Command(filepath.Join(prefix, "bin", "python3"), "-I", "-c", program)
	command.Dir = dir
	return strings.TrimSuffix(testtool.StartCommand(t, command).Expect(0).Stdout(), "\n")
}

// DuckDB runs SQL in dir, and returns a line a row with | between the values.
func DuckDB(t testing.TB, dir, query string) string {
	t.Helper()
	prefix, err := duckDB()
	if err != nil {
		t.Fatal(err)
	}
	command := exec.Command(filepath.Join(prefix, "bin", "duckdb"), "-init", os.DevNull, "-bail", "-list", "-noheader", "-nullvalue", "<null>",
		"-c", "SET autoinstall_known_extensions = false; "+query)
	command.Dir = dir
	command.Env = append(os.Environ(), "TZ=UTC")
	process := testtool.StartCommand(t, command).Expect(0)
	return strings.TrimSuffix(process.Stdout(), "\n")
}
