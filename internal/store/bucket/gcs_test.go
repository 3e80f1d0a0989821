//go:build !slim

package bucket_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"cloud.google.com/go/storage"

	"github.com/piecewise-mft/piecewise/internal/testing/testserver"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

func TestGCS(t *testing.T) {
	conform(t, testserver.GCS(t), map[string]func(*testing.T, *testserver.Server){"Foreign": gcsForeign})
}

func gcsForeign(t *testing.T, server *testserver.Server) {
	t.Setenv("STORAGE_EMULATOR_HOST", server.Address)
	client, err := storage.NewClient(t.Context())
	must(t, err)
	writer := client.Bucket(testserver.Bucket).Object("foreign").NewWriter(t.Context())
	writer.ContentEncoding, writer.Metadata = "gzip", map[string]string{"team": "payroll"}
	_, err = io.WriteString(writer, gzipped(t))
	must(t, err)
	must(t, writer.Close())
	wantForeign(t, server)
	stat(t, open(t, "gs://files"), "/foreign")
}

// The emulator checks no credentials, so a stand-in issues a token and denies its bearer.
func TestGCSCredentials(t *testing.T) {
	google := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch {
		case r.URL.Path == "/token":
			fmt.Fprintf(w, `{"access_token": %q, "expires_in": 3600}`, testserver.Secret)
		case r.Header.Get("Authorization") == "Bearer "+testserver.Secret:
			http.Error(w, `{"error": {"code": 403, "message": "the bearer has no role"}}`, http.StatusForbidden)
		default:
			w.WriteHeader(http.StatusBadRequest)
			fmt.Fprint(w, `{"error": "invalid_grant"}`)
		}
	}))
	defer google.Close()
	url, file := "gs://files?endpoint="+google.URL, t.TempDir()+"/credentials.json"
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", file)
	wantLine(t, url, "no usable credentials")

	login := fmt.Sprintf(`{"type": "authorized_user", "refresh_token": %q, "token_uri": "%s/token"}`, testserver.Secret, google.URL)
	testtool.WriteFile(t, file, login)
	wantLine(t, url, "the bearer has no role")
	testtool.WriteFile(t, file, strings.Replace(login, "/token", "/expired", 1))
	wantLine(t, url, "invalid_grant")
}
