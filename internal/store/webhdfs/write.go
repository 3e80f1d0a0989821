package webhdfs

import (
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"strconv"

	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/store/hadoop"
	"github.com/piecewise-mft/piecewise/internal/store/remote"
)

func (s *session) Write(key string, content io.Reader, size int64, options store.PutOptions) error {
	name := s.home.Path(key)
	return hadoop.File{
		Create: func(mode fs.FileMode) error { return s.create(name, mode, content, size) },
		SetModTime: func(milliseconds int64) error {
			return s.change(operation{http.MethodPut, "SETTIMES", name, url.Values{"modificationtime": {strconv.FormatInt(milliseconds, 10)}}})
		},
		SetMode: func(mode fs.FileMode) error { return s.Chmod(key, mode) },
	}.Write(options)
}

func (s *session) create(name string, mode fs.FileMode, content io.Reader, size int64) error {
	// Hadoop before 2.8 ignores createflag.
	parameters := url.Values{"permission": {octal(mode)}, "overwrite": {"false"}, "createflag": {"create,sync_block"}}
	redirect, err := s.ask(operation{http.MethodPut, "CREATE", name, parameters})
	if err != nil {
		return err
	}
	if err := s.upload(redirect, name, content, size); err != nil {
		return err
	}
	stored, err := s.stat(name)
	if err == nil && stored.Size != size {
		return remote.Mark(nil, "the server stored %d of %d bytes", stored.Size, size)
	}
	return err
}

// upload returns only once content has been read to its end, or will be read no more. The
// server answers as soon as it has size bytes, and a read after those may still fail.
func (s *session) upload(redirect *http.Response, name string, content io.Reader, size int64) error {
	outlet, feed := io.Pipe()
	copied := make(chan error, 1)
	go func() {
		_, err := io.CopyN(feed, content, size)
		_ = feed.CloseWithError(err)
		if err == nil {
			_, err = io.Copy(io.Discard, content)
		}
		copied <- err
	}()
	response, err := s.follow(redirect, name, &body{outlet, size})
	_ = outlet.Close()
	copyErr := <-copied
	if err != nil {
		return err
	}
	_ = response.Body.Close()
	if response.StatusCode != http.StatusCreated {
		return unexpected(response)
	}
	return copyErr
}
