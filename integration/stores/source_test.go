//go:build !slim

package stores_test

import (
	"fmt"
	"maps"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/testing/testserver"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

func facts(s site) {
	s.put(files{"a.txt": "abc"})
	sender := s.run(0, "send", s.url("a.txt"), "--to", "queue", "--verify-source")
	if unverified := strings.Contains(sender.Output(), "no checksum"); unverified == s.isBucket() {
		s.Errorf("--verify-source said:\n%s", sender.Output())
	}
	s.run(0, "inspect", "queue").Says(s.store.URL(s.key("a.txt")))
	s.wantLanded(files{"a.txt": "abc"})
	wanted := []string{`"filename":"a.txt"`, `"size":3`, `"file":"`}
	if s.isBucket() {
		wanted = append(wanted, `"bucket":"files"`, `"objectKey":"Facts/a.txt"`, `"etag":"`)
	}
	for _, fact := range wanted {
		if events := testtool.ReadFile(s, s.local("events")); !strings.Contains(events, fact) {
			s.Errorf("no %s in %s", fact, events)
		}
	}
}

func metadata(s site) {
	_, err := s.server.S3Client().PutObject(s.Context(), &s3.PutObjectInput{
		Bucket: new(testserver.Bucket), Key: new(s.key("in/a")[1:]), Body: strings.NewReader("A"), Metadata: map[string]string{"team": "payroll"},
	})
	s.must(err)
	s.put(files{"in/parts": random(1, 17<<20)})
	s.run(0, "send", s.url("in"), "--to", "other", "--verify-source").Says("parts is not verified")
	s.run(0, "send", s.url("in/a"), "--to", "queue")
	s.run(0, "receive", "--from", "queue", "--into", "out", "--once", "--name", "${fileInfo.bucket}-${fileInfo.metadata.team}")
	if got := testtool.ReadFile(s, s.local("out/files-payroll")); got != "A" {
		s.Errorf("got %q", got)
	}
}

func falseChecksum(s site) {
	s.put(files{"a": "abc"})
	_, err := s.server.Container().NewBlobClient(s.key("a")[1:]).SetHTTPHeaders(s.Context(), blob.HTTPHeaders{BlobContentMD5: []byte("sixteen bad byte")}, nil)
	s.must(err)
	s.run(1, "send", s.url("a"), "--to", "queue", "--verify-source", "--after", "delete").Says("900150983cd24fb0d6963f7d28e17f72")
	s.wantLanded(files{})
	s.wantRemote("", files{"a": "abc"})
}

func selectFiles(s site) {
	s.put(files{"in/a.csv": "A", "in/b.txt": "B", "in/sub/c.csv": "C", "in/old/d.csv": "D", "inner/e.csv": "E"})
	s.run(0, "send", s.url("in"), "--to", "queue", "--include", `\.csv$`, "--exclude", "^old/", "--after", "delete", "--trust-queue", "--settle", "10ms")
	s.wantLanded(files{"in/a.csv": "A", "in/sub/c.csv": "C"})
	s.wantRemote("in", files{"b.txt": "B", "old/d.csv": "D"})
}

func bucketRoot(s site) {
	s.write(files{"top.txt": "T"})
	s.run(0, "send", "top.txt", "--to", "queue")
	s.run(0, "receive", "--from", "queue", "--into", s.server.URL(""), "--once")
	s.run(0, "send", s.server.URL(""), "--to", "queue", "--include", `^top\.txt$`)
	s.wantLanded(files{"top.txt": "T"})
}

func manyFiles(s site) {
	many := files{}
	for i := range 1005 {
		many[fmt.Sprintf("in/%04d", i)] = "x"
	}
	s.put(many)
	s.run(0, "send", s.url("in"), "--to", "queue", "--include", "(000|99.|100.)$")
	maps.DeleteFunc(many, func(name, _ string) bool { return name > "in/0000" && name < "in/0990" })
	s.wantLanded(many)
}

func controlFiles(s site) {
	args := []string{"send", s.url("in"), "--to", "queue", "--control-pattern", `(.*)\.dat`, "--control-name", "$1.ctl", "--after", "delete", "--trust-queue", "--settle", "10ms"}
	s.put(files{"in/a.dat": "abc"})
	s.run(3, args...)
	s.put(files{"in/a.ctl": "filesize=4\r\n"})
	s.run(1, args...)
	s.put(files{"in/a.ctl": "checksum=900150983CD24FB0D6963F7D28E17F72\r\n"})
	s.run(0, args...)
	s.wantLanded(files{"in/a.dat": "abc"})
	s.wantRemote("in", files{})
}

func changedOnly(s site) {
	args := []string{"send", s.url("in"), "--to", "queue", "--changed-only"}
	s.put(files{"in/a": "A", "in/b": "B"})
	s.run(0, args...)
	s.wantLanded(files{"in/a": "A", "in/b": "B"})
	s.put(files{"in/a": "A", "in/b": "C"})
	s.run(0, args...)
	s.wantLanded(files{"in/b": "C"})
}

func archive(s site) {
	args := []string{"send", s.url("in"), "--to", "queue", "--after", "archive", "--archive"}
	for _, content := range []string{"first", "second"} {
		s.put(files{"in/sub/a.txt": content})
		s.run(0, append(args, s.url("in/done"))...)
	}
	s.wantRemote("in", files{"done/sub/a.txt": "first", "done/sub/a-1.txt": "second"})

	s.run(0, "send", s.url("in/done/sub/a.txt"), "--to", "queue", "--after", "archive", "--archive", "kept")
	s.run(0, "send", "kept/a.txt", "--to", "queue", "--after", "archive", "--archive", s.url("cold"))
	s.wantRemote("cold", files{"a.txt": "first"})
	if s.has("in/done/sub/a.txt") || testtool.Exists(s.local("kept/a.txt")) {
		s.Error("an archived file stayed")
	}
}

// watch starts on an empty folder, which in a bucket is none at all.
func watch(s site) {
	if !s.isBucket() {
		s.put(files{"in/first": "1"})
	}
	sender := s.start("send", s.url("in"), "--to", "queue", "--watch", "--settle", "100ms", "--rescan", "200ms", "--after", "delete", "--trust-queue")
	time.Sleep(300 * time.Millisecond)
	for _, name := range []string{"in/first", "in/second"} {
		if name != "in/first" || s.isBucket() {
			s.put(files{name: "1"})
		}
		testtool.Eventually(s, name+" is sent", func() bool { return !s.has(name) })
	}
	if code := sender.Stop(); code != 0 || strings.Contains(sender.Stderr(), "no such") {
		s.Errorf("the sender exited %d:\n%s", code, sender.Output())
	}
	s.wantLanded(files{"in/first": "1", "in/second": "1"})
}

// lookalike brings files that a file server cannot tell apart by their size and time.
func lookalike(s site) {
	s.write(files{"job.yaml": "senders: [{source: ['" + s.url("in") + "'], to: queue, watch: true, settle: 10ms, after: delete, trust-queue: true}]\n"})
	for _, amount := range []string{"1000", "2000", "2000"} {
		s.must(s.store.Put(s.Context(), s.key("in/pay"), strings.NewReader(amount), 4, store.PutOptions{ModTime: time.Unix(1_700_000_000, 0)}))
		s.run(0, "run", "--once", "job.yaml")
	}
	s.run(0, "receive", "--from", "queue", "--into", "out", "--once", "--if-exists", "append")
	if landed := testtool.ReadFile(s, s.local("out/in/pay")); landed != "100020002000" {
		s.Errorf("landed %q", landed)
	}
}

func ontoItself(s site) {
	s.put(files{"in/only": "copy"})
	s.write(files{"job.yaml": "senders: [{source: ['" + s.url("in") + "'], to: queue, wait: true, after: delete}]\n" +
		"receivers: [{from: queue, into: '" + s.url("") + "', state: staging}]\n"})
	s.run(1, "run", "--once", "job.yaml").Says("it landed on its own source")
	s.wantRemote("in", files{"only": "copy"})
}

func records(s site) {
	s.put(files{"a": "p\nq\nr"})
	s.run(0, "send", s.url("a"), "--to", "queue", "--unit", "records", "--count", "1")
	if len(s.pieces()) != 3 {
		s.Errorf("there are %d pieces", len(s.pieces()))
	}
	s.wantLanded(files{"a": "p\nq\nr"})
}

func replacedInMidRead(s site) {
	s.put(files{"a": random(1, 1<<20)})
	sender := s.start("send", s.url("a"), "--to", "queue", "--count", "16KiB", "--rate", "512KiB", "--after", "delete")
	s.awaitPiece()
	s.must(sender.Cmd.Process.Signal(syscall.SIGSTOP))
	s.put(files{"a": "new"})
	s.must(sender.Cmd.Process.Signal(syscall.SIGCONT))
	sender.Expect(1).Says("changed")
	s.wantRemote("", files{"a": "new"})
	if s.start("receive", "--from", "queue", "--into", "out", "--once").Wait(); testtool.Exists(s.local("out/a")) {
		s.Error("the old content landed")
	}
}

func sourceOutage(s site) {
	content := files{"a": random(2, 24<<20)}
	s.put(content)
	began := time.Now()
	sender := s.start("send", s.url("a"), "--to", "queue", "--count", "256KiB", "--rate", "12MiB")
	s.awaitPiece()
	s.server.Stop()
	s.server.Start()
	sender.Expect(0)
	if len(s.pieces()) != 96 || time.Since(began) < time.Second {
		s.Errorf("%d pieces were sent in %v", len(s.pieces()), time.Since(began))
	}
	s.wantLanded(content)
}

func resend(s site) {
	s.put(files{"a": "0123456789"})
	s.run(0, "send", s.url("a"), "--to", "queue", "--count", "3")
	s.must(os.Remove(s.pieces()[2]))
	s.run(3, "receive", "--from", "queue", "--into", "out", "--once")
	s.write(files{"status.json": s.run(0, "status", "--into", "out", "--json").Stdout()})
	s.run(0, "resend", "--to", "queue", "status.json")
	s.run(0, "receive", "--from", "queue", "--into", "out", "--once")
	if got := testtool.ReadFile(s, s.local("out/a")); got != "0123456789" {
		s.Errorf("got %q", got)
	}
}

func ingest(s site) {
	s.put(files{"in/a.txt": "01ab\n02cd\n"})
	s.write(files{"schema.yaml": "columns:\n- {name: id, start: 0, width: 2, type: integer}\n- {name: code, start: 2, width: 2, type: string}\n"})
	s.run(0, "ingest", s.url("in"), "--schema", "schema.yaml", "--into", s.url("table"), "--format", "csv", "--partition-by", "code",
		"--after", "archive", "--archive", s.url("done"))
	s.wantRemote("done", files{"a.txt": "01ab\n02cd\n"})
	if !s.has("table/code=ab") || !s.has("table/code=cd") {
		s.Error("a partition is missing")
	}
	s.run(0, "send", s.url("table"), "--to", "queue") // brings the table to where passwords are looked for
}
