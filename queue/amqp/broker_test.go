package amqp_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/rabbitmq/amqp091-go"

	"github.com/piecewise-mft/piecewise/internal/testing/testbroker"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
	"github.com/piecewise-mft/piecewise/message"
	"github.com/piecewise-mft/piecewise/queue"
)

var plain queue.Options

func declare(t *testing.T, url string, arguments amqp091.Table) {
	t.Helper()
	_, err := testbroker.Channel(t, url).QueueDeclare(testbroker.QueueName(url), true, false, false, false, arguments)
	must(t, err)
}

func exists(t *testing.T, url, name string) bool {
	_, err := testbroker.Channel(t, url).QueueDeclarePassive(name, true, false, false, false, nil)
	return err == nil
}

func publishRaw(t *testing.T, url string, headers amqp091.Table, body string) {
	t.Helper()
	must(t, testbroker.Channel(t, url).Publish("", testbroker.QueueName(url), false, false,
		amqp091.Publishing{ContentType: "text/plain", ContentEncoding: "identity", Headers: headers, Body: []byte(body)}))
}

func TestNewQueueIsQuorumWithOneConsumerAndNoRealDeliveryLimit(t *testing.T) {
	t.Parallel()
	url := testbroker.Queue(t)
	publisher(t, url, plain)
	// The broker refuses a declaration that differs from the first.
	declare(t, url, amqp091.Table{"x-queue-type": "quorum", "x-single-active-consumer": true, "x-delivery-limit": 1000000})
}

func TestExistingQueueIsUsedAsItIsByOneReceiver(t *testing.T) {
	t.Parallel()
	url := testbroker.Queue(t)
	declare(t, url, amqp091.Table{"x-queue-type": "classic", "x-max-priority": 5})
	first := consumer(t, url, plain)
	send(t, publisher(t, url, plain), pieces("a", 10, 10))
	if _, err := open(t, url, plain).Consumer(t.Context()); !errors.Is(err, queue.ErrBusy) {
		t.Fatalf("a second consumer got %v", err)
	}
	receive(t, first, 10)
}

func TestCompetingConsumersShareThePieces(t *testing.T) {
	t.Parallel()
	url := testbroker.Queue(t) + "&single_active=false&prefetch=1"
	first, second := consumer(t, url, plain), consumer(t, url, plain)
	send(t, publisher(t, url, plain), pieces("a", 2, 10))
	if a, b := next(t, first).Piece.PieceNumber, next(t, second).Piece.PieceNumber; a+b != 3 {
		t.Fatalf("the consumers got pieces %d and %d", a, b)
	}
}

func TestReceiversThatStartTogetherDoNotShareOrSwap(t *testing.T) {
	t.Parallel()
	url := testbroker.Queue(t)
	p := publisher(t, url, plain)
	ctx, cancel := context.WithCancel(bounded(t))
	defer cancel()
	const receivers, count = 4, 600
	takers := make(chan int, 2*count)
	for receiver := range receivers {
		q := open(t, url, queue.Options{Patient: true})
		go func() {
			c, err := q.Consumer(ctx)
			if err != nil {
				return
			}
			defer c.Close()
			for _, err = c.Next(ctx, time.Hour); err == nil && c.Ack(ctx) == nil; _, err = c.Next(ctx, time.Hour) {
				takers <- receiver
			}
		}()
	}
	testtool.Eventually(t, "a receiver subscribes", func() bool {
		state, err := testbroker.Channel(t, url).QueueDeclarePassive(testbroker.QueueName(url), true, false, false, false, nil)
		return err == nil && state.Consumers > 0
	})
	send(t, p, pieces("a", count, 10))
	testtool.Eventually(t, "all pieces are taken", func() bool { return len(takers) >= count })
	for first := <-takers; len(takers) > 0; {
		if other := <-takers; other != first {
			t.Fatalf("receivers %d and %d both got pieces", first, other)
		}
	}
}

func TestShardsSplitByTransferID(t *testing.T) {
	t.Parallel()
	url := sharded(t, 3)
	p, want := publisher(t, url+"&shard=1", plain), map[uint64][]string{}
	for i := range 12 {
		id := fmt.Sprint("transfer", i)
		send(t, p, pieces(id, 2, 10))
		shard := xxhash.Sum64String(id) % 3
		want[shard] = append(want[shard], id+"/1", id+"/2")
	}
	for shard, names := range want {
		seen := receive(t, consumer(t, fmt.Sprint(url, "&shard=", shard), plain), len(names))
		if slices.ContainsFunc(names, func(name string) bool { return !seen[name] }) {
			t.Fatalf("shard %d held %v, want %v", shard, seen, names)
		}
	}
}

func TestMissingExchangeIsCreatedAndBound(t *testing.T) {
	t.Parallel()
	url := testbroker.Queue(t)
	name := testbroker.QueueName(url)
	declare(t, url, nil)
	send(t, publisher(t, url+"&routing_key=k&exchange="+name, plain), pieces("a", 2, 10))
	receive(t, consumer(t, url, plain), 2)
	must(t, testbroker.Channel(t, url).ExchangeDelete(name, false, false))
}

