package tabletest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

// Password is that of the server's user.
const Password = "s3cret-for-tests"

// Postgres is a private server on loopback.
type Postgres struct {
	// URL holds the password.
	URL string

	t      testing.TB
	prefix string
	home   string
	port   int
	server *testtool.Process
}

// StartPostgres starts a server that ends with the test.
func StartPostgres(t testing.TB) *Postgres {
	t.Helper()
	p := &Postgres{t: t}
	var err error
	p.prefix, err = testtool.Prefix("postgresql")
	p.must(err)
	p.home, err = os.MkdirTemp("", "piecewise-postgres-")
	p.must(err)
	t.Cleanup(func() { _ = os.RemoveAll(p.home) })
	p.port, err = testtool.FreePort()
	p.must(err)
	p.URL = fmt.Sprintf("postgres://piecewise:%s@127.0.0.1:%d/postgres?sslmode=disable", Password, p.port)
	testtool.WriteFile(t, filepath.Join(p.home, "password"), Password)
	p.run("initdb", "--pgdata=data", "--username=piecewise", "--auth=scram-sha-256", "--pwfile=password", "--encoding=UTF8", "--locale=C", "--no-sync").Expect(0)
	p.Start()
	return p
}

func (p *Postgres) must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

func (p *Postgres) run(program string, args ...string) *testtool.Process {
	p.t.Helper()
	command := exec.Command(filepath.Join(p.prefix, "bin", program), args...)
	command.Dir = p.home
	command.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + p.home, "TZ=GMT", "PGCLIENTENCODING=UTF8"}
	if os.Geteuid() == 0 {
		command.SysProcAttr = notAsRoot()
	}
	return testtool.StartCommand(p.t, command)
}

// Start starts the server again after Stop.
func (p *Postgres) Start() {
	p.t.Helper()
	p.server = p.run("postgres", "-D", "data", "-p", strconv.Itoa(p.port), "-c", "listen_addresses=127.0.0.1",
		"-c", "unix_socket_directories=", "-c", "fsync=off")
	p.t.Cleanup(p.Stop)
	p.server.Says("ready to accept connections")
}

// Stop ends the server and its sessions.
func (p *Postgres) Stop() {
	_ = p.server.Cmd.Process.Signal(syscall.SIGINT) // it may have ended already
	p.server.Wait()
}

// Query runs SQL in psql, and returns a line a row with | between the values.
func (p *Postgres) Query(query string) string {
	p.t.Helper()
	return strings.TrimSuffix(p.run("psql", "-XAtq", "-P", "null=<null>", "-c", query, p.URL).Expect(0).Stdout(), "\n")
}
