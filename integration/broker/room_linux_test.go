package broker_test

import (
	"os"
	"syscall"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/testtool"
)

func TestFileThatDoesNotFitWaitsInTheBrokerWhileOthersLand(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can mount a small disk")
	}
	s, url := parallelSite(t)
	s.must(os.Mkdir(s.path("out"), 0o700))
	s.must(syscall.Mount("tmpfs", s.path("out"), "tmpfs", 0, "size=8m"))
	t.Cleanup(func() { s.must(syscall.Unmount(s.path("out"), syscall.MNT_DETACH)) })
	s.source("large", 12<<20)
	s.source("small", 10)
	s.send("large", url).Expect(0)
	s.send("small", url).Expect(0)

	first := s.receive(url)
	s.landed("small")
	s.awaitReady(url+".waiting", 12)
	first.Kill()
	if testtool.Exists(s.path("out/large")) {
		t.Fatal("12 MiB landed on a disk of 8 MiB")
	}

	s.must(syscall.Mount("tmpfs", s.path("out"), "tmpfs", syscall.MS_REMOUNT, "size=64m"))
	s.receive(url, "--once").Expect(0)
	s.landed("large")
	s.awaitReady(url+".waiting", 0)
}
