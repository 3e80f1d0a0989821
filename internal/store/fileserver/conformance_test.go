package fileserver_test

import (
	"os"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/store/ftp"
	"github.com/piecewise-mft/piecewise/internal/store/remote"
	"github.com/piecewise-mft/piecewise/internal/store/sftp"
	"github.com/piecewise-mft/piecewise/internal/store/storetest"
	"github.com/piecewise-mft/piecewise/internal/testing/testserver"
)

func TestMain(m *testing.M) {
	testserver.Isolate()
	os.Exit(m.Run())
}

func tryOpen(t *testing.T, url string) (store.Store, string, error) {
	t.Helper()
	address, key, err := remote.Parse(url)
	if err != nil {
		t.Fatal(err)
	}
	driver := ftp.New
	if address.Scheme == remote.SFTP {
		driver = sftp.New
	}
	opened, err := driver(t.Context(), address)
	if err == nil {
		t.Cleanup(func() { _ = opened.Close() })
	}
	return opened, key, err
}

func open(t *testing.T, url string) store.Store {
	t.Helper()
	opened, _, err := tryOpen(t, url)
	if err != nil {
		t.Fatal(err)
	}
	return opened
}

func eachServer(t *testing.T, test func(*testing.T, *testserver.Server)) {
	for name, start := range map[string]func(testing.TB) *testserver.Server{
		"OpenSSH":   func(t testing.TB) *testserver.Server { return testserver.SFTP(t) },
		"pyftpdlib": testserver.FTP,
		"vsftpd":    func(t testing.TB) *testserver.Server { return testserver.FTPS(t, "explicit") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, start(t))
		})
	}
}

func TestConformance(t *testing.T) {
	eachServer(t, func(t *testing.T, server *testserver.Server) {
		storetest.Run(t, storetest.Harness{Store: open(t, server.URL("")), Root: server.Root, Files: server.Files, Server: server})
	})
}

func TestConformanceOfRclone(t *testing.T) {
	t.Parallel()
	testserver.WithRcloneFTP(t, func(server *testserver.Server) {
		// It cannot date a file back, so each case that reads one waits a second.
		cases := []string{"Missing", "Names", "Remove", "Exclusive", "Walk", "WalkOptions", "EmptyFolders"}
		storetest.Run(t, storetest.Harness{Store: open(t, server.URL("")), Root: server.Root, Only: cases})
	})
}
