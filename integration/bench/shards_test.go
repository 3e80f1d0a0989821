package bench_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/testing/testbroker"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

// sharded sends a folder while a receiver for each shard takes its share, and then joins the shares.
func (a *arena) sharded(source, brokerURL string, shards int) contestant {
	run := func(dir string) {
		address := fmt.Sprint(testbroker.QueueAt(brokerURL), "&shards=", shards)
		var receivers []*testtool.Process
		for shard := range shards {
			receivers = append(receivers, testtool.Start(a, dir, "receive", "--from", fmt.Sprint(address, "&shard=", shard), "--into", fmt.Sprint("shard", shard)))
		}
		a.piecewise(dir, "send", source, "--to", address, "--wait")
		for _, receiver := range receivers {
			receiver.Stop()
		}
	}
	check := func(dir string) {
		a.shell(dir, `mkdir -p "out/$1"; mv shard*/"$1"/* "out/$1"`, filepath.Base(source))
		a.sameAs(source)(dir)
	}
	return contestant{name: fmt.Sprint(shards), run: run, check: check}
}

func BenchmarkShards(b *testing.B) {
	const files, mebibytes = 128, 2
	a := newArena(b)
	// The leaders of the queues go to different nodes, whichever a client talks to.
	broker := testbroker.New(b, testbroker.Options{Nodes: 3, Config: "queue_leader_locator = balanced"})
	source := filepath.Join(a.dir, "files")
	for i := range files {
		testtool.WriteFile(a, filepath.Join(source, fmt.Sprint(i)), testtool.RandomBytes(byte(i), mebibytes<<20))
	}
	t := a.race(rounds(), a.sharded(source, broker.URL(), 1), a.sharded(source, broker.URL(), 2), a.sharded(source, broker.URL(), 3))
	speeds := fmt.Sprintf("%.0f, %.0f and %.0f MiB/s", files*mebibytes/t["1"], files*mebibytes/t["2"], files*mebibytes/t["3"])
	a.publish(nil, fact{"128 files of 2 MiB through 1, 2 and 3 shards on three nodes", speeds, ""})
}
