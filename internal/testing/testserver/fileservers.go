//go:build linux

package testserver

import (
	"cmp"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"math/big"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

// fileServer is an SFTP or FTP server. It never runs as root, so that permissions apply.
type fileServer struct {
	*Server
	credential *syscall.Credential
}

const (
	nobody = 65534
	// secretHash is what "openssl passwd -5 -salt piecewise" makes of Secret.
	secretHash = "$5$piecewise$YQZXq4yXIeazlseGBeN0ou00oziIqG7tpeuOrG8igo5"
)

func newFileServer(t testing.TB) fileServer {
	s := fileServer{Server: newServer(t)}
	s.Root = s.file("root")
	s.Files = s.Root
	uid := os.Geteuid()
	gid := os.Getegid()
	if uid == 0 {
		uid = nobody
		gid = nobody
		s.credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	// The server gets a list of users of its own, so the machine needs no account for it.
	s.write("passwd", fmt.Appendf(nil, "%s:%s:%d:%d::%s:/bin/sh\n", account, secretHash, uid, gid, s.Root))
	// The files that a test writes belong to a group with a blank in its name, as on a host in a Windows domain.
	s.write("group", fmt.Appendf(nil, "domain users:x:%d:\n%s:x:%d:\n", os.Getegid(), account, gid))
	s.must(os.Mkdir(s.Root, 0o777))
	s.must(os.Chmod(s.Root, 0o777))
	return s
}

func (s fileServer) write(name string, content []byte) string {
	s.must(os.WriteFile(s.file(name), content, 0o600))
	if s.credential != nil {
		s.must(os.Chown(s.file(name), int(s.credential.Uid), int(s.credential.Gid)))
	}
	return s.file(name)
}

// program copies a server to where its user can reach it.
func (s fileServer) program(name string) string {
	s.must(exec.Command("install", s.tool("file-servers", "usr/sbin/"+name), s.Dir).Run())
	return s.file(name)
}

func (s fileServer) command(program string, args ...string) *exec.Cmd {
	command := exec.Command(program, args...)
	command.Env = []string{"LD_PRELOAD=libnss_wrapper.so", "NSS_WRAPPER_PASSWD=" + s.file("passwd"), "NSS_WRAPPER_GROUP=" + s.file("group"), "LANG=C.UTF-8"}
	command.SysProcAttr = &syscall.SysProcAttr{Credential: s.credential}
	return command
}

// SFTP starts OpenSSH, with flags for its sftp-server. Dir holds the client's
// key as "key", and "known_hosts".
func SFTP(t testing.TB, flags ...string) *Server { return SFTPWith(t, "", flags...) }

// SFTPWith is SFTP with more lines for sshd_config.
func SFTPWith(t testing.TB, settings string, flags ...string) *Server {
	s := newFileServer(t)
	// known_hosts gets only the type of key that Go's client would not choose by itself.
	_, hostKey, _ := ed25519.GenerateKey(nil)
	_, clientKey, _ := ed25519.GenerateKey(nil)
	s.writeSSHKey("host_ecdsa", s.newECDSAKey())
	known := knownhosts.Line([]string{s.Address}, s.writeSSHKey("host_ed25519", hostKey))
	s.write("authorized_keys", ssh.MarshalAuthorizedKey(s.writeSSHKey("key", clientKey)))
	config := s.write("sshd_config", fmt.Appendf(nil, `HostKey %[1]s/host_ecdsa
HostKey %[1]s/host_ed25519
AuthorizedKeysFile %[1]s/authorized_keys
StrictModes no
UseDNS no
KbdInteractiveAuthentication no
DisableForwarding yes
ForceCommand internal-sftp %[2]s
Subsystem sftp internal-sftp
%[3]s
`, s.Dir, strings.Join(flags, " "), settings))
	s.base = "sftp://" + account + "@" + s.Address
	s.options.Set("key_file", s.file("key"))
	s.options.Set("known_hosts", s.write("known_hosts", []byte(known+"\n")))
	sshd := s.program("sshd")
	// One sshd for each connection, as under inetd: a daemon's children would outlive Stop.
	s.listen = func() {
		s.accept(func(conn *net.TCPConn) { s.handOver(conn, s.command(sshd, "-i", "-e", "-f", config)) })
	}
	s.Start()
	return s.Server
}

func (s fileServer) handOver(conn *net.TCPConn, command *exec.Cmd) {
	defer conn.Close()
	socket, err := conn.File()
	if err == nil {
		defer socket.Close()
		command.Stdin = socket
		command.Stdout = socket
		err = s.launch(command)
	}
	if err != nil {
		s.t.Error(err)
		return
	}
	s.processes = append(s.processes, command)
}

func (s fileServer) newECDSAKey() *ecdsa.PrivateKey {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	s.must(err)
	return key
}

func (s fileServer) writeSSHKey(name string, key crypto.Signer) ssh.PublicKey {
	block, err := ssh.MarshalPrivateKey(key, "")
	s.must(err)
	s.write(name, pem.EncodeToMemory(block))
	public, err := ssh.NewPublicKey(key.Public())
	s.must(err)
	return public
}

const pyftpdlib = `
import sys
from pyftpdlib import authorizers, handlers, servers
user, password, home, port, rights, script = sys.argv[1:]
handlers.FTPHandler.authorizer = authorizers.DummyAuthorizer()
handlers.FTPHandler.authorizer.add_user(user, password, home, perm=rights)
handlers.FTPHandler.auth_failed_timeout = 0.001
Handler = handlers.FTPHandler
exec(script)
servers.FTPServer(("127.0.0.1", int(port)), handlers.FTPHandler).serve_forever()
`

// FTP starts pyftpdlib, which has MLSD and wants a password.
func FTP(t testing.TB) *Server { return FTPWith(t, FTPOptions{}) }

// FTPOptions take commands or rights away from the FTP server.
type FTPOptions struct {
	// Rights are pyftpdlib's letters for what the account may do. Empty is everything.
	Rights string
	// Without are commands that the server does not know.
	Without []string
	// Script is Python that runs before the server does, with its class as Handler.
	Script string
}

// FTPWith is FTP with options.
func FTPWith(t testing.TB, options FTPOptions) *Server {
	script := options.Script
	for _, command := range options.Without {
		script += fmt.Sprintf("\ndel Handler.proto_cmds[%q]", command)
	}
	s := newFileServer(t)
	s.tool("file-servers", "")
	s.Root = "/root"
	s.base = "ftp://" + account + ":" + Secret + "@" + s.Address
	s.listen = func() {
		s.run(s.command("/usr/bin/python3", "-c", pyftpdlib, account, Secret, s.Dir, portOf(s.Address),
			cmp.Or(options.Rights, "elradfmwMT"), script))
	}
	s.Start()
	return s.Server
}

// FTPS starts vsftpd, which has only LIST and insists on TLS and on resumed
// TLS sessions. The mode is "explicit" or "implicit", and more are lines for vsftpd.conf.
func FTPS(t testing.TB, mode string, more ...string) *Server {
	s := newFileServer(t)
	settings := []string{"listen_address=127.0.0.1", "listen_port=" + portOf(s.Address), "ftp_username=" + account, "anon_root=" + s.Root,
		"rsa_cert_file=" + s.writeCertificate(), "anon_umask=022", "implicit_ssl=" + strings.ToUpper(strconv.FormatBool(mode == "implicit"))}
	for _, name := range []string{"listen", "run_as_launching_user", "anonymous_enable", "write_enable", "anon_upload_enable",
		"anon_mkdir_write_enable", "anon_other_write_enable", "ssl_enable", "allow_anon_ssl", "force_anon_logins_ssl",
		"force_anon_data_ssl", "require_ssl_reuse", "strict_ssl_read_eof"} {
		settings = append(settings, name+"=YES")
	}
	for _, name := range []string{"seccomp_sandbox", "isolate", "isolate_network", "port_enable"} {
		settings = append(settings, name+"=NO")
	}
	settings = append(settings, more...)
	vsftpd := s.program("vsftpd")
	config := s.write("vsftpd.conf", []byte(strings.Join(settings, "\n")+"\n"))
	s.base = "ftps://" + s.Address
	s.options.Set("ca_file", s.file("certificate.pem"))
	s.options.Set("tls", mode)
	s.listen = func() { s.run(s.command(vsftpd, config)) }
	s.Start()
	return s.Server
}

func (s fileServer) writeCertificate() string {
	key := s.newECDSAKey()
	template := &x509.Certificate{SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(24 * time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	s.must(err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	s.must(err)
	content := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})
	return s.write("certificate.pem", append(content, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})...))
}
