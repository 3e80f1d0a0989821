//go:build !slim

package stores_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/piecewise-mft/piecewise/internal/testing/testserver"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

func ftpTaking(t testing.TB, connections int) *testserver.Server {
	return testserver.FTPWith(t, testserver.FTPOptions{Script: fmt.Sprint("servers.FTPServer.max_cons_per_ip = ", connections)})
}

// sendBatch queues small files, whose names sort in the order of sending.
func (s site) sendBatch(queue string, count int) files {
	batch := files{}
	for i := range count {
		name := fmt.Sprintf("%04d", i)
		batch[name] = strings.Repeat(name, 100)
		s.write(files{"batch/" + name: batch[name]})
	}
	s.run(0, "send", "batch", "--target-name", ".", "--to", queue, "--settle", "10ms")
	return batch
}

// kill restarts the server too, since pyftpdlib can spin for ever on a connection that was reset.
func (s site) kill(receiver *testtool.Process) {
	receiver.Kill()
	s.server.Stop()
	s.server.Start()
}

// A receiver lands what it holds before it connects to its queue, and must leave that a connection.
func TestBatchLeavesTheQueueAConnection(t *testing.T) {
	t.Parallel()
	s := newSite(t, ftpTaking(t, 2))
	batch := s.sendBatch("queue", 60)
	receive := []string{"receive", "--into", s.url("out"), "--state", "state"}
	s.kill(s.start(append(receive, "--from", "queue")...).Says("landed"))

	s.run(0, append(receive, "--from", s.url("q"), "--once")...)
	s.run(0, append(receive, "--from", "queue", "--once")...)
	s.wantRemote("out", batch)
}

// consumer takes files away as they show, and notes their names.
type consumer struct {
	site
	batch files
	taken []string
}

func (c *consumer) take() (hidden []string) {
	folder := filepath.Join(c.server.Files, c.folder)
	entries, _ := os.ReadDir(folder) // the first upload makes it
	for _, entry := range entries {
		name := entry.Name()
		if strings.HasPrefix(name, ".") {
			hidden = append(hidden, name)
			continue
		}
		if content := testtool.ReadFile(c, filepath.Join(folder, name)); content != c.batch[name] {
			c.Fatalf("%s shows as %.40q", name, content)
		}
		c.must(os.Remove(filepath.Join(folder, name)))
		c.taken = append(c.taken, name)
	}
	return hidden
}

func TestBatchOutlastsKills(t *testing.T) {
	t.Parallel()
	servers := map[string]func(testing.TB) *testserver.Server{
		"OpenSSH": func(t testing.TB) *testserver.Server { return testserver.SFTP(t) },
	}
	count := 40
	if testtool.Soak() {
		count = 200
		servers["vsftpd"] = func(t testing.TB) *testserver.Server { return testserver.FTPS(t, "explicit") }
		servers["one connection"] = func(t testing.TB) *testserver.Server { return ftpTaking(t, 1) }
		servers["two connections"] = func(t testing.TB) *testserver.Server { return ftpTaking(t, 2) }
	}
	for name, start := range servers {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, start(t))
			c := &consumer{site: s, batch: s.sendBatch("queue", count)}
			receive := []string{"receive", "--from", "queue", "--into", s.url(""), "--state", "state"}
			random := rand.New(rand.NewPCG(1, 2))
			kills := 0
			for len(c.taken) < count-20 {
				enough := len(c.taken) + 1 + random.IntN(15)
				receiver := s.start(receive...)
				testtool.Eventually(t, "more files show", func() bool {
					c.take()
					return len(c.taken) >= enough
				})
				time.Sleep(time.Duration(random.IntN(3000)) * time.Microsecond)
				s.kill(receiver)
				kills++
				c.take()
			}
			s.run(0, append(receive, "--once")...)
			if hidden := c.take(); len(hidden) > 0 {
				t.Errorf("%d hidden files stayed after %d kills", len(hidden), kills)
			}
			repeats := len(c.taken) - count
			distinct := slices.Compact(slices.Sorted(slices.Values(c.taken)))
			if len(distinct) != count || repeats > kills {
				t.Errorf("after %d kills, these were taken: %q", kills, c.taken)
			}
		})
	}
}
