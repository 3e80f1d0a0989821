package bench_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/piecewise-mft/piecewise/internal/testing/testbroker"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

const settle = 200 * time.Millisecond

// cpuSeconds adds the user and system time of processes, which Linux counts in hundredths.
func (a *arena) cpuSeconds(processes ...*testtool.Process) (total float64) {
	for _, p := range processes {
		_, fields, _ := strings.Cut(testtool.ReadFile(a, fmt.Sprintf("/proc/%d/stat", p.Cmd.Process.Pid)), ") ")
		for _, field := range strings.Fields(fields)[11:13] {
			ticks, err := strconv.ParseFloat(field, 64)
			a.must(err)
			total += ticks / 100
		}
	}
	return total
}

func (a *arena) idleShare(period time.Duration, processes ...*testtool.Process) string {
	before := a.cpuSeconds(processes...)
	time.Sleep(period)
	return fmt.Sprintf("%.1f%% of a core", 100*(a.cpuSeconds(processes...)-before)/period.Seconds())
}

func (a *arena) startAgents(dir, source, queue string) (sender, receiver *testtool.Process) {
	return testtool.Start(a, dir, "send", source, "--target-name", ".", "--to", queue, "--watch", "--settle", settle.String()),
		testtool.Start(a, dir, "receive", "--from", queue, "--into", "out")
}

func BenchmarkLatency(b *testing.B) {
	a := newArena(b)
	for _, through := range [][2]string{{"a folder", "queue"}, {"RabbitMQ", testbroker.QueueAt(testbroker.New(b, testbroker.Options{}).URL())}} {
		dir := b.TempDir()
		a.must(os.Mkdir(filepath.Join(dir, "in"), 0o777))
		sender, receiver := a.startAgents(dir, "in", through[1])
		var delays []float64
		for i := range 21 {
			name := fmt.Sprint(i)
			testtool.WriteFile(b, filepath.Join(dir, "in", name), testtool.RandomBytes(1, 4096))
			settled := time.Now().Add(settle)
			for !testtool.Exists(filepath.Join(dir, "out", name)) && time.Since(settled) < testtool.Patience {
				time.Sleep(time.Millisecond)
			}
			delays = append(delays, time.Since(settled).Seconds())
		}
		testtool.Same(b, filepath.Join(dir, "in"), filepath.Join(dir, "out"))
		a.publish(nil, fact{"From settling to landing, through " + through[0], fmt.Sprintf("%.0f ms", 1000*median(delays)), "100 ms"},
			fact{"Both agents idle, on " + through[0], a.idleShare(10*time.Second, sender, receiver), ""})
		sender.Stop()
		receiver.Stop()
	}
}

func BenchmarkIdleCrowd(b *testing.B) {
	const count = 100_000
	a := newArena(b)
	sender, receiver := a.startAgents(a.dir, a.smallFiles(count), "queue")
	testtool.Eventually(b, "all have landed", func() bool {
		time.Sleep(time.Second)
		return strings.Count(receiver.Stdout(), "\n") == count
	})
	share := a.idleShare(time.Minute, sender)
	a.publish(nil, fact{"A sender idle over 100,000 watched files", fmt.Sprintf("%s, %.0f MiB", share, testtool.PeakMiB(sender.Cmd.Process.Pid)), "128 MiB"})
}
