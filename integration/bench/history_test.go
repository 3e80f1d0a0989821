package bench_test

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/piecewise-mft/piecewise/internal/piece/checksum"
	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/report/history"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
	"github.com/piecewise-mft/piecewise/internal/text/expression"
)

// nightlyExport is one of a million files that 50 branches send in a year.
func nightlyExport(i int, first time.Time) history.Entry {
	name := fmt.Sprintf("export-%07d.dat", i)
	branch := fmt.Sprint("branch", i%50)
	at := first.Add(time.Duration(i) * 30 * time.Second)
	key := checksum.Key(name)
	return history.Entry{Role: history.Receiver, Label: "office", Event: report.Event{
		Kind: report.FileLanded, Time: at, StartTime: at, TransferID: key, TargetName: "nightly/" + name, SourceHost: branch + "-server", Partner: branch,
		KeyID: key[:16], Queue: "amqp://office@broker/?queue=files", Checksum: key + key, ChecksumAlgorithm: "SHA256",
		SourceFileInfo: &expression.FileInfo{Filename: name, File: "/srv/outbox/nightly/" + name, Size: 4096, LastModifiedTime: at, Permissions: "0640"},
		TargetFileInfo: &report.Target{Path: "/srv/inbox/" + branch + "/nightly/" + name, Filename: name, Size: 4096},
	}}
}

func cpuSeconds(ended *exec.Cmd) float64 {
	return (ended.ProcessState.UserTime() + ended.ProcessState.SystemTime()).Seconds()
}

// fillHistory writes a million entries, and returns the time of the first.
func (a *arena) fillHistory(folder string) time.Time {
	const count, batch = 1_000_000, 20_000
	first := time.Now().Add(-count * 30 * time.Second)
	log := history.Open(folder)
	entries := make([]history.Entry, batch)
	for start := 0; start < count; start += batch {
		for i := range entries {
			entries[i] = nightlyExport(start+i, first)
		}
		a.must(log.Add(a.Context(), entries...))
	}
	a.must(log.Close())
	return first
}

func BenchmarkHistorySearch(b *testing.B) {
	a := newArena(b)
	first := a.fillHistory(a.dir)

	searches := []struct {
		arguments string
		lines     int
	}{
		{"--partner branch2 --since 13h --until 30m", 30},
		{"--name export-0000007.dat", 1},
		{"--name *00007*.dat", 100},
		{"--name export-*[a-z].dat", 0},
		{"--host branch2-server --partner branch3", 0},
		{"--outcome failed", 0},
		{"--until 400d", 0},
		{nightlyExport(7, first).TransferID, 16},
	}
	slowest := 0.0
	for _, search := range searches {
		var seconds, cpu []float64
		for range rounds() {
			began := time.Now()
			process := testtool.Run(b, a.dir, 0, append([]string{"history", "--state", "."}, strings.Fields(search.arguments)...)...)
			seconds = append(seconds, time.Since(began).Seconds())
			cpu = append(cpu, cpuSeconds(process.Cmd))
			if lines := strings.Count(process.Stdout(), "\n"); lines != search.lines {
				b.Fatalf("%s gives %d lines:\n%s", search.arguments, lines, process.Output())
			}
		}
		fmt.Printf("%-45s %.3f s, CPU time %.3f s\n", search.arguments, median(seconds), median(cpu))
		slowest = max(slowest, median(seconds))
	}
	a.publish(nil, fact{"A search of a million entries of history", fmt.Sprintf("%.2f s, the slowest of %d kinds", slowest, len(searches)), "0.2 s"})
}

// withoutHistory are the edits that take the history out of a build, since no setting does.
var withoutHistory = map[string]string{
	"internal/receive/subscribers.go": `&feed{storedName: "history", wants: isEvent, begin: r.beginHistory, send: r.writeHistory},`,
	"internal/report/record.go":       "r.kept.history = history",
}

// build compiles the command without some lines of its source.
func (a *arena) build(name string, removed map[string]string) string {
	replaced := map[string]string{}
	for file, line := range removed {
		path := filepath.Join(testtool.Checkout(), file)
		source := testtool.ReadFile(a, path)
		if strings.Count(source, line) != 1 {
			a.Fatalf("%s does not have %q once: bring this benchmark up to date", file, line)
		}
		replaced[path] = filepath.Join(a.dir, filepath.Base(file))
		testtool.WriteFile(a, replaced[path], strings.Replace(source, line, "", 1))
	}
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": replaced})
	a.must(err)
	binary := filepath.Join(a.dir, name)
	testtool.WriteFile(a, binary+".json", overlay)
	a.shell(testtool.Checkout(), `CGO_ENABLED=0 go build -overlay "$1.json" -o "$1" ./cmd/piecewise`, binary)
	return binary
}

func BenchmarkHistoryCost(b *testing.B) {
	a := newArena(b)
	a.keep = true
	source := a.smallFiles(10_000)
	cpu := map[string][]float64{}
	transfer := func(name string, removed map[string]string) contestant {
		binary := a.build(name, removed)
		return contestant{name: name, check: a.sameAs(source), run: func(dir string) {
			used := 0.0
			for _, args := range [][]string{{"send", source, "--to", "queue", "--state", "state"}, {"receive", "--from", "queue", "--into", "out", "--once"}} {
				command := exec.Command(binary, args...)
				command.Dir = dir
				a.must(command.Run())
				used += cpuSeconds(command)
			}
			cpu[name] = append(cpu[name], used)
		}}
	}
	t := a.race(rounds(), transfer("with", nil), transfer("without", withoutHistory))
	fmt.Printf("CPU time: %.2f s with, %.2f s without\n", median(cpu["with"]), median(cpu["without"]))
	a.publish([]ratio{{"10,000 files of 4 KiB, with history", "Piecewise built without it", t["with"], t["without"], 1.05}})
}
