//go:build linux

package defaults_test

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

const atSender = "--state .state/piecewise"

// awaitUnderWay returns the id of the one transfer that the receiver has begun.
func (s site) awaitUnderWay() (id string) {
	s.Helper()
	s.await("a transfer is under way", func() bool {
		var status struct{ Incomplete []struct{ TransferID string } }
		p := s.start(ofReceiver + " --json")
		if p.Wait() == 0 && json.Unmarshal([]byte(p.Stdout()), &status) == nil && len(status.Incomplete) == 1 {
			id = status.Incomplete[0].TransferID
		}
		return id != ""
	})
	return id
}

// awaitInLine returns once the sender has a transfer of a file on record.
func (s site) awaitInLine(name string) {
	s.Helper()
	s.await(name+" is in line", func() bool {
		p := s.start("status " + atSender)
		p.Wait()
		return strings.Contains(p.Stdout(), name)
	})
}

// sparse writes a file that takes minutes at the tests' rates.
func (s site) sparse(name string) {
	s.write(name+".tmp", "")
	s.must(os.Truncate(s.path(name+".tmp"), 1<<30))
	s.must(os.Rename(s.path(name+".tmp"), s.path(name)))
}

func TestASmallFileOvertakesALargeOne(t *testing.T) {
	onBothQueues(t, func(s site, queue string) {
		s.sparse("in/big.dat")
		s.write("in/big.ok", "ok")
		receiver := s.start("receive --into out --from", queue)
		s.start("send in --watch --settle 10ms --rate 2MB --to", queue)
		s.awaitUnderWay()
		s.write("in/small", "x")
		receiver.Says("landed out/in/small")
		if s.has("out/in/big.dat") || s.has("out/in/big.ok") {
			s.Error("the large file, or its marker, came first")
		}
	})
}

func TestAppendsAndMergesKeepTheirOrderWhenOvertaken(t *testing.T) {
	s := newSite(t)
	old := "id,v\n" + strings.Repeat("1,old\n", 100_000)
	files := map[string]string{"in/c1.csv": old, "in/c2.csv": old + "2,old\n", "in/c3.csv": "id,v\n1,new\n"}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		s.write(name, files[name])
	}
	sender := s.start("send in --watch --settle 10ms --rate 1MB --to q1 --to q2").Says("c2.csv to q2")
	if out := sender.Stdout(); strings.Index(out, "c3.csv to q2") > strings.Index(out, "c2.csv to q2") {
		t.Fatalf("nothing was overtaken:\n%s", out)
	}
	s.run(0, "receive --once --from q1 --into out --if-exists append --name all")
	s.holds("out/all", files["in/c1.csv"]+files["in/c2.csv"]+files["in/c3.csv"])
	s.write("c.yaml", "receivers: [{from: q2, into: loader, table: {into: t.db, key: id}}]")
	landings := regexp.MustCompile(`goodRows \d+`).FindAllString(s.run(0, "run --once c.yaml").Stdout(), -1)
	if got := strings.Join(landings, ", "); got != "goodRows 100000, goodRows 100001, goodRows 1" {
		t.Errorf("the table took %s", got)
	}
}

func TestAppendsKeepTheirOrderAcrossARestart(t *testing.T) {
	s := newSite(t)
	big := random(2 << 20)
	s.write("in/0.big", big)
	send := "send in --watch --in-order --settle 10ms --to queue --rate"
	sender := s.start(send, "10KB")
	s.awaitInLine("in/0.big")
	for _, name := range []string{"y", "x"} {
		s.write("in/"+name, name)
		s.awaitInLine("in/" + name)
	}
	sender.Stop()
	s.write("in/a", "a")
	out := s.start(send, "1GB").Says("as in/a", "as in/x", "as in/y", "as in/0.big").Stdout()
	if got := regexp.MustCompile(`as in/.`).FindAllString(out, -1); fmt.Sprint(got) != "[as in/0 as in/y as in/x as in/a]" {
		t.Errorf("the order is %v", got)
	}
	s.run(0, "receive --once --from queue --into out --if-exists append --name all")
	s.holds("out/all", big+"yxa")
}

func TestTheNextFileEndsTheWaitForAnOvertakenOneThatWasRemoved(t *testing.T) {
	s := newSite(t)
	s.write("in/big", random(3<<20))
	s.start("receive --from queue --into out --if-exists append --name all")
	sender := s.start("send in --watch --settle 10ms --rate 1MB --to queue")
	s.awaitInLine("in/big")
	s.write("in/small", "x")
	sender.Says("as in/small")
	s.must(os.Remove(s.path("in/big")))
	sender.Says("in/big")
	s.write("in/next", "y")
	s.awaitText("out/all", "y")
	s.holds("out/all", "xy")
}

