package source

import (
	"bytes"
	"context"
	"io"

	"github.com/piecewise-mft/piecewise/internal/store"
)

const (
	filesAhead = 16
	// A file up to this size costs more to ask for than to download.
	smallFile = 64 << 10
	// A sender plans fewer files than this before it sends them.
	mostPlanned = 1024
)

// remoteAhead describes a remote source's files, and downloads the small ones, several at a time.
type remoteAhead struct {
	*fetcher
	descriptions lookAhead[store.Object]
	contents     lookAhead[[]byte]
}

// newRemoteAhead returns nil for the local disk, and for a store whose leases must be asked in turn.
func newRemoteAhead(in store.Store) *remoteAhead {
	features := in.Features()
	if features.Paths || features.Leases {
		return nil
	}
	atOnce := 4 // each takes a connection to a file server
	if features.NoFolders {
		atOnce = 8
	}
	describe := func(ctx context.Context, f File) (store.Object, error) { return in.Stat(ctx, f.Key) }
	download := func(ctx context.Context, f File) ([]byte, error) {
		content, err := in.Open(ctx, f.Object, 0)
		if err != nil {
			return nil, err
		}
		defer content.Close()
		whole := make([]byte, f.Size)
		_, err = io.ReadFull(content, whole) // the store checks the version before it gives the last byte
		return whole, err
	}
	return &remoteAhead{
		fetcher:      newFetcher(atOnce),
		descriptions: lookAhead[store.Object]{width: filesAhead, length: 2 * filesAhead, fetch: describe},
		contents:     lookAhead[[]byte]{width: filesAhead, length: mostPlanned, fetch: download},
	}
}

// delay returns a visit that stays some files behind the walk, so that the next ones are known.
// Call flush after the walk.
func (r *remoteAhead) delay(visit func(File, error) error) (delayed func(File, error) error, flush func() error) {
	var waiting []func() error
	visitUntil := func(left int) error {
		for len(waiting) > left {
			next := waiting[0]
			waiting = waiting[1:]
			if err := next(); err != nil {
				return err
			}
		}
		return nil
	}
	delayed = func(f File, problem error) error {
		if problem == nil && !f.IsFolder() {
			r.descriptions.expect(f)
		}
		waiting = append(waiting, func() error { return visit(f, problem) })
		return visitUntil(filesAhead)
	}
	return delayed, func() error { return visitUntil(0) }
}

// stat describes a file that a walk has visited.
func (p place) stat(ctx context.Context, f File) (store.Object, error) {
	if p.ahead != nil {
		if found := p.ahead.descriptions.take(ctx, p.ahead.fetcher, f.Key, f.Version); found != nil && found.isFresh() {
			return found.value, nil
		}
	}
	return p.store.Stat(ctx, f.Key)
}

// expectRead notes that a file is about to be sent.
func (p place) expectRead(f File) {
	if p.ahead != nil && 0 < f.Size && f.Size <= smallFile {
		p.ahead.contents.expect(f)
	}
}

// aheadStore is one caller's view of a remote source, which knows of the downloads ahead.
type aheadStore struct {
	store.Store
	ahead *remoteAhead
	// opened is the download that this caller was given. Its version was checked as it ended.
	opened *fetched[[]byte]
}

func (s *aheadStore) Open(ctx context.Context, object store.Object, offset int64) (io.ReadCloser, error) {
	s.opened = s.ahead.contents.take(ctx, s.ahead.fetcher, object.Key, object.Version)
	if s.opened == nil || !s.opened.isFresh() {
		s.opened = nil
		return s.Store.Open(ctx, object, offset)
	}
	return io.NopCloser(io.NewSectionReader(bytes.NewReader(s.opened.value), offset, object.Size)), nil
}

// Stat spares the look after a read, which the download has just taken.
func (s *aheadStore) Stat(ctx context.Context, key string) (store.Object, error) {
	if s.opened != nil && s.opened.file.Key == key && s.opened.isFresh() {
		return s.opened.file.Object, nil
	}
	return s.Store.Stat(ctx, key)
}
