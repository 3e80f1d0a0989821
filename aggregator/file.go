package aggregator

import (
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/piecewise-mft/piecewise/internal/disk/durable"
	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/piece/checksum"
	"github.com/piecewise-mft/piecewise/internal/piece/provenance"
	"github.com/piecewise-mft/piecewise/message"
)

const (
	rewritingFile = ".rewriting"
	// rewriteAlgorithm tells later whether a rewritten file is still as it was written.
	rewriteAlgorithm = checksum.XXH64
)

// File is a verified transfer that is about to land. Options.Prepare may change
// all but its Properties and Partner.
type File struct {
	Properties *message.Piece
	// Partner has signed the file, if any did.
	Partner string
	// Name has forward slashes, and must stay inside the root. For Prepare, a partner's
	// folder is the root.
	Name string
	// Mode is nil for the destination's default, less what Limit lacks.
	Mode *fs.FileMode
	// Limit is the widest mode that lets nobody read the file whom its source, or the file
	// that it replaces, shuts out. FolderLimits are the same for the last folders of Name.
	// Only a Destination gets them.
	Limit        fs.FileMode
	FolderLimits []fs.FileMode
	// Owner and Group are numeric ids, or nil to leave them.
	Owner, Group *int
	// Details are passed on in the Outcome.
	Details map[string]string
	// Shortfall is set by a Destination that took only a part of the file, and says which.
	Shortfall string
	// KeyID names the shared key that the transfer was sealed with, or is "partner:NAME" for all
	// of a partner's keys. IsKept says that its sender keeps the source, so that a later
	// transfer of that path is a version of this file.
	KeyID  string
	IsKept bool

	staged    string
	rewritten bool
	checksum  string // of what was rewritten
}

func (f *File) path() string {
	if f.rewritten {
		return f.staged + rewrittenFile
	}
	return f.staged
}

// Open opens the content for reading.
func (f *File) Open() (*os.File, error) { return os.Open(f.path()) }

// ErrUnchanged keeps the content as it was, if the function given to Rewrite returns it.
var ErrUnchanged = errors.New("the content stays as it is")

// Rewrite replaces the content by what rewrite writes. The original is kept until
// the file has landed.
func (f *File) Rewrite(rewrite func(dst io.Writer, src io.Reader) error) error {
	original, err := f.Open()
	if err != nil {
		return err
	}
	src := durable.NewReader(original)
	dst, err := os.OpenFile(f.staged+rewritingFile, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, provenance.Limit(f.Properties)&0o666|0o600)
	if err != nil {
		return errors.Join(err, src.Close())
	}
	defer os.Remove(dst.Name())
	digest := rewriteAlgorithm.New()
	buffered := durable.NewWriter(dst)
	if err = rewrite(io.MultiWriter(buffered, digest), src); err == nil {
		err = errors.Join(buffered.Flush(), dst.Sync())
	}
	if err := errors.Join(err, src.Close(), buffered.Close()); errors.Is(err, ErrUnchanged) {
		return nil
	} else if err != nil {
		return err
	}
	f.rewritten = true
	f.checksum = checksum.Hex(digest)
	return durable.Rename(dst.Name(), f.path(), false)
}

// Refuse marks an error from Prepare or a Destination as the file's own fault. The
// transfer is set aside with it as the reason.
func Refuse(reason error) error { return fault.Mark(fault.Refused, reason) }
