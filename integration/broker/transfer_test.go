package broker_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/piecewise-mft/piecewise/internal/testing/testbroker"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

func TestLargeFile(t *testing.T) {
	s, url := parallelSite(t)
	s.source("large", rounds(70<<20, 1<<30)+1)
	s.send("large", url).Expect(0)
	s.receive(url, "--once").Expect(0)
	s.landed("large")
	s.awaitReady(url, 0)
}

func TestGoSourceTree(t *testing.T) {
	s, url := parallelSite(t)
	root, err := exec.Command("go", "env", "GOROOT").Output()
	s.must(err)
	tree := filepath.Join(strings.TrimSpace(string(root)), "src")
	if !testtool.Soak() {
		tree = filepath.Join(tree, "net")
	}
	s.send(tree, url, "--target-name", "tree").Expect(0)
	s.receive(url, "--once").Expect(0)
	testtool.Same(t, tree, s.path("out/tree"))
}

func TestOddNamesAndEmptyThings(t *testing.T) {
	s, url := parallelSite(t)
	for i, name := range []string{"empty", "caf\xe9", "caf\xe8", "é 😀", strings.Repeat("long", 60) + "/" + strings.Repeat("name", 60)} {
		s.source("tree/"+name, i)
	}
	s.must(os.Mkdir(s.path("tree/hollow"), 0o777))
	s.send("tree", url).Expect(0)
	s.receive(url, "--once").Expect(0)
	s.landed("tree")
}

func TestCutsAsAPlainClientSeesThem(t *testing.T) {
	t.Parallel()
	for flags, pieces := range map[string][]string{
		"--count 4":                                    {"1234", "5678"},
		"--unit records --count 2":                     {"a\nb\n", "c"},
		`--record-separator \r\n --count 1`:            {"a\nb\r\n", "c\r\n"},
		"--record-length 2 --count 1":                  {"né", "42", "😀"},
		"--record-length 2 --count 1 --binary":         {"n\xc3", "\xa94"},
		"--unit records --count 1 --encoding IBM-037":  {"\xc1\x15", "\xc2\x25"},
		"--unit records --count 1 --encoding UTF-16LE": {"\x0a\x4e\x41\x0a\x00\x01\x0a\x00", "b\x00\x0a\x00"},
	} {
		t.Run(flags, func(t *testing.T) {
			s, url := parallelSite(t)
			testtool.WriteFile(t, s.path("records"), strings.Join(pieces, ""))
			s.send("records", url, strings.Fields(flags)...).Expect(0)
			taken := s.take(url, len(pieces))
			for i, piece := range taken {
				if string(piece.Body) != pieces[i] || piece.Headers["PieceNumber"] != int64(i+1) ||
					piece.DeliveryMode != amqp091.Persistent || piece.Priority != 0 {
					t.Fatalf("piece %d is %+v, want the body %q", i+1, piece, pieces[i])
				}
			}
			slices.Reverse(taken)
			s.put(url, taken...)
			s.receive(url, "--once").Expect(0)
			s.landed("records")
		})
	}
}

func TestSealedAndCompressed(t *testing.T) {
	s, url := parallelSite(t)
	testtool.WriteFile(t, s.path("pay"), strings.Repeat("salary 1000\n", 300_000))
	s.start("keygen", "key").Expect(0)
	receiver := s.receive(url, "--key-file", "key")
	s.send("pay", url, "--key-file", "key", "--compress", "zstd", "--wait").Expect(0)
	s.landed("pay")
	if code := receiver.Stop(); code != 0 {
		t.Fatalf("the receiver exited %d:\n%s", code, receiver.Output())
	}
}

func TestRelayAndInspect(t *testing.T) {
	s, url := parallelSite(t)
	s.source("relayed", 300_000)
	s.send("relayed", url, "--count", "64KiB").Expect(0)
	s.start("inspect", url).Expect(0).Says("relayed", "TransferId")
	s.awaitReady(url, 5)
	onward := testbroker.Queue(t)
	s.start("relay", "--from", url, "--to", "folder", "--once").Expect(0)
	s.start("relay", "--from", "folder", "--to", onward, "--once").Expect(0)
	s.receive(onward, "--once").Expect(0)
	s.landed("relayed")
	s.awaitReady(url, 0)
}

