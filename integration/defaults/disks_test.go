//go:build linux

package defaults_test

import (
	"os"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

func TestADiskThatFoldsCaseKeepsBothFiles(t *testing.T) {
	s := newSite(t)
	testtool.MountExFAT(s, s.path("out"))
	for _, version := range []string{"1", "2"} {
		s.write("in/Report.csv", "upper "+version)
		s.write("in/report.csv", "lower "+version)
		s.run(0, "send in --to queue")
		s.run(0, "receive --from queue --into out --once")
		s.holds("out/in/Report.csv", "upper "+version)
		s.holds("out/in/report-1.csv", "lower "+version)
	}
}

func TestANameThatTheDiskForbidsIsSetAside(t *testing.T) {
	s := newSite(t)
	testtool.MountExFAT(s, s.path("out"))
	for _, name := range []string{"in/a:b", "in/c:d/e", "in/good"} {
		s.write(name, "x")
	}
	s.run(0, "send in --to queue")
	s.run(1, "receive --from queue --into out --once").Says("refused in/a:b", "refused in/c:d/e")
	s.holds("out/in/good", "x")
}

func TestAFileThatCannotFitStopsNoOther(t *testing.T) {
	onBothQueues(t, func(s site, queue string) {
		resize := testtool.MountSmallDisk(s, s.path("out"), "8m")
		large := random(12_000_000)
		s.write("large", large)
		s.write("small", "x")
		s.run(0, "send large small --to", queue)
		s.run(3, "receive --into out --once --from", queue).Says("large", "no space left")
		s.holds("out/small", "x")

		receiver := s.daemon("receive --into out --from", queue)
		receiver.awaitProblem("no-room", "large", ofReceiver)
		s.write("small", "y")
		s.run(0, "send small --wait --to", queue)
		resize("32m")
		receiver.Says("landed out/large")
		receiver.awaitHealthy()
		s.holds("out/large", large)
	})
}

func TestAnEndlessStreamLeavesRoomForOthers(t *testing.T) {
	s := newSite(t)
	testtool.MountSmallDisk(s, s.path("out"), "16m")
	s.write("small", random(4_000_000))
	s.run(0, "send --to queue --target-name stream --count 256KiB --from-command head --from-command -c20000000 --from-command /dev/zero")
	s.run(0, "send small --to queue")
	s.run(3, "receive --from queue --into out --once")
	s.holds("out/small", random(4_000_000))
}

func TestSettingAsideNeedsNoSecondCopy(t *testing.T) {
	s := newSite(t)
	testtool.MountSmallDisk(s, s.path("out"), "8m")
	content := random(6_000_000)
	s.write("f", content)
	s.run(0, "send f --to queue --count 100KB")
	lost := s.glob("queue/*.piece")[50]
	s.must(os.Rename(lost, s.path("lost")))
	s.run(1, "receive --from queue --into out --once --expire 1ms").Says("it expired")
	s.must(os.Rename(s.path("lost"), lost))
	s.run(0, "relay --from out/.piecewise/rejected --to queue --once")
	s.run(0, "receive --from queue --into elsewhere --once")
	s.holds("elsewhere/f", content)
}

func TestALatePieceNeedsNoRoomForASecondCopy(t *testing.T) {
	s, content := newSite(t), random(20<<20)
	testtool.MountSmallDisk(s, s.path("out"), "32m")
	s.write("f", content)
	s.run(0, "send f --to queue")
	first := s.glob("queue/*.piece")[0]
	s.must(os.Rename(first, s.path("late")))
	s.run(3, "receive --from queue --into out --once").Says("missing pieces 1\n")
	s.must(os.Rename(s.path("late"), first))
	s.run(0, "receive --from queue --into out --once")
	s.holds("out/f", content)
}

func TestAFileThatWillNeverFitCanBeDismissedUnlessItIsTheLastCopy(t *testing.T) {
	s := newSite(t)
	testtool.MountSmallDisk(s, s.path("out"), "8m")
	s.write("kept", random(12<<20))
	s.write("gone", random(12<<20))
	s.run(0, "send --to queue kept")
	s.run(0, "send --to queue gone --after delete --trust-queue")
	s.run(3, "receive --from queue --into out --once")
	for line := range strings.Lines(s.run(0, ofReceiver).Says("Problems: 2").Stdout()) {
		if strings.Contains(line, "no-room") {
			s.run(0, "dismiss --into out", s.idIn(line))
		}
	}
	s.run(3, "receive --from queue --into out --once").Says("may hold its last copy")
	s.run(3, "receive --from queue --into out --once")
	s.run(0, "receive --from queue --into larger --once")
	if s.holds("larger/gone", random(12<<20)); s.has("larger/kept") {
		t.Error("the dismissed file has stayed in the queue")
	}
}
