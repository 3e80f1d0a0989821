package ftp

import (
	"errors"
	"io/fs"
	"net/textproto"
	"regexp"
	"strings"

	"github.com/jlaffaye/ftp"

	"github.com/piecewise-mft/piecewise/internal/store/fileserver"
	"github.com/piecewise-mft/piecewise/internal/store/remote"
)

// FTP has one code for the missing and the forbidden, and some servers use the
// one for a busy file too, so only a reply's words can tell them apart.
var (
	soundsDenied  = regexp.MustCompile(`(?i)denied|privileges|not (permitted|allowed)|forbidden|prohibited`)
	soundsMissing = regexp.MustCompile(`(?i)no such|not found|(not|n't) exist|(not|n't) find`)
)

// explain makes an error fit to show, and says of which kind it is. A "file unavailable"
// without a reason gets the kind given as unavailable. A reply may repeat the command's
// paths, so words in those do not count.
func (s *session) explain(err, unavailable error, paths ...string) error {
	if err == nil {
		return nil
	}
	reply, replied := errors.AsType[*textproto.Error](err)
	if !replied || reply.Code == ftp.StatusNotAvailable {
		s.Close() // commands and replies may be out of step
		if cause := remote.ExplainNetwork(err); cause != nil {
			return cause
		}
		return remote.Mark(remote.ErrConnection, "%s", remote.Line(err.Error()))
	}
	words := reply.Msg
	for _, path := range paths {
		words = strings.ReplaceAll(words, path, "")
	}
	kind := kindOfRefusal(reply.Code, words, unavailable)
	if errors.Is(kind, fs.ErrNotExist) {
		return fileserver.ErrNoSuchFile
	}
	return remote.Mark(kind, "the server refused: %d %s", reply.Code, remote.Line(reply.Msg))
}

func kindOfRefusal(code int, words string, unavailable error) error {
	isDenied := soundsDenied.MatchString(words)
	isMissing := soundsMissing.MatchString(words)
	switch code {
	case ftp.StatusBadCommand, ftp.StatusNotImplemented, ftp.StatusNotImplementedParameter:
		return errors.ErrUnsupported
	case ftp.StatusFileActionIgnored:
		unavailable = nil // the file may be merely busy
	case ftp.StatusFileUnavailable, ftp.StatusBadFileName:
	case ftp.StatusNotLoggedIn, ftp.StatusStorNeedAccount:
		return fs.ErrPermission
	default:
		return nil
	}
	switch {
	case isDenied && isMissing:
		return fileserver.ErrUnexplained
	case isDenied:
		return fs.ErrPermission
	case isMissing:
		return fs.ErrNotExist
	}
	return unavailable
}
