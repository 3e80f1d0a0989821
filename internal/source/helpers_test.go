package source_test

import (
	"errors"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/source"
	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

type files = map[string]string

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// workIn makes a working folder with some files. A name that ends in a slash is a folder.
func workIn(t *testing.T, content files) {
	t.Chdir(t.TempDir())
	for name, text := range content {
		if strings.HasSuffix(name, "/") {
			must(t, os.MkdirAll(name, 0o755))
		} else {
			testtool.WriteFile(t, name, text)
		}
	}
}

// from returns the settings of a plain job.
func from(sources ...string) source.Settings {
	return source.Settings{Source: sources, Recursive: true, After: source.Keep}
}

func trySelect(t *testing.T, settings source.Settings, options source.Options) (*source.Selection, error) {
	options.Log = slog.New(slog.DiscardHandler)
	selection, err := source.New(t.Context(), settings, options)
	if err == nil {
		t.Cleanup(func() { must(t, selection.Close()) })
	}
	return selection, err
}

func selectFiles(t *testing.T, settings source.Settings) *source.Selection {
	t.Helper()
	selection, err := trySelect(t, settings, source.Options{})
	must(t, err)
	return selection
}

// walk lists the target names, with a mark on those that are skipped or have failed.
func walk(t *testing.T, selection *source.Selection) string {
	t.Helper()
	var names []string
	must(t, selection.Walk(t.Context(), func(f source.File, problem error) error {
		_, isSkipped := errors.AsType[*store.SkippedError](problem)
		switch {
		case isSkipped:
			names = append(names, "skipped:"+f.TargetName)
		case problem != nil:
			names = append(names, "failed:"+f.TargetName)
		default:
			names = append(names, f.TargetName)
		}
		return nil
	}))
	return strings.Join(names, " ")
}

func keyOf(t *testing.T, name string) string {
	t.Helper()
	absolute, err := filepath.Abs(name)
	must(t, err)
	return filepath.ToSlash(absolute)
}

// look returns a file of the first source.
func look(t *testing.T, selection *source.Selection, name string) source.File {
	t.Helper()
	f, taken, err := selection.Look(t.Context(), 0, keyOf(t, name))
	if err != nil || !taken {
		t.Fatalf("%s is not taken: %v", name, err)
	}
	return f
}

// wantFiles checks the regular files in the working folder.
func wantFiles(t *testing.T, want files) {
	t.Helper()
	got := files{}
	must(t, filepath.WalkDir(".", func(name string, entry os.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			got[filepath.ToSlash(name)] = testtool.ReadFile(t, name)
		}
		return err
	}))
	if !maps.Equal(got, want) {
		t.Errorf("the files are %q, want %q", got, want)
	}
}
