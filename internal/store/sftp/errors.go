package sftp

import (
	"errors"
	"io/fs"

	"github.com/pkg/sftp"

	"github.com/piecewise-mft/piecewise/internal/store/fileserver"
	"github.com/piecewise-mft/piecewise/internal/store/remote"
)

// explain makes an error of the SFTP client fit to show, and says of which kind it is.
func explain(err error) error {
	status, refused := errors.AsType[*sftp.StatusError](err)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, fs.ErrNotExist):
		return fileserver.ErrNoSuchFile
	case errors.Is(err, fs.ErrPermission):
		return remote.Mark(fs.ErrPermission, "permission denied")
	case refused && status.FxCode() == sftp.ErrSSHFxFailure:
		return remote.Mark(nil, "the server refused, as it does when its disk is full: %s", remote.Line(status.Error()))
	case refused && status.FxCode() == sftp.ErrSSHFxOpUnsupported:
		return remote.Mark(errors.ErrUnsupported, "%s", remote.Line(status.Error()))
	case refused:
		return remote.Unclassified(status)
	}
	if cause := remote.ExplainNetwork(err); cause != nil {
		return cause
	}
	return remote.Mark(remote.ErrConnection, "the connection broke or stalled: %s", remote.Line(err.Error()))
}
