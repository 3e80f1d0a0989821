package sftp

import (
	"bytes"
	"fmt"
	"net"
	"os"

	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"

	"github.com/piecewise-mft/piecewise/internal/store/remote"
)

type hostKeyError string

func (e hostKeyError) Error() string { return string(e) }

func (d dialer) checkHostKey(known *knownhosts.HostKeyDB, files []string) ssh.HostKeyCallback {
	return func(server string, peer net.Addr, key ssh.PublicKey) error {
		err := known.HostKeyCallback()(server, peer, key)
		shown := "the host key (" + key.Type() + " " + ssh.FingerprintSHA256(key) + ")"
		host, port := d.HostPort("22")
		switch {
		case err == nil:
			return nil
		case knownhosts.IsHostUnknown(err):
			return hostKeyError(fmt.Sprintf("%s is unknown: check it, then add what `ssh-keyscan -p %s %s` prints to known_hosts%s", shown, port, host, bomHint(files)))
		case knownhosts.IsHostKeyChanged(err):
			return hostKeyError(shown + " has changed from the one in known_hosts: ask the server's owner before you replace it")
		}
		return hostKeyError(shown + " is refused: " + remote.Line(err.Error()))
	}
}

// bomHint names a file that starts with a byte order mark. That hides its first host, from
// ssh too.
func bomHint(files []string) string {
	for _, file := range files {
		content, _ := os.ReadFile(file) // without it there is no hint
		if bytes.HasPrefix(content, []byte("\uFEFF")) || bytes.HasPrefix(content, []byte{0xFF, 0xFE}) {
			return " (" + file + " starts with a byte order mark: save it as plain ASCII)"
		}
	}
	return ""
}
