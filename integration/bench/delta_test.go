package bench_test

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

// rdiff syncs nothing, and verifies nothing.
const rdiffDelta = `rdiff signature "$1" signature; rdiff delta signature "$2" delta; rdiff patch "$1" delta patched`

// asDelta times how the second of two versions travels, and notes its bytes on the queue.
func (a *arena) asDelta(name, first, second string, queued *int64) contestant {
	send := func(dir, version string) {
		a.shell(dir, `ln -f "$1" dump`, version)
		a.piecewise(dir, "send", "dump", "--to", "queue", "--delta")
	}
	receive := func(dir string) { a.piecewise(dir, "receive", "--from", "queue", "--into", "out", "--once") }
	return contestant{
		name: name,
		prepare: func(dir string) {
			send(dir, first)
			receive(dir)
			a.shell(dir, `cmp "$1" out/dump`, first)
		},
		run: func(dir string) {
			send(dir, second)
			*queued = a.sizeOf(filepath.Join(dir, "queue", "*.piece"))
			receive(dir)
		},
		check: func(dir string) { a.shell(dir, `cmp "$1" out/dump`, second) },
	}
}

// raceRdiff has both contestants find the first version in the page cache.
func (a *arena) raceRdiff(job, first, second string) {
	testtool.Tool(a, "rdiff")
	var ours, theirs int64
	piecewise := a.asDelta("piecewise", first, second, &ours)
	rdiff := contestant{name: "rdiff", run: func(dir string) { a.shell(dir, rdiffDelta, first, second) }, check: func(dir string) {
		a.shell(dir, `cmp "$1" patched`, second)
		theirs = a.sizeOf(filepath.Join(dir, "delta"))
	}}
	t := a.race(rounds(), piecewise, rdiff)
	a.publish([]ratio{{job + ", as a delta", "rdiff: signature, delta and patch", t["piecewise"], t["rdiff"], 0.5}},
		fact{"Bytes on the queue, " + job, fmt.Sprintf("%.2f MB, %.2f times rdiff's", float64(ours)/1e6, float64(ours)/float64(theirs)), "1.5 times"},
		fact{"Memory, " + job, a.takePeaks(), "128 MiB"})
}

func (a *arena) sizeOf(pattern string) (size int64) {
	paths, err := filepath.Glob(pattern)
	a.must(err)
	for _, path := range paths {
		info, err := os.Stat(path)
		a.must(err)
		size += info.Size()
	}
	return size
}

// edited copies a file. At each of some places, it puts new bytes in the place of old ones.
func (a *arena) edited(original string, places int, removed, added int64) string {
	file, err := os.Open(original)
	a.must(err)
	defer file.Close()
	chance := rand.New(rand.NewPCG(1, 2))
	size := a.sizeOf(original)
	stretch := size / int64(places)
	fresh := testtool.Random(2)
	var parts []io.Reader
	var from int64
	for place := range int64(places) {
		at := place*stretch + chance.Int64N(stretch-removed)
		parts = append(parts, io.NewSectionReader(file, from, at-from), io.LimitReader(fresh, added))
		from = at + removed
	}
	parts = append(parts, io.NewSectionReader(file, from, size))
	return a.input(filepath.Base(original)+"-edited", io.MultiReader(parts...), size+int64(places)*(added-removed))
}

func BenchmarkDeltaOfInserts(b *testing.B) {
	a := newArena(b)
	first := a.input("random", testtool.Random(1), gibibyte)
	a.raceRdiff("1 GiB with 20 inserts", first, a.edited(first, 20, 0, 100))
}

func BenchmarkDeltaOfRewrites(b *testing.B) {
	a := newArena(b)
	first := a.input("random", testtool.Random(1), gibibyte)
	const each = gibibyte / 100 / 100
	a.raceRdiff("1 GiB with 1% rewritten in 100 places", first, a.edited(first, 100, each, each))
}

func BenchmarkTenfoldDelta(b *testing.B) {
	a := newArena(b)
	withInserts := func(name string, size int64) contestant {
		first := a.input(name, testtool.Random(1), size)
		return a.asDelta(name, first, a.edited(first, int(size>>22), 0, 100), new(int64))
	}
	a.tenfold("2 GiB with an insert every 4 MiB, as a delta", withInserts("small", gibibyte/5), withInserts("large", 2*gibibyte), "128 MiB")
}

// dumps writes two nights of twenty tables in pg_dump's text form. By the second, each table has
// a thousandth more rows at its end, and ten that took the places of rows deleted long ago.
func (a *arena) dumps() (first, second string) {
	const tables, rows = 20, 640_000
	first, second = filepath.Join(a.dir, "monday.sql"), filepath.Join(a.dir, "tuesday.sql")
	var nights []*bufio.Writer
	for _, path := range []string{first, second} {
		file, err := os.Create(path)
		a.must(err)
		night := bufio.NewWriterSize(file, 1<<20)
		nights = append(nights, night)
		defer func() { a.must(night.Flush()); a.must(file.Close()) }()
	}
	both := io.MultiWriter(nights[0], nights[1])
	chance := rand.New(rand.NewPCG(1, 2))
	states := []string{"open", "paid", "shipped", "returned"}
	writeRow := func(to io.Writer, id int) {
		fmt.Fprintf(to, "%d\t%d\t2026-%02d-%02d %02d:%02d:00+00\t%s\t%d.%02d\tcustomer%d@example.com\t\\N\n", id, chance.IntN(1e6),
			1+id*12/(rows+1), 1+chance.IntN(28), chance.IntN(24), chance.IntN(60), states[chance.IntN(4)], chance.IntN(1e4), chance.IntN(100), chance.IntN(1e6))
	}
	for table := range tables {
		fmt.Fprintf(both, "COPY public.orders%d (id, account, placed, state, amount, mail, note) FROM stdin;\n", table)
		for id := range rows {
			writeRow(both, id)
			if id%(rows/10) == rows/20 {
				writeRow(nights[1], id)
			}
		}
		for id := range rows / 1000 {
			writeRow(nights[1], rows+id)
		}
		fmt.Fprint(both, "\\.\n\n")
	}
	return first, second
}

func BenchmarkDeltaOfADump(b *testing.B) {
	a := newArena(b)
	first, second := a.dumps()
	a.raceRdiff("a database dump of 1 GB with rows added", first, second)
}
