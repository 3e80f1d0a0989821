package source

import (
	"context"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/piecewise-mft/piecewise/internal/store"
)

// distantStore takes a tenth of a second for each request. Each file holds its own key.
type distantStore struct {
	store.Store
	stats, opens atomic.Int64
	isRewritten  atomic.Bool
}

const roundTrip = 100 * time.Millisecond

func (*distantStore) Features() store.Features { return store.Features{NoFolders: true} }

func (d *distantStore) Stat(_ context.Context, key string) (store.Object, error) {
	d.stats.Add(1)
	time.Sleep(roundTrip)
	return store.Object{Key: key, Size: int64(len(key)), Version: fmt.Sprint(d.isRewritten.Load())}, nil
}

func (d *distantStore) Open(_ context.Context, object store.Object, _ int64) (io.ReadCloser, error) {
	d.opens.Add(1)
	time.Sleep(roundTrip)
	if d.isRewritten.Load() {
		return nil, store.ErrChanged
	}
	return io.NopCloser(strings.NewReader(object.Key)), nil
}

// walkDistant visits 80 files as a walk does.
func walkDistant(t *testing.T, visit func(*Selection, File)) (*Selection, *distantStore) {
	in := &distantStore{}
	s := &Selection{roots: []place{{store: in, ahead: newRemoteAhead(in)}}}
	delayed, flush := s.roots[0].ahead.delay(func(f File, _ error) error {
		visit(s, f)
		return nil
	})
	for i := range 80 {
		if err := delayed(File{Object: store.Object{Key: fmt.Sprintf("/%02d", i), Size: 3, Version: "false"}}, nil); err != nil {
			t.Fatal(err)
		}
	}
	if err := flush(); err != nil {
		t.Fatal(err)
	}
	return s, in
}

func planDistant(t *testing.T) (s *Selection, in *distantStore, planned []File) {
	s, in = walkDistant(t, func(s *Selection, f File) {
		f, err := s.Describe(t.Context(), f)
		if err != nil || s.Check(t.Context(), &f) != nil {
			t.Fatal(err)
		}
		planned = append(planned, f)
	})
	return s, in, planned
}

func TestSmallRemoteFilesAreFetchedSeveralAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		s, in, planned := planDistant(t)
		for _, f := range planned {
			view := s.Store(f)
			reader, err := view.Open(t.Context(), f.Object, 0)
			if err != nil {
				t.Fatal(err)
			}
			if content, _ := io.ReadAll(reader); string(content) != f.Key || store.Unchanged(t.Context(), view, f.Object) != nil {
				t.Errorf("%s came as %q, or seems changed", f.Key, content)
			}
		}
		if took := time.Since(began); took > 30*roundTrip || in.stats.Load() != 80 || in.opens.Load() != 80 {
			t.Errorf("%d files took %s, %d looks and %d reads", len(planned), took, in.stats.Load(), in.opens.Load())
		}
	})
}

func TestAWalkAloneFetchesNothing(t *testing.T) {
	if _, in := walkDistant(t, func(*Selection, File) {}); in.stats.Load()+in.opens.Load() > 0 {
		t.Error("a walk has fetched files")
	}
}

func TestAnOldDownloadDoesNotHideAChange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, in, planned := planDistant(t)
		view := s.Store(planned[0])
		if _, err := view.Open(t.Context(), planned[0].Object, 0); err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Minute)
		in.isRewritten.Store(true)
		_, err := s.Store(planned[1]).Open(t.Context(), planned[1].Object, 0)
		if !IsChanged(err) || !IsChanged(store.Unchanged(t.Context(), view, planned[0].Object)) {
			t.Errorf("a change went unseen (%v)", err)
		}
		time.Sleep(time.Minute) // for the downloads that are under way
	})
}
