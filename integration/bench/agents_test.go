package bench_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

// bothRunning sends to a receiver that runs, and waits for the receipt.
func (a *arena) bothRunning(name, source string) contestant {
	var receiver *testtool.Process
	return contestant{
		name:    name,
		prepare: func(dir string) { receiver = testtool.Start(a, dir, "receive", "--from", "queue", "--into", "out") },
		run:     func(dir string) { a.piecewise(dir, "send", source, "--to", "queue", "--wait") },
		check: func(dir string) {
			receiver.Stop()
			a.sameAs(source)(dir)
		},
	}
}

func BenchmarkBothRunning(b *testing.B) {
	a := newArena(b)
	source := a.input("random", testtool.Random(1), gibibyte)
	t := a.race(rounds(), a.bothRunning("both", source), a.transfer("in turn", source, folderQueue), a.floors(source)[1])
	const job = "1 GiB through a folder, both agents running, `--wait`"
	a.publish([]ratio{
		{job, "Piecewise, send and then receive", t["both"], t["in turn"], 0.85},
		{job, "two durable writes", t["both"], t["write"], 0},
	})
}

// byConfig runs a sender and a receiver in one process.
func (a *arena) byConfig(name, source string) contestant {
	return contestant{name: name, check: a.sameAs(source), run: func(dir string) {
		config := fmt.Sprintf("senders: [{source: %q, to: queue}]\nreceivers: [{from: queue, into: out}]\n", source)
		testtool.WriteFile(a, filepath.Join(dir, "piecewise.yaml"), config)
		a.piecewise(dir, "run", "--once", "piecewise.yaml")
	}}
}

func (a *arena) byAPI(name, source string) contestant {
	return contestant{name: name, check: a.sameAs(source), run: func(dir string) {
		queue := filepath.Join(dir, "queue")
		_, err := piecewise.Send(a.Context(), piecewise.SendOptions{Source: []string{source}, To: []string{queue}, State: filepath.Join(dir, "state")})
		a.must(err)
		_, err = piecewise.Receive(a.Context(), piecewise.ReceiveOptions{From: queue, Into: filepath.Join(dir, "out"), Once: true})
		a.must(err)
	}}
}

func (a *arena) raceInterfaces(job, source string) {
	t := a.race(rounds(), a.transfer("commands", source, folderQueue), a.byConfig("run", source), a.byAPI("api", source))
	a.publish([]ratio{
		{job + ", by `run --once`", "the two commands", t["run"], t["commands"], 0},
		{job + ", by the Go API", "the two commands", t["api"], t["commands"], 0},
	})
}

func BenchmarkInterfacesLarge(b *testing.B) {
	a := newArena(b)
	a.raceInterfaces("1 GiB through a folder", a.input("random", testtool.Random(1), gibibyte))
}

func BenchmarkInterfacesSmall(b *testing.B) {
	a := newArena(b)
	a.keep = true
	a.raceInterfaces("5,000 files of 4 KiB", a.smallFiles(5000))
}

// controlledFiles gives each small file a control file with its size.
func (a *arena) controlledFiles(count int) string {
	folder := a.smallFiles(count)
	for i := range count {
		testtool.WriteFile(a, filepath.Join(folder, fmt.Sprint(i/1000), fmt.Sprint(i, ".ctl")), "filesize=4096\n")
	}
	return folder
}

// picking is a sender that picks a folder's data files in some way.
func (a *arena) picking(name, source string, count int, flags ...string) contestant {
	c := a.transfer(name, source, folderQueue, append(flags, "--include", `\.dat$`)...)
	c.check = func(dir string) {
		if landed := strings.Count(a.shell(dir, `diff -rs -x '*.ctl' "$1" "out/$(basename "$1")"`, source), "\n"); landed != count {
			a.Fatalf("%d files have landed", landed)
		}
	}
	return c
}

func (a *arena) controlled(name, source string, count int) contestant {
	return a.picking(name, source, count, "--control-pattern", `(.*)\.dat`, "--control-name", "$1.ctl")
}

