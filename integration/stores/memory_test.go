//go:build !slim

package stores_test

import (
	"io"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/piece/checksum"
	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/testing/testserver"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

const mostMemory = 192 << 20

// TestMemory copies objects that are larger than the memory allowed.
func TestMemory(t *testing.T) {
	t.Parallel()
	size := int64(200 << 20)
	if testtool.Soak() {
		size = 5 << 30
		for name, start := range map[string]func(testing.TB) *testserver.Server{
			"Azure": testserver.Azure, "GCS": testserver.GCS, "FTP": testserver.FTP,
			"SFTP": func(t testing.TB) *testserver.Server { return testserver.SFTP(t) },
		} {
			t.Run(name, func(t *testing.T) { copyInLittleMemory(newSite(t, start(t)), 400<<20) })
		}
	}
	t.Run("S3", func(t *testing.T) { copyInLittleMemory(newSite(t, testserver.S3(t)), size) })
}

func copyInLittleMemory(s site, size int64) {
	digest := checksum.XXH64.New()
	s.must(s.store.Put(s.Context(), s.key("in"), io.TeeReader(io.LimitReader(testtool.Random(5), size), digest), size, store.PutOptions{}))
	for _, args := range [][]string{
		{"send", s.url("in"), "--to", "queue", "--after", "delete", "--trust-queue", "--settle", "10ms"},
		{"receive", "--from", "queue", "--into", s.url("out"), "--once"},
	} {
		process := s.start(args...)
		peak := peakMemory(process)
		s.Logf("%s of %d MiB peaked at %d MiB", args[0], size>>20, peak>>20)
		if process.Expect(0); peak == 0 || peak > mostMemory {
			s.Errorf("%s took %d bytes of memory", args[0], peak)
		}
	}
	object, err := s.store.Stat(s.Context(), s.key("out/in"))
	s.must(err)
	reader, err := s.store.Open(s.Context(), object, 0)
	s.must(err)
	defer reader.Close()
	if got, err := checksum.XXH64.Of(reader); got != checksum.Hex(digest) {
		s.Errorf("the copy differs (%v)", err)
	}
}

// peakMemory watches a process to its end.
func peakMemory(process *testtool.Process) int {
	return int(testtool.WatchPeakMiB(process.Cmd.Process.Pid, process.Ended()) * (1 << 20))
}
