package hadoop

import (
	"io/fs"
	"regexp"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/store/fileserver"
	"github.com/piecewise-mft/piecewise/internal/store/remote"
)

var (
	// ErrStandby is the answer of a name node that is not the active one. It has done nothing.
	ErrStandby = remote.Mark(remote.ErrConnection, "it is a standby name node")
	// ErrNeedsKerberos is a cluster's answer to a client without a ticket.
	ErrNeedsKerberos = remote.Mark(fileserver.ErrLogin,
		"the cluster wants a Kerberos ticket: add ?keytab=FILE to the URL (a ticket from kinit is not used)")
)

// tokens matches a delegation token, which a server may repeat with the URL that held it.
var tokens = regexp.MustCompile(`(?i)\b(delegation|token)=[^&\s]+`)

// Explain makes an error of a Java exception, given by its class and its message.
func Explain(class, message string) error {
	name := class[strings.LastIndexAny(class, ".$")+1:]
	message, _, _ = strings.Cut(message, "\n\tat ") // the stack follows
	message = remote.Line(tokens.ReplaceAllString(message, "$1=***"))
	// WebHDFS wraps some of a standby's refusals in another exception.
	if name == "StandbyException" || name == "ObserverRetryOnActiveException" || strings.Contains(message, "is not supported in state standby") {
		return ErrStandby
	}
	switch name {
	case "FileNotFoundException", "ParentNotDirectoryException":
		return fileserver.ErrNoSuchFile
	case "FileAlreadyExistsException":
		return remote.ErrExists
	case "AccessControlException", "AuthorizationException", "SecurityException":
		return remote.Mark(fs.ErrPermission, "%s", message)
	case "InvalidPathException", "PathComponentTooLongException":
		return remote.Mark(fs.ErrInvalid, "%s", message)
	case "SafeModeException", "RetriableException":
		return remote.Mark(remote.ErrConnection, "the name node is not ready: %s", message)
	}
	return remote.Mark(nil, "%s (%s)", message, remote.Line(name))
}
