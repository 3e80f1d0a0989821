package bench_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

const (
	rsyncTwoHops = `rsync -r --fsync "$1" queue/; rsync -r --fsync --remove-source-files queue/ out/`
	rsyncOneSync = `rsync -r "$1" queue/; sync -f queue; rsync -r --remove-source-files queue/ out/; sync -f out`
	splitAndCat  = `name=$(basename "$1")
		openssl sha256 -r <"$1" >queue/sum; split -b 64M "$1" queue/part; sync -f queue
		cat queue/part* >"out/$name"; openssl sha256 -r <"out/$name" | cmp - queue/sum; sync -f out; rm queue/*`
	rcloneChunker = `export RCLONE_CONFIG=/dev/null; chunks=":chunker,remote='$PWD/queue',chunk_size=64M:"
		"$RCLONE" copy "$1" "$chunks"; sync -f queue; "$RCLONE" move "$chunks" out; sync -f out`
)

// floors are the two halves of the least that a verified, durable transfer costs.
func (a *arena) floors(source string) []contestant {
	twice := func(name, script string) contestant {
		return contestant{name: name, run: func(dir string) { a.shell(dir, "for copy in a b; do "+script+"; done", source) }}
	}
	return []contestant{twice("hash", `openssl sha256 "$1"`), twice("write", `dd if="$1" of=$copy bs=4M oflag=direct conv=fsync`)}
}

func BenchmarkFolder(b *testing.B) {
	a := newArena(b)
	b.Setenv("RCLONE", filepath.Join(testtool.Tool(b, "rclone"), "bin", "rclone"))
	source := a.input("random", testtool.Random(1), gibibyte)
	t := a.race(rounds(), append(a.floors(source), a.transfer("piecewise", source, folderQueue),
		a.script("rsync", source, rsyncTwoHops), a.script("split", source, splitAndCat), a.script("rclone", source, rcloneChunker))...)
	const job = "1 GiB of random bytes through a folder"
	floor := fmt.Sprintf("the floor (hashing %.2f s, writing %.2f s)", t["hash"], t["write"])
	a.publish([]ratio{
		{job, floor, t["piecewise"], max(t["hash"], t["write"]), 1.25},
		{job, "rsync --fsync, two hops", t["piecewise"], t["rsync"], 0.45},
		{job, "split, cat and SHA-256", t["piecewise"], t["split"], 0.7},
		{job, "rclone's chunker, two hops", t["piecewise"], t["rclone"], 0.35},
	}, fact{"Memory, 1 GiB through a folder", a.takePeaks(), "128 MiB"})
}

func BenchmarkSmallFiles(b *testing.B) {
	a := newArena(b)
	a.keep = true
	source := a.smallFiles(10_000)
	t := a.race(rounds(), a.transfer("piecewise", source, folderQueue), a.script("fsync", source, rsyncTwoHops),
		a.script("sync", source, rsyncOneSync), a.transfer("bundled", source, folderQueue, "--bundle"))
	const job = "10,000 files of 4 KiB through a folder"
	a.publish([]ratio{
		{job, "rsync --fsync, two hops", t["piecewise"], t["fsync"], 0.25},
		{job, "rsync, one sync a hop", t["piecewise"], t["sync"], 1},
		{job + ", bundled", "rsync, one sync a hop", t["bundled"], t["sync"], 0.6},
	})
}

func BenchmarkRecordsAndSealing(b *testing.B) {
	a := newArena(b)
	source, key := a.input("records", newRecords(), gibibyte/100*100), filepath.Join(a.dir, "key")
	a.piecewise(a.dir, "keygen", key)
	t := a.race(rounds(), a.transfer("bytes", source, folderQueue), a.transfer("separator", source, folderQueue, "--unit", "records"),
		a.transfer("length", source, folderQueue, "--record-length", "100"), a.transfer("sealed", source, folderQueue, "--", "--key-file", key))
	a.publish([]ratio{
		{"1 GiB of 100-byte records, by separator", "Piecewise by bytes", t["separator"], t["bytes"], 1.25},
		{"1 GiB of 100-byte records, by length", "Piecewise by bytes", t["length"], t["bytes"], 1.25},
		{"1 GiB sealed", "Piecewise unsealed", t["sealed"], t["bytes"], 1.5},
	})
}

func BenchmarkTenfoldSize(b *testing.B) {
	a := newArena(b)
	small, large := a.input("small", testtool.Random(1), gibibyte), a.input("large", testtool.Random(1), 10*gibibyte)
	a.tenfold("10 GiB through a folder", a.transfer("1 GiB", small, folderQueue), a.transfer("10 GiB", large, folderQueue), "128 MiB")
}

func BenchmarkTenfoldCount(b *testing.B) {
	a := newArena(b)
	a.tenfoldFiles("100,000 files through a folder", 100_000, func(name string, count int) contestant {
		return a.transfer(name, a.smallFiles(count), folderQueue)
	})
}
