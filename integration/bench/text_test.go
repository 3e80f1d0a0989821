package bench_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

const textSize = 500_000_000

func newTextArena(b *testing.B) *arena {
	testtool.Tool(b, "text-peers")
	return newArena(b)
}

// through sends a source through a folder, with flags for each end. Its check is a script that is given args.
func (a *arena) through(name, source string, sendFlags, receiveFlags []string, check string, args ...string) contestant {
	return contestant{
		name: name,
		run: func(dir string) {
			a.piecewise(dir, slices.Concat([]string{"send", source, "--to", "queue"}, sendFlags)...)
			a.piecewise(dir, slices.Concat([]string{"receive", "--from", "queue", "--into", "out", "--once"}, receiveFlags)...)
		},
		check: func(dir string) { a.shell(dir, check, args...) },
	}
}

// tool is a peer that is a script.
func (a *arena) tool(name, script string, args ...string) contestant {
	return contestant{name: name, run: func(dir string) { a.shell(dir, script, args...) }}
}

// derive makes an input of another, which a filter reads from its standard input.
func (a *arena) derive(name, source, filter string) string {
	a.shell(a.dir, `{ `+filter+`; } <"$1" >"$2"`, source, name)
	return filepath.Join(a.dir, name)
}

func BenchmarkBLAKE3(b *testing.B) {
	a := newTextArena(b)
	source := a.input("random", testtool.Random(1), gibibyte)
	ours := a.through("piecewise", source, []string{"--checksum", "BLAKE3"}, []string{"--events", "events"},
		`cmp "$1" out/random; grep -q "$(b3sum --no-names "$1")" events`, source)
	writes := a.tool("write", `for copy in a b; do dd if="$1" of=$copy bs=4M oflag=direct conv=fsync; done`, source)
	t := a.race(rounds(), ours, a.script("rsync", source, rsyncTwoHops), writes)
	const job = "1 GiB through a folder, with BLAKE3"
	a.publish([]ratio{
		{job, "rsync --fsync, two hops", t["piecewise"], t["rsync"], 0.5},
		{job, "two durable writes", t["piecewise"], t["write"], 1.1},
	}, fact{"Memory, " + job, a.takePeaks(), "128 MiB"})
}

// conversion is a job that a receiver and a filter both do.
type conversion struct {
	job, peer string
	// prepare turns the records into the source, and filter that into the result.
	prepare, filter         string
	sendFlags, receiveFlags []string
	target                  float64
}

func recoding(job, prepare, from, to string, target float64) conversion {
	return conversion{
		job: job, peer: "iconv", target: target,
		prepare: prepare + " | iconv -f UTF-8 -t " + from, filter: "iconv -f " + from + " -t " + to,
		sendFlags: []string{"--encoding", from}, receiveFlags: []string{"--target-encoding", to},
	}
}

// converted returns a contestant that converts so many bytes of records, and its source.
func (a *arena) converted(name string, c conversion, size int64) (ours contestant, source string) {
	source = a.derive(name, a.input("records", newRecords(), size), c.prepare)
	want := a.derive(name+".want", source, c.filter)
	return a.through(name, source, c.sendFlags, c.receiveFlags, `cmp "$1" out/*`, want), source
}

func (a *arena) raceFilter(c conversion, size int64) {
	ours, source := a.converted("converted", c, size)
	t := a.race(rounds(), ours, a.transfer("plain", source, folderQueue, c.sendFlags...), a.tool("peer", c.filter+` "$1" >out`, source))
	a.publish([]ratio{{c.job + ": the time added", c.peer, t["converted"] - t["plain"], t["peer"], c.target}},
		fact{"Memory, " + c.job, a.takePeaks(), "128 MiB"})
}

var (
	fromEBCDIC = recoding("500 MB of EBCDIC to UTF-8", "cat", "IBM037", "UTF-8", 0.5)
	fromUTF16  = recoding("1 GB of UTF-16 to UTF-8", "cat", "UTF-16LE", "UTF-8", 0.5)
)

