//go:build linux

package testserver

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

const inOwnNetwork = "PIECEWISE_TEST_OWN_NETWORK"

func (s *Server) runRclone(protocol, folder string, flags ...string) {
	rclone := s.tool("rclone", "bin/rclone")
	args := append([]string{"serve", protocol, folder, "--addr", s.Address, "--config", os.DevNull, "--cache-dir", s.file("cache")}, flags...)
	s.listen = func() {
		command := exec.Command(rclone, args...)
		command.Env = []string{"HOME=" + s.Dir}
		s.run(command)
	}
	s.Start()
}

// WithRcloneFTP runs a top-level test against rclone's FTP server, which answers
// 450 for a missing path and does not say that it has MDTM. That server opens
// its data ports on every interface, so the test program is started again in a
// network that has nothing but loopback.
func WithRcloneFTP(t *testing.T, test func(*Server)) {
	if os.Getenv(inOwnNetwork) == "" {
		testtool.Tool(t, "rclone") // while there is a network to install it from
		rerunInOwnNetwork(t)
		return
	}
	if err := raiseLoopback(); err != nil {
		t.Fatal(err)
	}
	s := newServer(t)
	s.Root = "/root"
	s.Files = s.file("files/root")
	s.base = "ftp://" + account + ":" + Secret + "@" + s.Address
	s.must(os.MkdirAll(s.Files, 0o777))
	s.runRclone("ftp", s.file("files"), "--user", account, "--pass", Secret)
	test(s)
}

func rerunInOwnNetwork(t *testing.T) {
	command := exec.Command(os.Args[0], "-test.v", "-test.timeout", "5m", "-test.run", "^"+regexp.QuoteMeta(t.Name())+"$")
	command.Env = append(os.Environ(), inOwnNetwork+"=1")
	command.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
		Pdeathsig:   syscall.SIGKILL,
	}
	output, err := command.CombinedOutput()
	if err != nil || !strings.Contains(string(output), "--- PASS: "+t.Name()+" ") {
		t.Fatalf("in a network of its own (%v):\n%s", err, output)
	}
}

func raiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}
