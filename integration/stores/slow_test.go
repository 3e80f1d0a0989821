//go:build !slim

package stores_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/testing/testserver"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

func TestPiecesLeaveTheQueueWhileAnUploadHangs(t *testing.T) {
	t.Parallel()
	s := newSite(t, testserver.SFTP(t))
	content := files{"large": random(1, 128<<20), "next": random(2, 1<<20), "last": "last"}
	s.write(content)
	s.run(0, "send", "large", "--to", "queue")
	receiver := s.start("receive", "--from", "queue", "--into", s.url("out"))
	out := filepath.Join(s.server.Files, s.folder, "out")
	testtool.Eventually(t, "the upload has begun", func() bool {
		begun, _ := filepath.Glob(filepath.Join(out, "*"))
		return len(begun) > 0
	})
	thaw := s.server.Freeze()
	for _, name := range []string{"next", "last"} {
		s.run(0, "send", name, "--to", "queue", "--count", "64KiB")
		testtool.Eventually(t, "the queue is empty", func() bool { return len(s.pieces()) == 0 })
	}
	if output := receiver.Output(); strings.Contains(output, "waiting for") || strings.Contains(output, "/next") {
		t.Errorf("the pieces were taken only after the upload had ended:\n%s", output)
	}

	thaw()
	output := receiver.Says("out/last").Output()
	if strings.Index(output, "out/large") > strings.Index(output, "out/next") || strings.Index(output, "out/next") > strings.Index(output, "out/last") {
		t.Errorf("they landed out of order:\n%s", output)
	}
	s.wantRemote("out", content)
}
