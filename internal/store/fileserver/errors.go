package fileserver

import (
	"errors"
	"io/fs"

	"github.com/piecewise-mft/piecewise/internal/store/remote"
)

var (
	errNoSuchFile = remote.Mark(fs.ErrNotExist, "no such file or folder")
	errDenied     = remote.Mark(fs.ErrPermission, "permission denied")
	errLineBreak  = remote.Mark(fs.ErrInvalid, "FTP cannot carry a name with a line break")
	errClosed     = errors.New("the store is closed")
	errLogin      = errors.Join(fs.ErrPermission, remote.ErrConnection)
	// errUnexplained is the kind of a refusal that is most likely a denial, but does not say so.
	errUnexplained = remote.Mark(fs.ErrPermission, "refused")
)

// isMissingOrHidden reports whether a server said that a key is not there, or would not say.
func isMissingOrHidden(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission)
}

// isForbidden reports whether a server said plainly that it will not, or cannot, do such a thing.
func isForbidden(err error) bool {
	isDenied := errors.Is(err, fs.ErrPermission) && !errors.Is(err, errUnexplained)
	return isDenied || errors.Is(err, errors.ErrUnsupported)
}

// lostConnection returns err if it is the connection's, and nil for any answer of a server.
func lostConnection(err error) error {
	if errors.Is(err, remote.ErrConnection) {
		return err
	}
	return nil
}

// unsupportedAsDenied serves drop boxes, which may forbid a request by pretending not to know it.
func unsupportedAsDenied(err error) error {
	if errors.Is(err, errors.ErrUnsupported) {
		return remote.Mark(fs.ErrPermission, "%v", err)
	}
	return err
}
