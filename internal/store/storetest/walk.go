package storetest

import (
	"errors"
	"fmt"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

func walk(s suite) {
	names := []string{"a", "b/c", "b/d/e", "b.txt", "bb/f"}
	s.putAll(names...)
	s.wantWalk(store.WalkOptions{}, names...)

	visited := 0
	s.must(s.Store.Walk(s.Context(), s.key("b"), store.WalkOptions{}, func(listed store.Object, err error) error {
		s.must(err)
		visited++
		found, err := s.Store.Stat(s.Context(), listed.Key)
		if listed.Version != found.Version || listed.Size != found.Size || listed.ModTime.Unix() != found.ModTime.Unix() {
			s.Errorf("Walk says %+v, Stat says %+v", listed, found)
		}
		_, readErr := s.read(listed, 0)
		return errors.Join(err, readErr)
	}))
	if visited != 2 {
		s.Fatalf("b has %d files, want 2", visited)
	}

	enough := errors.New("enough")
	s.wantError(s.Store.Walk(s.Context(), s.Root, store.WalkOptions{}, func(store.Object, error) error {
		visited++
		return enough
	}), enough)
	if visited != 3 {
		s.Fatal("the walk went on after an error")
	}
}

func walkOptions(s suite) {
	s.putAll("a", "old/x", "older/x", "sub/old/x", "sub/old/deep/x", "sub/y", "void/")
	s.wantWalk(store.WalkOptions{Shallow: true}, "a")
	prune := func(key string) bool { return key == s.key("old") || key == s.key("sub/old") || key == s.key("void") }
	s.wantWalk(store.WalkOptions{Prune: prune}, "a", "older/x", "sub/y")
}

func emptyFolders(s suite) {
	s.putAll("void/", "void/", "void.txt", "full/", "full/x", "outer/", "outer/inner/")
	s.wantWalk(store.WalkOptions{}, "void/", "void.txt", "full/x", "outer/inner/")
	if !s.stat("void").Mode.IsDir() {
		s.Fatal("an empty folder is not a folder")
	}
	s.Root = s.key("void")
	s.wantWalk(store.WalkOptions{})
}

// manyFiles are more than the 1,000 on a page of a listing.
func manyFiles(s suite) {
	var names []string
	uploads, ctx := errgroup.WithContext(s.Context())
	uploads.SetLimit(4)
	for i := range 1010 {
		name := fmt.Sprintf("many/%04d", i)
		names = append(names, name)
		if s.Files != "" {
			testtool.WriteFile(s, s.Files+"/"+name, "")
		} else {
			uploads.Go(func() error { return s.Store.Put(ctx, s.key(name), strings.NewReader(""), 0, store.PutOptions{}) })
		}
	}
	s.must(uploads.Wait())
	s.wantWalk(store.WalkOptions{}, names...)
}
