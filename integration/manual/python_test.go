package manual_test

import (
	"fmt"
	"maps"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/piecewise-mft/piecewise/internal/piece/notice"
	"github.com/piecewise-mft/piecewise/internal/testing/testbroker"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
	"github.com/piecewise-mft/piecewise/message"
)

// site is a working folder, and a queue on the shared broker.
type site struct {
	*testing.T
	dir, queue string
}

func newSite(t *testing.T) site {
	t.Parallel()
	return site{t, t.TempDir(), testbroker.Queue(t)}
}

func (s site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s site) path(name string) string { return filepath.Join(s.dir, name) }

func (s site) pythonCommand(script string, args ...string) *exec.Cmd {
	python := filepath.Join(testtool.Tool(s, "pika"), "bin", "python3")
	script = filepath.Join(testtool.Checkout(), "examples", "python", script)
	command := exec.Command(python, append([]string{"-B", script}, args...)...)
	command.Dir = s.dir
	return command
}

func (s site) python(script string, args ...string) *testtool.Process {
	return testtool.StartCommand(s, s.pythonCommand(script, args...))
}

func (s site) consume() *testtool.Process {
	return s.python("consume.py", s.queue, "--into", "consumed")
}

// consumeUntilEnd runs the consumer as often as it takes for the sender to end, and returns what it printed.
func (s site) consumeUntilEnd(sender *testtool.Process) (printed string) {
	s.Helper()
	testtool.Eventually(s, "the sender has ended", func() bool {
		consumer := s.consume()
		consumer.Wait()
		printed += consumer.Stdout()
		select {
		case <-sender.Ended():
			return true
		default:
			return false
		}
	})
	return printed
}

// saved returns the copies that the consumer has made of a file.
func (s site) saved(name string) []string {
	var paths []string
	transfers, err := os.ReadDir(s.path("consumed"))
	s.must(err)
	for _, transfer := range transfers {
		if path := filepath.Join(s.path("consumed"), transfer.Name(), name); testtool.Exists(path) {
			paths = append(paths, path)
		}
	}
	return paths
}

func (s site) expectSaved(name, content string) {
	s.Helper()
	if paths := s.saved(name); len(paths) != 1 || testtool.ReadFile(s, paths[0]) != content {
		s.Fatalf("want one copy of %q with the source's bytes, got %q", name, paths)
	}
}

const records = "id\n1\n2\n3\n4\n5\n6\n7\n8\n"

// sendRecords sends four pieces that ask for a receipt, and takes them out of the queue again.
func (s site) sendRecords() []amqp091.Delivery {
	testtool.WriteFile(s, s.path("pay.csv"), records)
	s.send("pay.csv", "--count", "2", "--repeat-header", "1", "--after", "delete").Expect(0)
	channel := testbroker.Channel(s, testbroker.SharedURL(s))
	deliveries, err := channel.Consume(testbroker.QueueName(s.queue), "test", false, false, false, false, nil)
	s.must(err)
	var pieces []amqp091.Delivery
	for range 4 {
		piece := <-deliveries
		s.must(piece.Ack(false))
		pieces = append(pieces, piece)
	}
	s.must(channel.Close())
	return pieces
}

func (s site) send(source string, flags ...string) *testtool.Process {
	return testtool.Start(s, s.dir, append([]string{"send", source, "--to", s.queue}, flags...)...)
}

// awaitRecords goes on with the transfer of sendRecords.
func (s site) awaitRecords() *testtool.Process {
	return s.send("pay.csv", "--count", "2", "--repeat-header", "1", "--after", "delete", "--wait")
}

func (s site) put(pieces ...amqp091.Delivery) {
	channel := testbroker.Channel(s, testbroker.SharedURL(s))
	s.must(channel.Confirm(false))
	for _, piece := range pieces {
		message := amqp091.Publishing{Headers: piece.Headers, Body: piece.Body}
		confirm, err := channel.PublishWithDeferredConfirm("", testbroker.QueueName(s.queue), false, false, message)
		s.must(err)
		if !confirm.Wait() {
			s.Fatal("the broker refused a piece")
		}
	}
}

func TestConsumerLetsTheSenderDelete(t *testing.T) {
	s := newSite(t)
	files := map[string]string{"out/large": string(testtool.RandomBytes(1, 2<<20+1)), "out/sub/empty": "", "out/not \xff UTF-8": "text"}
	for name, content := range files {
		testtool.WriteFile(t, s.path(name), content)
	}
	s.must(os.Mkdir(s.path("out/folder"), 0o777))
	sender := s.send("out", "--wait", "--after", "delete")
	s.consumeUntilEnd(sender)
	sender.Expect(0)
	for name, content := range files {
		s.expectSaved(name, content)
		if testtool.Exists(s.path(name)) {
			t.Errorf("%q was not deleted", name)
		}
	}
}

