package folder

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
	"github.com/piecewise-mft/piecewise/queue"
)

func TestNothingIsMadeBeneathAMountPointEvenWithAMarker(t *testing.T) {
	mountPoint, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	testtool.WriteFile(t, filepath.Join(mountPoint, "marked", Marker), "")
	for _, name := range []string{".", "missing", "marked"} {
		q := New(filepath.Join(mountPoint, name), queue.Options{}).(address)
		q.disk.mountPoint = mountPoint
		_, publishErr := q.Publisher(t.Context())
		_, consumeErr := q.Consumer(t.Context())
		for _, err := range []error{publishErr, consumeErr} {
			if err == nil || !strings.Contains(err.Error(), "no disk is mounted at "+mountPoint) {
				t.Errorf("%s: got %v", name, err)
			}
		}
	}
	if entries, _ := os.ReadDir(mountPoint); len(entries) != 1 {
		t.Errorf("beneath it lie %v", entries)
	}
}

func TestAPathThatNowLeadsElsewhereNeedsNoMount(t *testing.T) {
	q := New(filepath.Join(t.TempDir(), "queue"), queue.Options{}).(address)
	q.disk.mountPoint = t.TempDir()
	must(t, queue.PublishAll(t.Context(), publishTo(t, q), onePiece()))
}

func TestKeptPiecesAreForgottenWhenTheyChangeOrGo(t *testing.T) {
	path := t.TempDir()
	for _, name := range []string{"same", "changed", "gone"} {
		testtool.WriteFile(t, filepath.Join(path, name+".piece"), stored(name))
	}
	c := consume(t, path).(*consumer)
	c.refusal = &fs.PathError{Err: syscall.EROFS}
	for _, body := range []string{"changed", "gone", "same"} {
		expectBody(t, c, body)
	}
	must(t, c.Ack(t.Context()))
	expectIdle(t, c, 0, true)

	must(t, os.Remove(filepath.Join(path, "gone.piece")))
	testtool.WriteFile(t, filepath.Join(path, "changed.piece"), stored("from another disk"))
	c.listAgain = time.Time{}
	expectBody(t, c, "from another disk")
	if len(c.kept) != 1 || !testtool.Exists(filepath.Join(path, "same.piece")) {
		t.Fatalf("it remembers %d pieces", len(c.kept))
	}
}
