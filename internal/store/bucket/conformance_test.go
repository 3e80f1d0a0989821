//go:build !slim

package bucket_test

import (
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/store/bucket"
	"github.com/piecewise-mft/piecewise/internal/store/remote"
	"github.com/piecewise-mft/piecewise/internal/store/storetest"
	"github.com/piecewise-mft/piecewise/internal/testing/testserver"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

func TestMain(m *testing.M) {
	testserver.Isolate()
	os.Exit(m.Run())
}

func tryOpen(t *testing.T, url string) (store.Store, error) {
	t.Helper()
	address, _, err := remote.Parse(url)
	must(t, err)
	opened, err := bucket.New(t.Context(), address)
	if err == nil {
		t.Cleanup(func() { _ = opened.Close() })
	}
	return opened, err
}

func open(t *testing.T, url string) store.Store {
	t.Helper()
	opened, err := tryOpen(t, url)
	must(t, err)
	return opened
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// conform runs the shared suite, then what all object stores add to it, then
// the service's own cases, all on one server, which is slow to start.
func conform(t *testing.T, server *testserver.Server, own map[string]func(*testing.T, *testserver.Server)) {
	storetest.Run(t, storetest.Harness{Store: open(t, server.URL("")), Root: "/suite", Server: server})
	own["Facts"], own["MissingBucket"], own["Stall"] = facts, missingBucket, stall
	for name, test := range own {
		t.Run(name, func(t *testing.T) { test(t, server) })
	}
}

func put(t *testing.T, objects store.Store, key, content string) error {
	return objects.Put(t.Context(), key, strings.NewReader(content), int64(len(content)), store.PutOptions{})
}

func stat(t *testing.T, objects store.Store, key string) store.Object {
	t.Helper()
	object, err := objects.Stat(t.Context(), key)
	must(t, err)
	return object
}

func read(t *testing.T, objects store.Store, key string, offset int64) string {
	t.Helper()
	reader, err := objects.Open(t.Context(), stat(t, objects, key), offset)
	must(t, err)
	defer reader.Close()
	content, err := io.ReadAll(reader)
	must(t, err)
	return string(content)
}

// walk maps each key under a folder to its error.
func walk(t *testing.T, objects store.Store, folder string) map[string]error {
	t.Helper()
	found := map[string]error{}
	must(t, objects.Walk(t.Context(), folder, store.WalkOptions{}, func(object store.Object, err error) error {
		found[object.Key] = err
		return nil
	}))
	return found
}

// gzipped is content as other programs store it with Content-Encoding: gzip.
func gzipped(t *testing.T) string {
	var packed strings.Builder
	writer := gzip.NewWriter(&packed)
	_, err := writer.Write(testtool.RandomBytes(1, 1000))
	must(t, errors.Join(err, writer.Close()))
	return packed.String()
}

// wantForeign checks the object /foreign, which holds gzipped and has the metadata team=payroll.
func wantForeign(t *testing.T, server *testserver.Server) {
	objects := open(t, server.URL(""))
	if got := stat(t, objects, "/foreign").Metadata; got["team"] != "payroll" {
		t.Errorf("the metadata is %v", got)
	}
	if read(t, objects, "/foreign", 0) != gzipped(t) || read(t, objects, "/foreign", 100) != gzipped(t)[100:] {
		t.Error("a gzipped object did not come as it is stored")
	}
}

func facts(t *testing.T, server *testserver.Server) {
	objects := open(t, server.URL(""))
	must(t, put(t, objects, "/facts/a b", "abc"))
	object := stat(t, objects, "/facts/a b")
	if f := object.Facts; f["bucket"] != "files" || f["objectKey"] != "facts/a b" || f["file"] != "files/facts/a b" || f["etag"] == "" {
		t.Errorf("the facts are %v", f)
	}
	if object.Digest != "900150983cd24fb0d6963f7d28e17f72" || object.DigestAlgorithm != "MD5" {
		t.Errorf("the digest is %s %s", object.DigestAlgorithm, object.Digest)
	}
	if url := objects.URL(object.Key); !strings.HasSuffix(url, "://files/facts/a b") {
		t.Errorf("the URL is %s", url)
	}
	if !stat(t, objects, "/").Mode.IsDir() || len(walk(t, objects, "/nothing")) > 0 {
		t.Error("the root is no folder, or an unused prefix is not empty")
	}
}

// wantLine fails unless every operation on a URL gives one short line that
// says so, which nobody could take for a missing object.
func wantLine(t *testing.T, url, says string) {
	t.Helper()
	objects, err := tryOpen(t, url)
	failures := []error{err}
	if err == nil {
		failures = make([]error, 3)
		var all sync.WaitGroup
		all.Go(func() { _, failures[0] = objects.Stat(t.Context(), "/x") })
		all.Go(func() { failures[1] = put(t, objects, "/x", "x") })
		all.Go(func() {
			failures[2] = objects.Walk(t.Context(), "/", store.WalkOptions{}, func(store.Object, error) error { return nil })
		})
		all.Wait()
	}
	for i, err := range failures {
		line := fmt.Sprint(err)
		t.Log(line)
		if !strings.Contains(line, says) || strings.Contains(line, "\n") || len(line) > 400 || strings.Contains(line, testserver.Secret) ||
			errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrInvalid) {
			t.Errorf("operation %d gave %q, want one line with %q", i, line, says)
		}
	}
}

func missingBucket(t *testing.T, server *testserver.Server) {
	wantLine(t, strings.Replace(server.URL(""), "://files", "://absent", 1), `no bucket or container "absent"`)
}

func stall(t *testing.T, server *testserver.Server) {
	defer server.Freeze()()
	wantLine(t, server.URL("", "timeout=100ms"), "stopped answering")
}

func TestWrongEndpoints(t *testing.T) {
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>Welcome</html>") }))
	defer web.Close()
	for _, store := range []string{"s3://files?", "gs://files?anonymous=true&", "azblob://files?"} {
		wantLine(t, store+"endpoint="+web.URL, "check the endpoint")
		wantLine(t, store+"endpoint="+web.Listener.Addr().String(), "does not speak TLS")
	}
}
