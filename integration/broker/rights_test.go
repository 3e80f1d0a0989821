package broker_test

import (
	"errors"
	"io/fs"
	"strings"
	"testing"
	"time"

	"github.com/piecewise-mft/piecewise/internal/testing/testbroker"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
	"github.com/piecewise-mft/piecewise/message"
	"github.com/piecewise-mft/piecewise/queue"
	"github.com/piecewise-mft/piecewise/queue/amqp"
)

// The rights of the manual's table, for any queue that testbroker names.
const (
	theQueue     = `^test-\w+$`
	receipts     = `^test-\w+\.receipts\.`
	waiting      = `^test-\w+\.waiting$`
	theExchanges = `^amq\.(default|direct)$`
)

var (
	plainSender       = testbroker.Account{Name: "plain-sender", Write: theExchanges}
	plainReceiver     = testbroker.Account{Name: "plain-receiver", Read: theQueue}
	answeredSender    = testbroker.Account{Name: "answered-sender", Configure: receipts, Write: theExchanges, Read: receipts}
	answeringReceiver = testbroker.Account{Name: "answering-receiver", Configure: receipts, Write: theExchanges, Read: theQueue}
	deferringReceiver = testbroker.Account{Name: "deferring-receiver", Configure: waiting, Write: theExchanges, Read: theQueue + "|" + waiting}
	// These lack one right each to defer.
	unreadingReceiver = testbroker.Account{Name: "unreading-receiver", Configure: waiting, Write: theExchanges, Read: theQueue}
	unwritingReceiver = testbroker.Account{Name: "unwriting-receiver", Configure: waiting + "|" + receipts, Read: theQueue + "|" + waiting}
)

// limited is a site with a queue that the broker's administrator has made.
type limited struct {
	site
	broker   *testbroker.Broker
	rule     testbroker.PassiveRule
	adminURL string
}

func (l limited) url(account testbroker.Account) string {
	return l.broker.URLOf(l, account, l.rule) + "?queue=" + testbroker.QueueName(l.adminURL)
}

func (l limited) open(url string) queue.Queue {
	q, err := amqp.New(url, queue.Options{})
	l.must(err)
	return q
}

func (l limited) publish(q queue.Queue) error {
	publisher, err := q.Publisher(l.Context())
	if err != nil {
		return err
	}
	defer publisher.Close()
	return queue.PublishAll(l.Context(), publisher, &message.Piece{TransferID: "a", PieceNumber: 1, TargetName: "a"})
}

func (l limited) consume(account testbroker.Account) queue.Consumer {
	consumer, err := l.open(l.url(account)).Consumer(l.Context())
	l.must(err)
	l.Cleanup(func() { l.must(consumer.Close()) })
	return consumer
}

func (l limited) next(consumer queue.Consumer) queue.Delivery {
	delivery, err := consumer.Next(l.Context(), testtool.Patience)
	l.must(err)
	return delivery
}

func (l limited) expectRefusal(err error, rights string) {
	l.Helper()
	if !errors.Is(err, fs.ErrPermission) || !strings.Contains(err.Error(), "the account needs "+rights) {
		l.Fatalf("got %v, want an error that asks for %s", err, rights)
	}
}

func TestAccountsWithTheDocumentedRights(t *testing.T) {
	t.Parallel()
	broker := testbroker.New(t, testbroker.Options{})
	for _, account := range []testbroker.Account{
		plainSender, plainReceiver, answeredSender, answeringReceiver, deferringReceiver, unreadingReceiver, unwritingReceiver,
	} {
		broker.Add(t, account)
	}
	for _, rule := range []testbroker.PassiveRule{testbroker.NoRight, testbroker.ConfigureRight, testbroker.AnyRight} {
		for name, check := range map[string]func(limited){
			"Transfer": checkTransfer, "Receipts": checkReceipts, "MissingQueue": checkMissingQueue, "MaxQueued": checkMaxQueued,
			"Deferring": checkDeferring, "NoRightToDefer": checkNoRightToDefer, "NoRightToReplies": checkNoRightToReplies,
		} {
			t.Run(string(rule)+"/"+name, func(t *testing.T) {
				t.Parallel()
				l := limited{newSite(t), broker, rule, testbroker.QueueAt(broker.URL())}
				creator, err := l.open(l.adminURL + "&exchange=amq.direct").Publisher(t.Context())
				l.must(err)
				l.must(creator.Close())
				check(l)
			})
		}
	}
}

