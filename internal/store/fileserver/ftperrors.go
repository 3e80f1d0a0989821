package fileserver

import (
	"errors"
	"io/fs"
	"net/textproto"
	"regexp"
	"strings"

	"github.com/jlaffaye/ftp"

	"github.com/piecewise-mft/piecewise/internal/store/remote"
)

// FTP has one code for the missing and the forbidden, and some servers use the
// one for a busy file too, so only a reply's words can tell them apart.
var (
	soundsDenied  = regexp.MustCompile(`(?i)denied|privileges|not (permitted|allowed)|forbidden|prohibited`)
	soundsMissing = regexp.MustCompile(`(?i)no such|not found|(not|n't) exist|(not|n't) find`)
)

// explain makes an error fit to show, and says of which kind it is. A "file
// unavailable" that gives no reason is taken for unavailable. The paths are
// those of the command, whose words in a reply are not the server's.
func (s *ftpSession) explain(err, unavailable error, paths ...string) error {
	if err == nil {
		return nil
	}
	reply, replied := errors.AsType[*textproto.Error](err)
	if !replied || reply.Code == ftp.StatusNotAvailable {
		s.close() // commands and replies may be out of step
		if fault := remote.NetworkFault(err); fault != nil {
			return fault
		}
		return remote.Mark(remote.ErrConnection, "%s", remote.Line(err.Error()))
	}
	words := reply.Msg
	for _, path := range paths {
		words = strings.ReplaceAll(words, path, "")
	}
	kind := kindOfRefusal(reply.Code, words, unavailable)
	if errors.Is(kind, fs.ErrNotExist) {
		return errNoSuchFile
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
		return errUnexplained
	case isDenied:
		return fs.ErrPermission
	case isMissing:
		return fs.ErrNotExist
	}
	return unavailable
}