func (a *arena) watching(name, source string, count int) contestant {
	c := a.picking(name, source, count)
	c.run = func(dir string) {
		config := fmt.Sprintf("senders: [{source: %q, to: queue, watch: true, settle: 0s, include: ['\\.dat$']}]\n", source)
		testtool.WriteFile(a, filepath.Join(dir, "piecewise.yaml"), config)
		a.piecewise(dir, "run", "--once", "piecewise.yaml")
		a.piecewise(dir, "receive", "--from", "queue", "--into", "out", "--once")
	}
	return c
}

func BenchmarkWatchingAndControlFiles(b *testing.B) {
	const count = 5000
	a := newArena(b)
	a.keep = true
	source := a.controlledFiles(count)
	t := a.race(rounds(), a.picking("plain", source, count), a.watching("watched", source, count),
		a.controlled("controlled", source, count))
	a.publish([]ratio{
		{"5,000 files of 4 KiB, watched", "the same, sent once", t["watched"], t["plain"], 0},
		{"5,000 files of 4 KiB, with control files", "the same without", t["controlled"], t["plain"], 0},
	})
}

// relaying moves the pieces of a source from one folder to another.
func (a *arena) relaying(name, source string) contestant {
	return contestant{
		name:    name,
		prepare: func(dir string) { a.piecewise(dir, "send", source, "--to", "first") },
		run:     func(dir string) { a.piecewise(dir, "relay", "--from", "first", "--to", "second", "--once") },
		check: func(dir string) {
			a.piecewise(dir, "receive", "--from", "second", "--into", "out", "--once")
			a.sameAs(source)(dir)
		},
	}
}

func (a *arena) raceRelay(job, source string) {
	rsync := a.relaying("rsync", source)
	rsync.run = func(dir string) { a.shell(dir, "rsync -r --remove-source-files first/ second/; sync -f second") }
	t := a.race(rounds(), a.relaying("relay", source), rsync)
	a.publish([]ratio{{job, "rsync, one sync", t["relay"], t["rsync"], 0}})
}

func BenchmarkRelayLarge(b *testing.B) {
	a := newArena(b)
	a.raceRelay("`relay` of 512 MiB between folders", a.input("random", testtool.Random(1), gibibyte/2))
}

func BenchmarkRelaySmall(b *testing.B) {
	a := newArena(b)
	a.keep = true
	a.raceRelay("`relay` of 5,000 small pieces between folders", a.smallFiles(5000))
}

// command times one that leaves a folder as it is.
func (a *arena) command(dir string, args ...string) float64 {
	return a.race(rounds(), contestant{name: args[0], run: func(string) { a.piecewise(dir, args...) }})[args[0]]
}

func BenchmarkShortCommands(b *testing.B) {
	a := newArena(b)
	milliseconds := func(seconds float64) string { return fmt.Sprintf("%.0f ms", 1000*seconds) }
	one := a.input("one", testtool.Random(1), 4096)
	t := a.race(rounds(), a.transfer("piecewise", one, folderQueue), a.script("rsync", one, rsyncTwoHops))
	a.publish([]ratio{{"One file of 4 KiB, with new state at both ends", "rsync --fsync, two hops", t["piecewise"], t["rsync"], 0}},
		fact{"Start-up, as `version`", milliseconds(a.command(a.dir, "version")), ""})

	source := a.smallFiles(20_000)
	send := []string{"send", source, "--to", "queue", "--state", "state", "--changed-only"}
	a.piecewise(a.dir, send...)
	a.piecewise(a.dir, "receive", "--from", "queue", "--into", "out", "--once")
	a.publish([]ratio{{"`--changed-only` over 20,000 unchanged files", "rsync -rt", a.command(a.dir, send...), a.unchangedByRsync(source), 0}},
		fact{"`status` of a receiver, after 20,000 files", milliseconds(a.command(a.dir, "status", "--into", "out")), ""},
		fact{"`status` of a sender, after 20,000 files", milliseconds(a.command(a.dir, "status", "--state", "state")), ""},
		fact{"`history --csv` of all 20,000", milliseconds(a.command(a.dir, "history", "--into", "out", "--csv", "--limit", "0")), ""})
}

func (a *arena) unchangedByRsync(source string) float64 {
	return a.race(rounds(), contestant{name: "rsync", run: func(string) { a.shell(a.dir, `rsync -rt "$1" out/`, source) }})["rsync"]
}
