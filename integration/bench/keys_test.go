package bench_test

import (
	"path/filepath"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

// signed sends a source from the partner "branch" to the office, and maybe to further recipients.
func (a *arena) signed(name, source string, others ...string) contestant {
	key := func(name string) string { return filepath.Join(a.dir, name) }
	send := []string{"send", source, "--to", "queue", "--identity", key("branch"), "--recipient", key("office.pub")}
	for _, other := range others {
		send = append(send, "--recipient", key(other))
	}
	return contestant{
		name: name,
		run: func(dir string) {
			a.piecewise(dir, send...)
			a.piecewise(dir, "receive", "--from", "queue", "--into", "out", "--once", "--identity", key("office"), "--partner", "branch="+key("branch.pub"))
		},
		check: func(dir string) { a.shell(dir, `diff -rq "$1" "out/branch/$(basename "$1")"`, source) },
	}
}

func BenchmarkKeyPairs(b *testing.B) {
	a := newArena(b)
	for _, name := range []string{"branch", "office", "auditor"} {
		a.piecewise(a.dir, "keygen", "--pair", name)
	}
	source := a.input("random", testtool.Random(1), gibibyte)
	large := a.race(rounds(), a.transfer("unsealed", source, folderQueue), a.signed("one", source), a.signed("two", source, "auditor.pub"))
	a.keep = true
	files := a.smallFiles(10_000)
	small := a.race(rounds(), a.transfer("unsealed", files, folderQueue), a.signed("one", files))
	a.publish([]ratio{
		{"1 GiB with key pairs", "Piecewise unsealed", large["one"], large["unsealed"], 1.15},
		{"1 GiB with key pairs, to two recipients", "Piecewise unsealed", large["two"], large["unsealed"], 0},
		{"10,000 files of 4 KiB with key pairs", "Piecewise unsealed", small["one"], small["unsealed"], 0},
	})
}
