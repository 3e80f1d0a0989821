//go:build linux

// Package media_test carries real disks between a sender and a receiver that never meet.
package media_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

const (
	diskSize    = 4 << 20
	changeDisks = "change disks now"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// gap has two mount points: "here" for the sender, and "there" for the receiver.
type gap struct {
	*testing.T
	dir, here, there string
	fileSystem       testtool.FileSystem
	// folder is the queue's path on a disk.
	folder string
}

func newGap(t *testing.T, fileSystem testtool.FileSystem, folder string) *gap {
	t.Parallel()
	dir := t.TempDir()
	g := &gap{T: t, dir: dir, here: filepath.Join(dir, "here"), there: filepath.Join(dir, "there"), fileSystem: fileSystem, folder: folder}
	for _, mountPoint := range []string{g.here, g.there} {
		must(t, os.Mkdir(mountPoint, 0o777))
		t.Cleanup(func() { // it runs once the disks are unmounted
			if beneath, err := os.ReadDir(mountPoint); err != nil || len(beneath) > 0 {
				t.Errorf("beneath %s lie %v (%v)", mountPoint, beneath, err)
			}
		})
	}
	return g
}

// onEachKind runs a test with a queue in a folder of an ext4 disk, and at the top of an exFAT disk.
func onEachKind(t *testing.T, test func(*gap)) {
	t.Parallel()
	t.Run("ext4", func(t *testing.T) { test(newGap(t, testtool.Ext4, "queue")) })
	t.Run("exFAT", func(t *testing.T) { test(newGap(t, testtool.ExFAT, ".")) })
}

func (g *gap) path(name string) string { return filepath.Join(g.dir, name) }

func (g *gap) write(name string, seed byte, size int) {
	testtool.WriteFile(g, g.path(name), testtool.RandomBytes(seed, size))
}

func (g *gap) blankDisk() *testtool.RemovableDisk {
	return testtool.NewRemovableDisk(g, g.fileSystem, diskSize)
}

func (g *gap) send(flags ...string) *testtool.Process {
	return testtool.Start(g, g.dir, append([]string{"send", "in", "--count", "256KiB", "--to", filepath.Join(g.here, g.folder)}, flags...)...)
}

func (g *gap) receive(flags ...string) *testtool.Process {
	return testtool.Start(g, g.dir, append([]string{"receive", "--into", "out", "--from", filepath.Join(g.there, g.folder)}, flags...)...)
}

// load runs the sender to its end on a disk.
func (g *gap) load(disk *testtool.RemovableDisk, flags ...string) *testtool.Process {
	g.Helper()
	disk.Mount(g.here)
	defer disk.Unmount()
	return g.send(flags...).Expect(0)
}

// unload runs the receiver to its end on a disk.
func (g *gap) unload(disk *testtool.RemovableDisk, wantCode int, options ...string) *testtool.Process {
	g.Helper()
	disk.Mount(g.there, options...)
	defer disk.Unmount()
	return g.receive("--once").Expect(wantCode)
}

// fills waits until a sender has asked for another disk so many times, or has ended.
func (g *gap) fills(sender *testtool.Process, times int) (isFull bool) {
	g.Helper()
	testtool.Eventually(g, "the sender ends or asks for a disk", func() bool {
		isFull = strings.Count(sender.Stderr(), changeDisks) >= times
		select {
		case <-sender.Ended():
			isFull = false
			return true
		default:
			return isFull
		}
	})
	return isFull
}

func (g *gap) piecesAt(mountPoint string) []string {
	pieces, err := filepath.Glob(filepath.Join(mountPoint, g.folder, "*.piece"))
	must(g, err)
	return pieces
}

func (g *gap) expectOnce(p *testtool.Process, texts ...string) {
	g.Helper()
	for _, text := range texts {
		if count := strings.Count(p.Output(), text); count != 1 {
			g.Fatalf("it said %q %d times:\n%s", text, count, p.Output())
		}
	}
}
