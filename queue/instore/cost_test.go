package instore_test

import (
	"maps"
	"testing"
	"time"

	"github.com/piecewise-mft/piecewise/internal/store/remote"
	"github.com/piecewise-mft/piecewise/queue"
)

// wantADay counts the requests of an idle hour, once the pauses have grown. docs/store-queue.md has these figures.
func (s *server) wantADay(want map[string]int, spend func(time.Duration)) {
	s.Helper()
	spend(5*time.Minute + time.Second)
	s.takeRequests()
	spend(time.Hour)
	got := s.takeRequests()
	for request := range got {
		got[request] *= 24
	}
	isClose := func(got, want int) bool { return want*99/100 <= got && got <= want*101/100 }
	if !maps.EqualFunc(got, want, isClose) {
		s.Errorf("a day takes the requests %v, want %v", got, want)
	}
}

func TestTheRequestsOfAnIdleReceiver(t *testing.T) {
	inFalseTime(t, remote.S3, func(s *server) {
		consumer := s.consumer(s.queue("", daemon))
		s.wantADay(map[string]int{"list": 11_544, "add": 2880, "delete": 2880}, func(period time.Duration) {
			if s.idle(consumer, period) < int(period/(20*time.Second)) {
				s.Error("the receiver was seldom told that the queue is drained")
			}
		})
	})
}

func TestTheRequestsOfASenderThatListensForReceipts(t *testing.T) {
	inFalseTime(t, remote.S3, func(s *server) {
		replies := s.consumer(s.queue("", daemon).Replies(token))
		s.wantADay(map[string]int{"list": 8640}, func(period time.Duration) { _, _ = replies.Next(s.Context(), period) })
	})
}

func TestTheRequestsOfASenderWhoseReceiverIsAway(t *testing.T) {
	inFalseTime(t, remote.S3, func(s *server) {
		publisher := s.publisher(s.queue("", daemon))
		s.must(queue.PublishAll(s.Context(), publisher, piece("a")))
		s.wantADay(map[string]int{"list": 8640}, func(period time.Duration) {
			for range period / time.Second {
				time.Sleep(time.Second)
				if backlog, err := publisher.Backlog(s.Context()); backlog != 1 || err != nil {
					s.Fatalf("Backlog gave %d and %v", backlog, err)
				}
			}
		})
	})
}

func TestAReceiptIsFoundSoonAfterALongQuiet(t *testing.T) {
	inFalseTime(t, remote.S3, func(s *server) {
		q := s.queue("", daemon)
		publisher := s.publisher(q)
		replies := s.consumer(q.Replies(token))
		answered := make(chan time.Time, 1)
		go func() {
			time.Sleep(10*time.Minute + 3*time.Second)
			_ = queue.PublishAll(s.Context(), publisher, piece("file")) // the receipt shows that it went
			time.Sleep(time.Second)
			s.put("/q/.receipts/"+token+"1.piece", s.encoded("receipt"))
			answered <- time.Now()
		}()
		_, err := replies.Next(s.Context(), time.Hour)
		s.must(err)
		if late := time.Since(<-answered); late > 300*time.Millisecond {
			s.Errorf("the receipt was found after %s", late)
		}
	})
}
