//go:build linux

package defaults_test

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

func TestAFileThatIsOpenForWritingWaitsForItsWriter(t *testing.T) {
	t.Parallel()
	for _, flags := range []string{"--wait --after delete", "--archive done", "--watch --settle 50ms --after delete", "--watch --settle 50ms --archive done"} {
		t.Run(flags, func(t *testing.T) {
			s := newSite(t)
			s.write("in/other", "x")
			// A child of the test program would hold a copy of our own descriptor for a moment.
			writer := exec.Command("sh", "-c", "exec >in/r.csv; echo 1; until test -e go; do sleep 0.05; done; echo 2")
			writer.Dir = s.dir
			testtool.StartCommand(t, writer)
			s.awaitText("in/r.csv", "1")
			receiver := s.start("receive --from queue --into out")
			s.start("send in --to queue " + flags).Says("r.csv: it is still being written")
			receiver.Says("landed out/in/other")
			s.write("go", "")
			receiver.Says("landed out/in/r.csv")
			s.holds("out/in/r.csv", "1\n2\n")
			s.await("the source has gone", func() bool { return !s.has("in/r.csv") })
		})
	}
}

func TestAFileThatIsOpenedAfterItWasSentIsKept(t *testing.T) {
	s := newSite(t)
	s.write("f", "1\n")
	sender := s.start("send f --to queue --wait --after delete")
	s.await("it is queued", func() bool { return len(s.glob("queue/*.piece")) == 1 })
	writer, err := os.OpenFile(s.path("f"), os.O_WRONLY|os.O_APPEND, 0)
	s.must(err)
	defer writer.Close()
	s.run(0, "receive --from queue --into out --once")
	sender.Expect(1).Says("still being written")
	s.holds("f", "1\n")
}

func TestAFileThatKeepsGrowingLeavesOnePartialCopy(t *testing.T) {
	s, content := newSite(t), random(1<<20)
	s.write("in/f", content)
	receiver := s.start("receive --from queue --into out")
	sender := s.start("send in --to queue --watch --settle 50ms --rate 1MiB")
	for round := 1; round <= 2; round++ {
		s.await("a transfer has begun", func() bool { return s.has(fmt.Sprint("out/.piecewise/staging/", round)) })
		content += "more"
		s.write("in/f", content)
		sender.Says(fmt.Sprintf("backing off until it has been still for %ds", 2*round))
		if staged := s.size("out/.piecewise/staging"); staged > 1<<20+8 {
			t.Fatalf("%d bytes are staged", staged)
		}
	}
	receiver.Says("landed").Stop()
	s.holds("out/in/f", content)
	s.run(0, ofReceiver).Says("Incomplete: 0", "Refused: 0")
	if left := s.size("out/.piecewise/staging") + s.size("out/.piecewise/rejected"); left > 0 {
		t.Errorf("%d bytes are left", left)
	}
}

func TestOneControlFileServesManyFiles(t *testing.T) {
	s := newSite(t)
	for i := range 1500 {
		s.write(fmt.Sprintf("in/batch_%d.dat", i), "abc")
	}
	s.write("in/batch.ctl", "filesize=3")
	s.run(0, `send in --to queue --archive done --control-pattern ^(.*)_\d+\.dat$ --control-name $1.ctl`)
	if left := s.glob("in/*"); len(left) > 0 || len(s.glob("done/*")) != 1501 {
		t.Errorf("%d files are left", len(left))
	}
}

func TestHardLinksAllGo(t *testing.T) {
	s, content := newSite(t), random(300_000)
	s.write("in/a", content)
	s.must(os.Link(s.path("in/a"), s.path("in/b")))
	s.run(0, "send in --to queue --rate 1MiB --archive done")
	s.run(0, "receive --from queue --into out --once")
	s.holds("out/in/a", content)
	s.holds("out/in/b", content)
	s.holds("done/b", content)
}

func TestAnotherRateGoesOnWithTheSameTransfer(t *testing.T) {
	s, content := newSite(t), random(1<<20)
	s.write("f", content)
	sender := s.start("send f --to queue --rate 200KB")
	s.await("some pieces are queued", func() bool { return len(s.glob("queue/*.piece")) > 10 })
	sender.Stop()
	s.run(0, "send f --to queue --rate 10MB").Says("resuming")
	s.run(0, "receive --from queue --into out --once")
	s.holds("out/f", content)
}

func TestALostLastPieceOfAChangedSourceIsSaidAndTheNewVersionGoes(t *testing.T) {
	s := newSite(t)
	s.write("f", "aabb")
	sender := s.start("send f --to queue --count 2 --wait")
	s.await("it is queued", func() bool { return len(s.glob("queue/*.piece")) == 2 })
	s.must(os.Remove(s.glob("queue/*.piece")[1]))
	s.write("f", "ccdd")
	s.start("receive --from queue --into out")
	sender.Expect(0).Says("no receipt has come, and the source has changed")
	s.holds("out/f", "ccdd")
	s.run(0, ofReceiver).Says("Incomplete: 0")
}

func TestEveryDeletionHasItsEventAfterAKill(t *testing.T) {
	s := newSite(t)
	const count = 600
	for i := range count {
		s.write(fmt.Sprint("in/", i), "x")
	}
	const line = "send in --to queue --archive done --events events"
	s.start(line).Says("archived ").Kill()
	s.run(0, line)
	archived := map[string]bool{}
	for _, match := range regexp.MustCompile(`"fileArchived".*"targetFileInfo":\{"path":"([^"]+)"`).FindAllStringSubmatch(testtool.ReadFile(t, s.path("events")), -1) {
		archived[match[1]] = true
	}
	if len(archived) != count {
		t.Errorf("%d of %d files have their event", len(archived), count)
	}
}

func TestAFileThatIsRenamedWhileItIsSentLeavesNoPartialCopy(t *testing.T) {
	s := newSite(t)
	s.write("in/f.tmp", random(1<<20))
	receiver := s.start("receive --from queue --into out")
	s.start("send in --to queue --watch --settle 50ms --rate 1MiB")
	s.await("its transfer has begun", func() bool { return s.has("out/.piecewise/staging/1") })
	s.must(os.Rename(s.path("in/f.tmp"), s.path("in/f")))
	receiver.Says("landed out/in/f ").Stop()
	s.run(0, ofReceiver).Says("Incomplete: 0", "Refused: 0")
}
