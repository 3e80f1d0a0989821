package fileserver_test

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/testing/testserver"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

func run(t *testing.T, program string, args ...string) {
	t.Helper()
	testtool.StartCommand(t, exec.Command(program, args...)).Expect(0)
}

func TestHostKeys(t *testing.T) {
	server, other, dir := testserver.SFTP(t), testserver.SFTP(t), t.TempDir()
	known, others := testtool.ReadFile(t, server.Dir+"/known_hosts"), testtool.ReadFile(t, other.Dir+"/known_hosts")
	url := server.URL("", "known_hosts="+dir+"/hosts")
	wantLine(t, reach(t, url), "known_hosts")
	for content, says := range map[string]string{
		"":     "is unknown",
		others: "is unknown",
		strings.Fields(known)[0] + " " + strings.SplitN(others, " ", 2)[1]: "has changed",
		known + "@revoked " + known:                                        "revoked",
		"\uFEFF" + known:                                                   "byte order mark",
	} {
		testtool.WriteFile(t, dir+"/hosts", content)
		wantLine(t, reach(t, url), says)
	}
	for _, content := range []string{"# partner\r\n\r\n" + strings.ReplaceAll(known, "\n", "\r\n"), known} {
		testtool.WriteFile(t, dir+"/hosts", content)
		must(t, reach(t, url))
	}
	run(t, "ssh-keygen", "-H", "-f", dir+"/hosts")
	must(t, reach(t, url))
}

func TestSSHLogins(t *testing.T) {
	server, home := testserver.SFTP(t), t.TempDir()
	t.Setenv("HOME", home)
	key, keyless := testtool.ReadFile(t, server.Dir+"/key"), server.URL("", "key_file=")

	err := reach(t, keyless)
	if wantLine(t, err, "refused the login"); !errors.Is(err, fs.ErrPermission) {
		t.Fatalf("%v is not a denial", err)
	}
	if err := reach(t, server.URL("", "key_file=~/absent")); err == nil || errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("a missing key must not pass for a missing file: %v", err)
	}
	wantLine(t, reach(t, server.URL("", "key_file="+server.Dir+"/authorized_keys")), "not a private key")

	t.Run("password", func(t *testing.T) {
		must(t, reach(t, strings.Replace(keyless, "@", ":"+testserver.Secret+"@", 1)))
		testtool.WriteFile(t, home+"/password", "\n")
		wantLine(t, reach(t, server.URL("", "key_file=", "password_file=~/password")), "is empty")
		testtool.WriteFile(t, home+"/password", "\uFEFF"+testserver.Secret+" \r\n")
		must(t, reach(t, server.URL("", "key_file=", "password_file=~/password")))
	})
	t.Run("key saved on Windows", func(t *testing.T) {
		testtool.WriteFile(t, home+"/windows", "\uFEFF"+strings.ReplaceAll(key, "\n", "\r\n"))
		must(t, reach(t, server.URL("", "key_file=~/windows")))
	})
	must(t, os.WriteFile(home+"/key", []byte(key), 0o600))
	t.Run("agent", func(t *testing.T) {
		t.Setenv("SSH_AUTH_SOCK", home+"/agent")
		testtool.StartCommand(t, exec.Command("ssh-agent", "-D", "-a", home+"/agent")).Says("Agent pid")
		run(t, "ssh-add", home+"/key")
		must(t, reach(t, keyless))
	})
	t.Run("passphrase", func(t *testing.T) {
		run(t, "ssh-keygen", "-p", "-a", "1", "-N", testserver.Secret, "-f", home+"/key")
		wantLine(t, reach(t, server.URL("", "key_file=~/key")), "passphrase_file")
		wantLine(t, reach(t, server.URL("", "key_file=~/key", "passphrase_file=~/windows")), "does not open it")
		must(t, reach(t, server.URL("", "key_file=~/key", "passphrase_file=~/password")))
	})
	t.Run("usual files", func(t *testing.T) {
		testtool.WriteFile(t, home+"/.ssh/id_ed25519", key)
		testtool.WriteFile(t, home+"/.ssh/known_hosts", testtool.ReadFile(t, server.Dir+"/known_hosts"))
		must(t, reach(t, server.URL("", "key_file=", "known_hosts=")))
	})
}

func TestKeyExchanges(t *testing.T) {
	for _, name := range []string{"group-exchange-sha256", "group16-sha512", "group14-sha1"} {
		must(t, reach(t, testserver.SFTPWith(t, "KexAlgorithms diffie-hellman-"+name).URL("")))
	}
	broken := testserver.SFTPWith(t, "KexAlgorithms diffie-hellman-group1-sha1")
	wantLine(t, reach(t, broken.URL("")), "no key exchange that Piecewise accepts, only diffie-hellman-group1-sha1")
}

func TestFTPLogins(t *testing.T) {
	plain, secure := testserver.FTP(t), testserver.FTPS(t, "explicit")
	for url, says := range map[string]string{
		strings.Replace(plain.URL(""), "@", "wrong@", 1):       "refused the login",
		strings.Replace(plain.URL(""), "ftp://", "ftps://", 1): "cannot log in with ftps://",
		secure.URL("", "ca_file="):                             "certificate is not trusted",
		secure.URL("", "ca_file="+secure.Dir+"/passwd"):        "holds no certificate",
		secure.URL("", "tls=implicit"):                         "does not speak TLS",
		"ftp://" + secure.Address:                              "must use encryption",
	} {
		wantLine(t, reach(t, url), says)
	}
}
