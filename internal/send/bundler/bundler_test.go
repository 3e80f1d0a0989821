package bundler

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/piecewise-mft/piecewise/internal/piece/bundle"
	"github.com/piecewise-mft/piecewise/message"
	"github.com/piecewise-mft/piecewise/queue"
)

// recorder notes the names in each piece that it is given, and answers at once.
type recorder struct {
	queue.Publisher
	refusal error

	mu       sync.Mutex
	sent     []string
	answered []string
}

func (r *recorder) Publish(_ context.Context, p *message.Piece, done func(error)) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	names := ""
	for _, item := range bundle.Open(p) {
		names += item.Piece.TargetName
	}
	r.sent = append(r.sent, names)
	done(r.refusal)
	return nil
}

func (r *recorder) Flush(context.Context) error { return nil }
func (r *recorder) Close() error                { return nil }

func (r *recorder) publish(t *testing.T, p queue.Publisher, name string, size int) {
	t.Helper()
	piece := message.Single(message.Piece{TransferID: name, TargetName: name}, make([]byte, size))
	done := func(err error) { r.answered = append(r.answered, fmt.Sprint(name, " ", err == nil)) }
	if err := p.Publish(t.Context(), piece, done); err != nil {
		t.Fatal(err)
	}
}

func (r *recorder) expect(t *testing.T, sent ...string) {
	t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Equal(r.sent, sent) {
		t.Errorf("sent %q, not %q", r.sent, sent)
	}
}

func TestSmallPiecesShareBundlesInTheirOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := new(recorder)
		p := New(r)
		defer p.Close()
		for i, size := range []int{1, 0, largestBundled + 1, largestBundled, largestBundled, largestBundled, largestBundled} {
			r.publish(t, p, fmt.Sprint(i), size)
		}
		if err := p.Flush(t.Context()); err != nil {
			t.Fatal(err)
		}
		r.expect(t, "01", "2", "345", "6")
		if len(r.answered) != 7 || !slices.IsSorted(r.answered) {
			t.Errorf("the answers were %q", r.answered)
		}
	})
}

func TestLonePieceGoesWithoutAFlush(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := new(recorder)
		p := New(r)
		defer p.Close()
		r.publish(t, p, "a", 1)
		r.expect(t)
		time.Sleep(longestWait)
		synctest.Wait()
		r.expect(t, "a")
	})
}

func TestEveryPieceHearsOfARefusalOrAClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &recorder{refusal: errors.New("too large")}
		p := New(r)
		r.publish(t, p, "a", 1)
		r.publish(t, p, "b", 1)
		flushErr := p.Flush(t.Context())
		r.publish(t, p, "c", 1)
		if err := errors.Join(flushErr, p.Close()); err != nil || !slices.Equal(r.answered, []string{"a false", "b false", "c false"}) {
			t.Errorf("the answers were %q: %v", r.answered, err)
		}
	})
}
