//go:build linux

package model_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/charmap"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

// keys are the settings of one sender or receiver, as a config file has them.
type keys = map[string]string

// setup is how the agents are configured.
type setup struct {
	name                 string
	sender, receiver     map[string]yaml.Node
	usesBroker, usesSFTP bool
}

func nodes(given keys) map[string]yaml.Node {
	all := map[string]yaml.Node{}
	for key, value := range given {
		all[key] = yaml.Node{Kind: yaml.ScalarNode, Value: value}
	}
	return all
}

// allSetups has the defaults with each kind of --after, and then every config that we ship.
func allSetups(t *testing.T) []setup {
	setups := []setup{
		{name: "the defaults"},
		{name: "the defaults on RabbitMQ, deleting", sender: nodes(keys{"after": "delete"}), usesBroker: true},
		{name: "the defaults, deleting", sender: nodes(keys{"after": "delete"})},
		{name: "the defaults, waiting and deleting", sender: nodes(keys{"after": "delete", "wait": "true"})},
		{name: "the defaults, archiving", sender: nodes(keys{"archive": "sent"})},
		{name: "the defaults, watching and waiting", sender: nodes(keys{"watch": "true", "wait": "true"})},
		{name: "deltas, one way", sender: nodes(keys{"delta": "true", "changed-only": "true"})},
		{name: "deltas, watching and waiting", sender: nodes(keys{"delta": "true", "watch": "true", "wait": "true", "key-file": "key"})},
		{name: "bundles and parity, archiving", sender: nodes(keys{"bundle": "true", "parity": "20%", "archive": "sent", "compress": "zstd"})},
		{name: "bundles and parity on RabbitMQ, deleting", sender: nodes(keys{"bundle": "true", "parity": "20%", "after": "delete"}), usesBroker: true},
		{name: "a file server as the queue, deleting", sender: nodes(keys{"after": "delete"}), usesSFTP: true},
		{name: "parity, sealed and deleting", sender: nodes(keys{"parity": "10%", "after": "delete", "key-file": "key"})},
	}
	examples, _ := filepath.Glob(filepath.Join(testtool.Checkout(), "examples", "*.yaml"))
	further, _ := filepath.Glob(filepath.Join(testtool.Checkout(), "examples", "*", "piecewise.yaml"))
	for _, path := range slices.Concat(examples, further, []string{filepath.Join(testtool.Checkout(), "packaging", "piecewise.yaml")}) {
		var file struct{ Senders, Receivers []map[string]yaml.Node }
		if err := yaml.Unmarshal([]byte(testtool.ReadFile(t, path)), &file); err != nil {
			t.Fatal(err)
		}
		s := setup{name: strings.TrimPrefix(path, testtool.Checkout())}
		if len(file.Senders) > 0 {
			s.sender = file.Senders[0]
		}
		if len(file.Receivers) > 0 {
			s.receiver = file.Receivers[0]
		}
		setups = append(setups, s)
	}
	return setups
}

func (s setup) has(key string) bool { return s.sender[key].Value != "" }

func (s setup) removesSources() bool { return s.has("after") || s.has("archive") }

// repairs reports whether the senders hear of what was lost.
func (s setup) repairs() bool { return s.has("wait") || s.sender["after"].Value == "delete" }

// config keeps an agent's settings, but for its places and its pace.
func (w *world) config(list string, given map[string]yaml.Node, always, ifGiven keys) []byte {
	entry := nodes(always)
	for key, node := range given {
		if value, isPlace := ifGiven[key]; isPlace {
			node = yaml.Node{Kind: yaml.ScalarNode, Value: value}
		}
		if _, isSet := entry[key]; !isSet && key != "routes" {
			entry[key] = node
		}
	}
	text, err := yaml.Marshal(map[string][]map[string]yaml.Node{list: {entry}})
	w.must(err)
	return text
}

func (w *world) senderConfig(host string) []byte {
	always := keys{
		"source": w.path(host, "outbox"), "to": w.queue, "source-host": host, "state": w.path(host, "state"),
		"settle": "10ms", "rescan": "200ms", "overdue": "2s",
	}
	always["count"] = "8KiB"
	if w.has("record-length") {
		always["count"] = "100"
	}
	return w.config("senders", w.sender, always, keys{"archive": w.path(host, "archive"), "events": w.path(host, "events"), "key-file": w.path("key")})
}

func (w *world) receiverConfig() []byte {
	testtool.WriteFile(w, w.path("sales.yaml"), testtool.ReadFile(w, filepath.Join(testtool.Checkout(), "examples", "tables", "sales.yaml")))
	always := keys{"from": w.queue, "into": w.path("target", "inbox")}
	if w.has("key-file") {
		always["key-file"] = w.path("key")
	}
	return w.config("receivers", w.setup.receiver, always, keys{"events": w.path("events")})
}

// A content is lines of 79 characters, each with its version's id, and the last marked so.
const lineLength = 79

func (w *world) contentOf(id, lines int) string {
	line := func(mark string) string {
		return fmt.Sprintf("%-*s\n", lineLength, fmt.Sprintf("version %d %s", id, mark))
	}
	var content strings.Builder
	if w.has("delta") { // versions need much in common
		for number := range 1500 {
			fmt.Fprintf(&content, "%-*d\n", lineLength, number*number)
		}
	}
	for number := range lines {
		content.WriteString(line(fmt.Sprint("line ", number)))
	}
	return content.String() + line("end")
}

// asStored returns a content as the source's system would hold it.
func (w *world) asStored(content string) string {
	if w.landsRows() {
		return asRows(content)
	}
	if !w.has("encoding") {
		return content
	}
	stored, err := charmap.CodePage037.NewEncoder().String(strings.ReplaceAll(content, "\n", " "))
	w.must(err)
	return stored
}

// asLanded undoes what asStored and the receiver's conversion have done.
func (w *world) asLanded(landed string) string {
	if !w.has("encoding") {
		return landed
	}
	return strings.ReplaceAll(landed, " \n", "\n")
}

func (w *world) fileNames() []string {
	if w.landsRows() {
		return []string{"Sales_1_a.txt", "Sales_2_a.txt", "sub/Sales_1_a.txt"}
	}
	if w.has("control-pattern") {
		return []string{"export.dat", "export-1.dat", "sub/daily.dat"}
	}
	return []string{"export.csv", "export-1.csv", "sub/daily.csv"}
}
