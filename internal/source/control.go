package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"

	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/source/control"
	"github.com/piecewise-mft/piecewise/internal/store"
)

// ErrAwaitsControl marks a file whose control file has yet to come.
var ErrAwaitsControl = errors.New("it waits for its control file")

// ControlKey returns the key of the control file that a file needs, if any.
func (s *Selection) ControlKey(f File) (key string, needed bool) {
	name, needed := s.naming.ControlFor(path.Base(f.Key))
	return path.Join(path.Dir(f.Key), name), needed && !f.IsFolder()
}

// Check compares a described file with its control file, which it notes in
// f.Control. It fails with ErrAwaitsControl, a *RefusedError, or a failure to read.
func (s *Selection) Check(ctx context.Context, f *File) error {
	if s.settings.VerifySource && f.Digest == "" && !f.IsFolder() {
		s.options.Log.Warn(s.URL(*f) + " is not verified: its store holds no checksum for it")
	}
	key, needed := s.ControlKey(*f)
	if !needed {
		s.roots[f.Root].expectRead(*f)
		return nil
	}
	object, err := s.Store(*f).Stat(ctx, key)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w %s", ErrAwaitsControl, path.Base(key))
	}
	if err != nil {
		return err
	}
	f.Control = &object
	var expected *control.Expected
	err = s.checkContent(ctx, *f, object, func(r io.Reader) (err error) {
		expected, err = control.Read(path.Base(key), r, path.Base(f.Key))
		return err
	})
	if err != nil {
		return err
	}
	verify := func(r io.Reader) error { return expected.Verify(r, s.options.CountRecords) }
	err = s.checkContent(ctx, *f, f.Object, verify)
	if expected.MayBeBLAKE3() {
		return s.checkContent(ctx, *f, f.Object, verify)
	}
	return err
}

// checkContent runs a check on an object's content. The check's error becomes a
// *RefusedError, unless it is a failure to read.
func (s *Selection) checkContent(ctx context.Context, f File, object store.Object, check func(io.Reader) error) error {
	content, err := s.Store(f).Open(ctx, object, 0)
	if err != nil {
		return err
	}
	defer content.Close()
	err = check(markingReader{cancelable{ctx, content}})
	if _, isReadError := errors.AsType[readError](err); err != nil && !isReadError {
		return &RefusedError{error: fault.Mark(fault.ControlMismatch, err), ControlVersion: f.Control.Version}
	}
	return err
}

type readError struct{ error }

func (e readError) Unwrap() error { return e.error }

// markingReader makes each failure a readError.
type markingReader struct{ io.Reader }

func (m markingReader) Read(buffer []byte) (int, error) {
	count, err := m.Reader.Read(buffer)
	if err != nil && err != io.EOF {
		return count, readError{err}
	}
	return count, err
}

var errOnlyNamedLikeControl = &store.SkippedError{Kind: "named like a control file, though no data file here needs it: if it is data, rename it or change --control-name"}

// unclaimedControls finds, in a walk, the files that pass for control files and serve no
// data file. It maps a control file's key to the file, or to nil once a data file needs it.
type unclaimedControls map[string]*File

func (u unclaimedControls) note(s *Selection, f File) {
	if key, needed := s.ControlKey(f); needed {
		u[key] = nil
		return
	}
	_, isKnown := u[f.Key]
	isNamedLikeControl := !f.IsFolder() && s.naming.IsControl(path.Base(f.Key))
	if !isKnown && isNamedLikeControl && s.passesFilters(f) {
		u[f.Key] = &f
	}
}

func (u unclaimedControls) each(visit func(File) error) error {
	maps.DeleteFunc(u, func(_ string, f *File) bool { return f == nil })
	for _, key := range slices.Sorted(maps.Keys(u)) {
		if err := visit(*u[key]); err != nil {
			return err
		}
	}
	return nil
}

// offerNamedControl skips a source that is named like a control file. It gives the reason,
// unless another source needs it as its control file, as after a shell's wildcard.
func (s *Selection) offerNamedControl(f File, visit func(File, error) error) error {
	for _, root := range s.roots {
		if key, needed := s.ControlKey(File{Object: store.Object{Key: root.Key}}); needed && key == f.Key {
			return nil
		}
	}
	return visit(f, errOnlyNamedLikeControl)
}
