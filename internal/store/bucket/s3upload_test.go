//go:build !slim

package bucket_test

import (
	"bytes"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/testing/testserver"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

// s3Uploads takes each way of uploading, with TLS and without. None may go without a checksum.
func s3Uploads(t *testing.T, server *testserver.Server) {
	forward := &httputil.ReverseProxy{Rewrite: func(request *httputil.ProxyRequest) {
		request.Out.URL.Scheme = "http"
		request.Out.URL.Host = server.Address
		request.Out.URL.RawQuery = request.In.URL.RawQuery
		hasChecksum := request.In.Header.Get("X-Amz-Checksum-Crc32")+request.In.Header.Get("X-Amz-Trailer") != ""
		if request.In.Method == http.MethodPut && !hasChecksum {
			t.Errorf("%s has no checksum", request.In.URL)
		}
	}}
	plain, secure := httptest.NewServer(forward), httptest.NewTLSServer(forward)
	defer plain.Close()
	defer secure.Close()
	content := testtool.RandomBytes(1, multipart)
	source, authority := filepath.Join(t.TempDir(), "source"), filepath.Join(t.TempDir(), "ca.pem")
	testtool.WriteFile(t, source, content)
	testtool.WriteFile(t, authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw}))
	t.Setenv("AWS_CA_BUNDLE", authority)

	for i, endpoint := range []string{plain.URL, secure.URL} {
		objects := open(t, server.URL("", "endpoint="+endpoint, "kmskeyid=test")).(store.Spooler)
		folder := fmt.Sprint("/uploads", i)
		file, err := os.Open(source)
		must(t, err)
		defer file.Close()
		must(t, objects.Put(t.Context(), folder+"/file", file, multipart, store.PutOptions{Exclusive: true}))
		if err := objects.Put(t.Context(), folder+"/file", file, multipart, store.PutOptions{Exclusive: true}); !errors.Is(err, fs.ErrExist) {
			t.Errorf("a second upload gave %v", err)
		}
		must(t, objects.Put(t.Context(), folder+"/stream", bytes.NewReader(content), multipart, store.PutOptions{}))
		must(t, objects.Put(t.Context(), folder+"/small", bytes.NewReader(content[:100]), 100, store.PutOptions{}))
		must(t, objects.Put(t.Context(), folder+"/empty", strings.NewReader(""), 0, store.PutOptions{}))
		must(t, objects.Add(t.Context(), folder+"/piece", content, 0))
		for name, size := range map[string]int{"/file": multipart, "/stream": multipart, "/small": 100, "/piece": multipart} {
			got := make([]byte, size)
			must(t, objects.Load(t.Context(), folder+name, got))
			if object := stat(t, objects, folder+name); !bytes.Equal(got, content[:size]) || object.Size != int64(size) || object.Digest != "" {
				t.Errorf("%s differs, or is not under the KMS key", folder+name)
			}
		}
	}
}
