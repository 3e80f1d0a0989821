package fileserver

import (
	"bytes"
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

	"github.com/piecewise-mft/piecewise/internal/store/remote"
)

// keyExchanges are all that the library holds to be safe, which are more than
// it offers by itself, and last the one that it offers for old servers.
var keyExchanges = append(ssh.SupportedAlgorithms().KeyExchanges, ssh.InsecureKeyExchangeDH14SHA1)

// sshDialer reads its files at every login, so that a running agent sees a
// new password, key or known host.
type sshDialer struct {
	remote.Address
	server      string
	warnOfChmod *sync.Once
}

func newSFTPDialer(address remote.Address) (dialFunc, error) {
	d := sshDialer{Address: address, server: net.JoinHostPort(address.HostPort("22")), warnOfChmod: &sync.Once{}}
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

func (d sshDialer) dial(ctx context.Context) (session, error) {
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
	secure, channels, requests, err := ssh.NewClientConn(conn, d.server, config)
	if err != nil {
		return nil, d.explain(err)
	}
	return newSFTPSession(ssh.NewClient(secure, channels, requests), d.Address, d.warnOfChmod)
}

func (d sshDialer) explain(err error) error {
	if refused, ok := errors.AsType[hostKeyError](err); ok {
		return remote.Mark(errLogin, "%s", refused)
	}
	if mismatch, ok := errors.AsType[*ssh.AlgorithmNegotiationError](err); ok {
		return remote.Mark(remote.ErrConnection, "the server offers no %s that Piecewise accepts, only %s: ask its owner to allow one of %s", mismatch.What,
			remote.Line(strings.Join(mismatch.RequestedAlgorithms, ", ")), remote.Line(strings.Join(mismatch.SupportedAlgorithms, ", ")))
	}
	if strings.Contains(err.Error(), "unable to authenticate") { // the library has no type for it
		return remote.Mark(errLogin, "the server refused the login of %q: check the user, and the key_file, SSH agent or password", d.User)
	}
	if fault := remote.NetworkFault(err); fault != nil {
		return fault
	}
	return remote.Mark(remote.ErrConnection, "%s", remote.Line(err.Error()))
}

func (d sshDialer) config(agentKeys []ssh.Signer) (*ssh.ClientConfig, error) {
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

type hostKeyError string

func (e hostKeyError) Error() string { return string(e) }

func (d sshDialer) checkHostKey(known *knownhosts.HostKeyDB, files []string) ssh.HostKeyCallback {
	return func(server string, peer net.Addr, key ssh.PublicKey) error {
		err := known.HostKeyCallback()(server, peer, key)
		shown := "the host key (" + key.Type() + " " + ssh.FingerprintSHA256(key) + ")"
		switch host, port := d.HostPort("22"); {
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

// bomHint explains why a host that seems to be listed is not found, by ssh either.
func bomHint(files []string) string {
	for _, file := range files {
		if content, _ := os.ReadFile(file); bytes.HasPrefix(content, []byte("\uFEFF")) || bytes.HasPrefix(content, []byte{0xFF, 0xFE}) {
			return " (" + file + " starts with a byte order mark: save it as plain ASCII)"
		}
	}
	return ""
}

func (d sshDialer) methods(agentKeys []ssh.Signer) ([]ssh.AuthMethod, error) {
	password, err := d.Password()
	if err != nil {
		return nil, fmt.Errorf("password_file: %w", err)
	}
	var keys []ssh.Signer
	switch {
	case d.KeyFile != "":
		key, err := d.readKey(d.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("key_file %s: %w", d.KeyFile, err)
		}
		keys = append(keys, key)
	case password == "": // keys that nobody asked for would use up the tries that a server allows
		keys = append(agentKeys, d.usualKeys()...)
	}
	methods := []ssh.AuthMethod{ssh.PublicKeys(keys...)}
	if password != "" {
		answer := func(_, _ string, questions []string, _ []bool) ([]string, error) {
			return slices.Repeat([]string{password}, len(questions)), nil
		}
		methods = append(methods, ssh.Password(password), ssh.KeyboardInteractive(answer))
	}
	return methods, nil
}

func (d sshDialer) usualKeys() (keys []ssh.Signer) {
	for _, name := range []string{"id_ed25519", "id_ecdsa", "id_rsa"} {
		if key, err := d.readKey(inSSHFolder(name)); err == nil { // a locked one is the agent's to offer
			keys = append(keys, key)
		}
	}
	return keys
}

func (d sshDialer) readKey(file string) (ssh.Signer, error) {
	content, err := remote.ReadText(file)
	if err != nil {
		return nil, err
	}
	key, err := ssh.ParsePrivateKey(content)
	if _, locked := errors.AsType[*ssh.PassphraseMissingError](err); !locked {
		if err != nil {
			return nil, errors.New("it is not a private key in OpenSSH or PEM form (export a PuTTY key as OpenSSH, and do not give the .pub file)")
		}
		return key, nil
	}
	if d.PassphraseFile == "" {
		return nil, errors.New("it has a passphrase: add passphrase_file=FILE, or use an SSH agent")
	}
	passphrase, err := remote.ReadSecret(d.PassphraseFile)
	if err != nil {
		return nil, err
	}
	if key, err = ssh.ParsePrivateKeyWithPassphrase(content, []byte(passphrase)); err != nil {
		return nil, errors.New("the passphrase does not open it")
	}
	return key, nil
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
