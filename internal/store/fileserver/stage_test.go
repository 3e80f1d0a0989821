package fileserver_test

import (
	"io"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/testing/testserver"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

func TestAnyUploadSweepsWhatAKilledWriterHadStaged(t *testing.T) {
	t.Parallel()
	server := testserver.SFTP(t)
	killed := open(t, server.URL("")).(store.Stager)
	for _, name := range []string{"/cancelled", "/renamed"} {
		_, err := killed.Stage(t.Context(), server.Root+name, strings.NewReader("x"), 1, store.PutOptions{})
		must(t, err)
	}
	must(t, putNew(t, open(t, server.URL("")), server.Root+"/renamed-1", "x"))
	wantFiles(t, server, map[string]string{"renamed-1": "x"})
}

func TestUploadSweepsWhatAnOutageKeptStaged(t *testing.T) {
	t.Parallel()
	server := testserver.SFTP(t)
	files := open(t, server.URL(""))
	staged, err := files.(store.Stager).Stage(t.Context(), server.Root+"/cancelled", strings.NewReader("x"), 1, store.PutOptions{})
	must(t, err)
	server.Stop()
	staged.Discard(t.Context())
	server.Start()
	must(t, putNew(t, files, server.Root+"/other", "x"))
	wantFiles(t, server, map[string]string{"other": "x"})
}

func TestNothingMoreIsStagedWhereItCannotBeRemoved(t *testing.T) {
	t.Parallel()
	server := testserver.SFTP(t, "-P", "remove")
	stage := func(name string) error {
		_, err := open(t, server.URL("")).(store.Stager).Stage(t.Context(), server.Root+name, strings.NewReader("x"), 1, store.PutOptions{})
		return err
	}
	must(t, stage("/before the crash"))
	wantLine(t, stage("/after it"), "forbids removing")
}

func TestStagingGivesUpItsSpareConnections(t *testing.T) {
	t.Parallel()
	server := testserver.FTPWith(t, testserver.FTPOptions{Script: "servers.FTPServer.max_cons_per_ip = 2"})
	files := open(t, server.URL(""))
	meanwhile := readFunc(func([]byte) (int, error) {
		must(t, put(t, files, server.Root+"/other", "x"))
		return 0, io.EOF
	})
	_, err := files.(store.Stager).Stage(t.Context(), server.Root+"/file", io.MultiReader(strings.NewReader("x"), meanwhile), 1, store.PutOptions{})
	must(t, err)
	queue := open(t, server.URL(""))
	testtool.Eventually(t, "the server takes another connection", func() bool {
		_, err := queue.Stat(t.Context(), server.Root+"/other")
		return err == nil
	})
}
