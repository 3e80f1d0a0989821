// Package bench_test times the built binary beside its peers. Run it with make bench,
// which rewrites the figures in docs/performance.md.
package bench_test

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

const gibibyte = 1 << 30

// rounds is how often each contestant runs, unless a race says otherwise.
func rounds() int {
	if count, err := strconv.Atoi(os.Getenv("PIECEWISE_BENCH_ROUNDS")); err == nil {
		return count
	}
	return 5
}

// contestant does one job in an empty folder.
type contestant struct {
	name string
	// prepare, if set, runs before the clock starts.
	prepare func(dir string)
	run     func(dir string)
	// check compares the output, after the clock has stopped.
	check func(dir string)
}

// arena holds a benchmark's inputs, and the memory that the agents were seen to use.
type arena struct {
	*testing.B
	dir  string
	peak map[string]float64 // MiB by command
	// keep leaves each run's files until the end: a file system that has just
	// deleted many is slow to create more.
	keep bool
}

func newArena(b *testing.B) *arena {
	testtool.Tool(b, "bench-peers")
	return &arena{B: b, dir: b.TempDir(), peak: map[string]float64{}}
}

func (a *arena) must(err error) {
	a.Helper()
	if err != nil {
		a.Fatal(err)
	}
}

// A race ends after the fewest rounds if those have been slow, so that each benchmark takes under two minutes.
const (
	fewestRounds = 3
	slowRace     = 15 * time.Second
)

// inputSize adds up the files that the benchmark has made.
func (a *arena) inputSize() (size int64) {
	_ = filepath.Walk(a.dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil { // a server's files come and go
			size += info.Size()
		}
		return nil
	})
	return size
}

// race runs the contestants in turn, again and again, and returns their median seconds.
func (a *arena) race(count int, contestants ...contestant) map[string]float64 {
	times := map[string][]float64{}
	began := time.Now()
	warm := min(3*a.inputSize(), 3*gibibyte)
	for round := range count {
		if round == fewestRounds && time.Since(began) > slowRace {
			break
		}
		for _, c := range contestants {
			dir, err := os.MkdirTemp(a.dir, "run")
			a.must(err)
			if c.prepare != nil {
				c.prepare(dir)
			}
			syscall.Sync()
			warmMemory(warm)
			start := time.Now()
			c.run(dir)
			times[c.name] = append(times[c.name], time.Since(start).Seconds())
			if c.check != nil {
				c.check(dir)
			}
			if !a.keep {
				a.must(os.RemoveAll(dir))
			}
		}
	}
	medians := map[string]float64{}
	for _, c := range contestants {
		medians[c.name] = median(times[c.name])
		fmt.Printf("%-24s %6.2f s, of %.2f\n", c.name, medians[c.name], times[c.name])
	}
	return medians
}

// warmMemory uses and frees more memory than a run puts in the page cache. A virtual machine
// may hand idle memory to its host, and fetching it back would slow the peers more than Piecewise.
func warmMemory(size int64) {
	memory := make([]byte, size)
	for at := 0; at < len(memory); at += os.Getpagesize() {
		memory[at] = 1
	}
	debug.FreeOSMemory()
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func (a *arena) shell(dir, script string, args ...string) string {
	a.Helper()
	command := exec.Command("bash", append([]string{"-euo", "pipefail", "-c", script, "bash"}, args...)...)
	command.Dir = dir
	output, err := command.CombinedOutput()
	if err != nil {
		a.Fatalf("%s: %v\n%s", script, err, output)
	}
	return string(output)
}

// piecewise runs the binary to its end, and notes its memory.
func (a *arena) piecewise(dir string, args ...string) {
	a.Helper()
	process := testtool.Start(a, dir, args...)
	a.peak[args[0]] = max(a.peak[args[0]], testtool.WatchPeakMiB(process.Cmd.Process.Pid, process.Ended()))
	process.Expect(0)
}

// takePeaks describes the memory since the last call.
func (a *arena) takePeaks() string {
	defer clear(a.peak)
	if ingest, found := a.peak["ingest"]; found {
		return fmt.Sprintf("%.0f MiB", ingest)
	}
	var peaks []string
	for _, agent := range [][2]string{{"send", "sender"}, {"relay", "relay"}, {"run", "`run`"}, {"receive", "receiver"}} {
		if peak, found := a.peak[agent[0]]; found {
			peaks = append(peaks, fmt.Sprintf("%s %.0f MiB", agent[1], peak))
		}
	}
	return strings.Join(peaks, ", ")
}

// transfer sends a source and then receives it. Flags after "--" are for both ends.
func (a *arena) transfer(name, source string, queue func() string, flags ...string) contestant {
	sendFlags, bothFlags := flags, []string(nil)
	if at := slices.Index(flags, "--"); at >= 0 {
		sendFlags, bothFlags = flags[:at], flags[at+1:]
	}
	return contestant{name: name, check: a.sameAs(source), run: func(dir string) {
		address := queue()
		a.piecewise(dir, slices.Concat([]string{"send", source, "--to", address}, sendFlags, bothFlags)...)
		a.piecewise(dir, slices.Concat([]string{"receive", "--from", address, "--into", "out", "--once"}, bothFlags)...)
	}}
}

func folderQueue() string { return "queue" }

// script is a peer that is given the source as $1, and leaves its copy in out/.
func (a *arena) script(name, source, script string) contestant {
	return contestant{name: name, check: a.sameAs(source), run: func(dir string) { a.shell(dir, "mkdir queue out; "+script, source) }}
}

func (a *arena) sameAs(source string) func(string) {
	return func(dir string) { a.shell(dir, `diff -rq "$1" "out/$(basename "$1")"`, source) }
}

func (a *arena) input(name string, content io.Reader, size int64) string {
	path := filepath.Join(a.dir, name)
	file, err := os.Create(path)
	a.must(err)
	defer file.Close()
	_, err = io.CopyN(file, content, size)
	a.must(err)
	return path
}

func (a *arena) smallFiles(count int) string {
	folder, content := filepath.Join(a.dir, fmt.Sprint("files", count)), testtool.RandomBytes(2, count+4096)
	for i := range count {
		testtool.WriteFile(a, filepath.Join(folder, fmt.Sprint(i/1000), fmt.Sprint(i, ".dat")), content[i:][:4096])
	}
	return folder
}
