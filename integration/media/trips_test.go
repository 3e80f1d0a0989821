//go:build linux

package media_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

func TestBlankDisksAreMountedWhileTheSenderWaits(t *testing.T) {
	onEachKind(t, func(g *gap) {
		g.write("in/large", 1, 2*diskSize)
		disks := []*testtool.RemovableDisk{g.blankDisk()}
		disks[0].Mount(g.here)
		sender := g.send()
		for g.fills(sender, len(disks)) {
			disks[len(disks)-1].Unmount()
			if len(disks) == 1 {
				sender.Says("no disk is mounted at " + g.here)
			}
			disks = append(disks, g.blankDisk())
			disks[len(disks)-1].Mount(g.here)
		}
		sender.Expect(0)
		disks[len(disks)-1].Unmount()

		slices.Reverse(disks)
		for _, disk := range disks[:len(disks)-1] {
			g.unload(disk, 3).Says("incomplete")
		}
		g.unload(disks[len(disks)-1], 0)
		testtool.Same(g, g.path("in"), g.path("out/in"))
	})
}

func TestOneDiskGoesToAndFroWithARunForEachTrip(t *testing.T) {
	onEachKind(t, func(g *gap) {
		g.write("in/large", 1, 2*diskSize)
		g.write("copy/large", 1, 2*diskSize)
		disk := g.blankDisk()
		for isFull := true; isFull; {
			disk.Mount(g.here)
			sender := g.send("--after", "delete")
			isFull = g.fills(sender, 1)
			sender.Stop()
			disk.Unmount()
			if isFull {
				g.send("--after", "delete").Expect(1).Says("no disk is mounted at " + g.here)
				g.unload(disk, 3)
			}
		}
		testtool.Same(g, g.path("copy"), g.path("in"))
		g.unload(disk, 0)
		g.receive("--once").Expect(1).Says("no disk is mounted at " + g.there)
		testtool.Same(g, g.path("copy"), g.path("out/in"))

		g.load(disk, "--after", "delete")
		if testtool.Exists(g.path("in/large")) {
			g.Fatal("the receipt has come, and the source is still there")
		}
	})
}

func TestNamesAndTimesThatFATCannotHoldCrossIt(t *testing.T) {
	g := newGap(t, testtool.ExFAT, "queue")
	modified := time.Date(1975, 1, 2, 3, 4, 5, 123456789, time.UTC)
	names := []string{"Report.csv", "report.csv", "12:30 <final>?"}
	for i, name := range names {
		g.write("in/"+name, byte(i), 100)
		must(t, os.Chtimes(g.path("in/"+name), modified, modified))
	}
	disk := g.blankDisk()
	g.load(disk)
	g.unload(disk, 0)
	testtool.Same(t, g.path("in"), g.path("out/in"))
	for _, name := range names {
		if info, err := os.Stat(g.path("out/in/" + name)); err != nil || !info.ModTime().Equal(modified) {
			t.Errorf("%s has lost its time (%v)", name, err)
		}
	}
}

func TestParityMendsLossesAcrossTrips(t *testing.T) {
	g := newGap(t, testtool.Ext4, "queue")
	g.write("in/large", 1, 2*diskSize)
	disk := g.blankDisk()
	disk.Mount(g.here)
	sender := g.send("--parity", "10%")
	code := -1
	for trip, isFull := 1, true; isFull; trip++ {
		isFull = g.fills(sender, trip)
		must(t, os.Remove(g.piecesAt(g.here)[0]))
		disk.Unmount()
		disk.Mount(g.there)
		code = g.receive("--once").Wait()
		disk.Unmount()
		disk.Mount(g.here)
	}
	if code != 0 {
		t.Fatalf("the last receiver exited %d", code)
	}
	testtool.Same(t, g.path("in"), g.path("out/in"))
}

func TestAWrongDiskCostsNoTrip(t *testing.T) {
	g := newGap(t, testtool.Ext4, "queue")
	g.write("in/large", 1, diskSize)
	first, second := g.blankDisk(), g.blankDisk()
	first.Mount(g.here)
	sender := g.send().Says(changeDisks)
	first.Unmount()
	first.Mount(g.here, "ro")
	sender.Stop()
	g.send().Expect(1).Says("read-only file system")
	first.Unmount()

	g.load(second).Says("resuming")
	g.unload(first, 3)
	g.unload(second, 0)
	testtool.Same(t, g.path("in"), g.path("out/in"))
}

