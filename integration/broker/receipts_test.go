package broker_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

func TestSeveralSendersEachGetTheirOwnReceipt(t *testing.T) {
	s, url := parallelSite(t)
	testtool.WriteFile(t, s.path("out/0"), "here already")
	var senders []*testtool.Process
	for i := range 4 {
		s.source(fmt.Sprint(i), 2<<20)
		senders = append(senders, s.send(fmt.Sprint(i), url, "--wait"))
	}
	s.receive(url, "--if-exists", "fail")
	senders[0].Expect(1).Says("exists")
	for _, sender := range senders[1:] {
		sender.Expect(0)
	}
	s.landed("1", "2", "3")
}

func TestReceiptWhenTheEndsAreNeverUpTogether(t *testing.T) {
	s, url := parallelSite(t)
	s.source("file", 300_000)
	flags := []string{"--count", "64KiB", "--wait", "--after", "delete"}
	waiting := s.send("file", url, flags...)
	s.awaitReady(url, 5)
	waiting.Stop()
	s.receive(url, "--once").Expect(0)
	s.landed("file")
	s.send("file", url, flags...).Expect(0)
	if testtool.Exists(s.path("file")) {
		t.Fatal("the source is still there after its receipt")
	}
	s.receive(url, "--once").Expect(0)
	s.expectLandings(1)
}

func TestLostAndCorruptPiecesAreSentAgain(t *testing.T) {
	s, url := parallelSite(t)
	s.source("file", 8*64<<10)
	sender := s.send("file", url, "--count", "64KiB", "--wait")
	pieces := s.take(url, 8)
	pieces[4].Body[100] ^= 1
	s.put(url, slices.Delete(pieces, 1, 2)...)
	s.receive(url)
	sender.Expect(0)
	s.landed("file")
}

func TestLostLastPieceIsSentAgain(t *testing.T) {
	s, url := parallelSite(t)
	s.source("file", 3*64<<10)
	sender := s.send("file", url, "--count", "64KiB", "--wait")
	s.put(url, s.take(url, 3)[:2]...)
	s.receive(url)
	sender.Expect(0)
	s.landed("file")
}

func TestResendByHandSendsOnlyWhatIsMissing(t *testing.T) {
	s, url := parallelSite(t)
	s.source("file", 5*64<<10)
	s.send("file", url, "--count", "64KiB").Expect(0)
	s.put(url, slices.Delete(s.take(url, 5), 1, 3)...)
	s.receive(url, "--once").Expect(3)
	testtool.WriteFile(t, s.path("status.json"), s.start("status", "--into", "out", "--json").Expect(0).Stdout())
	s.start("resend", "--to", url, "status.json").Expect(0)
	s.awaitReady(url, 2)
	s.receive(url, "--once").Expect(0)
	s.landed("file")
}
