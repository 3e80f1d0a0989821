package protect_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/piecewise-mft/piecewise/internal/piece/pack"
	"github.com/piecewise-mft/piecewise/internal/piece/parity"
	"github.com/piecewise-mft/piecewise/internal/send/protect"
	"github.com/piecewise-mft/piecewise/internal/testing/testparity"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
	"github.com/piecewise-mft/piecewise/message"
	"github.com/piecewise-mft/piecewise/queue"
	"github.com/piecewise-mft/piecewise/seal"
)

type rig struct {
	*testing.T
	options   protect.Options
	queue     testparity.Collector
	publisher *protect.Publisher
	confirmed atomic.Int64
}

func run(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, options: testparity.Options(t, 10, pack.Keys{})}
		r.open(&r.queue)
		defer func() { r.must(r.publisher.Close()) }()
		test(r)
	})
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// open ends the last attempt, and begins the next.
func (r *rig) open(next queue.Publisher) {
	if r.publisher != nil {
		r.must(r.publisher.Close())
	}
	var err error
	r.publisher, err = protect.New(next, r.options)
	r.must(err)
}

func (r *rig) publish(permissions ...string) {
	for i, mode := range permissions {
		piece := message.Single(message.Piece{TransferID: fmt.Sprint(i), TargetName: "file", Permissions: mode}, make([]byte, 1000))
		r.must(r.publisher.Publish(r.Context(), piece, func(error) { r.confirmed.Add(1) }))
	}
}

// flush returns the parity pieces in the queue.
func (r *rig) flush() []*message.Piece {
	r.must(r.publisher.Flush(r.Context()))
	if protect.IsPending(r.options.Path) || testtool.Exists(r.options.Path+".spool") {
		r.Error("the group's files are still there")
	}
	return slices.DeleteFunc(slices.Clone(r.queue.Pieces), func(p *message.Piece) bool { return p.TargetName != message.ParityName })
}

func TestResumedSenderGoesOnWithItsGroup(t *testing.T) {
	run(t, func(r *rig) {
		r.publish("0644", "0640")
		r.open(&r.queue)
		r.publish("0644")
		first := r.flush()[0]
		shape, err := parity.ShapeOf(first)
		if err != nil || !slices.Equal(shape.Counts, []int{2, 1}) || first.Permissions != "0640" || r.confirmed.Load() != 3 {
			t.Errorf("the parity has %v and the mode %s, after %d confirms: %v", shape, first.Permissions, r.confirmed.Load(), err)
		}
	})
}

func TestConfirmWaitsForTheSpoolButNotForTheParity(t *testing.T) {
	run(t, func(r *rig) {
		r.publish("0644")
		if r.confirmed.Load() != 0 || r.publisher.IsDue(true) {
			t.Error("the piece is confirmed, or its group due, at once")
		}
		time.Sleep(time.Second)
		synctest.Wait()
		if r.confirmed.Load() != 1 || !r.publisher.IsDue(true) || r.publisher.IsDue(false) {
			t.Error("after a second the piece is not confirmed, or its group is not due for just an idle sender")
		}
	})
}

func TestStreamOutlastsACheckpoint(t *testing.T) {
	run(t, func(r *rig) {
		r.options.IsResumable = false
		r.open(&r.queue)
		r.publish("0644")
		time.Sleep(time.Second)
		r.publish("0644")
		if count := len(r.flush()); count != 1 || r.confirmed.Load() != 2 {
			t.Errorf("%d parity pieces, after %d confirms", count, r.confirmed.Load())
		}
		r.publish("0644") // and it is closed with a group open
	})
}

func TestStoredGroupOfTheFirstVersionIsFinished(t *testing.T) {
	run(t, func(r *rig) {
		for _, suffix := range []string{".json", ".spool"} {
			testtool.WriteFile(t, r.options.Path+suffix, testtool.ReadFile(t, "testdata/v1"+suffix))
		}
		r.options.Percent = 0
		r.open(&r.queue)
		r.publish("0644")
		shape, err := parity.ShapeOf(r.flush()[0])
		if err != nil || shape.Members() != 2 || len(r.queue.Pieces) != 2 {
			t.Errorf("the queue has %d pieces, and the parity %v: %v", len(r.queue.Pieces), shape, err)
		}
	})
}

func TestGroupOfALaterVersionIsRefused(t *testing.T) {
	options := testparity.Options(t, 10, pack.Keys{})
	testtool.WriteFile(t, options.Path+".json", `{"version":2,"counts":[1]}`)
	if _, err := protect.New(new(testparity.Collector), options); err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Errorf("got %v", err)
	}
}

func TestGroupIsDroppedIfItsKeysOrItsSpoolHaveChanged(t *testing.T) {
	changes := map[string]func(*rig){
		"keys": func(r *rig) {
			keys, err := pack.LoadKeys([]seal.Key{seal.NewKey()})
			r.must(err)
			r.options.Keys = keys
		},
		"spool": func(r *rig) { r.must(os.Truncate(r.options.Path+".spool", 1500)) },
	}
	for name, change := range changes {
		run(t, func(r *rig) {
			r.publish("0644", "0644")
			change(r)
			r.open(&r.queue)
			r.flush()
			if len(r.queue.Pieces) != 2 {
				t.Errorf("%s: the queue has %d pieces", name, len(r.queue.Pieces))
			}
		})
	}
}

type parityRefuser struct{ *testparity.Collector }

func (p parityRefuser) Publish(ctx context.Context, piece *message.Piece, done func(error)) error {
	if piece.TargetName != message.ParityName {
		return p.Collector.Publish(ctx, piece, done)
	}
	done(errors.New("too large"))
	return nil
}

func TestRefusedParityIsReported(t *testing.T) {
	run(t, func(r *rig) {
		var reasons []error
		r.options.OnRefused = func(err error) { reasons = append(reasons, err) }
		r.open(parityRefuser{&r.queue})
		r.publish("0644")
		if r.flush(); len(reasons) != 1 {
			t.Errorf("it has reported %v", reasons)
		}
	})
}

func TestParityKeepsToTheRate(t *testing.T) {
	run(t, func(r *rig) {
		r.options.Rates.Usual = 100
		r.open(&r.queue)
		r.publish("0644")
		began := time.Now()
		size := len(r.flush()[0].Body)
		if took := time.Since(began); took < time.Duration(size)*time.Second/101 {
			t.Errorf("%d bytes took %v", size, took)
		}
	})
}
