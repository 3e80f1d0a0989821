package testtool

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// Patience is how long a test waits for anything, generous for a busy machine.
const Patience = 3 * time.Minute

// BuildBinary returns the piecewise binary: $PIECEWISE_TEST_BINARY, or a fresh build.
var BuildBinary = sync.OnceValues(func() (string, error) {
	if path := os.Getenv("PIECEWISE_TEST_BINARY"); path != "" {
		return path, nil
	}
	// Each test program builds to a path of its own, since they run side by side.
	path := filepath.Join(Checkout(), "bin", "for-"+filepath.Base(os.Args[0]), "piecewise")
	build := exec.Command("go", "build", "-o", path, "./cmd/piecewise")
	build.Dir = Checkout()
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building piecewise: %w\n%s", err, output)
	}
	return path, nil
})

// Command prepares piecewise to run in dir, with its default state folder there too.
func Command(t testing.TB, dir string, args ...string) *exec.Cmd {
	t.Helper()
	binary, err := BuildBinary()
	if err != nil {
		t.Fatal(err)
	}
	command := exec.Command(binary, args...)
	command.Dir = dir
	command.Env = append(os.Environ(), "XDG_STATE_HOME="+filepath.Join(dir, ".state"))
	return command
}

// Process is a running program that ends with its test at the latest.
type Process struct {
	Cmd            *exec.Cmd
	t              testing.TB
	stdout, stderr sharedBuffer
	ended          chan struct{}
}

// Start starts piecewise in dir.
func Start(t testing.TB, dir string, args ...string) *Process {
	t.Helper()
	return StartCommand(t, Command(t, dir, args...))
}

// Run runs piecewise in dir and fails the test unless it exits with wantCode.
func Run(t testing.TB, dir string, wantCode int, args ...string) *Process {
	t.Helper()
	return Start(t, dir, args...).Expect(wantCode)
}

// StartCommand starts any program and collects its output.
func StartCommand(t testing.TB, command *exec.Cmd) *Process {
	t.Helper()
	p := &Process{Cmd: command, t: t, ended: make(chan struct{})}
	command.Stdout = &p.stdout
	command.Stderr = &p.stderr
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		defer close(p.ended)
		_ = command.Wait() // Process.Wait reports the exit code
	}()
	t.Cleanup(p.Kill)
	return p
}

// Stdout returns the standard output so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Stderr returns the standard error so far.
func (p *Process) Stderr() string { return p.stderr.String() }

// Output returns both outputs so far.
func (p *Process) Output() string { return p.Stdout() + p.Stderr() }

// Ended is closed once the process has exited.
func (p *Process) Ended() <-chan struct{} { return p.ended }

// Wait returns the exit code, which is -1 after a fatal signal.
func (p *Process) Wait() int {
	p.t.Helper()
	select {
	case <-p.ended:
	case <-time.After(Patience):
		p.Kill()
		p.t.Fatalf("%v did not end:\n%s", p.Cmd.Args[1:], p.Output())
	}
	return p.Cmd.ProcessState.ExitCode()
}

// Expect fails the test unless the process exits with wantCode.
func (p *Process) Expect(wantCode int) *Process {
	p.t.Helper()
	if code := p.Wait(); code != wantCode {
		p.t.Fatalf("%v exited %d, want %d:\n%s", p.Cmd.Args[1:], code, wantCode, p.Output())
	}
	return p
}

// Says waits until the process has printed each text, on either output.
func (p *Process) Says(texts ...string) *Process {
	p.t.Helper()
	deadline := time.After(Patience)
	for _, text := range texts {
		for isTooLate := false; !strings.Contains(p.Output(), text); {
			if isTooLate {
				p.t.Fatalf("%v did not say %q:\n%s", p.Cmd.Args[1:], text, p.Output())
			}
			select {
			case <-p.ended:
				isTooLate = true
			case <-deadline:
				isTooLate = true
			case <-time.After(pollInterval):
			}
		}
	}
	return p
}

// Stop sends SIGTERM and returns the exit code.
func (p *Process) Stop() int {
	p.t.Helper()
	_ = p.Cmd.Process.Signal(syscall.SIGTERM) // it may have ended already
	return p.Wait()
}

// Kill ends the process as kill -9 does.
func (p *Process) Kill() {
	_ = p.Cmd.Process.Kill() // it may have ended already
	<-p.ended
}

const pollInterval = 10 * time.Millisecond

// Eventually waits until holds returns true.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(pollInterval) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

type sharedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *sharedBuffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(data)
}

func (b *sharedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}
