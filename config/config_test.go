package config_test

import (
	"fmt"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/piecewise-mft/piecewise/config"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

const clean = `senders:
  - source: [in]
    to: /srv/queue
    encoding: 037
    record-length: 080
    target-name: 1.10
    wait: true
    settle: 500ms
receivers:
  - from: /srv/queue
    into: out/.
    permissions: 0444
    expire: 7d
`

func load(t *testing.T, folder, text string) (*config.File, error) {
	t.Setenv("XDG_STATE_HOME", "/state")
	testtool.WriteFile(t, filepath.Join(folder, "c.yaml"), text)
	return config.Load(filepath.Join(folder, "c.yaml"))
}

func TestValuesAreReadAsTyped(t *testing.T) {
	folder := t.TempDir()
	t.Setenv("PIECEWISE_SETTLE", "9s")
	t.Setenv("PIECEWISE_TARGET_HOST", "there")
	file, err := load(t, folder, clean)
	if err != nil {
		t.Fatal(err)
	}
	s, r := file.Senders[0], file.Receivers[0]
	got := []any{s.Source[0], s.Cut.Encoding, s.Cut.RecordLength, s.TargetName, s.Settle, s.TargetHost, s.State, r.Into, r.Permissions, r.Expire}
	want := []any{folder + "/in", "037", int64(80), "1.10", 500 * time.Millisecond, "there", "/state/piecewise", folder + "/out/.", "0444", 168 * time.Hour}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	folder := t.TempDir()
	want, _ := load(t, folder, clean)
	for name, text := range map[string]string{
		"CRLF and a BOM": "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16":         "\xff\xfe" + strings.Join(strings.Split(clean, ""), "\x00") + "\x00",
		"blanks":         "---\n" + strings.ReplaceAll(clean, "\n", " \t\n\n") + "---\n",
		"spelling":       strings.NewReplacer("senders", "Senders", "target-name", "TARGET_NAME", "record-length", "recordLength", "true", "Yes", "[in]", "in").Replace(clean),
		"merged":         strings.Replace(clean, "wait: true", "<<: {wait: true, settle: 1h}\n    rate:", 1),
	} {
		if got, err := load(t, folder, text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s gave %+v, %v", name, got, err)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"":                       "is empty",
		"metrics: :9464":         "no senders and no receivers",
		"sender: []":             `:1: unknown key "sender": did you mean senders?`,
		"source: in":             `unknown key "source": the keys here are senders, receivers, notify, log-format, metrics`,
		clean + "    once: true": `unknown key "once": the keys here are from, into,`,
		"senders:\n- source: a\n  to: q\n  encoding: ebcdic": `:4: encoding "ebcdic"`,
		"- a":                                     "keys with values are expected",
		"senders:\n\t- to: q":                     "indent with spaces",
		clean + "    bogus:":                      `:14: unknown key "bogus"`,
		clean + "    INTO: x":                     ":14: into: it is given twice",
		clean + "---\na: b":                       "a second YAML document",
		clean + "    retain: 30":                  `:14: retain "30": use a time with its unit`,
		clean + "    name: {a}":                   "single quotes",
		clean + "    host: [a, b]":                "it takes one value",
		clean + "    on-arrival: no such program": "on-arrival",
		"senders: {source: a, routes: [{when: size <, to: q}], to: q}": `when "size <"`,
		"senders: {source: a, routes: [{when: 'true', to: q}]}":        "to: it is missing",
		"senders: {source: a, routes: [{to: q}, {to: r}]}":             "never reached",
		"senders: {source: a, to: q, property: {Checksum: x}}":         "reserved",
		"senders: {source: a, to: 'amqp://u:hunter2@h/?qeue=q'}":       "qeue",
		"senders: &s {source: a, to: q, <<: *s}":                       "keys with values are expected",
	} {
		_, err := load(t, t.TempDir(), text)
		if said := fmt.Sprint(err); !strings.Contains(said, want) || strings.Contains(said, "hunter2") {
			t.Errorf("%q gave %q, want %q", text, said, want)
		}
	}
}

func ExampleApply() {
	var sender config.Sender
	err := config.Apply(&sender, map[string][]string{"source": {"reports"}, "to": {"queue"}, "rate": {"10MB"}, "state": {"state"}})
	fmt.Println(sender.Rate, sender.Settle, err)
	// Output: 10000000 2s <nil>
}

func TestAllMistakesAreNamedAtOnce(t *testing.T) {
	file, err := load(t, t.TempDir(), `senders:
  - {source: a, to: q}
  - source: a
    rate: fast
    settle: 5
  - {source: a, too: q, wait: maybe}
receivers:
  - from: q
`)
	lines := strings.Split(fmt.Sprint(err), "\n")
	for i, want := range []string{`:5: settle "5"`, `:4: rate "fast"`, ":3: to: it is missing", `:6: unknown key "too"`, `:6: wait "maybe"`, ":8: into: it is missing"} {
		if len(lines) != 6 || !strings.Contains(lines[i], want) {
			t.Fatalf("got %v\nwant six errors, and %q as number %d", err, want, i+1)
		}
	}
	if file.Senders[0] == nil || file.Senders[1] != nil {
		t.Errorf("the senders are %v", file.Senders)
	}
}
