package folder

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
	"github.com/piecewise-mft/piecewise/message"
	"github.com/piecewise-mft/piecewise/queue"
	"github.com/piecewise-mft/piecewise/queue/queuetest"
)

func TestConformance(t *testing.T) {
	queuetest.Run(t, func(t *testing.T) func(queue.Options) queue.Queue {
		path := filepath.Join(t.TempDir(), "queue")
		return func(options queue.Options) queue.Queue { return New(path, options) }
	})
}

func stored(body string) []byte {
	p := message.Piece{TransferID: "id", PieceNumber: 1, TotalPieceCount: 1, TargetName: "f", PieceHash: message.HashBody([]byte(body)), Body: []byte(body)}
	encoded, _ := p.MarshalBinary()
	return encoded
}

func consume(t *testing.T, path string) queue.Consumer {
	return consumeFrom(t, New(path, queue.Options{}))
}

func expectIdle(t *testing.T, c queue.Consumer, wait time.Duration, wantDrained bool) {
	t.Helper()
	delivery, err := c.Next(t.Context(), wait)
	if drained, _ := c.Drained(t.Context()); !errors.Is(err, queue.ErrIdle) || drained != wantDrained {
		t.Fatalf("got %+v, %v; drained: %v", delivery, err, drained)
	}
}

func expectBody(t *testing.T, c queue.Consumer, want string) {
	t.Helper()
	if delivery, err := c.Next(t.Context(), time.Minute); err != nil || delivery.Piece == nil || string(delivery.Piece.Body) != want {
		t.Fatalf("got %+v, %v", delivery.Err, err)
	}
}

func setGrace(t *testing.T, grace time.Duration) {
	usual := arrivalGrace
	arrivalGrace = grace
	t.Cleanup(func() { arrivalGrace = usual })
}

func TestACopyUnderWayIsWaitedFor(t *testing.T) {
	setGrace(t, time.Hour)
	body := strings.Repeat("x", 100)
	whole := stored(body)
	sizedFirst := append(bytes.Clone(whole[:len(whole)-50]), make([]byte, 50)...)
	for _, sofar := range [][]byte{nil, whole[:10], whole[:len(whole)-1], sizedFirst, make([]byte, len(whole))} {
		path := t.TempDir()
		c := consume(t, path)
		testtool.WriteFile(t, filepath.Join(path, "a.piece"), sofar)
		testtool.WriteFile(t, filepath.Join(path, "b.piece"), stored("behind it"))
		expectBody(t, c, "behind it")
		expectIdle(t, c, 0, false)
		testtool.WriteFile(t, filepath.Join(path, "a.piece"), whole)
		expectBody(t, c, body)
	}
}

func TestAPieceThatStaysCutShortIsDeliveredAsItIs(t *testing.T) {
	setGrace(t, 10*time.Millisecond)
	path := t.TempDir()
	testtool.WriteFile(t, filepath.Join(path, "a.piece"), stored("body")[:20])
	delivery, err := consume(t, path).Next(t.Context(), time.Minute)
	if err != nil || !errors.Is(delivery.Err, message.ErrTruncated) {
		t.Fatalf("got %+v, %v", delivery, err)
	}
	if raw, _ := io.ReadAll(delivery.Raw); !bytes.Equal(raw, stored("body")[:20]) {
		t.Errorf("its bytes are %q", raw)
	}
}

func TestWhatCannotBeReadIsReportedOnceAndLeft(t *testing.T) {
	path := t.TempDir()
	err := errors.Join(syscall.Mkfifo(filepath.Join(path, "a.piece"), 0o600), os.Mkdir(filepath.Join(path, "b.piece"), 0o700),
		os.Symlink(os.Args[0], filepath.Join(path, "c.piece")))
	if err != nil {
		t.Fatal(err)
	}
	c := consume(t, path)
	for range 3 {
		if delivery, err := c.Next(t.Context(), 0); err != nil || delivery.Err == nil || delivery.Raw != nil {
			t.Fatalf("got %+v, %v", delivery, err)
		}
	}
	err = c.Ack(t.Context())
	expectIdle(t, c, 2*lookAgainAfter+pollEvery, true)
	if left, _ := filepath.Glob(filepath.Join(path, "*.piece")); err != nil || len(left) != 3 {
		t.Errorf("left %v: %v", left, err)
	}
}

