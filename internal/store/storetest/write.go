package storetest

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"sync"
	"testing/iotest"
	"time"

	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

func exclusive(s suite) {
	s.must(s.tryPut("file", []byte("first"), store.PutOptions{Exclusive: true}))
	s.wantError(s.tryPut("file", []byte("second"), store.PutOptions{Exclusive: true}), fs.ErrExist)
	s.wantContent("file", []byte("first"))

	overtaken := io.MultiReader(bytes.NewReader([]byte("slow")), step(func() { s.putAll("late") }))
	s.wantError(s.Store.Put(s.Context(), s.key("late"), overtaken, 4, store.PutOptions{Exclusive: true}), fs.ErrExist)
	s.wantContent("late", []byte("late"))
	s.wantWalk(store.WalkOptions{}, "file", "late")
}

func staging(s suite) {
	stage := func(name string, size int64) (store.Staged, error) {
		options := store.PutOptions{ModTime: time.Now().Add(-time.Minute)}
		return s.Store.(store.Stager).Stage(s.Context(), s.key(name), bytes.NewReader([]byte("staged")), size, options)
	}
	s.putAll("first")
	staged := map[string]store.Staged{}
	for _, name := range []string{"free", "late", "unwanted"} {
		var err error
		staged[name], err = stage(name, 6)
		s.must(err)
	}
	if _, err := stage("short", 7); err == nil {
		s.Fatal("content of the wrong size was staged")
	}
	s.wantWalk(store.WalkOptions{}, "first")

	s.putAll("late")
	s.must(staged["free"].Publish(s.Context()))
	s.wantError(staged["late"].Publish(s.Context()), fs.ErrExist)
	staged["unwanted"].Discard(s.Context())
	s.wantContent("free", []byte("staged"))
	s.wantContent("late", []byte("late"))
	if s.Files != "" {
		if left, err := os.ReadDir(s.Files); err != nil || len(left) != 3 {
			s.Fatalf("the folder holds %v (%v)", left, err)
		}
	}
}

// step is an empty reader that does something when it is reached.
type step func()

func (do step) Read([]byte) (int, error) {
	do()
	return 0, io.EOF
}

func wholeOrNone(s suite) {
	s.putAll("file")
	untouched := func() {
		s.Helper()
		s.wantContent("file", []byte("file"))
		s.wantWalk(store.WalkOptions{}, "file")
	}
	put := func(ctx context.Context, size int64, parts ...io.Reader) error {
		return s.Store.Put(ctx, s.key("file"), io.MultiReader(parts...), size, store.PutOptions{})
	}
	some := func(size int64) io.Reader { return io.LimitReader(testtool.Random(7), size) }
	broken := errors.New("the disk broke")

	s.wantError(put(s.Context(), large+1, some(large), step(untouched), iotest.ErrReader(broken)), broken)
	s.wantError(put(s.Context(), 10, some(10), iotest.ErrReader(store.ErrChanged)), store.ErrChanged)
	if put(s.Context(), 10, some(9)) == nil || put(s.Context(), 10, some(11)) == nil {
		s.Fatal("content of the wrong size was stored")
	}
	ctx, cancel := context.WithCancel(s.Context())
	s.wantError(put(ctx, 20, some(10), step(cancel), some(10)), context.Canceled)
	untouched()
	if s.Files != "" {
		if left, err := os.ReadDir(s.Files); err != nil || len(left) != 1 {
			s.Fatalf("failed uploads left %v behind (%v)", left, err)
		}
	}
}

// rivals write one key at once. Any of them may lose, but none may mix with another.
func rivals(s suite) {
	s.putAll("file")
	contents := make([][]byte, 4)
	failures := make([]error, 4)
	var all sync.WaitGroup
	for i := range contents {
		contents[i] = testtool.RandomBytes(byte(i), 300_000+i)
		all.Go(func() { failures[i] = s.tryPut("file", contents[i], store.PutOptions{}) })
	}
	all.Wait()
	got, err := s.read(s.stat("file"), 0)
	s.must(err)
	winner := slices.IndexFunc(contents, func(content []byte) bool { return bytes.Equal(content, got) })
	if winner < 0 || failures[winner] != nil {
		s.Fatalf("the file is that of writer %d; their errors are %v", winner, failures)
	}
}

// exclusiveRivals want one free name at once. At most one is told that it has it.
func exclusiveRivals(s suite) {
	s.putAll("other")
	failures := make([]error, 4)
	var all sync.WaitGroup
	for i := range failures {
		all.Go(func() { failures[i] = s.tryPut("file", []byte{byte(i)}, store.PutOptions{Exclusive: true}) })
	}
	all.Wait()
	winner := slices.Index(failures, nil)
	if winner < 0 || slices.Contains(failures[winner+1:], nil) {
		s.Fatalf("the errors are %v", failures)
	}
	s.wantContent("file", []byte{byte(winner)})
}

func modesAndTimes(s suite) {
	mode := fs.FileMode(0o440)
	modified := time.Date(2020, 2, 29, 12, 30, 45, 0, time.UTC)
	for range 2 { // the second replaces a read-only file
		s.must(s.tryPut("file", []byte("x"), store.PutOptions{Mode: &mode, ModTime: modified}))
	}
	object := s.stat("file")
	features := s.Store.Features()
	if (features.Modes && object.Mode != mode) || (!features.Modes && object.Mode != 0) {
		s.Errorf("the mode is %v", object.Mode)
	}
	if features.ModTimes != object.ModTime.Equal(modified) {
		s.Errorf("the time is %v with the features %+v", object.ModTime, features)
	}
}
