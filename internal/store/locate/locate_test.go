package locate_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/store/locate"
	"github.com/piecewise-mft/piecewise/internal/store/remote"
)

func TestMain(m *testing.M) {
	locate.Register(failWithHost, remote.SFTP, remote.FTP, remote.FTPS)
	os.Exit(m.Run())
}

func failWithHost(_ context.Context, address remote.Address) (store.Store, error) {
	return nil, errors.New(address.Host)
}

func TestOpenCallsTheRegisteredDriver(t *testing.T) {
	if _, err := parse(t, "sftp://host/in").Open(t.Context()); err == nil || err.Error() != "host" {
		t.Errorf("Open gave %v", err)
	}
}

func TestURLWithoutADriverIsRefused(t *testing.T) {
	for _, scheme := range []string{remote.S3, remote.GCS, remote.Azure} {
		_, err := locate.Parse(scheme + "://b/x")
		if err == nil || !strings.Contains(err.Error(), "has no "+scheme+":// driver") {
			t.Errorf("%s gave %v", scheme, err)
		}
	}
}

func parse(t rapid.TB, text string) locate.Location {
	t.Helper()
	location, err := locate.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return location
}

func TestPathsAreLocalAndAbsolute(t *testing.T) {
	for _, text := range []string{"in", "a:b", "./sftp://host/x", "C://data", "100%?"} {
		want, _ := filepath.Abs(text)
		if got := parse(t, text); got.String() != want || got.Features() != (store.Features{Modes: true, ModTimes: true, Symlinks: true, Paths: true}) {
			t.Errorf("%s is %v", text, got)
		}
	}
}

func TestURLs(t *testing.T) {
	for _, c := range []struct{ text, key, shown string }{
		{"sftp://host", "/", "sftp://host/"},
		{" SFTP://Host:2222//in/./x/ \r\n", "/in/x", "sftp://host:2222/in/x"},
		{"sftp://me@[::1]/~/my file#1.csv", "/~/my file#1.csv", "sftp://me@[::1]/~/my file#1.csv"},
		{"sftp://host/100%25%3F", "/100%?", "sftp://host/100%25%3F"},
		{"ftp://me@corp.example:hunter2#@@host/x", "/x", "ftp://me%40corp.example@host/x"},
		{"ftps://me:hunter2@host?TLS=Implicit&ca-file=/a+b.pem", "/", "ftps://me@host/?ca_file=/a%2Bb.pem&tls=Implicit"},
	} {
		got := parse(t, c.text)
		if got.Features().Paths || got.Key != c.key || got.String() != c.shown || strings.Contains(fmt.Sprintf("%v %+v", got, got), "hunter2") {
			t.Errorf("%q has the key %q and shows as %q", c.text, got.Key, got)
		}
	}
}

func TestBadURLsNameTheCauseAndNoPassword(t *testing.T) {
	for text, says := range map[string]string{
		"":                                    "empty",
		"hdfs://me:hunter2@node/x":            "keytab",
		"hdfs://a:1,,b/x":                     "USER@HOST",
		"hdfs:///x":                           "USER@HOST",
		"maprfs://node/x":                     "mount",
		"abfss://c@a.dfs.core.windows.net/x":  "azblob://CONTAINER",
		"https://me:hunter2@host/x":           "not a store",
		"s3://me:hunter2@bucket/x":            "cannot hold credentials",
		"s3://host:9000/bucket":               "endpoint=",
		"s3:///x":                             "bucket's name",
		"s3://b/100%":                         "%25",
		"s3://b/what?.csv":                    "%3F",
		"s3://b?secret_key=hunter2":           "no option",
		"s3://b?endpoint=http://me:hunter2@h": "without credentials",
		"s3://b?path_style=maybe":             "true or false",
		"s3://b?region=a&Region=b":            "twice",
		"azblob://c?sig=hunter2":              "no option",
		"sftp://me:hunter2/x@host/":           "%2F",
		"sftp://me:123/hunter2@host/":         "%2F",
		"sftp://me:x?hunter2@host/":           "%3F",
		"sftp://me:hunter2%@host/":            "%25",
		"sftp://me:hunter2":                   "USER@HOST",
		"sftp://host:99999/":                  "USER@HOST",
		"sftp://host?timeout=5":               "90s",
		"ftp://me:hunter2%0D%0ADELE@host/":    "control character",
	} {
		if _, err := locate.Parse(text); err == nil || !strings.Contains(err.Error(), says) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gave %v, want %q", text, err, says)
		}
	}
}

func TestStringParsesBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		location := parse(t, rapid.SampledFrom([]string{"sftp://h", "sftp://a%40b@h:2?key_file=/a%20%26%40b", "ftp://u:p@h"}).Draw(t, "store"))
		name := rapid.OneOf(rapid.String(), rapid.StringMatching("[a/%?@#: \n]*"), rapid.Just("\xe9")).Draw(t, "name")
		location.Key = path.Clean("/" + name)
		if again := parse(t, location.String()); again.Key != location.Key || again.String() != location.String() || !again.SameStore(location) {
			t.Fatalf("%q came back as %q", location, again)
		}
	})
}

func TestSameStore(t *testing.T) {
	for _, c := range []struct {
		a, b string
		same bool
	}{
		{"in", "/out", true},
		{"in", "sftp://host/in", false},
		{"sftp://me@host/a", "sftp://me:pw@HOST:22/b?timeout=1s", true},
		{"sftp://me@host/a", "sftp://you@host/a", false},
		{"ftp://host/a", "ftps://host/a", true},
		{"ftp://host/a", "ftp://host:2121/a", false},
	} {
		if parse(t, c.a).SameStore(parse(t, c.b)) != c.same {
			t.Errorf("%s and %s: want %v", c.a, c.b, c.same)
		}
	}
}

func TestIsSeesThroughSymlinksAboveAMissingPath(t *testing.T) {
	dir := t.TempDir()
	if err := os.Symlink(dir, dir+"/link"); err != nil {
		t.Fatal(err)
	}
	direct := parse(t, dir+"/a/b")
	if !direct.Is(parse(t, dir+"/link/a/b")) {
		t.Error("the path through the link is another")
	}
	if direct.Is(parse(t, dir+"/link/a")) || direct.Is(parse(t, "sftp://host"+direct.RealKey())) {
		t.Error("another place is taken for the same")
	}
}
