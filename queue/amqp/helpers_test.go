package amqp_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/piecewise-mft/piecewise/internal/report/health"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
	"github.com/piecewise-mft/piecewise/message"
	"github.com/piecewise-mft/piecewise/queue"
	"github.com/piecewise-mft/piecewise/queue/amqp"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func mustSay(t testing.TB, err error, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if err == nil || !strings.Contains(err.Error(), text) {
			t.Fatalf("got %v, want an error with %q", err, text)
		}
	}
}

func bounded(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), testtool.Patience)
	t.Cleanup(cancel)
	return ctx
}

func open(t testing.TB, url string, options queue.Options) queue.Queue {
	t.Helper()
	q, err := amqp.New(url, options)
	must(t, err)
	return q
}

func publisher(t testing.TB, url string, options queue.Options) queue.Publisher {
	t.Helper()
	p, err := open(t, url, options).Publisher(bounded(t))
	must(t, err)
	t.Cleanup(func() { must(t, p.Close()) })
	return p
}

func consumer(t testing.TB, url string, options queue.Options) queue.Consumer {
	t.Helper()
	c, err := open(t, url, options).Consumer(bounded(t))
	must(t, err)
	t.Cleanup(func() { must(t, c.Close()) })
	return c
}

func pieces(id string, count, size int) []*message.Piece {
	body := testtool.RandomBytes(1, size)
	all := make([]*message.Piece, count)
	for i := range all {
		all[i] = &message.Piece{
			TransferID: id, PieceNumber: int64(i + 1), TotalPieceCount: int64(count), TargetName: id,
			PieceHash: message.HashBody(body), Body: body,
		}
	}
	return all
}

// start publishes, and returns what waits for each piece's result.
func start(t testing.TB, p queue.Publisher, all []*message.Piece) (finish func() []error) {
	t.Helper()
	ctx, results := bounded(t), make([]error, len(all))
	for i, piece := range all {
		must(t, p.Publish(ctx, piece, func(err error) { results[i] = err }))
	}
	return func() []error {
		t.Helper()
		must(t, p.Flush(ctx))
		return results
	}
}

func send(t testing.TB, p queue.Publisher, all []*message.Piece) {
	t.Helper()
	must(t, errors.Join(start(t, p, all)()...))
}

func next(t testing.TB, c queue.Consumer) queue.Delivery {
	t.Helper()
	delivery, err := c.Next(t.Context(), testtool.Patience)
	must(t, err)
	return delivery
}

// receive takes valid pieces until count different ones are acknowledged and the queue is drained.
func receive(t testing.TB, c queue.Consumer, count int) map[string]bool {
	t.Helper()
	ctx, seen := bounded(t), map[string]bool{}
	for drained := false; !drained || len(seen) < count; {
		delivery, err := c.Next(ctx, 50*time.Millisecond)
		if errors.Is(err, queue.ErrIdle) {
			must(t, c.Ack(ctx))
			drained, err = c.Drained(ctx)
			must(t, err)
			continue
		}
		must(t, errors.Join(err, delivery.Err))
		must(t, delivery.Piece.Validate())
		seen[fmt.Sprint(delivery.Piece.TransferID, "/", delivery.Piece.PieceNumber)], drained = true, false
		if delivery.AckNow {
			must(t, c.Ack(ctx))
		}
	}
	if len(seen) != count {
		t.Fatalf("got %d different pieces, want %d", len(seen), count)
	}
	return seen
}

// journal collects what a driver logs, and the problems that this opens.
type journal struct {
	mu   sync.Mutex
	text strings.Builder
	open health.Set
}

func (j *journal) options() queue.Options {
	return queue.Options{Logger: j.open.Watch(slog.New(slog.NewTextHandler(j, nil)))}
}

func (j *journal) problems() []health.Problem { return j.open.List(health.Waiting) }

func (j *journal) hasProblem(text string) bool {
	return slices.ContainsFunc(j.problems(), func(p health.Problem) bool { return strings.Contains(p.Text, text) })
}

func (j *journal) expectProblems(t testing.TB, count int) {
	t.Helper()
	if open := j.problems(); len(open) != count {
		t.Fatalf("the problems are %v, want %d", open, count)
	}
}

func (j *journal) Write(line []byte) (int, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.text.Write(line)
}

func (j *journal) String() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.text.String()
}

func (j *journal) await(t testing.TB, text string) {
	t.Helper()
	testtool.Eventually(t, "the log says "+text, func() bool { return strings.Contains(j.String(), text) })
}
