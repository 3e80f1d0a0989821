//go:build linux

package defaults_test

import (
	"net/http"
	"os"
	"strings"
	"testing"
	"time"
)

func TestAMissingSourceStaysAProblemAndHoldsUpNoOther(t *testing.T) {
	s := newSite(t)
	s.write("real/a.dat", "abc")
	s.write("in/first", "x")
	// A symlink gives no file events, as a share gives none.
	s.must(os.Symlink(s.path("real"), s.path("in/linked")))
	sender := s.daemon(`send missing in --to queue --watch --follow-symlinks --settle 10ms --rescan 100ms --control-pattern ^(.*)\.dat$ --control-name $1.ctl`)
	sender.Says("waits for its control file")
	s.write("real/a.ctl", "filesize=3")
	sender.Says("as in/linked/a.dat")
	sender.awaitProblem("waiting", "missing", ofSenders)
	s.write("missing/b", "x")
	sender.awaitHealthy()
}

func TestAMissingReceiptIsAProblemUntilItComes(t *testing.T) {
	onBothQueues(t, func(s site, queue string) {
		s.write("in/a", "x")
		sender := s.daemon("send in --watch --settle 10ms --after delete --overdue 200ms --events events --to", queue)
		sender.Says("no receipt has come")
		sender.awaitProblem("no-receipt", "in/a", ofSenders)
		s.awaitText("events", "receiptOverdue")
		s.run(0, "receive --into out --once --from", queue)
		sender.Says("deleted")
		sender.awaitHealthy()
	})
}

func TestAStalledTransferIsAProblemUntilItsOwnCure(t *testing.T) {
	s := newSite(t)
	s.write("f", "aabb")
	s.write("other", "x")
	s.run(0, "send f --to queue --count 2")
	s.must(os.Remove(s.glob("queue/*.piece")[1]))
	s.run(3, "receive --from queue --into out --once")
	s.run(3, "receive --from queue --into out --once")
	receiver := s.daemon("receive --from queue --into out --overdue 200ms --events events")
	receiver.Says("has stalled")
	s.awaitText("events", "transferStalled")
	s.run(0, "send other --to queue --wait")
	receiver.awaitProblem("stalled", "pieces 2 are missing", ofReceiver)

	s.run(1, "dismiss nonsense --into out")
	s.run(0, "dismiss --into out", s.idIn(receiver.Stderr()))
	receiver.awaitHealthy()
	s.await("its piece is set aside", func() bool { return len(s.glob("out/.piecewise/rejected/*.piece")) == 1 })
}

func TestAKilledAgentIsListedUntilItRunsAgain(t *testing.T) {
	s := newSite(t)
	receiver := s.start("receive --from queue --into out")
	s.await("it runs", func() bool { return len(s.glob("out/.piecewise/problems-*.json")) == 1 })
	s.run(0, ofReceiver).Says("Problems: 0")
	receiver.Kill()
	s.run(0, ofReceiver).Says("stopped: receiver receive is not running")
	s.run(0, "receive --from queue --into out --once")
	s.run(0, ofReceiver).Says("Problems: 0")
}

func TestAnAgentThatFailsIsRestarted(t *testing.T) {
	s := newSite(t)
	s.write("in/a", "x")
	s.write("blocked", "a file where the state is to go")
	s.write("job.yaml", "senders: [{source: in, to: queue, watch: true, settle: 10ms, state: blocked}]\nreceivers: [{from: queue, into: out}]")
	agents := s.daemon("run job.yaml")
	agents.Says("restarting in 1s")
	if status, body := agents.get("/healthz"); status != http.StatusServiceUnavailable || !strings.Contains(body, "is being restarted") {
		t.Errorf("/healthz answers %d: %s", status, body)
	}
	s.must(os.Remove(s.path("blocked")))
	agents.Says("landed")
	agents.awaitHealthy()
}

