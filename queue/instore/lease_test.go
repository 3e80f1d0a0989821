package instore_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/piecewise-mft/piecewise/internal/store/remote"
	"github.com/piecewise-mft/piecewise/queue"
)

// cutOff fails every request of one user.
func (s *server) cutOff(user string) {
	s.intercept(func(_, asker, _ string) error {
		if asker == user {
			return errDown
		}
		return nil
	})
}

func TestALeaseHoldsAndRunsOutWhateverTheClocksSay(t *testing.T) {
	for _, skew := range []time.Duration{-5 * time.Hour, 0, 5 * time.Hour} {
		inFalseTime(t, remote.SFTP, func(s *server) {
			s.skew = skew
			s.consumer(s.queue("north@", daemon))
			brief, cancel := context.WithTimeout(s.Context(), 10*time.Minute)
			defer cancel()
			if _, err := s.queue("south@", daemon).Consumer(brief); !errors.Is(err, context.DeadlineExceeded) {
				s.Fatalf("beside a living receiver, a standby got %v", err)
			}

			s.cutOff("north")
			began := time.Now()
			s.consumer(s.queue("south@", daemon))
			if waited := time.Since(began); waited < time.Minute || waited > 101*time.Second {
				s.Errorf("the standby took over after %s", waited)
			}
		})
	}
}

func TestAReceiverThatWasCutOffStandsBy(t *testing.T) {
	inFalseTime(t, remote.SFTP, func(s *server) {
		s.put("/q/1.piece", s.encoded("a"))
		s.put("/q/2.piece", s.encoded("b"))
		north := s.consumer(s.queue("north@", daemon))
		_, err := north.Next(s.Context(), 0)
		s.must(err)
		s.cutOff("north")
		south, err := s.queue("south@", daemon).Consumer(s.Context())
		s.must(err)

		s.intercept(nil)
		s.must(north.Ack(s.Context()))
		if s.idle(north, 5*time.Minute) > 0 {
			s.Error("a standby was told that the queue is drained")
		}
		s.wantLogged("standby")
		s.want(s.keys(".piece"), "/q/1.piece", "/q/2.piece")

		s.must(south.Close())
		if delivery, err := north.Next(s.Context(), time.Minute); err != nil || delivery.Origin != "1.piece" {
			s.Errorf("once the queue was free, Next gave %q and %v", delivery.Origin, err)
		}
	})
}

func TestOneOfManyRivalsWins(t *testing.T) {
	for seed := range uint64(20) {
		inFalseTime(t, remote.S3, func(s *server) {
			random := rand.New(rand.NewPCG(seed, 0))
			s.intercept(func(string, string, string) error {
				var delay int64
				s.locked(func() { delay = random.Int64N(int64(30 * time.Millisecond)) })
				time.Sleep(time.Duration(delay))
				return nil
			})
			winners := make(chan queue.Consumer, 4)
			var rivals sync.WaitGroup
			for range cap(winners) {
				q := s.queue("", oneShot)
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
				s.Errorf("with the seed %d there are %d winners", seed, len(winners))
			}
			for len(winners) > 0 {
				s.must((<-winners).Close())
			}
			s.want(s.keys(".claim"))
		})
	}
}

func TestOfTwoActiveReceiversOneYields(t *testing.T) {
	inFalseTime(t, remote.SFTP, func(s *server) {
		north := s.consumer(s.queue("north@", daemon))
		s.locked(func() { s.skew = time.Hour }) // the first lease seems to have run out
		south := s.consumer(s.queue("south@", daemon))
		time.Sleep(3 * time.Minute)
		s.put("/q/1.piece", s.encoded("a"))
		_, northErr := north.Next(s.Context(), time.Minute)
		_, southErr := south.Next(s.Context(), time.Minute)
		if (northErr == nil) == (southErr == nil) {
			s.Errorf("the two got %v and %v", northErr, southErr)
		}
	})
}
