package instore_test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/piecewise-mft/piecewise/internal/store/remote"
	"github.com/piecewise-mft/piecewise/message"
	"github.com/piecewise-mft/piecewise/queue"
	"github.com/piecewise-mft/piecewise/queue/queuetest"
)

var (
	oneShot = queue.Options{}
	daemon  = queue.Options{Patient: true}
	token   = strings.Repeat("a", 32)
)

func TestConformance(t *testing.T) {
	queuetest.Run(t, func(t *testing.T) func(queue.Options) queue.Queue {
		s := newServer(t, remote.S3)
		return func(options queue.Options) queue.Queue { return s.queue("", options) }
	})
}

// inFalseTime runs a test in which waiting takes no time.
func inFalseTime(t *testing.T, scheme string, test func(*server)) {
	synctest.Test(t, func(t *testing.T) { test(newServer(t, scheme)) })
}

// drain does what a one-shot receiver does. It returns each piece's id, or else the item's name and error.
func (s *server) drain(consumer queue.Consumer) (got []string) {
	s.Helper()
	for began := time.Now(); time.Since(began) < time.Hour; {
		delivery, err := consumer.Next(s.Context(), 15*time.Millisecond)
		switch {
		case errors.Is(err, queue.ErrIdle):
			s.must(consumer.Ack(s.Context()))
			isDrained, err := consumer.Drained(s.Context())
			s.must(err)
			if isDrained {
				return got
			}
		case err != nil:
			s.Fatal(err)
		case delivery.Piece != nil:
			got = append(got, delivery.Piece.TransferID)
		default:
			got = append(got, fmt.Sprint(delivery.Origin, ": ", delivery.Err))
		}
	}
	s.Fatalf("the queue was never drained, after %q", got)
	return nil
}

func (s *server) want(got []string, starts ...string) {
	s.Helper()
	if !slices.EqualFunc(got, starts, strings.HasPrefix) {
		s.Errorf("got %q, want %q", got, starts)
	}
}

// idle does what a daemon does while no piece comes, and counts how often it was told that the queue is drained.
func (s *server) idle(consumer queue.Consumer, period time.Duration) (drained int) {
	s.Helper()
	for began := time.Now(); time.Since(began) < period; {
		if delivery, err := consumer.Next(s.Context(), time.Second); !errors.Is(err, queue.ErrIdle) {
			s.Fatalf("Next gave %q and %v", delivery.Origin, err)
		}
		isDrained, err := consumer.Drained(s.Context())
		s.must(err)
		if isDrained {
			drained++
		}
	}
	return drained
}

func TestOtherFilesAreLeftAlone(t *testing.T) {
	inFalseTime(t, remote.S3, func(s *server) {
		others := []string{"/q/.hidden.piece", "/q/below/a.piece", "/q/payroll.csv", "/q2/a.piece"}
		for _, key := range append(others, "/q/copied.piece") {
			s.put(key, s.encoded("a"))
		}
		s.want(s.drain(s.consumer(s.queue("", oneShot))), "a")
		s.want(append(s.keys(".piece"), s.keys(".csv")...), others[0], others[1], others[3], others[2])
	})
}

func TestAPieceThatTakesTheNameOfOneThatWasReadStays(t *testing.T) {
	inFalseTime(t, remote.S3, func(s *server) {
		s.put("/q/1.piece", s.encoded("first"))
		consumer := s.consumer(s.queue("", oneShot))
		_, err := consumer.Next(s.Context(), time.Second)
		s.must(err)
		s.put("/q/1.piece", s.encoded("second"))
		s.want(s.drain(consumer), "second")
	})
}

func TestDamagedFilesAreDeliveredWhole(t *testing.T) {
	for _, content := range []string{"", "no piece", strings.Repeat("large", 2<<20)} {
		inFalseTime(t, remote.S3, func(s *server) {
			s.put("/q/1.piece", content)
			consumer := s.consumer(s.queue("", oneShot))
			delivery, err := consumer.Next(s.Context(), 0)
			s.must(err)
			if raw, err := io.ReadAll(delivery.Raw); string(raw) != content || err != nil || delivery.Err == nil {
				s.Errorf("%d bytes came as %d, with %v and %v", len(content), len(raw), delivery.Err, err)
			}
			s.want(s.drain(consumer))
			s.want(s.keys(".piece"))
		})
	}
}

func TestAnotherProgramsUploadIsAwaited(t *testing.T) {
	inFalseTime(t, remote.SFTP, func(s *server) {
		whole := s.encoded("slow")
		s.put("/q/1.piece", whole[:1])
		s.put("/q/2.piece", whole[:len(whole)-1])
		s.put("/q/3.piece", s.encoded("quick"))
		go func() {
			for _, size := range []int{10, 20, len(whole)} {
				time.Sleep(25 * time.Second)
				s.put("/q/1.piece", whole[:size])
			}
		}()
		s.want(s.drain(s.consumer(s.queue("", oneShot))), "quick", "2.piece: the piece file is cut short", "slow")
	})
}

func TestAnUnreadablePieceIsReportedOnceAndStays(t *testing.T) {
	for _, refusal := range []error{fs.ErrPermission, errors.New("internal error")} {
		inFalseTime(t, remote.S3, func(s *server) {
			s.put("/q/1.piece", s.encoded("closed"))
			s.put("/q/2.piece", s.encoded("open"))
			s.intercept(func(request, _, key string) error {
				if request == "load" && key == "/q/1.piece" {
					return refusal
				}
				return nil
			})
			consumer := s.consumer(s.queue("", oneShot))
			s.want(slices.Sorted(slices.Values(s.drain(consumer))), "1.piece: it cannot be read, and stays", "open")
			time.Sleep(2 * time.Minute)
			s.want(s.drain(consumer))

			s.intercept(nil)
			delivery, err := consumer.Next(s.Context(), 2*time.Minute)
			s.must(errors.Join(err, delivery.Err))
		})
	}
}