func TestACancelledFileIsNotLeftInSilenceAndARetryOutlastsAStop(t *testing.T) {
	s := newSite(t)
	s.write("in/f", random(1<<20))
	s.start("receive --from queue --into out")
	send := "send in --after delete --wait --to queue --rate"
	cutOff := func() string {
		sender := s.start(send, "10KB")
		id := s.awaitUnderWay()
		sender.Kill()
		s.run(0, "cancel "+atSender, id)
		return id
	}
	id := cutOff()
	s.run(1, send, "1GB").Says("it was cancelled")
	s.run(3, send, "1GB").Says("piecewise retry " + id)
	s.await("the pieces are dropped", func() bool { return s.size("out/.piecewise/staging") == 0 })
	s.run(0, "retry "+atSender, id)

	// Both requests wait for the sender now.
	s.run(0, "retry "+atSender, cutOff())
	s.run(1, send, "1GB").Says("it was cancelled", "deleted")
	s.holds("out/in/f", random(1<<20))
}

func TestAStreamThatIsCancelledWhileSilentKeepsItsLastPiece(t *testing.T) {
	s := newSite(t)
	receiver := s.start("receive --from queue --into out")
	command := testtool.Command(t, s.dir, strings.Fields("send - --target-name f --to queue")...)
	input, err := command.StdinPipe()
	s.must(err)
	sender := testtool.StartCommand(t, command)
	_, err = io.WriteString(input, random(3<<19))
	s.must(err)
	s.run(0, "cancel --confirm f "+atSender, s.awaitUnderWay())
	s.must(input.Close())
	if out := sender.Expect(1).Stdout(); out != "" {
		t.Errorf("the sender says %s", out)
	}
	receiver.Says("it was cancelled")
}

func TestAPriorityGoesFirst(t *testing.T) {
	s := newSite(t)
	for _, name := range []string{"a.log", "b.dat", "c.pay"} {
		s.write("in/"+name, name)
	}
	s.write("c.yaml", `senders:
- source: in
  to: queue
  rate-during: 00:00-24:00=1MB
  routes: [{when: 'fileInfo.filename == "c.pay"', priority: 1}, {when: 'fileInfo.filename == "a.log"', priority: -1}]`)
	if got := regexp.MustCompile(`as in/(.)`).FindAllString(s.run(0, "run --once c.yaml").Stdout(), -1); fmt.Sprint(got) != "[as in/c as in/b as in/a]" {
		t.Errorf("the order is %v", got)
	}
}

func TestEitherEndCancelsAndTheOtherHears(t *testing.T) {
	for end, confirm := range map[string]string{atSender: "", "--into out": "--confirm in/big"} {
		t.Run(end, func(t *testing.T) {
			onBothQueues(t, func(s site, queue string) {
				s.run(0, "keygen key")
				s.sparse("in/big")
				receiver := s.start("receive --into out --key-file key --from", queue)
				send := "send in --watch --settle 10ms --rate 2MB --after delete --key-file key --to"
				sender := s.start(send, queue)
				id := s.awaitUnderWay()
				if confirm != "" {
					s.run(1, "cancel "+end, id).Says("last copy of in/big")
					s.run(1, "cancel --confirm big "+end, id)
				}
				s.run(0, "cancel "+end+" "+confirm, id).Says("cancelled " + id)
				sender.Says("it was cancelled")
				receiver.Says("it was cancelled")
				s.await("the pieces are dropped", func() bool { return s.size("out/.piecewise/staging") == 0 })

				// Neither a restart nor a chmod sends it again.
				sender.Stop()
				s.must(os.Chmod(s.path("in/big"), 0o600))
				s.write("in/later", strings.Repeat("x", 1<<20))
				s.start(send, queue).Says("deleted")
				if !s.has("in/big") || s.size("out/.piecewise/staging") > 0 {
					s.Fatal("the source has gone, or is being sent again")
				}
				s.run(0, "retry "+atSender, id)
				if s.awaitUnderWay() == id {
					s.Error("the retry has the cancelled id")
				}
				s.run(0, "history --outcome cancelled --into out").Says(id)
			})
		})
	}
}

func TestAFileInTheQueueIsCancelledAtAPausedReceiver(t *testing.T) {
	s := newSite(t)
	s.write("wrong", "x")
	s.write("right", "y")
	receiver := s.daemon("receive --from queue --into out")
	s.await("the receiver has begun", func() bool { return s.has("out/.piecewise/ledger.db") })
	s.run(0, "pause --into out").Says("paused the receiver")
	receiver.awaitProblem("paused", "paused by", ofReceiver)
	var sent struct{ TransferID string }
	s.must(json.Unmarshal([]byte(s.run(0, "send wrong --to queue --events -").Stdout()), &sent))
	s.run(0, "send right --to queue")
	s.run(1, "cancel --into out", sent.TransferID).Says("nothing is known of it")
	s.run(0, "cancel --into out --confirm", sent.TransferID, sent.TransferID)

	// The pause outlasts a restart, and holds for a run that ends by itself.
	receiver.Stop()
	s.run(3, "receive --from queue --into out --once").Says("nothing was done")
	receiver = s.daemon("receive --from queue --into out")
	receiver.Says("paused by")
	if s.has("out/right") {
		t.Fatal("a paused receiver has landed a file")
	}
	s.run(0, "resume --into out")
	receiver.Says("landed out/right")
	receiver.awaitHealthy()
	if s.has("out/wrong") {
		t.Error("the cancelled file has landed")
	}
	s.run(0, "history --json --into out").Says(`"action":"pause"`, `"action":"cancel"`, `"action":"resume"`)
}

