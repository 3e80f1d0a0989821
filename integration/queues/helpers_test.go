//go:build linux

// Package queues_test runs the built binary against queue folders that are shared or
// damaged, and against streams that cannot be cut.
package queues_test

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

const team = 61000

// The sender and the receiver have only the group team in common.
var (
	root     = &syscall.Credential{}
	sender   = &syscall.Credential{Uid: 61001, Gid: 61001, Groups: []uint32{team}}
	receiver = &syscall.Credential{Uid: 61002, Gid: 61002, Groups: []uint32{team}}
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// host is a folder that every user can enter, with the program and a queue folder.
type host struct {
	*testing.T
	dir, umask string
}

func newHost(t *testing.T, umask string) host {
	if os.Geteuid() != 0 {
		t.Skip("only root can act as several users")
	}
	t.Parallel()
	h := host{t, t.TempDir(), umask}
	must(t, os.Chmod(filepath.Dir(h.dir), 0o755))
	must(t, os.Chmod(h.dir, 0o755))
	return h
}

func (h host) path(name string) string { return filepath.Join(h.dir, name) }

func (h host) setAccess(name string, user, group uint32, mode fs.FileMode) {
	h.Helper()
	must(h.T, os.Chown(h.path(name), int(user), int(group)))
	must(h.T, os.Chmod(h.path(name), mode))
}

func (h host) folder(name string, user, group uint32, mode fs.FileMode) {
	h.Helper()
	must(h.T, os.Mkdir(h.path(name), 0o700))
	h.setAccess(name, user, group, mode)
}

func (h host) file(name string, owner *syscall.Credential, mode fs.FileMode) {
	h.Helper()
	testtool.WriteFile(h, h.path(name), "the content of "+filepath.Base(name))
	h.setAccess(name, owner.Uid, owner.Gid, mode)
}

// start runs the program as a user, in a folder of that user's.
func (h host) start(user *syscall.Credential, home string, args ...string) *testtool.Process {
	h.Helper()
	binary, err := testtool.BuildBinary()
	must(h.T, err)
	// The user may be unable to reach the program by its path, so it gets it open.
	program, err := os.Open(binary)
	must(h.T, err)
	defer program.Close()
	command := exec.Command("sh", append([]string{"-c", `umask "$0" && exec /proc/self/fd/3 "$@"`, h.umask}, args...)...)
	command.ExtraFiles = []*os.File{program}
	command.Dir = h.path(home)
	command.Env = append(os.Environ(), "XDG_STATE_HOME="+h.path(home+"/.state"))
	command.SysProcAttr = &syscall.SysProcAttr{Credential: user}
	return testtool.StartCommand(h, command)
}

// onlyPiece returns the mode and the group of the one piece in the queue.
func (h host) onlyPiece() (mode fs.FileMode, group uint32) {
	h.Helper()
	pieces, err := filepath.Glob(h.path("queue/*.piece"))
	if err != nil || len(pieces) != 1 {
		h.Fatalf("the queue holds %v (%v)", pieces, err)
	}
	info, err := os.Stat(pieces[0])
	must(h.T, err)
	return info.Mode(), info.Sys().(*syscall.Stat_t).Gid
}
