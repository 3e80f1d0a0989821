//go:build linux

package defaults_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

func TestStagedDataThatIsTamperedWithIsAskedForAgain(t *testing.T) {
	t.Parallel()
	for name, tamper := range map[string]func(staged string) error{
		"removed": os.Remove,
		"cut":     func(staged string) error { return os.Truncate(staged, 1000) },
		"replaced": func(staged string) error {
			content, err := os.ReadFile(staged)
			return errors.Join(err, os.WriteFile(staged+"x", make([]byte, len(content)), 0o666), os.Rename(staged+"x", staged))
		},
		"overwritten": func(staged string) error {
			file, err := os.OpenFile(staged, os.O_WRONLY, 0)
			if err == nil {
				_, err = file.WriteString("other bytes")
			}
			return errors.Join(err, file.Close())
		},
		"its folder removed": func(staged string) error { return os.RemoveAll(filepath.Dir(staged)) },
		"all state removed":  func(staged string) error { return os.RemoveAll(filepath.Dir(filepath.Dir(staged))) },
	} {
		t.Run(name, func(t *testing.T) {
			s, content := newSite(t), random(1<<20)
			s.write("f", content)
			sender := s.start("send f --to held --count 64KiB --wait --after delete")
			s.await("the file is queued", func() bool { return len(s.glob("held/*.piece")) == 16 })
			// The second half is kept from the receiver until the first is staged.
			late := s.glob("held/*.piece")[8:]
			for _, path := range late {
				s.must(os.Rename(path, path+".late"))
			}
			s.start("receive --from held --into out")
			s.await("half is staged", func() bool { return s.size("out/.piecewise/staging") >= 512<<10 && len(s.glob("held/*.piece")) == 0 })
			s.must(tamper(s.path("out/.piecewise/staging/1")))
			for _, path := range late {
				s.must(os.Rename(path+".late", path))
			}
			sender.Expect(0)
			s.holds("out/f", content)
		})
	}
}

func TestParkedDataThatIsRemovedIsNamedAsMissing(t *testing.T) {
	s := newSite(t)
	s.write("f", "aabbcc")
	s.run(0, "send f --to queue --count 2")
	first := s.glob("queue/*.piece")[0]
	s.must(os.Rename(first, s.path("first")))
	receiver := s.start("receive --from queue --into out")
	s.await("two pieces are parked", func() bool { return len(s.glob("queue/*.piece")) == 0 })
	s.write("out/.piecewise/staging/1.parked", "xxcc")
	s.must(os.Rename(s.path("first"), first))
	receiver.Says("lacks pieces 2:")
	s.await("status names the piece", func() bool { return strings.Contains(s.run(0, ofReceiver).Stdout(), "missing 2\n") })
	if s.has("out/f") {
		t.Error("it has landed")
	}
}

func TestAWholeFileThatIsRemovedWhileItWaitsIsNotReported(t *testing.T) {
	s := newSite(t)
	for _, day := range []string{"monday", "tuesday"} {
		s.write("f", day)
		s.run(0, "send f --to queue")
	}
	receiver := s.start("receive --from queue --into out --events events --on-arrival test --on-arrival -e --on-arrival ready").Says("command failed")
	s.must(os.Remove(s.path("out/.piecewise/staging/2")))
	s.write("ready", "")
	receiver.Says("lacks pieces 1:").Stop()
	if landings := strings.Count(testtool.ReadFile(t, s.path("events")), "wholeFileProcessed"); landings != 1 {
		t.Errorf("%d landings were reported", landings)
	}
}
