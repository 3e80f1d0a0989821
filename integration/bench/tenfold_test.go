package bench_test

import (
	"fmt"
	"testing"
)

// tenfold says how time and memory grow from a job to one of ten times its size.
func (a *arena) tenfold(what string, small, large contestant, memoryLimit string) {
	t := a.race(1, small, large)
	a.publish(nil,
		fact{"Time, " + what, fmt.Sprintf("%.1f s, %.1f times that of a tenth", t[large.name], t[large.name]/t[small.name]), "12 times"},
		fact{"Memory, " + what, a.takePeaks(), memoryLimit})
}

// tenfoldFiles times a job on a number of small files, and on a tenth of them.
func (a *arena) tenfoldFiles(what string, count int, job func(name string, count int) contestant) {
	a.keep = true
	a.tenfold(what, job(fmt.Sprint(count/10), count/10), job(fmt.Sprint(count), count), "128 MiB")
}

func BenchmarkTenfoldPicking(b *testing.B) {
	a := newArena(b)
	sources := map[int]string{2000: a.controlledFiles(2000), 20_000: a.controlledFiles(20_000)}
	a.tenfoldFiles("20,000 files, watched", 20_000, func(name string, count int) contestant { return a.watching(name, sources[count], count) })
	a.tenfoldFiles("20,000 files with control files", 20_000, func(name string, count int) contestant { return a.controlled(name, sources[count], count) })
}

func BenchmarkTenfoldFeatures(b *testing.B) {
	a := newArena(b)
	sources := map[int]string{2000: a.smallFiles(2000), 20_000: a.smallFiles(20_000)}
	a.tenfoldFiles("20,000 files, bundled", 20_000, func(name string, count int) contestant {
		return a.transfer(name, sources[count], folderQueue, "--bundle")
	})
	a.tenfoldFiles("`relay` of 20,000 small pieces", 20_000, func(name string, count int) contestant { return a.relaying(name, sources[count]) })
	a.tenfoldFiles("`--changed-only` over 20,000 files", 20_000, func(name string, count int) contestant {
		send := func(dir string) {
			a.piecewise(dir, "send", sources[count], "--to", "queue", "--state", "state", "--changed-only")
		}
		return contestant{name: name, prepare: send, run: send}
	})
}
