package amqp

import (
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/piecewise-mft/piecewise/queue"
)

var goodURLs = map[string]string{
	"amqp://?queue=q": "amqp://guest@localhost:5672/?queue=q",
	" AMQPS://u:hunter2@h?queue=q&heartbeat=5\r\n":           "amqps://u@h:5671/?queue=q",
	"amqp://u:hunter2@a:1, b,[::1]:3/%2F?queue=q&":           "amqp://u@a:1,b:5672,[::1]:3/?queue=q",
	"amqp://u%40x:hunter2%2F@@h/a%2Fb%20c?queue=a%26b+c":     "amqp://u%40x@h:5672/a%2Fb%20c?queue=a%26b+c",
	"amqp://h/v?shard=0&shards=2&queue=q&queue_type=Classic": "amqp://guest@h:5672/v?queue=q&shards=2&shard=0",
	"amqp://h?routing_key=k&exchange=x&queue=q&prefetch=7":   "amqp://guest@h:5672/?queue=q&exchange=x&routing_key=k",
	"amqp://u:hunter2:&=!$ *@h/?queue=q&single_active=FALSE": "amqp://u@h:5672/?queue=q",
}

var badURLs = map[string]string{
	"http://u:hunter2@h?queue=q":                       "must start with amqp://",
	"amqp://u:hunter2@h":                               "add ?queue=NAME",
	"amqp://u:123/hunter2@h?queue=q":                   "write / as %2F",
	"amqp://u:1?hunter2=@h?queue=q":                    "? as %3F",
	"amqp://u:hunter2#@h?queue=q":                      "# as %23",
	"amqp://u:%hunter2@h?queue=q":                      "% as %25",
	"amqp://u:hunter2?queue=q":                         "host 1 is not",
	"amqp://a,,b?queue=q":                              "host 2 is not",
	"amqp://h:70000?queue=q":                           "port of host 1",
	"amqp://h/%zz?queue=q":                             "vhost",
	"amqp://h?queue=q&password=hunter2":                `unknown parameter "password"`,
	"amqp://h?queue=q;shards=2":                        "joined by &",
	"amqp://h?queue=q&queue=r":                         "queue is given twice",
	"amqp://h?queue=a%0Ab":                             "printable",
	"amqp://h?queue=" + strings.Repeat("q", 214):       "at most 213 bytes",
	"amqp://h?queue=q&queue_type=stream":               `classic or quorum, not "stream"`,
	"amqp://h?queue=q&shards=0":                        "from 1 to 256",
	"amqp://h?queue=q&shard=0":                         "shard needs shards",
	"amqp://h?queue=q&shards=2&shard=2":                "numbered 0 to 1",
	"amqp://h?queue=q&routing_key=k":                   "needs exchange",
	"amqp://h?queue=q&cacertfile=ca.pem":               "amqps://",
	"amqps://h?queue=q&cacertfile=absent":              "cacertfile: open absent",
	"amqps://h?queue=q&cacertfile=address.go":          "no PEM certificate",
	"amqps://h?queue=q&certfile=address.go":            "certfile and keyfile must be",
	"amqps://h?queue=q&keyfile=k":                      "keyfile needs certfile",
	"amqps://h?queue=q&auth_mechanism=external":        "needs certfile",
	"amqp://u@h?queue=q":                               "has no password",
	"amqp://u@h?queue=q&password_file=absent":          "password_file: no such file",
	"amqp://u:hunter2@h?queue=q&password_file=present": "both",
}

func TestGoodURLs(t *testing.T) {
	for text, want := range goodURLs {
		if q, err := New(text, queue.Options{}); err != nil || q.String() != want {
			t.Errorf("%q gave %v and %v, want %s", text, q, err, want)
		}
	}
}

func TestBadURLsAreExplainedWithoutThePassword(t *testing.T) {
	t.Setenv(passwordVariable, "")
	for text, want := range badURLs {
		_, err := New(text, queue.Options{})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter") {
			t.Errorf("%q gave %v, want %q", text, err, want)
		}
	}
}

func TestFolderPathsAreNoURLs(t *testing.T) {
	for _, path := range []string{"amqp", "amqp:queue", "./amqp://h", `C:\amqp`, ""} {
		if IsURL(path) {
			t.Errorf("%q counts as a URL", path)
		}
	}
}

func TestPasswordFileAsPeopleSaveIt(t *testing.T) {
	path := filepath.Join(t.TempDir(), "password")
	for content, want := range map[string]string{
		"a b": "a b", "a b\n": "a b", "\ufeffa b\r\n\r\n": "a b", " a ": " a ",
		"": "", "\n": "", "user\npassword\n": "", "\xff\xfea\x00b\x00": "ab", "a\x00b\x00": "",
	} {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := readPassword(path); got != want || (err != nil) != (want == "") {
			t.Errorf("%q gave %q and %v, want %q", content, got, err, want)
		}
	}
}

func TestAnyEscapedPasswordIsRead(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		password := rapid.String().Draw(t, "password")
		a, err := parseAddress("amqp://" + url.UserPassword("u", password).String() + "@h?queue=q")
		if err != nil || a.password != password {
			t.Fatalf("got %q and %v", a.password, err)
		}
	})
}

// FuzzURL tries its input as a whole URL, and as the ends of an unescaped password.
func FuzzURL(f *testing.F) {
	for _, seeds := range []map[string]string{goodURLs, badURLs} {
		for text := range seeds {
			f.Add(text, "/")
		}
	}
	f.Add("@h?queue=", "&x=")
	f.Fuzz(func(t *testing.T, text, more string) {
		if a, err := parseAddress(text); err == nil {
			if again, err := parseAddress(a.String()); err != nil || again.String() != a.String() {
				t.Fatalf("%s reads back as %s and %v", a, again, err)
			}
		}
		const secret = "zqxjkv"
		a, err := parseAddress("amqp://u:" + text + secret + more + "@h?queue=q")
		if err == nil && strings.Contains(a.String(), secret) || err != nil && strings.Contains(err.Error(), secret) {
			t.Fatalf("the password shows in %s or %v", a, err)
		}
	})
}
