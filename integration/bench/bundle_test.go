//go:build !slim

package bench_test

import "testing"

func BenchmarkBundledThroughMinIO(b *testing.B) {
	a := newArena(b)
	a.keep = true
	a.minIO().raceAsQueue(rounds(), "10,000 files of 4 KiB, bundled,", a.smallFiles(10_000), 0.1, "--bundle")
}