func TestAWaitingSenderOutlastsAWriteProtectedDisk(t *testing.T) {
	g := newGap(t, testtool.Ext4, "queue")
	g.write("in/large", 1, diskSize)
	first, second := g.blankDisk(), g.blankDisk()
	first.Mount(g.here)
	sender := g.send().Says(changeDisks)
	first.Unmount()
	second.Mount(g.here, "ro")
	sender.Says("read-only file system")
	second.Unmount()
	second.Mount(g.here)
	sender.Expect(0)
}

// Each small file leaves a receipt that takes as much room as its piece did.
func TestADiskThatComesBackFullOfReceiptsTakesMore(t *testing.T) {
	g := newGap(t, testtool.Ext4, "queue")
	for i := range 300 {
		g.write(fmt.Sprint("in/", i), byte(i), 100)
		g.write(fmt.Sprint("copy/", i), byte(i), 100)
	}
	disk := testtool.NewRemovableDisk(t, testtool.Ext4, 1<<20)
	disk.Mount(g.here)
	sender := g.send("--after", "delete").Says(changeDisks)
	disk.Unmount()
	g.unload(disk, 0)
	disk.Mount(g.here)
	sender.Expect(0)
	disk.Unmount()
	g.unload(disk, 0)
	testtool.Same(t, g.path("copy"), g.path("out/in"))

	// The receipts that found no room are asked for again.
	g.load(disk, "--after", "delete")
	g.unload(disk, 0)
	g.load(disk, "--after", "delete")
	if left, err := os.ReadDir(g.path("in")); err != nil || len(left) > 0 {
		t.Fatalf("%d sources are left (%v)", len(left), err)
	}
}

func TestABlankDiskIsNotTakenForAnEmptiedQueue(t *testing.T) {
	g := newGap(t, testtool.Ext4, "queue")
	g.write("in/monday", 1, 100)
	first, second := g.blankDisk(), g.blankDisk()
	g.load(first, "--after", "delete")
	g.write("in/tuesday", 2, 100)
	second.Mount(g.here)
	g.send("--after", "delete").Expect(0)
	if pieces := g.piecesAt(g.here); len(pieces) != 1 {
		t.Fatalf("the second disk holds %v", pieces)
	}
	second.Unmount()

	g.unload(second, 3).Says("never came")
	g.unload(first, 0)
	testtool.Same(t, g.path("in"), g.path("out/in"))
	g.load(second, "--after", "delete")
	if !testtool.Exists(g.path("in/monday")) || testtool.Exists(g.path("in/tuesday")) {
		t.Fatal("only the source whose receipt was on that disk may go")
	}
}

func TestDaemonsOutlastAChangeOfDisks(t *testing.T) {
	onEachKind(t, func(g *gap) {
		g.write("in/monday", 1, 100)
		first, second := g.blankDisk(), g.blankDisk()
		first.Mount(g.here)
		sender := g.send("--watch", "--settle", "0s", "--after", "delete").Says("as in/monday (")
		first.Unmount()
		sender.Says("no disk is mounted")
		g.write("in/tuesday", 2, 100)
		second.Mount(g.here)
		sender.Says("as in/tuesday (") // an earlier line may name it as still being written
		second.Unmount()

		first.Mount(g.there)
		receiver := g.receive().Says("landed out/in/monday")
		testtool.Run(g, g.dir, 0, "pause", "--into", "out")
		first.Unmount()
		testtool.Run(g, g.dir, 0, "resume", "--into", "out")
		receiver.Says("no disk is mounted")
		second.Mount(g.there)
		receiver.Says("landed out/in/tuesday").Stop()
		second.Unmount()

		for name, disk := range map[string]*testtool.RemovableDisk{"monday": first, "tuesday": second} {
			disk.Mount(g.here)
			testtool.Eventually(g, name+" is deleted", func() bool { return !testtool.Exists(g.path("in/" + name)) })
			disk.Unmount()
		}
		if sender.Stop() != 0 || strings.Contains(sender.Output(), "not delivered") {
			g.Fatal(sender.Output())
		}
	})
}

func TestAPieceLargerThanTheDiskIsNamed(t *testing.T) {
	g := newGap(t, testtool.Ext4, "queue")
	g.write("in/large", 1, 2*diskSize)
	g.blankDisk().Mount(g.here)
	g.send("--count", "6MiB").Says("larger than the whole disk").Stop()
}
