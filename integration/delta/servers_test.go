//go:build linux

package delta_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/testing/testbroker"
	"github.com/piecewise-mft/piecewise/internal/testing/testserver"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

func TestMain(m *testing.M) {
	testserver.Isolate()
	m.Run()
}

func TestFromAStoreToAStore(t *testing.T) {
	l := newLink(t)
	server := testserver.SFTP(t)
	landed := filepath.Join(server.Root, "out", "dump")
	deliver := func(receiveCode int) string {
		testtool.WriteFile(t, filepath.Join(server.Root, "dump"), l.edit())
		l.run(0, "send", server.URL("dump"), "--to", "queue", "--state", "state", "--delta")
		return l.run(receiveCode, "receive", "--from", "queue", "--into", server.URL("out"), "--state", "theirs", "--once")
	}
	deliver(0)
	for range 2 {
		l.says(deliver(0), "from a delta of")
		testtool.Same(t, l.path("dump"), landed)
	}

	altered := []byte(testtool.ReadFile(t, landed))
	altered[0]++
	testtool.WriteFile(t, landed, altered)
	l.says(deliver(3), "was changed or moved")
}

func TestThroughRabbitMQ(t *testing.T) { newLink(t).goThrough(testbroker.Queue(t)) }

func TestThroughAStore(t *testing.T) { newLink(t).goThrough(testserver.SFTP(t).URL("queue")) }

// goThrough sends a whole file, a delta, and a delta whose base has gone.
func (l *link) goThrough(queue string) {
	receiver := testtool.Start(l, l.dir, "receive", "--from", queue, "--into", "out")
	send := func() string {
		l.edit()
		defer l.holds("out/dump", l.content)
		return l.run(0, "send", "dump", "--to", queue, "--state", "state", "--delta", "--wait")
	}
	send()
	l.says(send(), "as a delta of")
	l.must(os.Remove(l.path("out/dump")))
	l.says(send(), "whole: the receiver cannot use its delta")
	receiver.Stop()
}