func TestAPieceThatIsListedButMissingDoesNotHoldUpARun(t *testing.T) {
	inFalseTime(t, remote.S3, func(s *server) {
		for _, id := range []string{"ghost", "taken", "whole"} {
			s.put("/q/"+id+".piece", s.encoded(id))
		}
		s.intercept(func(request, _, key string) error {
			if request != "load" || key == "/q/whole.piece" {
				return nil
			}
			s.locked(func() { delete(s.files, "/q/taken.piece") })
			return remote.MarkGone(fs.ErrNotExist)
		})
		s.want(s.drain(s.consumer(s.queue("", oneShot))), "whole", "ghost.piece: it cannot be read, and stays")
		s.want(s.keys(".piece"), "/q/ghost.piece")
	})
}

func TestALeftPieceStaysOutOfSight(t *testing.T) {
	inFalseTime(t, remote.S3, func(s *server) {
		s.put("/q/1.piece", s.encoded("left"))
		consumer := s.consumer(s.queue("", oneShot))
		delivery, err := consumer.Next(s.Context(), 0)
		s.must(err)
		consumer.(queue.Leaver).Leave(delivery.Origin)
		s.want(s.drain(consumer))
		s.put("/q/1.piece", s.encoded("mended"))
		s.want(s.drain(consumer), "mended")
	})
}

func TestEveryPieceComesThroughAFailingStore(t *testing.T) {
	for _, failure := range []error{errDown, errors.New("slow down")} {
		inFalseTime(t, remote.S3, func(s *server) {
			publisher := s.publisher(s.queue("", oneShot))
			consumer := s.consumer(s.queue("", oneShot))
			var requests atomic.Int64
			s.intercept(func(string, string, string) error {
				if requests.Add(1)%7 == 0 {
					return failure
				}
				return nil
			})
			var pieces []*message.Piece
			var ids []string
			for i := range 200 {
				ids = append(ids, fmt.Sprintf("%03d", i))
				pieces = append(pieces, piece(ids[i]))
			}
			s.must(queue.PublishAll(s.Context(), publisher, pieces...))
			s.want(slices.Sorted(slices.Values(s.drain(consumer))), ids...)
			s.wantLogged(failure.Error())

			s.intercept(nil)
			s.idle(consumer, 3*time.Minute)
			s.want(s.keys(".piece"))
		})
	}
}

func TestAMissingRightEndsAOneShotRun(t *testing.T) {
	inFalseTime(t, remote.S3, func(s *server) {
		s.put("/q/1.piece", s.encoded("a"))
		publisher := s.publisher(s.queue("", oneShot))
		bounded := s.publisher(s.queue("", queue.Options{MaxQueued: 1}))
		consumer := s.consumer(s.queue("", oneShot))
		_, err := consumer.Next(s.Context(), 0)
		s.must(err)
		s.intercept(func(string, string, string) error { return fs.ErrPermission })
		for _, err := range []error{
			queue.PublishAll(s.Context(), publisher, piece("b")), queue.PublishAll(s.Context(), bounded, piece("b")), consumer.Ack(s.Context()),
		} {
			if !errors.Is(err, fs.ErrPermission) {
				s.Errorf("the error is %v", err)
			}
		}
	})
}

func TestADaemonWaitsForTheRightToReadItsReceipts(t *testing.T) {
	inFalseTime(t, remote.S3, func(s *server) {
		replies := s.consumer(s.queue("", daemon).Replies(token))
		s.put("/q/.receipts/"+token+"1.piece", s.encoded("receipt"))
		s.intercept(func(string, string, string) error { return fs.ErrPermission })
		s.idle(replies, time.Minute)
		s.wantLogged("permission denied")
		s.intercept(nil)
		s.want(s.drain(replies), "receipt")
	})
}

func TestUploadsRunInParallelUnlessTheLinkIsSlow(t *testing.T) {
	for took, want := range map[time.Duration]int64{100 * time.Millisecond: 16, 10 * time.Second: 1} {
		inFalseTime(t, remote.S3, func(s *server) {
			publisher := s.publisher(s.queue("", oneShot))
			var atOnce atomic.Int64
			s.intercept(func(string, string, string) error {
				atOnce.Add(1)
				defer atOnce.Add(-1)
				time.Sleep(took)
				return nil
			})
			for range 4 + 8 + 16 + 16 {
				s.must(publisher.Publish(s.Context(), piece("a"), func(error) {}))
			}
			synctest.Wait()
			if atOnce.Load() != want {
				s.Errorf("%d uploads of %s run at once, want %d", atOnce.Load(), took, want)
			}
		})
	}
}

func TestLeftoversAreSweptByTheStoresClock(t *testing.T) {
	inFalseTime(t, remote.SFTP, func(s *server) {
		s.skew = -365 * 24 * time.Hour
		s.put("/q/.receipts/"+token+"old.piece", "")
		s.put("/q/old.piece", s.encoded("old"))
		s.put("/q/old.tmp", "")
		s.skew += queue.ReplyLifetime
		s.put("/q/.piecewise-old.tmp", "")
		s.put("/q/.receipts/"+token+"new.piece", "")
		s.skew += 2 * time.Hour
		s.put("/q/.piecewise-new.tmp", "")
		s.consumer(s.queue("", oneShot))
		synctest.Wait()
		s.want(s.keys(".tmp"), "/q/.piecewise-new.tmp", "/q/old.tmp")
		s.want(s.keys(".piece"), "/q/.receipts/"+token+"new.piece", "/q/old.piece")
	})
}