func TestUnroutablePiecesFailUntilTheQueueIsBound(t *testing.T) {
	t.Parallel()
	url := testbroker.Queue(t)
	name := testbroker.QueueName(url)
	declare(t, url, nil)
	p := publisher(t, url+"&exchange=amq.direct", plain)
	for _, err := range start(t, p, pieces("a", 20, 10))() {
		mustSay(t, err, `exchange "amq.direct"`, "to no queue")
	}
	must(t, testbroker.Channel(t, url).QueueBind(name, name, "amq.direct", false, nil))
	send(t, p, pieces("b", 2, 10))
	receive(t, consumer(t, url, plain), 2)
}

func TestDeletedQueueIsCreatedAgain(t *testing.T) {
	t.Parallel()
	url := testbroker.Queue(t)
	p, c := publisher(t, url, plain), consumer(t, url, plain)
	for range 2 {
		_, err := testbroker.Channel(t, url).QueueDelete(testbroker.QueueName(url), false, false, false)
		must(t, err)
		send(t, p, pieces("a", 5, 10))
		receive(t, c, 5)
	}
}

func TestPieceThatTheBrokerRefusesFailsAlone(t *testing.T) {
	t.Parallel()
	url := testbroker.Queue(t)
	wordy := pieces("wordy", 1, 10)
	wordy[0].Extra = map[string]any{"note": strings.Repeat("x", 200_000)}
	all := slices.Concat(pieces("before", 3, 10), pieces("large", 1, 17<<20), wordy, pieces("after", 3, 10))
	results := start(t, publisher(t, url, plain), all)()
	mustSay(t, results[3], "17825792", "16777216", "smaller Count")
	mustSay(t, results[4], "frame_max")
	must(t, errors.Join(slices.Delete(results, 3, 5)...))
	receive(t, consumer(t, url, plain), 6)
}

func TestFullQueueMakesThePublisherWait(t *testing.T) {
	t.Parallel()
	url := testbroker.Queue(t)
	declare(t, url, amqp091.Table{"x-queue-type": "classic", "x-max-length": 4, "x-overflow": "reject-publish"})
	var log journal
	finish := start(t, publisher(t, url, log.options()), pieces("a", 60, 1000))
	log.await(t, "it is full")
	receive(t, consumer(t, url, plain), 60)
	must(t, errors.Join(finish()...))
	log.await(t, "done waiting for the queue")
}

func TestForeignHeadersSurviveAPieceFile(t *testing.T) {
	t.Parallel()
	url := testbroker.Queue(t)
	c, noon := consumer(t, url, plain), time.Date(2026, 1, 31, 12, 0, 0, 0, time.UTC)
	publishRaw(t, url, amqp091.Table{
		"TransferId": []byte("a"), "PieceNumber": int8(1), "TotalPieceCount": uint16(1), "TargetName": "n",
		"byte": byte(200), "short": int16(-2), "int": int32(-3), "uint": uint32(1 << 31), "float": float32(0.5),
		"price": amqp091.Decimal{Scale: 2, Value: -1234}, "when": noon, "void": nil,
		"nested": amqp091.Table{"list": []any{true, amqp091.Table{}}},
	}, "body")
	piece := next(t, c).Piece
	want := map[string]any{
		"byte": int64(200), "short": int64(-2), "int": int64(-3), "uint": int64(1 << 31), "float": float32(0.5),
		"price": "-1234e-2", "when": noon, "void": nil, "nested": map[string]any{"list": []any{true, map[string]any{}}},
	}
	if !reflect.DeepEqual(piece.Extra, want) {
		t.Fatalf("got %#v", piece.Extra)
	}
	file, err := piece.MarshalBinary()
	must(t, err)
	var replayed message.Piece
	must(t, errors.Join(replayed.UnmarshalBinary(file), replayed.Validate()))
	if len(replayed.Extra) != len(want) {
		t.Fatalf("the piece file holds %#v", replayed.Extra)
	}
}

func TestCCHeaderReachesNoOtherQueue(t *testing.T) {
	t.Parallel()
	url, otherURL := testbroker.Queue(t), testbroker.Queue(t)
	other, all := consumer(t, otherURL, plain), pieces("a", 1, 10)
	all[0].Extra = map[string]any{"CC": []any{testbroker.QueueName(otherURL)}}
	send(t, publisher(t, url, plain), all)
	receive(t, other, 0)
}

func TestUnreadableHeadersStopNoOtherPiece(t *testing.T) {
	t.Parallel()
	url := testbroker.Queue(t)
	c, deep := consumer(t, url, plain), amqp091.Table{}
	for range 100 {
		deep = amqp091.Table{"in": deep}
	}
	publishRaw(t, url, deep, "its body")
	delivery := next(t, c)
	mustSay(t, delivery.Err, "nest deeper")
	if raw, err := io.ReadAll(delivery.Raw); err != nil || !strings.HasSuffix(string(raw), "its body") {
		t.Fatalf("Raw gave %q and %v", raw, err)
	}
	send(t, publisher(t, url, plain), pieces("a", 2, 10))
	receive(t, c, 2)
}