func TestRunOnceEndsWhenItsReceiverHasFailed(t *testing.T) {
	s := newSite(t)
	s.write("a", "x")
	s.write("out", "a file where the folder is to go")
	s.write("job.yaml", "senders: [{source: a, to: queue, wait: true}]\nreceivers: [{from: queue, into: out}]")
	s.run(1, "run --once job.yaml").Says("nobody to wait for")
}

func TestAFailingArrivalCommandIsRetriedUntilItSucceedsOrIsDismissed(t *testing.T) {
	s := newSite(t)
	s.write("a", "x")
	s.write("b", "x")
	s.write("c", "x")
	s.write("c.ready", "")
	s.run(0, "send a c --to queue")
	receiver := s.daemon("receive --from queue --into out --on-arrival sh --on-arrival -c --on-arrival", `test -e $PIECEWISE_FILE_NAME.ready && echo $PIECEWISE_FILE_NAME >>done`)
	receiver.awaitProblem("arrival-command", "on-arrival command failed", ofReceiver)
	s.awaitText("done", "c")
	s.write("a.ready", "")
	receiver.awaitHealthy()
	s.holds("done", "c\na\n")

	s.run(0, "send b --to queue")
	receiver.awaitProblem("arrival-command", "b (TransferId", ofReceiver)
	s.run(0, "dismiss --into out", s.idIn(s.run(0, ofReceiver).Stdout()))
	receiver.awaitHealthy()
}

func TestTheArrivalCommandReadsEachVersionOnce(t *testing.T) {
	t.Parallel()
	for _, flags := range []string{"", "--if-exists replace"} {
		t.Run(flags, func(t *testing.T) {
			s := newSite(t)
			for _, day := range []string{"monday\n", "tuesday\n", "wednesday\n"} {
				s.write("f", day)
				s.run(0, "send f --to queue")
			}
			s.run(0, "receive --from queue --into out --once "+flags+" --on-arrival sh --on-arrival -c --on-arrival", `cat "$PIECEWISE_FILE" >>read`)
			s.holds("read", "monday\ntuesday\nwednesday\n")
		})
	}
}

func TestReceiptsPassBackThroughARunningRelay(t *testing.T) {
	onBothQueues(t, func(s site, queue string) {
		s.write("f", "x")
		s.start("relay --from near --state relay-state --to", queue)
		s.start("relay --to far --state relay-state --from", queue)
		s.start("receive --from far --into out")
		s.run(0, "send f --to near --wait --wait-timeout 1m --after delete").Says("deleted")
		s.holds("out/f", "x")
	})
}

func TestAnOldVersionThatIsSupersededIsNoProblem(t *testing.T) {
	s := newSite(t)
	s.write("in/f", "aabb")
	sender := s.daemon("send in --to queue --count 2 --watch --settle 10ms --wait")
	s.await("it is queued", func() bool { return len(s.glob("queue/*.piece")) == 2 })
	s.must(os.Remove(s.glob("queue/*.piece")[1]))
	s.write("in/f", "ccdd")
	s.await("its new version is queued", func() bool { return len(s.glob("queue/*.piece")) == 3 })
	s.run(0, "receive --from queue --into out --once")
	s.await("both receipts have come", func() bool { return strings.Contains(s.run(0, ofSenders).Stdout(), "Awaiting a receipt: 0") })
	sender.awaitHealthy()
}

func TestALostPieceIsSentAgainThoughOthersKeepTheQueueBusy(t *testing.T) {
	s := newSite(t)
	s.write("f", "x")
	sender := s.start("send f --to queue --wait")
	s.await("the piece is queued", func() bool { return len(s.glob("queue/*.piece")) == 1 })
	s.must(os.Remove(s.glob("queue/*.piece")[0]))
	// The queue is empty now and then, but never for long enough to count as quiet.
	const spell = 1300 * time.Millisecond
	s.await("the file has landed", func() bool {
		time.Sleep(spell)
		s.run(0, "send f --to queue --target-name other")
		time.Sleep(spell)
		s.start("receive --from queue --into out --once").Wait() // it exits 3 while f is missing
		return s.has("out/f")
	})
	s.run(0, "receive --from queue --into out --once")
	sender.Expect(0)
}
