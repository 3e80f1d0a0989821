package redact_test

import (
	"testing"

	"github.com/piecewise-mft/piecewise/internal/text/redact"
)

func TestSplitURL(t *testing.T) {
	for text, want := range map[string]redact.URL{
		" S3://b \n":             {Scheme: "s3", Host: "b"},
		"amqp://a:1,b:2/v?q=/x":  {Scheme: "amqp", Host: "a:1,b:2", Path: "v", Query: "q=/x"},
		"ftp://me@x:p#@@h/a/b":   {Scheme: "ftp", Userinfo: "me@x:p#@", HasLogin: true, Host: "h", Path: "a/b"},
		"sftp://me:hun/ter@h?to": {Scheme: "sftp", Host: "me:hun", Path: "ter@h", Query: "to"},
	} {
		got, isURL := redact.SplitURL(text)
		if !isURL || got != want || got.HasLateAt() != (want.Scheme == "sftp") {
			t.Errorf("%q gave %+v", text, got)
		}
	}
	for _, path := range []string{"", "C://data", "./sftp://h", "s3:/b"} {
		if _, isURL := redact.SplitURL(path); isURL {
			t.Errorf("%q was taken for a URL", path)
		}
	}
}

func TestLogin(t *testing.T) {
	if user, password, ok := (redact.URL{Userinfo: "a%40b:c:%2F+"}).Login(); user != "a@b" || password != "c:/+" || !ok {
		t.Errorf("got %q and %q", user, password)
	}
	if _, _, ok := (redact.URL{Userinfo: "a:100%"}).Login(); ok {
		t.Error("a lone % was taken")
	}
}

func TestWhatMayBeAURL(t *testing.T) {
	for text, want := range map[string]bool{
		"amqp:/h": true, "u:p@h/": true, "h/?queue=q": true, "C:/data": false, "in/a@b": false,
	} {
		if redact.MayBeURL(text) != want {
			t.Errorf("%q: want %v", text, want)
		}
	}
}
