package source

import (
	"context"
	"fmt"
	"hash"
	"io"
	"path"

	"github.com/piecewise-mft/piecewise/internal/disk/durable"
	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/piece/checksum"
	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/text/expression"
)

// RefusedError is the fault of a file that is not what its control file or its store
// says. It wraps a fault.Error. Trying again helps only once something has changed.
type RefusedError struct {
	error
	// ControlVersion is that of the control file that the file was checked against.
	ControlVersion string
}

func (e *RefusedError) Unwrap() error { return e.error }

// Describe adds what a store's listing leaves out, such as metadata and digest. It fails
// with ErrBeingWritten for a file under a lease, whose size is not known yet.
func (s *Selection) Describe(ctx context.Context, f File) (File, error) {
	if s.hasPath(f) || f.IsFolder() {
		return f, nil
	}
	if s.roots[f.Root].features.Leases && s.leaseHolders(ctx, f) == durable.HasWriter {
		return f, ErrBeingWritten
	}
	object, err := s.roots[f.Root].stat(ctx, f)
	if err == nil {
		f.Object = object
	}
	return f, err
}

// Info returns the file as expressions see it.
func (s *Selection) Info(f File) expression.FileInfo {
	info := expression.FileInfo{
		Filename: path.Base(f.Key), File: s.URL(f), Size: f.Size, LastModifiedTime: f.ModTime,
		Owner: f.Owner, Group: f.Group, Facts: f.Facts, Metadata: f.Metadata,
	}
	if f.Mode.Perm() != 0 || s.hasPath(f) {
		info.Permissions = fmt.Sprintf("%04o", f.Mode.Perm())
	}
	return info
}

// Checksum reads a file to its end.
func (s *Selection) Checksum(ctx context.Context, f File, algorithm checksum.Algorithm) (string, error) {
	return checksumOf(ctx, s.Store(f), f.Object, algorithm)
}

func checksumOf(ctx context.Context, in store.Store, object store.Object, algorithm checksum.Algorithm) (string, error) {
	content, err := in.Open(ctx, object, 0)
	if err != nil {
		return "", err
	}
	defer content.Close()
	return algorithm.Of(cancelable{ctx, content})
}

// cancelable lets a stop interrupt the reading of a large local file.
type cancelable struct {
	ctx context.Context
	io.Reader
}

func (c cancelable) Read(buffer []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.Reader.Read(buffer)
}

// Open reads a described file from its start. With verify-source, other bytes than
// the store's checksum promises end in a *RefusedError in place of io.EOF.
func (s *Selection) Open(ctx context.Context, f File) (io.ReadCloser, error) {
	content, err := s.Store(f).Open(ctx, f.Object, 0)
	if err != nil || !s.Verifies(f) {
		return content, err
	}
	return &verifier{ReadCloser: content, object: f.Object, digest: f.DigestAlgorithm.New()}, nil
}

// Verifies reports whether Open checks the file against its store's checksum.
func (s *Selection) Verifies(f File) bool { return s.settings.VerifySource && f.Digest != "" }

type verifier struct {
	io.ReadCloser
	object store.Object
	digest hash.Hash
}

func (v *verifier) Read(buffer []byte) (int, error) {
	count, err := v.ReadCloser.Read(buffer)
	v.digest.Write(buffer[:count])
	if err != io.EOF {
		return count, err
	}
	if found := checksum.Hex(v.digest); found != v.object.Digest {
		mismatch := fault.Errorf(fault.ChecksumMismatch, "its %s checksum is %s, but its store says %s", v.object.DigestAlgorithm, found, v.object.Digest)
		return count, &RefusedError{error: mismatch}
	}
	return count, io.EOF
}
