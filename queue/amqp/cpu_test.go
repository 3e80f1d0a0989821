//go:build unix

package amqp_test

import (
	"syscall"
	"testing"
	"time"

	"github.com/piecewise-mft/piecewise/internal/testing/testbroker"
	"github.com/piecewise-mft/piecewise/message"
)

// BenchmarkCPU reports the processor time that the driver takes for each piece. The
// broker sets the pace of a transfer, so the clock would not show that.
func BenchmarkCPU(b *testing.B) {
	for name, all := range map[string][]*message.Piece{"1MiB": pieces("a", 512, 1<<20), "4KiB": pieces("a", 30_000, 4<<10)} {
		b.Run(name, func(b *testing.B) {
			var publishing, consuming time.Duration
			for b.Loop() {
				url := testbroker.Queue(b)
				publishing += cpuTime(b, func() { send(b, publisher(b, url, plain), all) })
				consuming += cpuTime(b, func() { consume(b, url, len(all)) })
			}
			count := float64(b.N * len(all))
			b.ReportMetric(float64(publishing.Microseconds())/count, "publish-µs/piece")
			b.ReportMetric(float64(consuming.Microseconds())/count, "consume-µs/piece")
		})
	}
}

func cpuTime(b *testing.B, job func()) time.Duration {
	used := func() time.Duration {
		var usage syscall.Rusage
		must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	before := used()
	job()
	return used() - before
}
