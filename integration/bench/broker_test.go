package bench_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/piecewise-mft/piecewise/internal/testing/testbroker"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

func queuesAt(brokerURL string) func() string {
	return func() string { return testbroker.QueueAt(brokerURL) }
}

// into runs a peer that writes out/NAME, and syncs that.
func (a *arena) into(name, source string, run func(in, out *os.File)) contestant {
	return contestant{name: name, check: a.sameAs(source), run: func(dir string) {
		a.must(os.Mkdir(filepath.Join(dir, "out"), 0o777))
		in, inErr := os.Open(source)
		out, outErr := os.Create(filepath.Join(dir, "out", filepath.Base(source)))
		a.must(errors.Join(inErr, outErr))
		run(in, out)
		a.must(errors.Join(out.Sync(), out.Close(), in.Close()))
	}}
}

// bareLoop publishes messages of a size with a window of confirms, then consumes them to
// a file, which it syncs before it acknowledges each window.
func (a *arena) bareLoop(name, source, brokerURL string, size, window int) contestant {
	return a.into(name, source, func(in, out *os.File) {
		channel, name := testbroker.Channel(a, brokerURL), testbroker.QueueName(testbroker.QueueAt(brokerURL))
		_, err := channel.QueueDeclare(name, true, false, false, false, amqp091.Table{"x-queue-type": "quorum"})
		a.must(errors.Join(err, channel.Confirm(false), channel.Qos(2*window, 0, false)))
		var confirms []*amqp091.DeferredConfirmation
		for body := make([]byte, size); ; {
			count, _ := io.ReadFull(in, body)
			if count == 0 {
				break
			}
			confirm, err := channel.PublishWithDeferredConfirm("", name, true, false, amqp091.Publishing{DeliveryMode: amqp091.Persistent, Body: body[:count]})
			a.must(err)
			if confirms = append(confirms, confirm); len(confirms) > window {
				confirms[len(confirms)-window-1].Wait()
			}
		}
		for _, confirm := range confirms {
			if !confirm.Wait() {
				a.Fatal("the broker refused a message")
			}
		}
		deliveries, err := channel.Consume(name, "", false, false, false, false, nil)
		a.must(err)
		for left := len(confirms) - 1; left >= 0; left-- {
			delivery := <-deliveries
			_, err := out.Write(delivery.Body)
			if a.must(err); left%window == 0 {
				a.must(errors.Join(out.Sync(), delivery.Ack(true)))
			}
		}
		a.must(channel.Close())
	})
}

// natsObjectStore puts and gets the file, with a server of its own that syncs at an interval.
func (a *arena) natsObjectStore(name, source, syncInterval string) contestant {
	port, err := testtool.FreePort()
	a.must(err)
	settings := filepath.Join(a.dir, name+".conf")
	testtool.WriteFile(a, settings, fmt.Sprintf("listen: 127.0.0.1:%d\njetstream {store_dir: %q, sync_interval: %q, max_buffered_size: 2GB, max_buffered_msgs: 100000}\n", port, a.TempDir(), syncInterval))
	server := exec.Command(filepath.Join(testtool.Tool(a, "nats-server"), "bin", "nats-server"), "--config", settings)
	testtool.StartCommand(a, server).Says("Server is ready")
	connection, err := nats.Connect(fmt.Sprintf("127.0.0.1:%d", port))
	a.must(err)
	a.Cleanup(connection.Close)
	streams, err := jetstream.New(connection, jetstream.WithDefaultTimeout(testtool.Patience))
	a.must(err)
	return a.into(name, source, func(in, out *os.File) {
		bucket, err := streams.CreateObjectStore(a.Context(), jetstream.ObjectStoreConfig{Bucket: "files"})
		a.must(err)
		// With its default chunks, the client gives up on a server that syncs.
		_, err = bucket.Put(a.Context(), jetstream.ObjectMeta{Name: "file", Opts: &jetstream.ObjectMetaOptions{ChunkSize: 512 << 10}}, in)
		a.must(err)
		object, err := bucket.Get(a.Context(), "file")
		a.must(err)
		_, err = io.Copy(out, object)
		a.must(errors.Join(err, object.Close(), streams.DeleteObjectStore(a.Context(), "files")))
	})
}

const largeThroughBroker = "1 GiB through a RabbitMQ 4 quorum queue"

