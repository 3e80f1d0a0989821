//go:build linux

package crash_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/testing/faultfs"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

// The overlay build is the product with edits laid over its source at build time, so
// that the product needs no hook for tests. It has every mutation, and shows the one that
// this variable names.
const mutantVariable = "CRASH_TEST_MUTANT"

// excerpt is text that occurs once in a source file.
type excerpt struct{ file, text string }

// shortcuts lead the overlay build onto paths that faultfs and small files never take.
var shortcuts = map[excerpt]string{
	// A FUSE disk counts as local, so it gets syncfs and direct I/O.
	{"internal/disk/durable/system_linux.go", "return kind == unix.EXT4_SUPER_MAGIC"}: "SAME || kind == unix.FUSE_SUPER_MAGIC",
	{"internal/disk/durable/system_linux.go", "unix.Syncfs(int(file.Fd()))"}:          fmt.Sprintf("unix.IoctlSetInt(int(file.Fd()), %d, 0)", faultfs.SyncfsRequest),
	// What is set aside is cut off its staged file piece by piece.
	{"aggregator/export.go", "exportStep = 32 << 20"}: "exportStep = 1",
	// Every conversion and upload counts as slow, so that pieces are taken beside it.
	{"aggregator/meanwhile.go", "slowCall = 20 * time.Millisecond"}: "slowCall = 0",
}

var errNoSyncfs = errors.New("the run never called syncfs")

// find returns the excerpt's offset in its file.
func (e excerpt) find() (int, error) {
	source, err := os.ReadFile(filepath.Join(testtool.Checkout(), e.file))
	if count := strings.Count(string(source), e.text); err == nil && count != 1 {
		err = fmt.Errorf("%s has %q %d times: bring the tests in integration/crash up to date", e.file, e.text, count)
	}
	return strings.Index(string(source), e.text), err
}

// overlayBuild returns the binary's path.
func overlayBuild(t testing.TB) string {
	t.Helper()
	binary, err := buildOverlay()
	must(t, err)
	return binary
}

var buildOverlay = sync.OnceValues(func() (string, error) {
	sources, err := editSources()
	if err != nil {
		return "", err
	}
	// The build cache knows an overlay by its content, wherever it lies.
	folder, err := os.MkdirTemp("", "overlay")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(folder)
	overlay := struct{ Replace map[string]string }{map[string]string{}}
	for path, source := range sources {
		overlay.Replace[path] = filepath.Join(folder, sha(path))
		err = errors.Join(err, os.WriteFile(overlay.Replace[path], []byte(source), 0o666))
	}
	encoded, _ := json.Marshal(overlay) // it has only strings
	list := filepath.Join(folder, "overlay")
	if err := errors.Join(err, os.WriteFile(list, encoded, 0o666)); err != nil {
		return "", err
	}
	binary := filepath.Join(testtool.Checkout(), "bin", "overlay", "piecewise")
	build := exec.Command("go", "build", "-tags", "slim", "-ldflags", "-s", "-overlay", list, "-o", binary, "./cmd/piecewise")
	build.Dir = testtool.Checkout()
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building with the overlay: %w\n%s", err, output)
	}
	return binary, nil
})

var packageClause = regexp.MustCompile(`(?m)^package \w+$`)

// editSources returns the edited files by their paths. The shortcuts come last, since
// one drops the text that it replaces.
func editSources() (files, error) {
	sources := files{}
	edit := func(at excerpt, with string) error {
		path := filepath.Join(testtool.Checkout(), at.file)
		if sources[path] == "" {
			source, err := os.ReadFile(path)
			if err != nil {
				return err
			}
			sources[path] = packageClause.ReplaceAllString(string(source), `$0; import mutant "os"`) + "\nvar _ = mutant.Getenv\n"
		}
		sources[path] = strings.Replace(sources[path], at.text, strings.ReplaceAll(with, "SAME", at.text), 1)
		_, err := at.find()
		return err
	}
	var err error
	for _, m := range mutations {
		isPicked := fmt.Sprintf("mutant.Getenv(%q) == %q", mutantVariable, m.name)
		err = errors.Join(err, edit(excerpt{m.file, m.text}, strings.ReplaceAll(m.with, "MUTANT", isPicked)))
	}
	for at, with := range shortcuts {
		err = errors.Join(err, edit(at, with))
	}
	return sources, err
}
