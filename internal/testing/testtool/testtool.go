// Package testtool finds the programs that tests run, and installs missing ones.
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

// Prefix returns the folder that the recipe scripts/tools/NAME.sh fills.
func Prefix(name string) (string, error) {
	install := exec.Command(filepath.Join(Checkout(), "scripts", "tool"), name)
	install.Stderr = os.Stderr
	prefix, err := install.Output()
	if err != nil {
		return "", fmt.Errorf("installing %s: %w", name, err)
	}
	return strings.TrimSpace(string(prefix)), nil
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
	prefix, err := Prefix(name)
	if err != nil {
		t.Fatal(err)
	}
	return prefix
}

// PeakMiB returns the most memory that a running process has had resident, or 0
// once it has ended. The figure from wait4 would include its parent's.
func PeakMiB(pid int) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, field, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes float64
	_, _ = fmt.Sscan(field, &kibibytes)
	return kibibytes / 1024
}

// WatchPeakMiB follows a process's peak until it has ended.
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
