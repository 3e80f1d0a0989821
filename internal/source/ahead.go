package source

import (
	"context"
	"slices"
	"sync"
	"time"
)

// freshFor is how long a look at a remote file stands in for a new one.
const freshFor = 2 * time.Second

// lookAhead hides a remote store's delay. It is told which files may be asked for, and once one of
// them is, it fetches something of the next ones too. It is safe for concurrent use.
type lookAhead[T any] struct {
	// width is how many files are fetched ahead, and length how many are remembered.
	width, length int
	fetch         func(context.Context, File) (T, error)

	mu   sync.Mutex
	line []*fetched[T]
}

// fetched is one file's result. Its value, err and at are for after isDone is closed.
type fetched[T any] struct {
	file   File
	isDone chan struct{} // nil until the fetch has begun
	value  T
	err    error
	at     time.Time
}

func (f *fetched[T]) isFresh() bool { return time.Since(f.at) < freshFor }

func (l *lookAhead[T]) expect(f File) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.line = append(l.line, &fetched[T]{file: f})
	if len(l.line) > l.length {
		l.drop(1)
	}
}

func (l *lookAhead[T]) drop(count int) {
	clear(l.line[:count])
	l.line = l.line[count:]
}

// take returns what was fetched of a file's version. It returns nil if the file was not
// expected or the fetch has failed, and the caller then asks the store itself.
func (l *lookAhead[T]) take(ctx context.Context, in *fetcher, key, version string) *fetched[T] {
	found := l.advance(in, key, version)
	if found == nil {
		return nil
	}
	select {
	case <-found.isDone:
	case <-ctx.Done():
		return nil
	}
	if found.err != nil {
		return nil
	}
	return found
}

// advance forgets the files up to this one, and starts to fetch it and those after it.
func (l *lookAhead[T]) advance(in *fetcher, key, version string) *fetched[T] {
	l.mu.Lock()
	defer l.mu.Unlock()
	at := slices.IndexFunc(l.line, func(other *fetched[T]) bool { return other.file.Key == key && other.file.Version == version })
	if at < 0 {
		return nil
	}
	found := l.line[at]
	for _, next := range l.line[at:min(at+l.width, len(l.line))] {
		if next.isDone == nil {
			next.isDone = make(chan struct{})
			go func() {
				defer close(next.isDone)
				next.err = in.run(func(ctx context.Context) (err error) {
					next.value, err = l.fetch(ctx, next.file)
					return err
				})
				next.at = time.Now()
			}()
		}
	}
	l.drop(at + 1)
	return found
}

// fetcher limits the fetches from one store, and ends them when that is closed.
type fetcher struct {
	turns   chan struct{}
	closing context.Context
	close   context.CancelFunc
}

// A fetch that takes longer is given up, so that an outage is not waited out twice.
const longestFetch = 10 * time.Second

func newFetcher(atOnce int) *fetcher {
	f := &fetcher{turns: make(chan struct{}, atOnce)}
	f.closing, f.close = context.WithCancel(context.Background())
	return f
}

func (f *fetcher) run(fetch func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(f.closing, longestFetch)
	defer cancel()
	select {
	case f.turns <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	defer func() { <-f.turns }()
	return fetch(ctx)
}