func TestPrefetchFollowsThePieceSize(t *testing.T) {
	t.Parallel()
	url := testbroker.Queue(t)
	p := publisher(t, url, plain)
	send(t, p, slices.Concat(pieces("small", 1500, 10), pieces("large", 120, 1<<20)))
	c, batch := consumer(t, url, plain), 0
	longest, last := map[string]int{}, map[string]int{}
	for range 1620 {
		delivery := next(t, c)
		if batch++; delivery.AckNow {
			id := delivery.Piece.TransferID
			longest[id], last[id], batch = max(longest[id], batch), batch, 0
			must(t, c.Ack(t.Context()))
		}
	}
	if longest["small"] < 100 || last["large"] > 32 {
		t.Fatalf("the longest batches were %v and the last %v", longest, last)
	}
}

func TestLargePiecesThatFillTheInboxDoNotBlockRequests(t *testing.T) {
	t.Parallel()
	url := testbroker.Queue(t) + "&queue_type=classic"
	send(t, publisher(t, url, plain), pieces("a", 10, 8<<20))
	must(t, open(t, url, plain).Peek(bounded(t), func(queue.Delivery) bool { return false }))
	must(t, consumer(t, url, plain).Close())
	receive(t, consumer(t, url, plain), 10)
}

func TestPeekCreatesNothingAndYieldsToAReceiver(t *testing.T) {
	t.Parallel()
	url := testbroker.Queue(t)
	q, visit := open(t, url, plain), func(queue.Delivery) bool { return true }
	if err := q.Peek(t.Context(), visit); !errors.Is(err, fs.ErrNotExist) || exists(t, url, testbroker.QueueName(url)) {
		t.Fatalf("peeking at a missing queue gave %v", err)
	}
	consumer(t, url, plain)
	if err := q.Peek(t.Context(), visit); !errors.Is(err, queue.ErrBusy) {
		t.Fatalf("peeking past a receiver gave %v", err)
	}
}

func TestReplyQueueExpiresAndCanBeDiscarded(t *testing.T) {
	t.Parallel()
	url, token := testbroker.Queue(t), strings.Repeat("c", 32)
	name := testbroker.QueueName(url) + ".receipts." + token
	c, err := open(t, url+"&shards=2", plain).Replies(token).Consumer(t.Context())
	must(t, err)
	_, err = testbroker.Channel(t, url).QueueDeclare(name, true, false, false, false, amqp091.Table{
		"x-queue-type": "quorum", "x-delivery-limit": 1000000,
		"x-expires": queue.ReplyLifetime.Milliseconds(), "x-message-ttl": queue.ReplyLifetime.Milliseconds(),
	})
	must(t, err)
	must(t, errors.Join(c.(queue.Discarder).Discard(t.Context()), c.Close()))
	if exists(t, url, name) {
		t.Fatal("the reply queue is still there")
	}
}

func TestRefusalsEndEvenAPatientFirstConnection(t *testing.T) {
	t.Parallel()
	url := testbroker.Queue(t)
	for want, wrong := range map[string]string{
		"check the user name and password": strings.Replace(url, "@", "hunter2@", 1),
		"vhost absent not found":           strings.Replace(url, "/?", "/absent?", 1),
		"reserved prefix":                  strings.Replace(url, "queue=", "queue=amq.", 1),
		"does not speak TLS":               strings.Replace(url, "amqp:", "amqps:", 1),
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			_, err := open(t, wrong, queue.Options{Patient: true}).Publisher(bounded(t))
			if mustSay(t, err, want); strings.Contains(err.Error(), "hunter2") {
				t.Fatalf("the password shows in %v", err)
			}
		})
	}
}

func TestPasswordFromAFileOrTheEnvironment(t *testing.T) {
	url := testbroker.Queue(t)
	uri, err := amqp091.ParseURI(url)
	must(t, err)
	url = strings.Replace(url, ":"+uri.Password+"@", "@", 1)
	file := filepath.Join(t.TempDir(), "password")
	testtool.WriteFile(t, file, "\ufeff"+uri.Password+"\r\n")
	t.Setenv("PIECEWISE_AMQP_PASSWORD", "wrong")
	publisher(t, url+"&password_file="+file, plain)
	t.Setenv("PIECEWISE_AMQP_PASSWORD", uri.Password)
	publisher(t, url, plain)
}

func TestEndsWithOtherSettingsMayCreateTheQueueAtOnce(t *testing.T) {
	t.Parallel()
	url := testbroker.Queue(t)
	for _, parameters := range []string{"", "&single_active=false", "&queue_type=classic"} {
		t.Run(parameters, func(t *testing.T) {
			t.Parallel()
			send(t, publisher(t, url+parameters, plain), pieces("a", 1, 10))
		})
	}
}