func BenchmarkBroker(b *testing.B) {
	a, broker := newArena(b), testbroker.New(b, testbroker.Options{})
	source := a.input("random", testtool.Random(1), gibibyte)
	t := a.race(rounds(), a.transfer("piecewise", source, queuesAt(broker.URL())), a.bareLoop("bare", source, broker.URL(), 1<<20, 32))
	a.publish([]ratio{{largeThroughBroker, "a bare publish and consume loop", t["piecewise"], t["bare"], 0.7}},
		fact{"Memory, 1 GiB through RabbitMQ", a.takePeaks(), "128 MiB"})
}

func (a *arena) againstNATS(peer, syncInterval string, target float64) {
	broker := testbroker.New(a, testbroker.Options{})
	source := a.input("random", testtool.Random(1), gibibyte)
	t := a.race(rounds(), a.transfer("piecewise", source, queuesAt(broker.URL())), a.natsObjectStore("nats", source, syncInterval))
	a.publish([]ratio{{largeThroughBroker, peer, t["piecewise"], t["nats"], target}})
}

func BenchmarkNATSSynced(b *testing.B) {
	newArena(b).againstNATS("NATS object store, synced", "always", 1.1)
}

func BenchmarkNATSUnsynced(b *testing.B) {
	newArena(b).againstNATS("NATS object store, not synced", "2m", 0)
}

func BenchmarkSmallMessages(b *testing.B) {
	a, broker := newArena(b), testbroker.New(b, testbroker.Options{})
	source := a.smallPieces(50_000)
	t := a.race(rounds(), a.transfer("piecewise", source, queuesAt(broker.URL()), tenRecords...),
		a.bareLoop("bare", source, broker.URL(), smallPieceSize, 32), a.bareLoop("wide", source, broker.URL(), smallPieceSize, 1000))
	const job = "50,000 pieces of ten records through RabbitMQ"
	a.publish([]ratio{
		{job, "a bare publish and consume loop", t["piecewise"], t["bare"], 0.8},
		{job, "the same loop with a window of 1,000", t["piecewise"], t["wide"], 0},
	}, fact{"Memory, " + job, a.takePeaks(), "128 MiB"})
}

func BenchmarkTenfoldSmallMessages(b *testing.B) {
	a, broker := newArena(b), testbroker.New(b, testbroker.Options{})
	queues := queuesAt(broker.URL())
	a.tenfold("500,000 pieces through RabbitMQ",
		a.transfer("50,000", a.smallPieces(50_000), queues, tenRecords...), a.transfer("500,000", a.smallPieces(500_000), queues, tenRecords...), "128 MiB")
}

func BenchmarkDelay(b *testing.B) {
	a, broker := newArena(b), testbroker.New(b, testbroker.Options{})
	near, far := testbroker.NewProxy(b, broker.URL()), testbroker.NewProxy(b, broker.URL())
	far.Delay(50 * time.Millisecond)
	source := a.input("random", testtool.Random(1), gibibyte)
	t := a.race(rounds(), a.transfer("far", source, queuesAt(far.URL)), a.transfer("near", source, queuesAt(near.URL)))
	a.publish([]ratio{{"1 GiB with 50 ms of round trip to the broker", "the same with no delay", t["far"], t["near"], 1.5}},
		fact{"Memory, 1 GiB to and from a distant broker", a.takePeaks(), "128 MiB"})
}

func BenchmarkSlowLink(b *testing.B) {
	a, broker := newArena(b), testbroker.New(b, testbroker.Options{})
	link := testbroker.NewProxy(b, broker.URL())
	link.Limit(100_000_000 / 8)
	source := a.input("records", newRecords(), 50_000_000)
	t := a.race(rounds(), a.transfer("zstd", source, queuesAt(link.URL), "--compress", "zstd"), a.transfer("plain", source, queuesAt(link.URL)))
	a.publish([]ratio{{"50 MB of records with zstd, at 100 Mbit/s", "the same uncompressed", t["zstd"], t["plain"], 0.4}})
}

func BenchmarkTenfoldBroker(b *testing.B) {
	a, broker := newArena(b), testbroker.New(b, testbroker.Options{})
	small, large := a.input("small", testtool.Random(1), gibibyte/2), a.input("large", testtool.Random(1), 5*gibibyte)
	queues := queuesAt(broker.URL())
	a.tenfold("5 GiB through RabbitMQ", a.transfer("512 MiB", small, queues), a.transfer("5 GiB", large, queues), "128 MiB")
}
