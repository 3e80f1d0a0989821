//go:build linux

// Package testserver installs and starts real stores on loopback, for tests.
// Call Isolate from TestMain first.
package testserver

import (
	"fmt"
	"io"
	"maps"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

// Server is a running store, which ends with the test that started it.
type Server struct {
	// Root is the key of a folder to work in.
	Root string
	// Files is where a file server keeps Root on this machine.
	Files string
	// Address is the host and port that it listens on.
	Address string
	// Dir holds the server's own files.
	Dir string

	t       testing.TB
	base    string
	options url.Values
	// listen makes the server take connections, at first and again after Stop.
	listen func()

	mu        sync.Mutex
	processes []*exec.Cmd
	closers   []func()
	emulators []*exec.Cmd // these keep running through Stop: see runBehindProxy
}

// Secret is the password of every account. Tests check that no output holds it.
const Secret = "piecewise0test0secret000"

// Isolate gives this process and its children the servers' credentials, and
// takes away every other way that an SDK or SSH could find credentials or hosts.
func Isolate() {
	for _, setting := range os.Environ() {
		name, _, _ := strings.Cut(setting, "=")
		for _, prefix := range []string{"AWS_", "AZURE_", "GOOGLE_", "GCE_", "STORAGE_EMULATOR_", "SSH_AUTH_SOCK"} {
			if strings.HasPrefix(name, prefix) {
				_ = os.Unsetenv(name) // the name is a valid one
			}
		}
	}
	for name, value := range map[string]string{
		"AWS_ACCESS_KEY_ID": account, "AWS_SECRET_ACCESS_KEY": Secret, "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
		"AZURE_STORAGE_ACCOUNT": account, "AZURE_STORAGE_KEY": Secret, "AZURE_TOKEN_CREDENTIALS": "EnvironmentCredential",
		"GOOGLE_APPLICATION_CREDENTIALS": os.DevNull,
	} {
		_ = os.Setenv(name, value)
	}
}

const account = "piecewise"

func newServer(t testing.TB) *Server {
	t.Helper()
	testtool.SkipIfShort(t, "a server")
	// Not t.TempDir, which a server that runs as nobody cannot enter.
	dir, err := os.MkdirTemp("", "piecewise-server-")
	s := &Server{t: t, Dir: dir, options: url.Values{}}
	s.must(err)
	t.Cleanup(func() {
		s.Stop()
		if log, _ := os.ReadFile(s.file("log")); t.Failed() {
			t.Logf("the end of the server's log:\n%s", log[max(0, len(log)-1500):])
		}
		_ = os.RemoveAll(dir)
	})
	s.must(os.Chmod(dir, 0o777))
	s.Address = s.freeAddress()
	return s
}

// URL names a path under Root, with the options that reach this server and any more given as NAME=VALUE.
func (s *Server) URL(name string, more ...string) string {
	options := maps.Clone(s.options)
	for _, option := range more {
		name, value, _ := strings.Cut(option, "=")
		options.Set(name, value)
		if value == "" {
			options.Del(name)
		}
	}
	key := url.URL{Path: path.Join(s.Root, name), RawQuery: options.Encode()}
	return s.base + key.String()
}

// Start brings the server back after Stop, on the same port and with the same files.
func (s *Server) Start() { s.listen() }

// Stop cuts every connection without warning and refuses new ones.
func (s *Server) Stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, closeIt := range s.closers {
		closeIt()
	}
	for _, process := range s.processes {
		kill(process)
	}
	s.closers = nil
	s.processes = nil
}

func kill(process *exec.Cmd) {
	signalTree(process.Process.Pid, syscall.SIGKILL)
	_ = process.Wait()
}

// signalTree signals a process and all its descendants. A process group would miss
// the children that a server puts in sessions of their own.
func signalTree(pid int, signal syscall.Signal) {
	children, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", pid))
	_ = syscall.Kill(pid, signal) // it may have ended already
	for child := range strings.FieldsSeq(string(children)) {
		if pid, err := strconv.Atoi(child); err == nil {
			signalTree(pid, signal)
		}
	}
}

// Freeze makes the server keep its connections and say nothing, until thaw is called.
func (s *Server) Freeze() (thaw func()) {
	s.mu.Lock() // new connections wait too
	s.signal(syscall.SIGSTOP)
	thaw = sync.OnceFunc(func() {
		s.signal(syscall.SIGCONT)
		s.mu.Unlock()
	})
	s.t.Cleanup(thaw)
	return thaw
}

func (s *Server) signal(signal syscall.Signal) {
	for _, process := range slices.Concat(s.processes, s.emulators) {
		signalTree(process.Process.Pid, signal)
	}
}

func (s *Server) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *Server) file(name string) string { return filepath.Join(s.Dir, name) }

func (s *Server) tool(recipe, program string) string {
	s.t.Helper()
	prefix, err := testtool.Prefix(recipe)
	s.must(err)
	return filepath.Join(prefix, program)
}

func (s *Server) freeAddress() string {
	port, err := testtool.FreePort()
	s.must(err)
	return fmt.Sprint("127.0.0.1:", port)
}

func portOf(address string) string { return address[strings.LastIndex(address, ":")+1:] }

// launch starts a program that dies with the test program at the latest.
func (s *Server) launch(command *exec.Cmd) error {
	log, err := os.OpenFile(s.file("log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return err
	}
	defer log.Close()
	command.Dir = s.Dir
	command.Stderr = log
	if command.Stdout == nil {
		command.Stdout = log
	}
	if command.SysProcAttr == nil {
		command.SysProcAttr = &syscall.SysProcAttr{}
	}
	command.SysProcAttr.Pdeathsig = syscall.SIGKILL
	return command.Start()
}

// run starts a program that Stop kills, and waits until it listens.
func (s *Server) run(command *exec.Cmd) {
	s.must(s.launch(command))
	s.mu.Lock()
	s.processes = append(s.processes, command)
	s.mu.Unlock()
	s.await(s.Address)
}

func (s *Server) await(address string) {
	testtool.Eventually(s.t, "the server listens", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
}

// accept hands each connection to serve, which runs with the lock held.
func (s *Server) accept(serve func(*net.TCPConn)) {
	listener, err := net.Listen("tcp", s.Address)
	s.must(err)
	stopped := false
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closers = append(s.closers, func() {
		stopped = true
		_ = listener.Close()
	})
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			s.mu.Lock()
			if stopped {
				_ = conn.Close()
			} else {
				serve(conn.(*net.TCPConn))
			}
			s.mu.Unlock()
		}
	}()
}

// proxy passes each connection on to an address, until Stop.
func (s *Server) proxy(address string) {
	s.listen = func() {
		s.accept(func(front *net.TCPConn) {
			back, err := net.Dial("tcp", address)
			if err != nil {
				_ = front.Close()
				return
			}
			cut := func() {
				_ = front.Close()
				_ = back.Close()
			}
			s.closers = append(s.closers, cut)
			go func() { _, _ = io.Copy(back, front); cut() }()
			go func() { _, _ = io.Copy(front, back); cut() }()
		})
	}
	s.Start()
}
