package testnotify

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/report/history"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

// Token is in the path of a webhook's URL. Tests check that no output holds it.
const Token = "piecewise0hook0token"

// Webhook is an HTTP server that takes signed posts, and ends with its test.
type Webhook struct {
	URL, SecretFile string
	// Status, unless it is 0, is the answer to every post, none of which is then kept.
	Status atomic.Int32

	key   []byte
	mu    sync.Mutex
	posts []history.Entry
}

// StartWebhook starts a server that fails the test at a post with a wrong signature.
func StartWebhook(t testing.TB) *Webhook {
	w := &Webhook{SecretFile: filepath.Join(t.TempDir(), "secret"), key: bytes.Repeat([]byte("key"), 10)}
	testtool.WriteFile(t, w.SecretFile, "whsec_"+base64.StdEncoding.EncodeToString(w.key)+"\n")
	server := httptest.NewServer(http.HandlerFunc(func(answer http.ResponseWriter, request *http.Request) {
		body, err := io.ReadAll(request.Body)
		if status := w.Status.Load(); status != 0 || err != nil {
			http.Error(answer, request.URL.Path, max(int(status), http.StatusBadRequest))
			return
		}
		var entry history.Entry
		if err := json.Unmarshal(body, &entry); err != nil || !IsSigned(w.key, request.Header, body) {
			t.Errorf("a bad post: %v %s: %v", request.Header, body, err)
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		w.posts = append(w.posts, entry)
	}))
	t.Cleanup(server.Close)
	w.URL = server.URL + "/" + Token
	return w
}

// IsSigned checks a post as the Standard Webhooks scheme says, without the library that signs it.
func IsSigned(key []byte, header http.Header, body []byte) bool {
	mac := hmac.New(sha256.New, key)
	fmt.Fprintf(mac, "%s.%s.%s", header.Get("webhook-id"), header.Get("webhook-timestamp"), body)
	return header.Get("webhook-signature") == "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

// Posts returns what the server has taken so far.
func (w *Webhook) Posts() []history.Entry {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.posts)
}
