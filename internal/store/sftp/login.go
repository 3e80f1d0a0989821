package sftp

import (
	"errors"
	"fmt"
	"slices"

	"golang.org/x/crypto/ssh"

	"github.com/piecewise-mft/piecewise/internal/store/remote"
)

// methods returns the ways to log in, in the order to try them.
func (d dialer) methods(agentKeys []ssh.Signer) ([]ssh.AuthMethod, error) {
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

func (d dialer) usualKeys() (keys []ssh.Signer) {
	for _, name := range []string{"id_ed25519", "id_ecdsa", "id_rsa"} {
		if key, err := d.readKey(inSSHFolder(name)); err == nil { // a locked one is the agent's to offer
			keys = append(keys, key)
		}
	}
	return keys
}

func (d dialer) readKey(file string) (ssh.Signer, error) {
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
	key, err = ssh.ParsePrivateKeyWithPassphrase(content, []byte(passphrase))
	if err != nil {
		return nil, errors.New("the passphrase does not open it")
	}
	return key, nil
}
