package console

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"math"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/piecewise-mft/piecewise/config"
	"github.com/piecewise-mft/piecewise/internal/console/view"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func fileWith(t *testing.T, settings config.Console) *config.File {
	return &config.File{Console: settings, Receivers: []*config.Receiver{{Into: t.TempDir(), State: t.TempDir()}}}
}

func TestWhoIsLetIn(t *testing.T) {
	c := must(newConsole(fileWith(t, config.Console{Address: "127.0.0.1:80", Proxy: "https://files.example"})))
	operator := "Authorization: Bearer " + c.tokens.operator
	session := func(end time.Duration) string {
		return "Cookie: piecewise-session=" + sessionOf(c.tokens.operator, time.Now().Add(end).Unix())
	}
	for request, want := range map[string]int{
		"GET localhost/|":                                                                   401,
		"GET localhost/api/history.csv|":                                                    401,
		"GET localhost/templates/layout.html|":                                              401,
		"GET localhost/|Authorization: Bearer ":                                             401,
		"GET localhost/|" + session(-time.Hour):                                             401,
		"GET localhost/|" + session(time.Hour):                                              200,
		"GET files.example/|" + operator:                                                    200,
		"GET other.example/|" + operator:                                                    421,
		"GET localhost/history?since=x|" + operator:                                         400,
		"GET localhost/story?id=x|" + operator:                                              404,
		"POST localhost/api/actions|" + operator:                                            400,
		"POST localhost/api/actions|" + session(time.Hour) + "|Origin: http://localhost:81": 403,
		"POST localhost/api/actions|Authorization: Bearer " + c.tokens.readOnly:             403,
	} {
		lines := strings.Split(request, "|")
		method, address, _ := strings.Cut(lines[0], " ")
		r := httptest.NewRequest(method, "http://"+address, nil)
		for _, line := range lines[1:] {
			name, value, _ := strings.Cut(line, ": ")
			r.Header.Set(name, value)
		}
		w := httptest.NewRecorder()
		c.handler.ServeHTTP(w, r)
		if w.Code != want || w.Header().Get("Content-Security-Policy") != contentPolicy {
			t.Errorf("%s: %d %s", request, w.Code, w.Body)
		}
	}
	for _, path := range []string{"//other.example", `/\other.example`, "https://other.example", "/\t/other.example"} {
		if localPath(path) != "/" {
			t.Errorf("%q may lead elsewhere", path)
		}
	}
}

func TestAPauseWithAnIDPausesNobody(t *testing.T) {
	c := must(newConsole(fileWith(t, config.Console{Address: "127.0.0.1:80"})))
	site := c.reader.Attention(t.Context(), 0).Agents[0].Site
	for _, action := range []string{view.Pause, view.Resume} {
		_, err := c.act(httptest.NewRequest(http.MethodPost, "/api/actions", nil), view.Action{Action: action, Site: site, ID: "8c1f"})
		if statusOf(err) != http.StatusBadRequest {
			t.Error(action, err)
		}
	}
}

func TestOtherHostsNeedTLSOrAProxy(t *testing.T) {
	for _, address := range []string{":8464", "0.0.0.0:8464", "files.example:8464"} {
		if Check(config.Console{Address: address}) == nil || Check(config.Console{Address: address, Proxy: "https://files.example"}) != nil {
			t.Error(address)
		}
	}
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	model := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: must(x509.CreateCertificate(rand.Reader, model, model, key.Public(), key))})
	path := filepath.Join(t.TempDir(), "both.pem")
	testtool.WriteFile(t, path, append(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))}), certificate...))
	server := NewServer()
	defer server.Close()
	links, _, err := server.Show(fileWith(t, config.Console{Address: "127.0.0.1:0", Cert: path, Key: path}))
	if err != nil {
		t.Fatal(err)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certificate)
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}
	response := must(transport.RoundTrip(must(http.NewRequest(http.MethodGet, links.Operator, nil))))
	defer response.Body.Close()
	if cookies := response.Cookies(); len(cookies) != 1 || !cookies[0].Secure || !cookies[0].HttpOnly {
		t.Error(response.Status, cookies)
	}
}

func TestTheMapOfPieces(t *testing.T) {
	for want, transfer := range map[string]view.Transfer{
		"{6 [{0 1 here} {1 1 missing} {2 2 here} {4 2 due}]}": {TotalPieces: 6, Highest: 4, Missing: "2,5-6"},
		"{100 [{0 50 here} {50 1 missing} {51 49 here}]}":     {TotalPieces: 1e6, Highest: 1e6, Missing: "500001"},
		"{6 [{0 4 here} {4 2 due}]}":                          {Highest: 4, Missing: "5-"},
		"{100 [{0 100 due}]}":                                 {TotalPieces: math.MaxInt64, Highest: 1, Missing: "2-"},
	} {
		if got := fmt.Sprint(pieceMapOf(transfer)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
