//go:build !slim

package stores_test

import (
	"os"
	"strings"
	"time"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

// deliver sends a new local file to the folder "out" on the server.
func (s site) deliver(wantCode int, content string, flags ...string) *testtool.Process {
	s.Helper()
	s.write(files{"a.txt": content})
	s.run(0, "send", "a.txt", "--to", "queue")
	return s.run(wantCode, append([]string{"receive", "--from", "queue", "--into", s.url("out"), "--once"}, flags...)...)
}

func ifExists(s site) {
	s.deliver(0, "first", "--if-exists", "fail")
	s.deliver(1, "second", "--if-exists", "fail")
	s.deliver(0, "third", "--if-exists", "skip")
	s.deliver(0, "fourth", "--if-exists", "rename")
	s.wantRemote("out", files{"a.txt": "first", "a-1.txt": "fourth"})
	s.deliver(0, "fifth", "--if-exists", "replace")
	s.deliver(0, "sixth", "--name", "named/${fileInfo.filename}.json")
	s.deliver(1, "seventh", "--name", "${'../' + fileInfo.filename}")
	s.wantRemote("", files{"out/a.txt": "fifth", "out/a-1.txt": "fourth", "out/named/a.txt.json": "sixth"})
}

// update replaces a file's own earlier version, and nothing else.
func update(s site) {
	s.put(files{"out/a.txt": "not ours"})
	for _, content := range []string{"first", "second", "second"} {
		s.deliver(0, content)
		s.wantRemote("out", files{"a.txt": "not ours", "a-1.txt": content})
	}
	s.put(files{"out/a-1.txt": "edited at the target"})
	s.deliver(0, "third")
	s.deliver(0, "not ours")
	s.wantRemote("out", files{"a.txt": "not ours", "a-1.txt": "edited at the target", "a-2.txt": "not ours"})
}

func unsupported(s site) {
	s.deliver(2, "A", "--if-exists", "append").Says("append")
	if !s.store.Features().Modes {
		s.deliver(2, "A", "--permissions", "0444").Says("permissions")
	}
	s.wantRemote("out", files{})
}

func permissions(s site) {
	s.deliver(0, "A", "--permissions", "0440")
	source, err := os.Stat(s.local("a.txt"))
	s.must(err)
	landed, err := os.Stat(s.server.Files + "/" + s.folder + "/out/a.txt")
	s.must(err)
	if landed.Mode() != 0o440 || !landed.ModTime().Equal(source.ModTime().Truncate(time.Second)) {
		s.Errorf("it landed as %v, modified %v", landed.Mode(), landed.ModTime())
	}
}

// badName is refused once, and holds up no other file.
func badName(s site) {
	s.write(files{"b": "B"})
	s.run(0, "send", "b", "--to", "queue", "--target-name", "in/"+strings.Repeat("long/", 10)+"b")
	s.run(0, "send", "b", "--to", "queue")
	s.run(1, "receive", "--from", "queue", "--into", s.url("out"), "--once", "--name",
		"${fileInfo.size > 0 && targetName != 'b' ? repeat(repeat('n', 200) + '/', 20) : ''}b")
	s.wantRemote("out", files{"b": "B"})
}

// inTheWay has a folder where a file should land, and a file where a folder should.
func inTheWay(s site) {
	s.put(files{"out/folder/x": "X", "out/file": "F"})
	s.write(files{"b": "B"})
	for _, name := range []string{"folder", "file/b", "b"} {
		s.run(0, "send", "b", "--to", "queue", "--target-name", name)
	}
	s.run(1, "receive", "--from", "queue", "--into", s.url("out"), "--once", "--if-exists", "replace").Says("a folder has that name", "is a file")
	s.run(0, "send", "b", "--to", "queue", "--target-name", "file/b")
	s.run(1, "receive", "--from", "queue", "--into", s.url("out"), "--once").Says("is a file")
	s.wantRemote("out", files{"folder/x": "X", "file": "F", "b": "B"})
}

func targetOutage(s site) {
	s.write(files{"a": random(3, 100_000)})
	want := files{"a": random(3, 100_000)}
	receive := []string{"receive", "--from", "queue", "--into", s.url("out"), "--state", "staging", "--events", "events"}
	landed := func() bool {
		events, _ := os.ReadFile(s.local("events"))
		return strings.Contains(string(events), "wholeFileProcessed")
	}
	s.must(os.Mkdir(s.local("queue"), 0o777))

	s.server.Stop()
	receiver := s.start(receive...)
	sender := s.start("send", "a", "--to", "queue", "--count", "10000", "--wait", "--after", "delete")
	receiver.Says("cannot reach").Kill()
	receiver = s.start(receive...).Says("cannot reach")
	if landed() || !testtool.Exists(s.local("a")) {
		s.Error("the event or the receipt came before the upload")
	}

	s.server.Start()
	sender.Expect(0)
	s.wantRemote("out", want)
	testtool.Eventually(s, "the event is written", landed)
	if events := testtool.ReadFile(s, s.local("events")); !strings.Contains(events, `"path":"`+s.store.URL(s.key("out/a"))) {
		s.Errorf("the events are %s", events)
	}
	if code := receiver.Stop(); code != 0 {
		s.Errorf("the receiver exited %d:\n%s", code, receiver.Output())
	}
}
