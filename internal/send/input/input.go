// Package input is what a sender reads: the files of a selection, or one stream.
package input

import (
	"context"
	"errors"
	"io"
	"strconv"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/piece/checksum"
	"github.com/piecewise-mft/piecewise/internal/piece/provenance"
	"github.com/piecewise-mft/piecewise/internal/send/decide"
	"github.com/piecewise-mft/piecewise/internal/send/sendstate"
	"github.com/piecewise-mft/piecewise/internal/send/transmit"
	"github.com/piecewise-mft/piecewise/internal/source"
	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/store/locate"
	"github.com/piecewise-mft/piecewise/internal/text/expression"
)

// Input hides the difference between the two.
type Input interface {
	// Walk visits each file, or the problem that keeps it from being taken.
	Walk(ctx context.Context, visit func(source.File, error) error) error
	// Describe adds what a listing leaves out, and Check holds a file against its control file.
	Describe(context.Context, source.File) (source.File, error)
	Check(context.Context, *source.File) error
	// URL is how a file is called in messages, and Info how expressions see it.
	URL(source.File) string
	Info(source.File) expression.FileInfo
	// Location names a file's source in the state, without a password.
	Location(source.File) string
	Origin(source.File) transmit.Origin
	// Provenance returns what a new transfer tells its receiver of the source.
	Provenance(context.Context, source.File, *sendstate.Transfer) provenance.Facts
	// Retouched returns a transfer's source with its new version, if it has one and still
	// holds what was sent. A chmod does that, and so does the removal of a hard link.
	Retouched(context.Context, *sendstate.Transfer) (f source.File, is bool)
	Close() error
}

// Files is the Input of a selection.
type Files struct {
	*source.Selection
	Policy decide.Policy
	// SetsPermissions says that the user gives the files their modes, so that their folders set no limit.
	SetsPermissions bool
}

// Location implements Input.
func (in Files) Location(f source.File) string { return in.Source(f).String() }

// Origin implements Input.
func (in Files) Origin(f source.File) transmit.Origin {
	origin := transmit.Origin{Store: in.Store(f)}
	if in.Verifies(f) {
		origin.Open = func(ctx context.Context) (io.ReadCloser, error) { return in.Open(ctx, f) }
	}
	return origin
}

// Provenance implements Input.
func (in Files) Provenance(ctx context.Context, f source.File, last *sendstate.Transfer) provenance.Facts {
	mayHaveGrown := last != nil && in.MayHaveGrown(f, last.File.Object)
	facts := in.Policy.Provenance(last, mayHaveGrown)
	if in.SetsPermissions {
		return facts
	}
	var modes []string
	for _, mode := range in.FolderModes(ctx, f) {
		modes = append(modes, "0"+strconv.FormatUint(uint64(mode), 8))
	}
	facts.Folders = strings.Join(modes, "/")
	return facts
}

// Retouched implements Input.
func (in Files) Retouched(ctx context.Context, t *sendstate.Transfer) (f source.File, is bool) {
	f = t.File
	f.Object = in.Refresh(ctx, f, f.Object)
	if f.Version == t.File.Version {
		return f, false
	}
	sum, err := in.ChecksumLike(ctx, f, t)
	return f, err == nil && sum == t.Checksum
}

// ChecksumLike reads a file, and returns its checksum by a transfer's algorithm.
func (in Files) ChecksumLike(ctx context.Context, f source.File, t *sendstate.Transfer) (string, error) {
	algorithm, err := checksum.Parse(t.Cut.Checksum)
	if err != nil {
		return "", err
	}
	return in.Checksum(ctx, f, algorithm)
}

// OpenArchived finds what a transfer has sent in its archive. The caller closes the store.
func OpenArchived(ctx context.Context, t *sendstate.Transfer) (store.Store, store.Object, error) {
	algorithm, err := checksum.Parse(t.Cut.Checksum)
	if err != nil {
		return nil, store.Object{}, err
	}
	location, err := locate.Parse(t.Archive)
	if err != nil {
		return nil, store.Object{}, err
	}
	archive, err := location.Open(ctx)
	if err != nil {
		return nil, store.Object{}, err
	}
	object, err := source.FindArchived(ctx, archive, location.Key, t.File, algorithm, t.Checksum)
	if err != nil {
		return nil, object, errors.Join(err, archive.Close())
	}
	return archive, object, nil
}
