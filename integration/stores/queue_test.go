//go:build !slim

package stores_test

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/testing/testserver"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
	"github.com/piecewise-mft/piecewise/queue"
	"github.com/piecewise-mft/piecewise/queue/instore"
)

// These are the cases of a store as the queue, beside queueWithReceipts, which every store gets.
var (
	asQueueInS3 = map[string]func(site){
		"QueueRelay": queueRelay, "QueueDamage": queueDamage, "QueueEvents": queueEvents, "QueueInASource": queueInASource,
		"QueueOutage": queueOutage, "QueueKills": queueKills, "QueueRequests": queueRequests, "QueueWriteOnly": queueWriteOnly,
	}
	asQueueOnSFTP = map[string]func(site){
		"QueueOutage": queueOutage, "QueueModes": queueModes, "QueueAsFolder": queueAsFolder, "QueueCrashElsewhere": queueCrashElsewhere,
	}
)

// queued returns the pieces in a queue on the server.
func (s site) queued(folder string) (pieces []store.Object) {
	s.Helper()
	err := s.store.(store.Spooler).List(s.Context(), s.key(folder), "", func(object store.Object) {
		if path.Ext(object.Key) == ".piece" {
			pieces = append(pieces, object)
		}
	})
	if !errors.Is(err, fs.ErrNotExist) {
		s.must(err)
	}
	slices.SortFunc(pieces, func(a, b store.Object) int { return strings.Compare(a.Key, b.Key) })
	return pieces
}

func (s site) wantLocal(name, content string) {
	s.Helper()
	if testtool.ReadFile(s, s.local(name)) != content {
		s.Fatalf("%s differs", name)
	}
}

func queueWithReceipts(s site) {
	content := random(1, 1<<20)
	s.write(files{"in/large": content, "in/empty": ""})
	s.put(files{"q/notes.txt": "somebody's own"})
	receiver := s.start("receive", "--from", s.url("q"), "--into", "out")
	s.run(0, "send", "in", "--to", s.url("q"), "--count", "128KiB", "--max-queued", "700KiB", "--wait", "--after", "delete", "--settle", "10ms")
	s.wantLocal("out/in/large", content)
	s.run(1, "receive", "--from", s.url("q"), "--into", "second", "--once").Says("another receiver is active")
	if code := receiver.Stop(); code != 0 || testtool.Exists(s.local("in/large")) {
		s.Errorf("the receiver exited %d, or the source stayed", code)
	}
	if left := len(s.queued("q")) + len(s.queued("q/.receipts")); left > 0 || !s.has("q/notes.txt") {
		s.Errorf("%d pieces stayed, or another file went", left)
	}
}

func queueRelay(s site) {
	s.write(files{"a": "A"})
	send := []string{"send", "a", "--to", "near", "--after", "delete", "--settle", "10ms"}
	s.run(0, send...)
	s.run(0, "relay", "--from", "near", "--to", s.url("q"), "--once")
	s.run(0, "inspect", s.url("q")).Says("TargetName")
	s.run(0, "inspect", s.url("q/"+path.Base(s.queued("q")[0].Key))).Says("TargetName")
	s.run(0, "relay", "--from", s.url("q"), "--to", "far", "--once")
	s.run(0, "receive", "--from", "far", "--into", "out", "--once")
	s.run(0, "relay", "--from", s.url("q"), "--to", "far", "--once")
	s.run(0, "relay", "--from", "near", "--to", s.url("q"), "--once")
	s.run(0, send...)
	s.wantLocal("out/a", "A")
	if testtool.Exists(s.local("a")) {
		s.Error("the receipt did not come back")
	}
}

func queueDamage(s site) {
	content := random(2, 3000)
	s.write(files{"a": content})
	s.run(0, "send", "a", "--to", s.url("q"), "--count", "1000")
	s.put(files{"q/" + path.Base(s.queued("q")[1].Key): "this is no piece any more"})
	receive := []string{"receive", "--from", s.url("q"), "--into", "out", "--once"}
	s.run(1, "inspect", s.url("q"))
	s.run(1, receive...).Says("set aside")
	rejected, _ := filepath.Glob(s.local("out/.piecewise/rejected/*.piece")) // the pattern is a good one
	if len(rejected) != 1 || testtool.ReadFile(s, rejected[0]) != "this is no piece any more" || len(s.queued("q")) > 0 {
		s.Fatalf("%q were set aside", rejected)
	}
	testtool.WriteFile(s, s.local("missing.json"), s.start("status", "--into", "out", "--json").Says("missing").Stdout())
	s.run(0, "resend", "missing.json", "--to", s.url("q"))
	s.run(0, receive...)
	s.wantLocal("out/a", content)
}

