// Package testtool has what many tests share: it runs the piecewise binary, installs
// other programs, and makes and compares files.
package testtool

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"
)

// Checkout returns the top folder of the source tree.
func Checkout() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..", "..")
}

// Prefix returns the folder of a tool. If the tool is missing, it is first installed by
// the recipe scripts/tools/NAME.sh.
func Prefix(name string) (string, error) {
	install := exec.Command(filepath.Join(Checkout(), "scripts", "tool"), name)
	install.Stderr = os.Stderr
	prefix, err := install.Output()
	if err != nil {
		return "", fmt.Errorf("installing %s: %w", name, err)
	}
	return strings.TrimSpace(string(prefix)), nil
}

// SkipIfShort leaves a test out of "make quick", which runs go test -short and has no root,
// server or installed tool. Every function that needs one of those calls it.
func SkipIfShort(t testing.TB, needs string) {
	t.Helper()
	if testing.Short() {
		t.Skipf("-short leaves out the tests that need %s", needs)
	}
}

// FreePort returns a loopback port that was unused a moment ago.
func FreePort() (int, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	return listener.Addr().(*net.TCPAddr).Port, listener.Close()
}

// Tool is Prefix for a test, which fails if the tool cannot be installed.
func Tool(t testing.TB, name string) string {
	t.Helper()
	SkipIfShort(t, name)
	prefix, err := Prefix(name)
	if err != nil {
		t.Fatal(err)
	}
	return prefix
}

// PeakMiB returns the most memory that a running process has had resident, or 0
// once it has ended. It reads /proc, since the figure from wait4 includes the parent's memory.
func PeakMiB(pid int) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, field, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes float64
	_, _ = fmt.Sscan(field, &kibibytes)
	return kibibytes / 1024
}

// WatchPeakMiB polls PeakMiB until the process has ended, and returns the highest value.
func WatchPeakMiB(pid int, ended <-chan struct{}) (peak float64) {
	for {
		peak = max(peak, PeakMiB(pid))
		select {
		case <-ended:
			return peak
		case <-time.After(pollInterval):
		}
	}
}