func checkTransfer(l limited) {
	for name, parameters := range map[string]string{"direct": "", "routed": "&exchange=amq.direct"} {
		l.source(name, 3<<20)
		l.send(name, l.url(plainSender)+parameters, "--count", "16KiB").Expect(0)
		l.receive(l.url(plainReceiver)+parameters, "--once").Expect(0)
		testtool.Same(l, l.path(name), l.path("out/"+name))
	}
}

func checkReceipts(l limited) {
	to, from := l.url(answeredSender), l.url(answeringReceiver)
	l.source("later", 100)
	l.send("later", to, "--after", "delete").Expect(0)
	l.receive(from, "--once").Expect(0)
	l.send("later", to, "--after", "delete").Expect(0)

	l.source("awaited", 100)
	l.receive(from)
	l.send("awaited", to, "--after", "delete", "--wait").Expect(0)
	for _, name := range []string{"later", "awaited"} {
		if testtool.Exists(l.path(name)) || !testtool.Exists(l.path("out/"+name)) {
			l.Fatalf("%s has not moved", name)
		}
	}
}

func checkMissingQueue(l limited) {
	l.source("file", 100)
	l.send("file", l.url(plainSender)+"missing").Expect(1).Says("configure on what it is to create")
	l.send("file", l.url(plainSender)+"&exchange=missing").Expect(1).Says("the account needs write on the exchange \"missing\"")
}

func checkMaxQueued(l limited) {
	l.source("file", 100)
	sender := l.send("file", l.url(plainSender), "--max-queued", "1MiB")
	if l.rule == testbroker.NoRight {
		sender.Expect(0)
	} else {
		sender.Expect(1).Says("--max-queued", "any right on the queue")
	}
}

func checkDeferring(l limited) {
	l.must(l.publish(l.open(l.adminURL)))
	consumer := l.consume(deferringReceiver)
	l.must(consumer.(queue.Deferrer).Defer(l.Context(), l.next(consumer)))
	l.must(consumer.Ack(l.Context()))
	l.must(consumer.Close())

	// An account that cannot take the deferred piece is not held up by it.
	l.receive(l.url(plainReceiver), "--once").Expect(0)

	consumer = l.consume(deferringReceiver)
	l.must(consumer.(queue.Deferrer).Recall(l.Context()))
	l.next(consumer)
}

func checkNoRightToDefer(l limited) {
	l.must(l.publish(l.open(l.adminURL)))
	name := testbroker.QueueName(l.adminURL) + ".waiting"
	for _, account := range []testbroker.Account{plainReceiver, answeringReceiver, unreadingReceiver, unwritingReceiver} {
		if l.watch(l.adminURL+".waiting")().Name != "" {
			l.Fatal("a queue was made that its maker cannot read")
		}
		consumer := l.consume(account)
		l.must(consumer.(queue.Deferrer).Recall(l.Context()))
		err := consumer.(queue.Deferrer).Defer(l.Context(), l.next(consumer))
		l.expectRefusal(err, `configure and read on the queue "`+name+`", and write on the exchange "amq.default"`)
		if _, err := consumer.Next(l.Context(), 10*time.Millisecond); !errors.Is(err, queue.ErrIdle) {
			l.Fatalf("after the refusal Next gave %v", err)
		}
		l.must(consumer.Close())
	}
}

func checkNoRightToReplies(l limited) {
	token := strings.Repeat("a", 32)
	theirs := `the queue "` + testbroker.QueueName(l.adminURL) + ".receipts." + token + `"`
	replies := func(account testbroker.Account) queue.Queue { return l.open(l.url(account)).Replies(token) }
	for _, account := range []testbroker.Account{plainSender, unwritingReceiver} {
		l.expectRefusal(l.publish(replies(account)), "configure on "+theirs+`, and write on the exchange "amq.default"`)
		_, err := replies(account).Consumer(l.Context())
		l.expectRefusal(err, "configure and read on "+theirs)
	}
	l.must(l.publish(replies(answeringReceiver)))
	l.expectRefusal(replies(plainSender).Peek(l.Context(), func(queue.Delivery) bool { return true }), "read on "+theirs)
}