func queueEvents(s site) {
	s.write(files{"a": "A", "job.yaml": fmt.Sprintf("senders: [{source: a, to: '%s'}]\nreceivers: [{from: '%[1]s', into: out, events: '%s'}]\n", s.url("q"), s.url("events"))})
	s.run(0, "run", "--once", "job.yaml")
	s.wantLocal("out/a", "A")
	s.run(0, "status", "job.yaml")
	s.run(0, "gather", "--from", s.url("events"), "--state", "all", "--once")
	s.run(0, "history", "--state", "all").Says("landed")
}

// queueInASource has another job empty the folder around a queue.
func queueInASource(s site) {
	s.write(files{"a": "A"})
	s.put(files{"all/b": "B"})
	s.run(0, "send", "a", "--to", s.url("all/q"))
	s.run(0, "send", s.url("all"), "--to", "queue", "--after", "delete", "--trust-queue", "--settle", "10ms").Says("is a queue")
	s.wantLanded(files{"all/b": "B"})
	s.run(0, "receive", "--from", s.url("all/q"), "--into", "out", "--once")
	s.wantLocal("out/a", "A")
}

func queueOutage(s site) {
	content := random(3, 2<<20)
	s.write(files{"a": content})
	sender := s.start("send", "a", "--to", s.url("q"), "--count", "128KiB", "--max-queued", "512KiB", "--wait")
	testtool.Eventually(s, "a piece is queued", func() bool { return len(s.queued("q")) > 0 })
	first := "q/" + path.Base(s.queued("q")[0].Key)
	receiver := s.start("receive", "--from", s.url("q"), "--into", "out")
	testtool.Eventually(s, "it is taken", func() bool { return !s.has(first) })
	func() {
		s.server.Stop()
		defer s.server.Start()
		sender.Says("waiting for the queue")
		receiver.Says("waiting for the queue")
	}()
	sender.Expect(0)
	s.wantLocal("out/a", content)
}

// queueKills kills either end at random. A receiver that starts again must not wait for its own lease.
func queueKills(s site) {
	count, kills := 3, 6
	if testtool.Soak() {
		count, kills = 100, 200
	}
	for i := range count {
		content := random(byte(i), 3<<20+i)
		s.write(files{fmt.Sprint("in/", i): content, fmt.Sprint("want/", i): content})
	}
	commands := [][]string{
		{"send", "in", "--to", s.url("q"), "--count", "256KiB", "--rate", "4MiB", "--wait", "--after", "delete", "--settle", "10ms"},
		{"receive", "--from", s.url("q"), "--into", "out", "--events", "events.jsonl"},
	}
	ends := []*testtool.Process{s.start(commands[0]...), s.start(commands[1]...)}
	chance := rand.New(rand.NewPCG(1, 2))
	for kill := range kills {
		time.Sleep(time.Duration(100+chance.IntN(500)) * time.Millisecond)
		ends[kill%2].Kill()
		if strings.Contains(ends[kill%2].Output(), "standby") {
			s.Errorf("a receiver waited for the one that was killed:\n%s", ends[kill%2].Output())
		}
		ends[kill%2] = s.start(commands[kill%2]...)
	}
	ends[0].Expect(0)
	ends[1].Kill()
	s.run(0, append(commands[1], "--once")...)
	testtool.Same(s, s.local("want"), s.local("out/in"))
	if left := bytesUnder(s.local("in")); len(s.queued("q")) > 0 || left > 1<<20 {
		s.Errorf("%d pieces and %d bytes of the sources stayed", len(s.queued("q")), left)
	}
}

// queueRequests counts what docs/store-queue.md says that pieces cost.
func queueRequests(s site) {
	var mu sync.Mutex
	counts := map[string]int{}
	counted := s.url("q", s.server.Intercept(func(_ http.ResponseWriter, request *http.Request) bool {
		mu.Lock()
		defer mu.Unlock()
		if path.Ext(request.URL.Path) == ".piece" {
			counts[request.Method]++
		} else {
			counts["other"]++
		}
		return false
	}))
	s.write(files{"a": random(4, 16<<20)})
	s.run(0, "send", "a", "--to", counted)
	s.run(0, "receive", "--from", counted, "--into", "out", "--once")
	mu.Lock()
	defer mu.Unlock()
	if len(counts) != 4 || counts["PUT"] != 16 || counts["GET"] != 16 || counts["DELETE"] != 16 || counts["other"] > 20 {
		s.Errorf("16 MiB took the requests %v", counts)
	}
}

