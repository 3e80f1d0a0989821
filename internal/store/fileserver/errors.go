package fileserver

import (
	"errors"
	"io/fs"

	"github.com/piecewise-mft/piecewise/internal/store/remote"
)

var (
	// ErrNoSuchFile is a server's answer about a key that is not there.
	ErrNoSuchFile = remote.Mark(fs.ErrNotExist, "no such file or folder")
	// ErrLogin is the kind of a refused login, for remote.Mark.
	ErrLogin = errors.Join(fs.ErrPermission, remote.ErrConnection)
	// ErrUnexplained is the kind of a refusal that is most likely a denial, but does not say so.
	ErrUnexplained = remote.Mark(fs.ErrPermission, "refused")

	errClosed = errors.New("the store is closed")
)

// IsMissingOrHidden reports whether a server said that a key is not there, or would not say.
func IsMissingOrHidden(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission)
}

// IsForbidden reports whether a server said plainly that it will not, or cannot, do such a thing.
func IsForbidden(err error) bool {
	isDenied := errors.Is(err, fs.ErrPermission) && !errors.Is(err, ErrUnexplained)
	return isDenied || errors.Is(err, errors.ErrUnsupported)
}

// OnlyLostConnection returns err if it is the connection's, and nil for any answer of a server.
func OnlyLostConnection(err error) error {
	if errors.Is(err, remote.ErrConnection) {
		return err
	}
	return nil
}

// UnsupportedAsDenied turns "unsupported" into fs.ErrPermission. A drop box may forbid a
// request by pretending not to know it.
func UnsupportedAsDenied(err error) error {
	if errors.Is(err, errors.ErrUnsupported) {
		return remote.Mark(fs.ErrPermission, "%v", err)
	}
	return err
}