func TestAckSparesANewPieceUnderAnOldName(t *testing.T) {
	path := t.TempDir()
	c := consume(t, path)
	testtool.WriteFile(t, filepath.Join(path, "a.piece"), stored("first"))
	expectBody(t, c, "first")
	testtool.WriteFile(t, filepath.Join(path, "a.piece"), stored("the second"))
	if err := c.Ack(t.Context()); err != nil {
		t.Fatal(err)
	}
	expectBody(t, c, "the second")
}

func TestOldReceiptsAndLitterAreSwept(t *testing.T) {
	path := t.TempDir()
	ages := map[string]time.Duration{
		".receipts/old.piece": queue.ReplyLifetime + time.Hour, ".piecewise-old.tmp": 2 * time.Hour,
		".receipts/new.piece": time.Hour, ".piecewise-new.tmp": 0, "new-to-nobody.txt": 2 * queue.ReplyLifetime,
	}
	for name, age := range ages {
		testtool.WriteFile(t, filepath.Join(path, name), "")
		if err := os.Chtimes(filepath.Join(path, name), time.Time{}, time.Now().Add(-age)); err != nil {
			t.Fatal(err)
		}
	}
	expectIdle(t, consume(t, path), 0, true)
	for name := range ages {
		if testtool.Exists(filepath.Join(path, name)) == strings.Contains(name, "old") {
			t.Errorf("wrong about %s", name)
		}
	}
}

func Example() {
	ctx := context.Background()
	path, err := os.MkdirTemp("", "queue")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(path)
	q := New(path, queue.Options{})

	publisher, err := q.Publisher(ctx)
	if err != nil {
		log.Fatal(err)
	}
	defer publisher.Close()
	piece := &message.Piece{TransferID: "1", PieceNumber: 1, TotalPieceCount: 1, TargetName: "hello.txt", Body: []byte("hello")}
	if err := queue.PublishAll(ctx, publisher, piece); err != nil {
		log.Fatal(err)
	}

	consumer, err := q.Consumer(ctx)
	if err != nil {
		log.Fatal(err)
	}
	defer consumer.Close()
	delivery, err := consumer.Next(ctx, time.Second)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(delivery.Piece.TargetName, string(delivery.Piece.Body), consumer.Ack(ctx))
	// Output: hello.txt hello <nil>
}

func TestLargePiecesAfterSmallOnesArriveWhole(t *testing.T) {
	path := t.TempDir()
	var bodies []string
	for i := range 5 * readAheadSmall {
		size := i
		if after := i - 4*readAheadSmall; after >= 0 {
			size = smallPiece - 300 + 10*after // on both sides of the limit
		}
		bodies = append(bodies, string(testtool.RandomBytes(byte(i), size)))
		testtool.WriteFile(t, filepath.Join(path, fmt.Sprintf("%03d.piece", i)), stored(bodies[i]))
	}
	c := consume(t, path)
	for _, body := range bodies {
		expectBody(t, c, body)
	}
	expectIdle(t, c, 0, true)
}

func TestWhatWasAcknowledgedWithMoreToReadIsGoneAfterClose(t *testing.T) {
	path := t.TempDir()
	for i := range 500 {
		testtool.WriteFile(t, filepath.Join(path, fmt.Sprintf("%03d.piece", i)), stored("body"))
	}
	c := consume(t, path)
	for range 499 {
		expectBody(t, c, "body")
	}
	if err := errors.Join(c.Ack(t.Context()), c.Close()); err != nil {
		t.Fatal(err)
	}
	if left, _ := filepath.Glob(filepath.Join(path, "*.piece")); len(left) != 1 || filepath.Base(left[0]) != "499.piece" {
		t.Fatalf("left: %v", left)
	}
}

func TestConsumerOfRepliesMakesTheirFolder(t *testing.T) {
	path := t.TempDir()
	q := New(path, queue.Options{})
	publishTo(t, q)
	consumeFrom(t, q.Replies(token))
	if !testtool.Exists(filepath.Join(path, repliesFolder)) {
		t.Fatal("the folder is left for the receiver to make")
	}
}
