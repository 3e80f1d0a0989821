package sftp

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/piecewise-mft/piecewise/internal/store/fileserver"
	"github.com/piecewise-mft/piecewise/internal/store/remote"
)

// keyExchanges are all that the library holds to be safe, which are more than
// it offers by itself, and last the one that it offers for old servers.
var keyExchanges = append(ssh.SupportedAlgorithms().KeyExchanges, ssh.InsecureKeyExchangeDH14SHA1)

// dialer reads its files at every login, so that a running agent sees a
// new password, key or known host.
type dialer struct {
	remote.Address
	server      string
	warnOfChmod *sync.Once
}

func newDialer(address remote.Address) (fileserver.Dial, error) {
	d := dialer{Address: address, server: net.JoinHostPort(address.HostPort("22")), warnOfChmod: &sync.Once{}}
	if d.User == "" {
		current, err := user.Current()
		if err != nil {
			return nil, errors.New("name a user, as in sftp://USER@HOST/PATH")
		}
		d.User = current.Username
	}
	_, err := d.config(nil)
	return d.dial, err
}

func (d dialer) dial(ctx context.Context) (fileserver.Session, error) {
	var agentKeys []ssh.Signer
	if socket := os.Getenv("SSH_AUTH_SOCK"); socket != "" && d.KeyFile == "" {
		// As with ssh, an agent that is gone leaves the other ways to log in.
		if conn, err := d.Dial(ctx, "unix", socket); err == nil {
			defer conn.Close()
			agentKeys, _ = agent.NewClient(conn).Signers()
		}
	}
	config, err := d.config(agentKeys)
	if err != nil {
		return nil, remote.Mark(remote.ErrConnection, "%v", err)
	}
	conn, err := d.Dial(ctx, "tcp", d.server)
	if err != nil {
		return nil, d.explain(err)
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	secure, channels, requests, err := ssh.NewClientConn(bufferedConn{conn, bufio.NewReaderSize(conn, socketBuffer)}, d.server, config)
	if err != nil {
		return nil, d.explain(err)
	}
	return newSession(ssh.NewClient(secure, channels, requests), d.Address, d.warnOfChmod)
}

const socketBuffer = 256 << 10

// bufferedConn reads many SSH packets at a time. The library would take two system calls for each.
type bufferedConn struct {
	net.Conn
	buffered *bufio.Reader
}

func (c bufferedConn) Read(buffer []byte) (int, error) { return c.buffered.Read(buffer) }

func (d dialer) explain(err error) error {
	if refused, ok := errors.AsType[hostKeyError](err); ok {
		return remote.Mark(fileserver.ErrLogin, "%s", refused)
	}
	if mismatch, ok := errors.AsType[*ssh.AlgorithmNegotiationError](err); ok {
		return remote.Mark(remote.ErrConnection, "the server offers no %s that Piecewise accepts, only %s: ask its owner to allow one of %s", mismatch.What,
			remote.Line(strings.Join(mismatch.RequestedAlgorithms, ", ")), remote.Line(strings.Join(mismatch.SupportedAlgorithms, ", ")))
	}
	if strings.Contains(err.Error(), "unable to authenticate") { // the library has no type for it
		return remote.Mark(fileserver.ErrLogin, "the server refused the login of %q: check the user, and the key_file, SSH agent or password", d.User)
	}
	if cause := remote.ExplainNetwork(err); cause != nil {
		return cause
	}
	return remote.Mark(remote.ErrConnection, "%s", remote.Line(err.Error()))
}

func (d dialer) config(agentKeys []ssh.Signer) (*ssh.ClientConfig, error) {
	files := []string{d.KnownHosts}
	if d.KnownHosts == "" {
		files = existing(inSSHFolder("known_hosts"), "/etc/ssh/ssh_known_hosts")
	}
	known, err := knownhosts.NewDB(files...)
	if err != nil {
		return nil, fmt.Errorf("known_hosts: %w%s", remote.Unclassified(err), bomHint(files))
	}
	methods, err := d.methods(agentKeys)
	return &ssh.ClientConfig{
		Config:          ssh.Config{KeyExchanges: keyExchanges},
		User:            d.User,
		Auth:            methods,
		HostKeyCallback: d.checkHostKey(known, files),
		// Without this the server may show a key of another type than the known one.
		HostKeyAlgorithms: known.HostKeyAlgorithms(d.server),
	}, err
}

// inSSHFolder returns a path under ~/.ssh, or none for an account without a home.
func inSSHFolder(name string) string {
	home, err := os.UserHomeDir()
	if err != nil {
		return ""
	}
	return filepath.Join(home, ".ssh", name)
}

func existing(files ...string) []string {
	return slices.DeleteFunc(files, func(file string) bool {
		_, err := os.Stat(file)
		return errors.Is(err, fs.ErrNotExist)
	})
}
