//go:build linux

package queues_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	fusefs "github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

// clinging is a folder from which, while it is failing, nothing can be removed.
type clinging struct {
	*fusefs.LoopbackNode
	isFailing atomic.Bool
}

func (c *clinging) Unlink(ctx context.Context, name string) syscall.Errno {
	if c.isFailing.Load() {
		return syscall.EIO
	}
	return c.LoopbackNode.Unlink(ctx, name)
}

// failingQueue returns a working folder whose "queue" has the pieces of two files.
func failingQueue(t *testing.T) (dir string, queue *clinging) {
	dir = t.TempDir()
	loopback, err := fusefs.NewLoopbackRoot(t.TempDir())
	must(t, err)
	queue = &clinging{LoopbackNode: loopback.(*fusefs.LoopbackNode)}
	queue.RootData.RootNode = queue
	queue.isFailing.Store(true)
	path := filepath.Join(dir, "queue")
	must(t, os.Mkdir(path, 0o700))
	server, err := fusefs.Mount(path, queue, &fusefs.Options{MountOptions: fuse.MountOptions{DirectMount: true}})
	must(t, err)
	t.Cleanup(func() { must(t, server.Unmount()) })

	testtool.WriteFile(t, filepath.Join(dir, "in/a"), "the first")
	testtool.WriteFile(t, filepath.Join(dir, "in/b"), "the second")
	testtool.Run(t, dir, 0, "send", "in", "--to", "queue", "--count", "4")
	return dir, queue
}

func TestOneShotRunEndsDespitePiecesThatCannotBeRemoved(t *testing.T) {
	dir, _ := failingQueue(t)
	run := testtool.Start(t, dir, "receive", "--from", "queue", "--into", "out", "--once")
	run.Says("cannot be removed", "input/output error").Expect(0)
	testtool.Same(t, filepath.Join(dir, "in"), filepath.Join(dir, "out/in"))

	testtool.Run(t, dir, 0, "relay", "--from", "queue", "--to", "next", "--once").Says("relayed 6 pieces")
}

func TestPiecesThatCannotBeRemovedGoOnceTheyCan(t *testing.T) {
	dir, queue := failingQueue(t)
	daemon := testtool.Start(t, dir, "receive", "--from", "queue", "--into", "out").Says("cannot be removed")
	testtool.WriteFile(t, filepath.Join(dir, "later"), "the third")
	testtool.Run(t, dir, 0, "send", "later", "--to", "queue")
	daemon.Says("landed", "later")
	if strings.Contains(daemon.Output(), "done waiting") {
		t.Fatalf("the problem was closed early:\n%s", daemon.Output())
	}

	queue.isFailing.Store(false)
	daemon.Says("done waiting for the queue")
	if left, _ := filepath.Glob(filepath.Join(dir, "queue/*.piece")); len(left) > 0 {
		t.Fatalf("the queue still holds %v", left)
	}
}
