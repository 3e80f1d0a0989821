// Package storetest is the conformance suite that every store driver passes.
package storetest

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/piecewise-mft/piecewise/internal/store"
)

// Harness is a store under test.
type Harness struct {
	Store store.Store
	// Root is the key of a folder that the suite may fill.
	Root string
	// Files, unless empty, is where Root is on this machine.
	Files string
	// Server, unless nil, is what the store connects to.
	Server Server
	// Only, unless empty, names the cases to run.
	Only []string
}

// Server can be taken away and brought back with its files.
type Server interface {
	Stop()
	Start()
}

type suite struct {
	*testing.T
	Harness
}

// Run runs the suite. Each case has a folder of its own.
func Run(t *testing.T, harness Harness) {
	cases := map[string]func(suite){
		"RoundTrip": roundTrip, "Offsets": offsets, "Missing": missing, "Names": names, "BadNames": badNames,
		"Changed": changed, "ChangedInMidRead": changedInMidRead, "Remove": remove, "BusyReader": busyReader,
		"Exclusive": exclusive, "ExclusiveRivals": exclusiveRivals, "WholeOrNone": wholeOrNone, "Rivals": rivals, "ModesAndTimes": modesAndTimes,
		"Walk": walk, "WalkOptions": walkOptions, "EmptyFolders": emptyFolders, "ManyFiles": manyFiles,
	}
	if harness.Server != nil {
		cases["Outage"] = outage
	}
	names := slices.Sorted(maps.Keys(cases))
	// Staging goes first, since a store stages nothing for a while once a server has refused a connection.
	if _, can := harness.Store.(store.Stager); can {
		cases["Staging"] = staging
		names = slices.Insert(names, 0, "Staging")
	}
	for _, name := range names {
		if len(harness.Only) > 0 && !slices.Contains(harness.Only, name) {
			continue
		}
		t.Run(name, func(t *testing.T) {
			own := harness
			own.Root = path.Join(harness.Root, name)
			if own.Files != "" {
				own.Files = path.Join(harness.Files, name)
			}
			cases[name](suite{T: t, Harness: own})
		})
	}
}

func (s suite) key(name string) string { return s.Root + "/" + name }

func (s suite) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s suite) wantError(err, kind error) {
	s.Helper()
	if !errors.Is(err, kind) {
		s.Fatalf("got the error %v, want %v", err, kind)
	}
	if strings.Contains(err.Error(), "\n") {
		s.Fatalf("the error is not one line: %q", err)
	}
}

func (s suite) tryPut(name string, content []byte, options store.PutOptions) error {
	if options.ModTime.IsZero() {
		options.ModTime = time.Now().Add(-time.Minute) // a file of this very second is read only after it
	}
	return s.Store.Put(s.Context(), s.key(name), bytes.NewReader(content), int64(len(content)), options)
}

func (s suite) put(name string, content []byte) store.Object {
	s.Helper()
	s.must(s.tryPut(name, content, store.PutOptions{}))
	return s.stat(name)
}

func (s suite) putAll(names ...string) {
	s.Helper()
	for _, name := range names {
		content := []byte(name)
		if strings.HasSuffix(name, "/") {
			content = nil
		}
		s.must(s.tryPut(name, content, store.PutOptions{}))
	}
}

func (s suite) stat(name string) store.Object {
	s.Helper()
	object, err := s.Store.Stat(s.Context(), s.key(name))
	s.must(err)
	return object
}

func (s suite) open(object store.Object) io.Reader {
	s.Helper()
	reader, err := s.Store.Open(s.Context(), object, 0)
	s.must(err)
	s.Cleanup(func() { _ = reader.Close() })
	return reader
}

func (s suite) read(object store.Object, offset int64) ([]byte, error) {
	reader, err := s.Store.Open(s.Context(), object, offset)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	return io.ReadAll(reader)
}

func (s suite) wantContent(name string, want []byte) {
	s.Helper()
	got, err := s.read(s.stat(name), 0)
	s.must(err)
	if !bytes.Equal(got, want) {
		s.Fatalf("%q holds %d bytes that are not the %d expected", name, len(got), len(want))
	}
}

// wantWalk compares what a walk visits with names, in which a folder ends in a slash.
func (s suite) wantWalk(options store.WalkOptions, want ...string) {
	s.Helper()
	var got []string
	s.must(s.Store.Walk(s.Context(), s.Root, options, func(object store.Object, err error) error {
		name := strings.TrimPrefix(object.Key, s.Root+"/")
		if object.Mode&fs.ModeDir != 0 {
			name += "/"
		}
		got = append(got, name)
		return err
	}))
	slices.Sort(got)
	want = slices.Sorted(slices.Values(want))
	if !slices.Equal(got, want) {
		s.Fatalf("the walk gave %d entries, want %d:\n%.2000q\n%.2000q", len(got), len(want), strings.Join(got, " "), strings.Join(want, " "))
	}
}
