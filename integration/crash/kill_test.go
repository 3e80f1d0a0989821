//go:build linux

package crash_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/piecewise-mft/piecewise/internal/testing/testbroker"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
	"github.com/piecewise-mft/piecewise/message"
)

// mix is the flags of a sender and a receiver. Under each, a source is due just once.
type mix struct{ send, receive string }

var mixes = map[string]mix{
	"sealed receipts":    {"--wait --after delete --key-file key", "--key-file key"},
	"compressed archive": {"--archive done --compress zstd", "--if-exists rename --name same"},
	"appended records":   {"--after delete --trust-queue --unit records --count 400", "--if-exists append --name all"},
	"watched receipts":   {"--watch --settle 10ms --wait --archive done --max-queued 512KiB", "--if-exists fail"},
	"collected receipts": {"--after delete", "--on-arrival ./arrive"},
	"watched and kept":   {"--watch --settle 10ms --compress zstd --key-file key", "--key-file key"},
}

func (m mix) has(flag string) bool { return strings.Contains(m.send+" "+m.receive, flag) }

func TestKillAtRandomMoments(t *testing.T) {
	t.Parallel()
	for name, flags := range mixes {
		for _, kind := range []string{"folder", "amqp"} {
			t.Run(name+" on "+kind, func(t *testing.T) {
				t.Parallel()
				queue := "queue"
				if kind == "amqp" {
					queue = testbroker.Queue(t)
				}
				newOrdeal(t, flags, queue).run(form(8, 100))
			})
		}
	}
}

// arrivalScript fails at its first try for each file, and notes the second.
const arrivalScript = `#!/bin/sh
mkdir -p tried arrived
if mkdir "tried/$PIECEWISE_FILE_NAME" 2>/dev/null; then exit 1; fi
: >"arrived/$PIECEWISE_FILE_NAME"
`

// ordeal feeds two agents files, and keeps killing them.
type ordeal struct {
	*testing.T
	mix
	dir              string
	random           *rand.Rand
	sender, receiver *victim
	sources          files
	target           *targetWatcher
}

// victim is an agent that is started again whenever it has ended.
type victim struct {
	args    []string
	process *testtool.Process
	kills   int
}

func newOrdeal(t *testing.T, flags mix, queue string) *ordeal {
	o := &ordeal{T: t, mix: flags, dir: t.TempDir(), sources: files{}, random: rand.New(rand.NewChaCha8([32]byte([]byte(sha(t.Name())))))}
	o.sender = &victim{args: append([]string{"send", "in", "--to", queue, "--target-name", ".", "--count", "32KiB", "--events", "sent"}, strings.Fields(flags.send)...)}
	o.receiver = &victim{args: append([]string{"receive", "--from", queue, "--into", "out", "--events", "events"}, strings.Fields(flags.receive)...)}
	must(t, os.Mkdir(o.path("in"), 0o777))
	testtool.Run(t, o.dir, 0, "keygen", "key")
	must(t, os.WriteFile(o.path("arrive"), []byte(arrivalScript), 0o777))
	return o
}

func (o *ordeal) path(name string) string { return filepath.Join(o.dir, name) }

func (o *ordeal) run(kills int) {
	if !o.has("append") {
		o.target = watchTarget(o.T, o.path("out"), !o.has("rename"))
	}
	// The pace is that of a whole transfer on this machine, as busy as it is now.
	began := time.Now()
	o.feed()
	o.finish()
	pace := min(time.Since(began), time.Second)
	for o.sender.kills+o.receiver.kills < kills {
		if len(o.sources)-o.landedCount() < 10 {
			o.feed()
		}
		o.killOne(pace)
	}
	o.finish()
	if o.has("on-arrival") {
		o.awaitArrivals()
	}
	o.stop()
	o.check()
	o.Logf("%d kills of the sender, %d of the receiver, %d files", o.sender.kills, o.receiver.kills, len(o.sources))
}

func (o *ordeal) awaitArrivals() {
	for name := range o.sources {
		testtool.Eventually(o, "the arrival command succeeds for "+name, func() bool { return testtool.Exists(o.path("arrived/" + name)) })
	}
}

// stop ends both agents, and drains the queue.
func (o *ordeal) stop() {
	o.sender.process.Stop()
	o.receiver.process.Stop()
	testtool.Run(o, o.dir, 0, append(o.receiver.args, "--once")...)
}

// killOne lets both agents run for a while, and kills either.
func (o *ordeal) killOne(pace time.Duration) {
	o.revive(o.sender)
	o.revive(o.receiver)
	// Short lives are the more likely, and long ones let work through.
	time.Sleep(time.Duration(o.random.Float64() * o.random.Float64() * 2 * float64(pace)))
	chosen := []*victim{o.sender, o.receiver}[o.random.IntN(2)]
	chosen.process.Kill()
	if chosen.process.Wait() < 0 {
		chosen.kills++
	}
}

// write replaces a source in one step.
func (o *ordeal) write(name, content string) {
	o.sources[name] = content
	testtool.WriteFile(o, o.path("next"), content)
	must(o, os.Rename(o.path("next"), o.path("in/"+name)))
}

func (o *ordeal) feed() {
	for _, limit := range []int{2 << 20, 100 << 10, 1000} {
		name := fmt.Sprintf("file-%d", len(o.sources))
		o.write(name, text(name, o.random.IntN(limit)))
	}
}

func (o *ordeal) revive(v *victim) {
	if v.process != nil && !hasEnded(v.process) {
		return
	}
	if v.process != nil {
		must(o, exits(v.process, 0, -1))
	}
	v.process = launch(o, testtool.Command(o, o.dir, v.args...))
}