func TestBadMessagesAreSetAsideAndGoodOnesLand(t *testing.T) {
	s, url := parallelSite(t)
	s.source("before", 10)
	s.source("after", 10)
	deep := amqp091.Table{}
	for range 100 {
		deep = amqp091.Table{"in": deep}
	}
	s.send("before", url).Expect(0)
	s.put(url,
		amqp091.Delivery{Body: []byte("no headers")},
		amqp091.Delivery{Headers: deep, Body: []byte("deep")},
		amqp091.Delivery{Body: []byte("escapes"), Headers: amqp091.Table{
			"TransferId": "a", "PieceNumber": 1, "TotalPieceCount": 1, "TargetName": "../escaped", "price": amqp091.Decimal{Scale: 1, Value: 5},
		}},
	)
	s.send("after", url).Expect(0)
	s.receive(url, "--once").Expect(1).Says("lacks the required", "nest deeper", "../escaped")
	s.landed("before", "after")
	s.receive(url, "--once").Expect(0)
	kept, err := filepath.Glob(s.path("out/.piecewise/rejected/*.piece"))
	if s.must(err); len(kept) != 3 || testtool.Exists(s.path("escaped")) {
		t.Fatalf("set aside: %v", kept)
	}
}

func TestShards(t *testing.T) {
	s, url := parallelSite(t)
	url += "&shards=2"
	const files = 30
	for i := range files {
		s.source(fmt.Sprint("tree/", i), 3000)
	}
	s.send("tree", url, "--count", "1KiB").Expect(0)
	s.receive(url+"&shard=0", "--once").Expect(0)
	if own, err := os.ReadDir(s.path("out/tree")); err != nil || len(own) == files {
		t.Fatalf("shard 0 gave %d files and %v", len(own), err)
	}
	s.receive(url, "--once").Expect(0)
	s.landed("tree")
	s.expectLandings(files)
}

func TestStandbyTakesOver(t *testing.T) {
	s, url := parallelSite(t)
	s.source("first", 10)
	s.source("second", 3<<20)
	active := s.start("receive", "--from", url, "--into", "elsewhere")
	s.send("first", url, "--wait").Expect(0)
	standby := s.receive(url)
	s.start("receive", "--from", url, "--into", "third", "--once").Expect(1).Says("another receiver is active")
	standby.Says("standby")
	active.Kill()
	standby.Says("done waiting for the queue")
	s.send("second", url, "--wait").Expect(0)
	s.landed("second")
}

func python(s site, script string, args ...string) *testtool.Process {
	script = filepath.Join(testtool.Checkout(), "examples", "python", script)
	return testtool.StartCommand(s, exec.Command(filepath.Join(testtool.Tool(s, "pika"), "bin", "python3"), append([]string{script}, args...)...))
}

func TestPythonSender(t *testing.T) {
	s, url := parallelSite(t)
	s.receive(url, "--once").Expect(0)
	for name, size := range map[string]int{"three pieces": 2<<20 + 1, "empty": 0} {
		s.source(name, size)
		python(s, "send.py", testbroker.SharedURL(t), testbroker.QueueName(url), s.path(name)).Expect(0)
	}
	s.receive(url, "--once").Expect(0)
	s.landed("three pieces", "empty")
}

func TestPythonConsumer(t *testing.T) {
	s, url := parallelSite(t)
	const records = "one\ntwo\nthree\nfour\nfive\n"
	testtool.WriteFile(t, s.path("records"), records)
	s.send("records", url, "--unit", "records", "--count", "2").Expect(0)
	consumer := python(s, "consume.py", testbroker.SharedURL(t), testbroker.QueueName(url)).Expect(0).Says("piece 3")
	if consumer.Stdout() != records {
		t.Fatalf("it printed %q", consumer.Stdout())
	}
}
