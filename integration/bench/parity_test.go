package bench_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

// par2CreateAndRepair works on a copy that is there already, and blanks every twentieth block of it.
const par2CreateAndRepair = `cd out; par2 create -qq -s1048576 -r10 random
	for block in $(seq 10 20 255); do dd if=/dev/zero of=random bs=1M seek=$block count=1 conv=notrunc status=none; done
	par2 repair -qq random.par2`

// lossy sends a file with parity, and loses every twentieth piece.
func (a *arena) lossy(name, source string) contestant {
	return contestant{name: name, check: a.sameAs(source), run: func(dir string) {
		a.piecewise(dir, "send", source, "--to", "queue", "--parity", "10%")
		pieces, err := filepath.Glob(filepath.Join(dir, "queue", "*.piece"))
		a.must(err)
		for i := 10; i < len(pieces); i += 20 {
			a.must(os.Remove(pieces[i]))
		}
		a.piecewise(dir, "receive", "--from", "queue", "--into", "out", "--once")
	}}
}

func BenchmarkParity(b *testing.B) {
	a := newArena(b)
	testtool.Tool(b, "par2")
	source := a.input("random", testtool.Random(1), gibibyte/4)
	peer := contestant{
		name: "par2", check: a.sameAs(source),
		prepare: func(dir string) { a.shell(dir, `mkdir out; cp "$1" out/`, source) },
		run:     func(dir string) { a.shell(dir, par2CreateAndRepair) },
	}
	t := a.race(rounds(), a.lossy("piecewise", source), peer)
	a.publish([]ratio{{"256 MiB at 10% parity, 5% of the pieces lost", "par2, create and repair", t["piecewise"], t["par2"], 0.15}},
		fact{"Memory, with parity", a.takePeaks(), "128 MiB"})
}

func BenchmarkTenfoldParity(b *testing.B) {
	a := newArena(b)
	small := a.input("small", testtool.Random(1), gibibyte/5)
	large := a.input("large", testtool.Random(1), 2*gibibyte)
	a.tenfold("2 GiB with parity, 5% of the pieces lost", a.lossy("0.2 GiB", small), a.lossy("2 GiB", large), "128 MiB")
}
