package buffers_test

import (
	"runtime"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/piece/buffers"
)

func TestWhichBuffersAreReused(t *testing.T) {
	for name, c := range map[string]struct {
		returned, wanted int
		isReused         bool
	}{
		"the same size":        {500, 500, true},
		"half the size":        {500, 250, true},
		"under half the size":  {500, 249, false},
		"one that serves any":  {100, 10, true},
		"a larger size":        {500, 501, false},
		"too small to keep":    {9, 9, false},
		"too large to be kept": {1001, 1001, false},
	} {
		allocate := func(size int) []byte { return make([]byte, size) }
		pool := buffers.Pool{Allocate: allocate, Smallest: 10, Largest: 1000, ServesAnyUpTo: 100}
		isReused := false
		for range 100 { // a pool may drop any one buffer
			first := pool.Get(c.returned)
			first[0] = 1
			pool.Put(first)
			second := pool.Get(c.wanted)
			if len(second) != c.wanted {
				t.Fatalf("%s: got %d bytes", name, len(second))
			}
			isReused = isReused || second[0] == 1
		}
		if isReused != c.isReused {
			t.Errorf("%s: reused is %v", name, isReused)
		}
	}
}

func TestLastingBufferOutlivesCollections(t *testing.T) {
	pool := buffers.Pool{Smallest: 1, Lasting: make(chan []byte, 1)}
	pool.Put([]byte("kept"))
	pool.Put([]byte("more"))
	runtime.GC()
	runtime.GC()
	if got := pool.Get(4); string(got) != "kept" {
		t.Errorf("got %q", got)
	}
}