func TestConsumerTakesPiecesInAnyOrderAndAcrossRuns(t *testing.T) {
	s := newSite(t)
	pieces := s.sendRecords()
	s.put(pieces[2], pieces[0], pieces[2])
	first := s.consume().Expect(1).Says("pieces are missing")
	s.put(pieces[3], pieces[1], pieces[3], pieces[0])
	second := s.consume().Expect(0)
	if printed := first.Stdout() + second.Stdout(); printed != records {
		t.Fatalf("it printed %q", printed)
	}
	s.expectSaved("pay.csv", records)
}

func TestConsumerPassesOverTheNoticeOfACancelledTransfer(t *testing.T) {
	s := newSite(t)
	pieces := s.sendRecords()
	cancel := notice.Cancel(message.FromProperties(maps.Clone(pieces[0].Headers), nil))
	s.put(pieces[0], amqp091.Delivery{Headers: cancel.Properties()})
	if printed := s.consume().Expect(1).Says("has cancelled", "pieces are missing").Stdout(); printed != "" {
		t.Errorf("it printed %q", printed)
	}
}

func TestConsumerAsksForLostPieces(t *testing.T) {
	s := newSite(t)
	pieces := s.sendRecords()
	s.put(pieces[0], pieces[3])
	sender := s.awaitRecords()
	if printed := s.consumeUntilEnd(sender); printed != records {
		t.Fatalf("it printed %q", printed)
	}
	sender.Expect(0).Says("pieces 2-3", "deleted")
	s.expectSaved("pay.csv", records)
}

func TestConsumerRefusesADamagedFile(t *testing.T) {
	s := newSite(t)
	pieces := s.sendRecords()
	pieces[1].Body = []byte("id\n3\n0\n")
	s.put(pieces...)
	consumer := s.consume().Expect(1).Says("its checksum is")
	s.awaitRecords().Expect(1).Says("its checksum is")
	if consumer.Stdout() != "" || len(s.saved("pay.csv")) > 0 || !testtool.Exists(s.path("pay.csv")) {
		t.Fatalf("the damaged file was taken:\n%s", consumer.Output())
	}
}

func TestConsumerStaysInItsFolder(t *testing.T) {
	s := newSite(t)
	pieces := s.sendRecords()
	for _, piece := range pieces {
		piece.Headers["TargetName"] = "../../outside"
	}
	s.put(pieces...)
	s.consume().Expect(1).Says("no plain relative path")
	if testtool.Exists(s.path("outside")) {
		t.Fatal("a file was written outside the folder")
	}
}

func TestConsumerLeavesWhatItCannotRead(t *testing.T) {
	s := newSite(t)
	testtool.WriteFile(t, s.path("text"), strings.Repeat("text", 1000))
	s.send("text", "--compress", "zstd").Expect(0)
	s.consume().Expect(1).Says("plain pieces")
	testtool.Start(t, s.dir, "receive", "--from", s.queue, "--into", "in").Says("landed")
	testtool.Same(t, s.path("text"), s.path("in/text"))
}

func TestSenderLandsFilesAsTheyAre(t *testing.T) {
	s := newSite(t)
	queue, err := url.Parse(s.queue)
	s.must(err)
	password, _ := queue.User.Password()
	queue.User = url.User(queue.User.Username())
	for i, size := range []int{0, 1 << 20, 2<<20 + 1} {
		name := fmt.Sprintf("out/not \xff UTF-8 %d", i)
		testtool.WriteFile(t, s.path(name), testtool.RandomBytes(1, size))
		s.must(os.Chmod(s.path(name), 0o600))
		sender := s.pythonCommand("send.py", queue.String(), name)
		sender.Env = append(os.Environ(), "PIECEWISE_AMQP_PASSWORD="+password)
		testtool.StartCommand(t, sender).Expect(0)
	}
	testtool.Run(t, s.dir, 0, "receive", "--from", s.queue, "--into", "in", "--once")
	testtool.Same(t, s.path("out"), s.path("in"))
	landed, err := os.Stat(s.path("in/not \xff UTF-8 0"))
	s.must(err)
	if landed.Mode() != 0o600 {
		t.Fatalf("a private file landed with the mode %v", landed.Mode())
	}
}

func TestSenderRefusesAFileThatIsLongerThanItsSize(t *testing.T) {
	s := newSite(t)
	s.python("send.py", s.queue, "/proc/self/status").Expect(1).Says("changed while it was read")
}
