//go:build linux

package defaults_test

import (
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

// runUnder runs the binary with a umask, whatever the test's own is.
func (s site) runUnder(umask, line string) {
	s.Helper()
	command := testtool.Command(s, s.dir, strings.Fields(line)...)
	shell := exec.Command("sh", append([]string{"-c", "umask " + umask + ` && exec "$@"`, "sh"}, command.Args...)...)
	shell.Dir = command.Dir
	shell.Env = command.Env
	testtool.StartCommand(s, shell).Expect(0)
}

func (s site) hasModes(wanted map[string]fs.FileMode) {
	s.Helper()
	for pattern, want := range wanted {
		paths := s.glob(pattern)
		if len(paths) == 0 {
			s.Errorf("there is no %s", pattern)
		}
		for _, path := range paths {
			info, err := os.Stat(path)
			if s.must(err); info.Mode().Perm() != want {
				s.Errorf("%s has the mode %04o, want %04o", path, info.Mode().Perm(), want)
			}
		}
	}
}

func (s site) chmod(modes map[string]fs.FileMode) {
	for name, mode := range modes {
		s.must(os.Chmod(s.path(name), mode))
	}
}

func TestNothingIsMoreOpenThanItsSource(t *testing.T) {
	s := newSite(t)
	for _, name := range []string{"in/secret", "in/public", "in/closed/inside"} {
		s.write(name, "x")
	}
	s.must(os.Mkdir(s.path("in/empty"), 0o700))
	s.chmod(map[string]fs.FileMode{".": 0o755, "in": 0o755, "in/secret": 0o600, "in/public": 0o644, "in/closed": 0o700, "in/closed/inside": 0o644})
	s.runUnder("022", "send in/secret in/closed --to private")
	s.runUnder("022", "send in --to queue --archive done --events sent")
	s.runUnder("022", "receive --from queue --into out --once --events landed")
	s.hasModes(map[string]fs.FileMode{
		"private/*.piece": 0o600, "done/closed": 0o700, "sent": 0o600, "landed": 0o600, "out/.piecewise": 0o700, "out/.piecewise/ledger.db": 0o600,
		"out/in": 0o755, "out/in/secret": 0o600, "out/in/public": 0o644, "out/in/closed": 0o700, "out/in/closed/inside": 0o600, "out/in/empty": 0o700,
	})
}

func TestATargetIsNoMoreOpenThanAnythingThatItHasHeld(t *testing.T) {
	s := newSite(t)
	for _, name := range []string{"replaced", "out/replaced", "appended", "out/appended"} {
		s.write(name, name)
	}
	s.chmod(map[string]fs.FileMode{"replaced": 0o644, "out/replaced": 0o600, "appended": 0o600, "out/appended": 0o644})
	s.runUnder("022", "send replaced --to queue")
	s.runUnder("022", "receive --from queue --into out --once --if-exists replace")
	s.runUnder("022", "send appended --to queue")
	s.runUnder("022", "receive --from queue --into out --once --if-exists append")
	s.hasModes(map[string]fs.FileMode{"out/replaced": 0o600, "out/appended": 0o600})
}

func TestAModeThatWasAskedForWins(t *testing.T) {
	s := newSite(t)
	s.write("f", "x")
	s.chmod(map[string]fs.FileMode{"f": 0o600})
	s.runUnder("022", "send f --to queue")
	s.runUnder("022", "receive --from queue --into out --once --permissions 0644")
	s.hasModes(map[string]fs.FileMode{"out/f": 0o644})
}

func TestAGroupThatSharesTheTargetCanCollectFromItsFolders(t *testing.T) {
	s := newSite(t)
	s.write("in/open/f", "x")
	s.write("in/closed/f", "x")
	s.must(os.Mkdir(s.path("out"), 0o777))
	s.chmod(map[string]fs.FileMode{"in": 0o755, "in/open": 0o755, "in/closed": 0o700, "out": 0o770 | fs.ModeSetgid})
	s.runUnder("007", "send in --to queue")
	s.runUnder("007", "receive --from queue --into out --once")
	s.hasModes(map[string]fs.FileMode{"out/in/open": 0o770, "out/in/closed": 0o700})
}
