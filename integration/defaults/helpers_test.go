//go:build linux

// Package defaults_test uses the built binary as people do, with its default settings:
// slow writers, tidy-up jobs, small disks, and agents that are not there.
package defaults_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/testing/testbroker"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

// site is a folder that agents run in.
type site struct {
	*testing.T
	dir string
}

func newSite(t *testing.T) site {
	t.Parallel()
	return site{t, t.TempDir()}
}

func (s site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s site) path(name string) string { return filepath.Join(s.dir, name) }

func (s site) write(name, content string) { testtool.WriteFile(s, s.path(name), content) }

func (s site) has(name string) bool { return testtool.Exists(s.path(name)) }

// start takes a command line whose words have blanks between them, and further words.
func (s site) start(line string, more ...string) *testtool.Process {
	return testtool.Start(s, s.dir, append(strings.Fields(line), more...)...)
}

func (s site) run(code int, line string, more ...string) *testtool.Process {
	s.Helper()
	return s.start(line, more...).Expect(code)
}

func (s site) holds(name, want string) {
	s.Helper()
	if found := testtool.ReadFile(s, s.path(name)); found != want {
		s.Fatalf("%s holds %.60q (%d bytes), want %.60q (%d bytes)", name, found, len(found), want, len(want))
	}
}

func (s site) await(what string, holds func() bool) {
	s.Helper()
	testtool.Eventually(s, what, holds)
}

// awaitText waits until a file holds a text.
func (s site) awaitText(name, text string) {
	s.Helper()
	s.await(name+" has "+text, func() bool {
		content, err := os.ReadFile(s.path(name))
		return err == nil && strings.Contains(string(content), text)
	})
}

func (s site) glob(pattern string) []string {
	paths, err := filepath.Glob(s.path(pattern))
	s.must(err)
	return paths
}

// size sums the files in a folder.
func (s site) size(folder string) (total int64) {
	for _, path := range s.glob(folder + "/*") {
		if info, err := os.Stat(path); err == nil {
			total += info.Size()
		}
	}
	return total
}

func random(size int) string { return string(testtool.RandomBytes(1, size)) }

// daemon is an agent that serves its metrics.
type daemon struct {
	*testtool.Process
	site
	address string
}

func (s site) daemon(line string, more ...string) daemon {
	port, err := testtool.FreePort()
	s.must(err)
	address := fmt.Sprint("127.0.0.1:", port)
	return daemon{s.start(line, append(more, "--metrics", address)...), s, address}
}

func (d daemon) get(path string) (status int, body string) {
	response, err := http.Get("http://" + d.address + path)
	if err != nil {
		return 0, ""
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body) // a short one fails the caller's check
	return response.StatusCode, string(text)
}

func (d daemon) awaitHealthy() {
	d.Helper()
	d.await("the agent is healthy", func() bool {
		status, _ := d.get("/healthz")
		return status == http.StatusOK
	})
}

// awaitProblem waits until one problem of a kind makes the agent unhealthy, and is counted and listed by status.
func (d daemon) awaitProblem(kind, text, statusLine string) {
	d.Helper()
	counted := regexp.MustCompile(`piecewise_open_problems\{kind="` + kind + `".*\} 1`)
	d.await("the problem "+text+" shows", func() bool {
		status, body := d.get("/healthz")
		_, metrics := d.get("/metrics")
		return status == http.StatusServiceUnavailable && strings.Contains(body, text) && counted.MatchString(metrics)
	})
	listed := regexp.MustCompile(kind + ": .*" + regexp.QuoteMeta(text))
	d.await("status lists "+text, func() bool { return listed.MatchString(d.run(0, statusLine).Stdout()) })
}

const (
	ofReceiver = "status --into out"
	ofSenders  = "status --state .state/piecewise"
)

func (s site) idIn(text string) string {
	match := regexp.MustCompile(`TransferId (\w+)`).FindStringSubmatch(text)
	if match == nil {
		s.Fatalf("no TransferId in %s", text)
	}
	return match[1]
}

// onBothQueues runs a test with a folder and with RabbitMQ.
func onBothQueues(t *testing.T, test func(s site, queue string)) {
	t.Parallel()
	t.Run("folder", func(t *testing.T) { test(newSite(t), "queue") })
	t.Run("broker", func(t *testing.T) { test(newSite(t), testbroker.Queue(t)) })
}