func BenchmarkFromEBCDIC(b *testing.B) { newTextArena(b).raceFilter(fromEBCDIC, textSize) }

func BenchmarkFromUTF16(b *testing.B) { newTextArena(b).raceFilter(fromUTF16, textSize) }

func BenchmarkToEBCDIC(b *testing.B) {
	newTextArena(b).raceFilter(recoding("500 MB of UTF-8 with accents to EBCDIC", "sed s/Customer/Société/", "UTF-8", "IBM037", 0), textSize)
}

func BenchmarkToUTF16(b *testing.B) {
	const translate = "sed 's/Customer/Покупатель/; s/P-/東京都の品番/'"
	newTextArena(b).raceFilter(recoding("320 MB of Russian and Japanese to UTF-16", translate, "UTF-8", "UTF-16LE", 0), textSize/2)
}

func BenchmarkLineEnds(b *testing.B) {
	newTextArena(b).raceFilter(conversion{
		job: "500 MB of CRLF lines to LF", peer: "sed", prepare: `sed 's/$/\r/'`, filter: `sed 's/\r$//'`,
		sendFlags: []string{"--encoding", "UTF-8"}, receiveFlags: []string{"--target-newline", "lf"},
	}, textSize)
}

func BenchmarkRecordsToLines(b *testing.B) {
	newTextArena(b).raceFilter(conversion{
		job: "500 MB of fixed-length EBCDIC to lines", peer: "iconv and fold",
		prepare: `tr -d '\n' | iconv -f UTF-8 -t IBM037`, filter: `lines() { iconv -f IBM037 -t UTF-8 "$@" | fold -b -w 99; echo; }; lines`,
		sendFlags:    []string{"--encoding", "IBM037", "--record-length", "99"},
		receiveFlags: []string{"--target-encoding", "UTF-8", "--target-newline", "lf"},
	}, textSize)
}

func BenchmarkTenfoldConversion(b *testing.B) {
	a := newTextArena(b)
	small, _ := a.converted("small", fromEBCDIC, 100_000_000)
	large, _ := a.converted("large", fromEBCDIC, 1_000_000_000)
	a.tenfold("1 GB of EBCDIC to UTF-8", small, large, "128 MiB")
}

func (a *arena) compressed(name, source string) contestant {
	return a.transfer(name, source, folderQueue, "--compress", "zstd")
}

func (a *arena) raceZstd(job, source string) {
	peer := a.tool("zstd", `zstd -q -T2 "$1" -o packed; zstd -q -d packed -o out`, source)
	t := a.race(rounds(), a.compressed("compressed", source), a.transfer("plain", source, folderQueue), peer)
	a.piecewise(a.dir, "send", source, "--to", "measured", "--compress", "zstd")
	var ours, theirs float64
	_, err := fmt.Sscan(a.shell(a.dir, `cat measured/*.piece | wc -c; zstd -c -T2 "$1" | wc -c`, source), &ours, &theirs)
	a.must(err)
	a.publish([]ratio{{job + ": the time added", "zstd -T2 and zstd -d", t["compressed"] - t["plain"], t["zstd"], 1}},
		fact{"Size, " + job, fmt.Sprintf("%.0f MB, %.2f times zstd's", ours/1e6, ours/theirs), ""},
		fact{"Memory, " + job, a.takePeaks(), "128 MiB"})
}

func BenchmarkZstdOfRecords(b *testing.B) {
	a := newTextArena(b)
	a.raceZstd("500 MB of records with zstd", a.input("records", newRecords(), textSize))
}

func BenchmarkZstdOfRandomBytes(b *testing.B) {
	a := newTextArena(b)
	a.raceZstd("500 MB of random bytes with zstd", a.input("random", testtool.Random(1), textSize))
}

func BenchmarkTenfoldZstd(b *testing.B) {
	a := newTextArena(b)
	small := a.input("small", newRecords(), 100_000_000)
	large := a.input("large", newRecords(), 1_000_000_000)
	a.tenfold("1 GB of records with zstd", a.compressed("small", small), a.compressed("large", large), "128 MiB")
}
