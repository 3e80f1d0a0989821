package folder

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/report/health"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
	"github.com/piecewise-mft/piecewise/message"
	"github.com/piecewise-mft/piecewise/queue"
)

var token = strings.Repeat("a", 32)

// problems follows what a driver reports.
type problems struct{ health.Set }

func (p *problems) options() queue.Options {
	return queue.Options{Logger: p.Watch(slog.New(slog.DiscardHandler))}
}

// are reports whether so many problems are open, each with the text.
func (p *problems) are(count int, text string) bool {
	open := p.List(health.Waiting)
	for _, problem := range open {
		if !strings.Contains(problem.Text, text) {
			return false
		}
	}
	return len(open) == count
}

func (p *problems) await(t *testing.T, count int, text string) {
	t.Helper()
	testtool.Eventually(t, "the problems are those of "+text, func() bool { return p.are(count, text) })
}

func (p *problems) expect(t *testing.T, count int, text string) {
	t.Helper()
	if !p.are(count, text) {
		t.Fatalf("the problems are %v, want %d with %q", p.List(health.Waiting), count, text)
	}
}

func publishTo(t *testing.T, q queue.Queue) queue.Publisher {
	t.Helper()
	p, err := q.Publisher(t.Context())
	must(t, err)
	t.Cleanup(func() { _ = p.Close() })
	return p
}

func consumeFrom(t *testing.T, q queue.Queue) queue.Consumer {
	t.Helper()
	c, err := q.Consumer(t.Context())
	must(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func onePiece() *message.Piece {
	return &message.Piece{TransferID: "id", PieceNumber: 1, TotalPieceCount: 1, TargetName: "f", Body: []byte("body")}
}

func TestVanishedFolderIsEachOwnersOwnProblem(t *testing.T) {
	path := filepath.Join(t.TempDir(), "queue")
	var open problems
	q := New(path, open.options())
	closing, staying := publishTo(t, q), publishTo(t, q)
	c, replies := consumeFrom(t, q), consumeFrom(t, q.Replies(token))

	must(t, os.Rename(path, path+".away"))
	must(t, closing.Publish(t.Context(), onePiece(), func(error) {}))
	must(t, staying.Publish(t.Context(), onePiece(), func(error) {}))
	expectIdle(t, c, 0, false)
	expectIdle(t, replies, 0, false)
	open.await(t, 4, "vanished")
	must(t, closing.Close())
	open.expect(t, 3, "vanished")

	must(t, os.Rename(path+".away", path))
	open.await(t, 2, "vanished")
	expectBody(t, c, "body")
	open.expect(t, 1, "vanished")
	must(t, replies.Close())
	open.expect(t, 0, "")
}

func TestStandbyIsAProblemUntilItTakesOverOrStops(t *testing.T) {
	path := t.TempDir()
	active := consume(t, path)
	var open problems
	options := open.options()
	options.Patient = true
	standBy := func(ctx context.Context) <-chan queue.Consumer {
		result := make(chan queue.Consumer, 1)
		go func() {
			c, _ := New(path, options).Consumer(ctx)
			result <- c
		}()
		return result
	}
	brief, cancel := context.WithCancel(t.Context())
	defer cancel()
	stopping, staying := standBy(brief), standBy(t.Context())
	open.await(t, 2, "standby")
	cancel()
	<-stopping
	open.expect(t, 1, "standby")
	must(t, active.Close())
	c := <-staying
	open.expect(t, 0, "")
	must(t, c.Close())
}

func TestFullFolderIsAProblemUntilThereIsRoom(t *testing.T) {
	path := t.TempDir()
	var open problems
	options := open.options()
	options.MaxQueued = 1
	p := publishTo(t, New(path, options))
	ended := make(chan error)
	go func() { ended <- queue.PublishAll(t.Context(), p, onePiece(), onePiece()) }()
	open.await(t, 1, "MaxQueued")
	c := consumeFrom(t, New(path, open.options()))
	expectBody(t, c, "body")
	open.expect(t, 1, "MaxQueued")
	must(t, c.Ack(t.Context()))
	must(t, <-ended)
	open.expect(t, 0, "")
}
