package webhdfs

import (
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/store/remote"
)

const secret = "hunter2"

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func connect(t *testing.T, url string) *session {
	address, _, err := remote.Parse(url)
	if err != nil {
		t.Fatal(err)
	}
	c, err := newCluster(address)
	if err != nil {
		t.Fatal(err)
	}
	s, err := c.dial(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s.(*session)
}

func redirectTo(server string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, "http://"+server+r.URL.RequestURI(), http.StatusTemporaryRedirect)
	}
}

func TestOnlyNamedHostsGetThePassword(t *testing.T) {
	dataNode := serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		_, _ = io.WriteString(w, password)
	})
	for host, want := range map[string]string{"127.0.0.1": secret, "localhost": ""} {
		nameNode := serve(t, redirectTo(strings.Replace(dataNode, "127.0.0.1", host, 1)))
		content, err := connect(t, "webhdfs://me:"+secret+"@"+nameNode+"/").Read("/a", 0, 100)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := io.ReadAll(content); string(got) != want || err != nil {
			t.Errorf("%s got the password %q (%v)", host, got, err)
		}
		_ = content.Close()
	}
}

func TestTLSIsCheckedAndNeverLeft(t *testing.T) {
	dataNode := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a request came without TLS") })
	nameNode := httptest.NewTLSServer(redirectTo(dataNode))
	defer nameNode.Close()
	authority := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: nameNode.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	for options, says := range map[string]string{"": "certificate", "?ca_file=" + authority: "without TLS"} {
		_, err := connect(t, "swebhdfs://me@"+nameNode.Listener.Addr().String()+"/"+options).Read("/a", 0, 1)
		if err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want %q", err, says)
		}
	}
}

// A proxy's own page must neither pass for a missing file, nor be shown.
func TestOtherAnswersAreErrorsWithoutSecrets(t *testing.T) {
	for _, status := range []int{200, 400, 401, 403, 404, 502} {
		server := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(status)
			_, _ = fmt.Fprintf(w, "<html>%s</html>", secret)
		})
		_, err := connect(t, "webhdfs://me:"+secret+"@"+server+"/").Stat("/a")
		if err == nil || errors.Is(err, fs.ErrNotExist) || strings.Contains(err.Error(), secret) {
			t.Errorf("%d gave %v", status, err)
		}
	}
}

func TestAChangeWithALostAnswerIsNotRepeated(t *testing.T) {
	var requests atomic.Int64
	hangUp := func(http.ResponseWriter, *http.Request) {
		requests.Add(1)
		panic(http.ErrAbortHandler)
	}
	err := connect(t, "webhdfs://me@"+serve(t, hangUp)+","+serve(t, hangUp)+"/").Remove("/a")
	if !errors.Is(err, remote.ErrConnection) || requests.Load() != 1 {
		t.Errorf("got %v after %d requests", err, requests.Load())
	}
}

func TestARenameThatAnswersFalseFails(t *testing.T) {
	server := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"boolean":false,"FileStatus":{"type":"FILE"}}`)
	})
	if err := connect(t, "webhdfs://me@"+server+"/").Rename("/a", "/b", false); err == nil {
		t.Error("it succeeded")
	}
}
