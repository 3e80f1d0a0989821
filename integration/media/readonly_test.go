//go:build linux

package media_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
	"github.com/piecewise-mft/piecewise/queue/folder"
)

const (
	piecesStay = "its pieces stay there"
	noReceipts = "receipts cannot go back"
)

// loadUnmarked leaves only the pieces on a disk, as a copy by hand may.
func (g *gap) loadUnmarked(disk *testtool.RemovableDisk, flags ...string) {
	disk.Mount(g.here)
	defer disk.Unmount()
	g.send(flags...).Expect(0)
	hidden, err := filepath.Glob(filepath.Join(g.here, g.folder, ".*"))
	must(g, err)
	for _, path := range hidden {
		must(g, os.RemoveAll(path))
	}
}

func TestAWriteProtectedDiskLandsOnce(t *testing.T) {
	onEachKind(t, func(g *gap) {
		marked, unmarked := g.blankDisk(), g.blankDisk()
		g.write("in/large", 1, 1<<20)
		g.write("in/small", 2, 100)
		g.load(marked, "--after", "delete")
		g.expectOnce(g.unload(marked, 0, "ro"), piecesStay, noReceipts, "landed out/in/large", "landed out/in/small")
		g.write("in/later", 3, 100)
		g.loadUnmarked(unmarked, "--after", "delete")
		g.expectOnce(g.unload(unmarked, 0, "ro"), piecesStay, noReceipts, "landed out/in/later")
		testtool.Same(g, g.path("in"), g.path("out/in"))

		must(g, os.RemoveAll(g.path("out/in")))
		g.unload(marked, 0, "ro")
		g.unload(unmarked, 0, "ro")
		if testtool.Exists(g.path("out/in")) {
			g.Fatal("a file has landed twice")
		}
	})
}

func TestADaemonReadsOneWriteProtectedDiskAfterAnother(t *testing.T) {
	onEachKind(t, func(g *gap) {
		first, second := g.blankDisk(), g.blankDisk()
		g.write("in/monday", 1, 1<<20)
		g.load(first, "--after", "delete")
		g.write("in/tuesday", 2, 100)
		g.loadUnmarked(second, "--after", "delete")

		first.Mount(g.there, "ro")
		daemon := g.receive().Says("landed out/in/monday", noReceipts)
		first.Unmount()
		daemon.Says("no disk is mounted")
		second.Mount(g.there, "ro")
		daemon.Says("landed out/in/tuesday")
		testtool.Eventually(g, "all is well", func() bool {
			return strings.Contains(testtool.Run(g, g.dir, 0, "status", "--into", "out").Stdout(), "Problems: 0")
		})
		second.Unmount()
		if code := daemon.Stop(); code != 0 {
			g.Fatalf("it exited %d", code)
		}
		g.expectOnce(daemon, piecesStay, noReceipts, "landed out/in/monday", "landed out/in/tuesday")
	})
}

func TestADiskThatWasFilledByHandIsRead(t *testing.T) {
	g := newGap(t, testtool.Ext4, "queue")
	g.write("in/file", 1, 100)
	disk := testtool.NewRemovableDisk(t, testtool.Ext4, 1<<20)
	g.loadUnmarked(disk)
	disk.Mount(g.there)
	for name := "0"; os.WriteFile(filepath.Join(g.there, name), nil, 0o666) == nil; name += "0" {
		_ = os.Mkdir(filepath.Join(g.there, name+".folder"), 0o777) // until nothing can be created
	}
	if os.WriteFile(filepath.Join(g.there, g.folder, folder.Marker), nil, 0o666) == nil {
		t.Fatal("the disk has room for a marker")
	}
	g.receive("--once").Expect(0)
	testtool.Same(t, g.path("in"), g.path("out/in"))
}