// read returns "" for a file that is not there yet.
func (o *ordeal) read(name string) string {
	content, _ := os.ReadFile(o.path(name))
	return string(content)
}

func (o *ordeal) landedCount() int { return len(landings(o.read("events"))) }

func (o *ordeal) disposes() bool { return o.has("delete") || o.has("archive") }

// finish lets the agents work until every source is through.
func (o *ordeal) finish() {
	defer func() {
		if o.Failed() {
			o.Logf("the sender said:\n%s\nthe receiver said:\n%s", o.sender.process.Output(), o.receiver.process.Output())
		}
	}()
	testtool.Eventually(o, "every file has its events, and no source waits", func() bool {
		o.revive(o.receiver)
		isDisposed := o.disposes() && o.isDisposed()
		if !isDisposed {
			o.revive(o.sender)
		}
		return o.landedCount() >= len(o.sources) && (isDisposed || !o.disposes())
	})
}

// isDisposed reports whether every source has gone, and has the event that says so.
func (o *ordeal) isDisposed() bool {
	kind := "fileDeleted"
	if o.has("archive") {
		kind = "fileArchived"
	}
	waiting, err := os.ReadDir(o.path("in"))
	must(o, err)
	return len(waiting) == 0 && checkAnnounced(o.read("sent"), kind, o.sources) == nil
}

func (o *ordeal) check() {
	must(o, checkEvents(o.read("events"), o.sources))
	if o.target != nil {
		o.checkLandings(o.target.stop())
	} else {
		appended := strings.Split(testtool.ReadFile(o, o.path("out/all")), "file-")
		for i := range appended[1:] {
			appended[i+1] = "file-" + appended[i+1]
		}
		o.checkLandings(slices.DeleteFunc(appended, func(content string) bool { return content == "" }))
	}
	for name, content := range o.sources {
		if o.has("archive") && testtool.ReadFile(o, o.path("done/"+name)) != content || !o.disposes() && testtool.ReadFile(o, o.path("in/"+name)) != content {
			o.Errorf("the source %s has changed", name)
		}
	}
	o.checkNothingIsLeft()
}

// checkNothingIsLeft finds the incomplete transfer of a sender that began a file anew without a word.
func (o *ordeal) checkNothingIsLeft() {
	var status struct{ Incomplete, Refused []json.RawMessage }
	report := testtool.Run(o, o.dir, 0, "status", "--into", "out", "--json").Stdout()
	if must(o, json.Unmarshal([]byte(report), &status)); len(status.Incomplete)+len(status.Refused) > 0 {
		o.Errorf("incomplete: %s\nrefused: %s", status.Incomplete, status.Refused)
	}
}

func (o *ordeal) checkLandings(contents []string) {
	counts := map[string]int{}
	for _, content := range contents {
		name, _, _ := strings.Cut(content, "\n")
		if counts[name]++; content != o.sources[name] || content == "" {
			o.Errorf("the target showed %d bytes of %.40q, which has %d", len(content), name, len(o.sources[name]))
		}
	}
	for name := range o.sources {
		if counts[name] != 1 {
			o.Errorf("%s landed %d times", name, counts[name])
		}
	}
}

// Somebody else's file has one of the names, so that source's versions share a number.
func TestVersionsReplaceEachOtherAmidKills(t *testing.T) {
	t.Parallel()
	o := newOrdeal(t, mix{send: "--watch --settle 10ms"}, "queue")
	testtool.WriteFile(t, o.path("out/taken"), "somebody's")
	for number := 0; o.sender.kills+o.receiver.kills < form(8, 200); number++ {
		for _, name := range []string{"free", "taken"} {
			o.write(name, text(fmt.Sprint(name, number), o.random.IntN(300<<10)))
		}
		o.killOne(400 * time.Millisecond)
	}
	o.revive(o.sender)
	o.revive(o.receiver)
	testtool.Eventually(t, "the last versions land", func() bool {
		landed := landings(o.read("events"))
		return landed[sha(o.sources["free"])] != nil && landed[sha(o.sources["taken"])] != nil
	})
	o.stop()
	must(t, holdsSums(o.path("out"), files{"free": sha(o.sources["free"]), "taken": sha("somebody's"), "taken-1": sha(o.sources["taken"])}))
	must(t, checkEvents(o.read("events"), o.sources))
	o.checkNothingIsLeft()
}

func TestKilledSenderGoesOnWithItsTransfer(t *testing.T) {
	t.Parallel()
	r, sources := newRig(t), files{"a": text("a", 100), "b": text("b", 400_000)}
	r.put(within(inbox, sources))
	flags := []string{"--count", "10KiB", "--rate", "200KB"}
	sender := r.send(flags...)
	testtool.Eventually(t, "most of b is queued", func() bool { return len(under(r.files(), spool)) > 30 })
	sender.Kill()
	r.send(flags...).Expect(0)

	transfers, queued := map[string]bool{}, under(r.files(), spool)
	for _, stored := range queued {
		var piece message.Piece
		must(t, piece.UnmarshalBinary([]byte(stored)))
		transfers[piece.TransferID] = true
	}
	if len(transfers) != 2 || len(queued) >= 30+41 {
		t.Fatalf("two files of 41 pieces took %d transfers and %d pieces", len(transfers), len(queued))
	}
	r.drain(keepBoth...).Expect(0)
	must(t, sameFiles("the target", under(r.files(), root), sources))
}
