package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"time"

	"github.com/piecewise-mft/piecewise/internal/retry"
	"github.com/piecewise-mft/piecewise/internal/store"
)

var errGone = Mark(errors.Join(store.ErrChanged, fs.ErrNotExist), "it was removed while it was being read")

// errDamaged marks an error that came with the last byte. It is a client's
// verdict on the whole stream, so reading the end again would only hide it.
var errDamaged = errors.New("the content is damaged")

// Source is one version of a remote file. Both functions fail with
// store.ErrChanged if the store holds another.
type Source struct {
	URL   string
	Size  int64
	Open  func(offset int64) (io.ReadCloser, error)
	Check func() error
	// Patience is how long to go on reconnecting without getting a byte.
	Patience time.Duration
}

// Read returns the file from offset on, reopening it whenever its stream breaks.
func (s Source) Read(ctx context.Context, offset int64) (io.ReadCloser, error) {
	r := &reader{ctx: ctx, source: s, offset: offset}
	if offset >= s.Size { // services refuse an empty range
		return r, nil
	}
	if err := r.connect(); err != nil {
		return nil, r.end(err)
	}
	return r, nil
}

type reader struct {
	ctx    context.Context
	source Source
	stream io.ReadCloser
	offset int64
	err    error // what every further Read returns
}

func (r *reader) Read(buffer []byte) (n int, err error) {
	if r.err != nil || len(buffer) == 0 {
		return 0, r.err
	}
	if left := r.source.Size - r.offset; left > 0 {
		err = r.keepTrying(func() (err error) {
			n, err = r.readOnce(buffer[:min(int64(len(buffer)), left)])
			return err
		})
	}
	r.offset += int64(n)
	if err == nil && r.offset >= r.source.Size {
		// The last bytes wait for the check: a caller that knows the size never asks for io.EOF.
		r.disconnect()
		r.err = io.EOF
		err = r.keepTrying(r.source.Check)
	}
	if err != nil {
		return 0, r.end(err)
	}
	if n == 0 {
		return 0, r.err
	}
	return n, nil
}

func (r *reader) readOnce(buffer []byte) (int, error) {
	if err := r.connect(); err != nil {
		return 0, err
	}
	n, err := r.stream.Read(buffer)
	if err != nil {
		r.disconnect()
	}
	if r.offset+int64(n) == r.source.Size && err != nil && !errors.Is(err, io.EOF) {
		return 0, Mark(errDamaged, "%v", err)
	}
	if n > 0 {
		return n, nil
	}
	if errors.Is(err, io.EOF) {
		err = fmt.Errorf("it ends after %d of its %d bytes", r.offset, r.source.Size)
	}
	return 0, err
}

// keepTrying repeats try until it succeeds, fails for good, or has used up the Patience.
func (r *reader) keepTrying(try func() error) error {
	var deadline time.Time
	var backoff retry.Backoff
	for r.ctx.Err() == nil {
		err := try()
		if err == nil || isFinal(err) {
			return err
		}
		if deadline.IsZero() {
			deadline = time.Now().Add(r.source.Patience)
		} else if time.Now().After(deadline) {
			return err
		}
		_ = retry.Sleep(r.ctx, backoff.Next()) // the loop sees the context end
	}
	return r.ctx.Err()
}

// isFinal reports whether another try would meet the same error.
func isFinal(err error) bool {
	return errors.Is(err, store.ErrChanged) || errors.Is(err, fs.ErrPermission) || errors.Is(err, errDamaged) ||
		errors.Is(err, errors.ErrUnsupported)
}

func (r *reader) connect() error {
	if r.stream != nil {
		return nil
	}
	stream, err := r.source.Open(r.offset)
	if err == nil {
		r.stream = stream
	}
	return err
}

func (r *reader) disconnect() {
	if r.stream != nil {
		_ = r.stream.Close() // the count of bytes tells whether all came
		r.stream = nil
	}
}

func (r *reader) end(err error) error {
	r.disconnect()
	r.err = fmt.Errorf("%s: %w", r.source.URL, err)
	return r.err
}

func (r *reader) Close() error {
	r.disconnect()
	r.err = fs.ErrClosed
	return nil
}

// Unchanged takes what Stat returned, and fails unless it is the listed version.
func Unchanged(listed, found store.Object, err error) error {
	if err == nil && found.Version != listed.Version {
		return store.ErrChanged
	}
	return MarkGone(err)
}

// MarkGone makes fs.ErrNotExist a store.ErrChanged too, for a file that was listed.
func MarkGone(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return errGone
	}
	return err
}

// Explained returns a stream whose errors, but for io.EOF, pass through explain.
func Explained(stream io.Reader, closer io.Closer, explain func(error) error) io.ReadCloser {
	return explained{Closer: closer, stream: stream, explain: explain}
}

type explained struct {
	io.Closer
	stream  io.Reader
	explain func(error) error
}

func (e explained) Read(buffer []byte) (int, error) {
	n, err := e.stream.Read(buffer)
	if err != nil && !errors.Is(err, io.EOF) {
		err = e.explain(err)
	}
	return n, err
}