func queueWriteOnly(s site) {
	s.write(files{"a": "A"})
	command := testtool.Command(s, s.dir, "send", "a", "--to", s.url("q"))
	command.Env = append(command.Env, "AWS_ACCESS_KEY_ID="+s.server.Restrict("s3:PutObject"))
	testtool.StartCommand(s, command).Expect(0)
	s.run(0, "receive", "--from", s.url("q"), "--into", "out", "--once")
	s.wantLocal("out/a", "A")
}

// onServer returns where a file server keeps a name.
func (s site) onServer(name string) string { return filepath.Join(s.server.Files, s.folder, name) }

func (s site) wantMode(pattern string, want fs.FileMode) {
	s.Helper()
	found, _ := filepath.Glob(s.onServer(pattern)) // the pattern is a good one
	if len(found) != 1 {
		s.Fatalf("%s matches %q", pattern, found)
	}
	if info, err := os.Stat(found[0]); err != nil || info.Mode().Perm() != want {
		s.Errorf("%s has the mode %v, want %v (%v)", pattern, info.Mode(), want, err)
	}
}

func queueModes(s site) {
	s.write(files{"secret": "S"})
	s.must(os.Chmod(s.local("secret"), 0o640))
	s.run(0, "send", "secret", "--to", s.url("own"))
	s.wantMode("own", 0o700)
	s.wantMode("own/*.piece", 0o600)

	s.put(files{"shared/notes": ""})
	s.must(os.Chmod(s.onServer("shared"), 0o770|fs.ModeSetgid))
	s.run(0, "send", "secret", "--to", s.url("shared"), "--after", "delete", "--settle", "10ms")
	s.wantMode("shared/*.piece", 0o640)
	s.wantMode("shared/.receipts", 0o770)
}

// queueAsFolder has the receiver on the server itself.
func queueAsFolder(s site) {
	s.write(files{"a": "A"})
	send := []string{"send", "a", "--to", s.url("q"), "--after", "delete", "--settle", "10ms"}
	s.run(0, send...)
	s.run(0, "receive", "--from", s.onServer("q"), "--into", "out", "--once")
	s.run(0, send...)
	s.wantLocal("out/a", "A")
	if testtool.Exists(s.local("a")) {
		s.Error("the receipt did not come back")
	}
}

// queueCrashElsewhere kills a receiver that has a state folder of its own, as on another host.
func queueCrashElsewhere(s site) {
	leases := func() []string {
		found, _ := filepath.Glob(s.onServer("q/.receivers/[0-9]*")) // the pattern is a good one
		return found
	}
	elsewhere := testtool.Start(s, s.TempDir(), "receive", "--from", s.url("q"), "--into", "out")
	testtool.Eventually(s, "it has the lease", func() bool { return len(leases()) > 0 })
	elsewhere.Kill()
	receive := []string{"receive", "--from", s.url("q"), "--into", "out", "--once"}
	s.run(1, receive...).Says("another receiver is active", "try again in")
	s.must(os.Chtimes(leases()[0], time.Time{}, time.Now().Add(-95*time.Second)))
	s.run(0, receive...)
	if left := leases(); len(left) > 0 {
		s.Errorf("the leases %q stayed", left)
	}
}

// queueRivals starts several consumers at once.
func queueRivals(s site) {
	winners := make(chan queue.Consumer, 8)
	var rivals sync.WaitGroup
	for range cap(winners) {
		q, err := instore.New(s.url("q"), queue.Options{})
		s.must(err)
		rivals.Go(func() {
			consumer, err := q.Consumer(s.Context())
			if err == nil {
				winners <- consumer
			} else if !errors.Is(err, queue.ErrBusy) {
				s.Error(err)
			}
		})
	}
	rivals.Wait()
	if len(winners) != 1 {
		s.Errorf("%d consumers are active", len(winners))
	}
	for len(winners) > 0 {
		s.must((<-winners).Close())
	}
}

func TestQueueOnAServerThatTakesTwoConnections(t *testing.T) {
	t.Parallel()
	s := newSite(t, testserver.FTPWith(t, testserver.FTPOptions{Script: "servers.FTPServer.max_cons_per_ip = 2"}))
	content := random(5, 1<<20)
	s.write(files{"a": content})
	s.run(0, "send", "a", "--to", s.url("q"), "--count", "32KiB")
	s.run(0, "receive", "--from", s.url("q"), "--into", "out", "--once")
	s.wantLocal("out/a", content)
}

func TestQueueOnAServerThatForbidsRenaming(t *testing.T) {
	t.Parallel()
	s := newSite(t, testserver.SFTP(t, "-P", "rename,posix-rename"))
	s.write(files{"a": "A"})
	s.run(1, "send", "a", "--to", s.url("q")).Says("forbids renaming")
}