func TestAPausedSenderGoesOnWhereItStopped(t *testing.T) {
	s := newSite(t)
	s.write("f", random(3<<20))
	s.start("receive --from queue --into out")
	sender := s.start("send f --to queue --rate 1MB --wait --label payroll")
	s.await("it has begun", func() bool { return s.size("out/.piecewise/staging") > 0 })
	s.run(0, "pause --label payroll "+atSender)
	sender.Says("sender payroll was paused")
	s.write("other", "x")
	s.run(0, "send other --to queue")
	s.run(0, "resume "+atSender)
	sender.Expect(0).Says("resuming")
	s.holds("out/f", random(3<<20))
}

func TestWhatWasSetAsideIsRetried(t *testing.T) {
	s := newSite(t)
	s.write("f", random(100_000))
	s.write("out/f", "taken")
	receiver := s.daemon("receive --from queue --into out --if-exists fail")
	s.run(0, "send f --to queue --count 10000")
	id := s.idIn(receiver.Says("set aside").Stderr())
	s.run(1, "cancel --into out", id).Says("last copy")
	s.run(1, "retry nothing --into out").Says("nothing of it is set aside")
	s.must(os.Remove(s.path("out/f")))
	s.run(0, "retry --into out", id)
	receiver.Says("landed out/f")
	receiver.awaitHealthy()
	s.holds("out/f", random(100_000))
	s.run(1, "retry --into out", id).Says("it has landed")
	s.run(1, "cancel --into out", id).Says("it has landed")
	if left := s.glob("out/.piecewise/rejected/*.*"); len(left) > 0 {
		t.Errorf("%v are left", left)
	}
}

func TestAWatcherRetriesWhatItsReceiverRefused(t *testing.T) {
	s := newSite(t)
	s.write("in/f", "new")
	s.write("out/in/f", "taken")
	s.start("receive --from queue --into out --if-exists fail")
	sender := s.daemon("send in --to queue --watch --settle 10ms --after delete")
	sender.awaitProblem("not-sent", "in/f", ofSenders)
	s.must(os.Remove(s.path("out/in/f")))
	s.run(0, "retry in/f "+atSender)
	sender.Says("deleted")
	sender.awaitHealthy()
	s.holds("out/in/f", "new")
}

func TestAReloadTouchesOnlyWhatChanged(t *testing.T) {
	s := newSite(t)
	s.sparse("big/f")
	s.write("small/a", "a")
	s.run(0, "keygen old.key")
	s.run(0, "keygen new.key")
	s.write("keys", testtool.ReadFile(t, s.path("old.key")))
	const (
		large    = "{source: big, to: q1, watch: true, settle: 10ms, rate: 1MB}"
		small    = "{source: small, to: q2, watch: true, settle: 10ms, key-file: new.key}"
		receiver = "\nreceivers: [{from: q2, into: '${env:NOT_SET:-out}', key-file: keys}]"
	)
	s.write("c.yaml", "senders: ["+large+"]"+receiver)
	agent := s.daemon("run c.yaml")
	s.await("the large file is under way", func() bool { return s.size("q1") > 0 })
	reload := func(config string) {
		s.write("c.yaml", config)
		s.must(agent.Cmd.Process.Signal(syscall.SIGHUP))
	}

	reload("senders: [" + small + ", {source: big, too: q1}]" + receiver)
	agent.Says("was not reloaded", `unknown key "too"`)
	s.write("keys", testtool.ReadFile(t, s.path("new.key")))
	reload("senders: [" + small + ", " + large + "]" + receiver)
	agent.Says("1 unchanged, 1 stopped, 2 started", "landed out/small/a")
	agent.awaitHealthy()
	if strings.Contains(agent.Output(), "resuming") {
		t.Errorf("the large file was interrupted:\n%s", agent.Output())
	}
	if code := agent.Stop(); code != 0 {
		t.Errorf("it ends with %d", code)
	}
}

func TestAReceiverWithFlagsReloadsItsKeys(t *testing.T) {
	s := newSite(t)
	s.write("f", "x")
	s.run(0, "keygen keys")
	s.run(0, "keygen new.key")
	receiver := s.start("receive --from queue --into out --key-file keys")
	s.run(1, "send f --to queue --wait")
	s.write("keys", "broken")
	s.must(receiver.Cmd.Process.Signal(syscall.SIGHUP))
	receiver.Says("nothing was reloaded")
	s.write("keys", testtool.ReadFile(t, s.path("new.key")))
	s.must(receiver.Cmd.Process.Signal(syscall.SIGHUP))
	receiver.Says("reloading")
	s.run(0, "send f --to queue --key-file new.key")
	receiver.Says("landed out/f")
}
