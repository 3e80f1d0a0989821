package bench_test

import (
	"fmt"
	"testing"
)

// smallPieceSize is that of ten records.
const smallPieceSize = 1000

var tenRecords = []string{"--unit", "records", "--count", "10"}

const splitSmall = `split --suffix-length 5 --lines 10 "$1" queue/part; sync -f queue
	printf '%s\n' queue/part* | xargs cat >"out/$(basename "$1")"; sync -f out
	rm -r queue; sync -f .`

// smallPieces returns a file that tenRecords cuts into so many pieces.
func (a *arena) smallPieces(count int64) string {
	return a.input(fmt.Sprint("records", count), newRecords(), count*smallPieceSize)
}

func BenchmarkSmallPieces(b *testing.B) {
	a := newArena(b)
	source := a.smallPieces(50_000)
	t := a.race(rounds(), a.transfer("piecewise", source, folderQueue, tenRecords...), a.script("split", source, splitSmall))
	const job = "50,000 pieces of ten records through a folder"
	a.publish([]ratio{{job, "split, cat and rm, with a sync after each", t["piecewise"], t["split"], 1}}, fact{"Memory, " + job, a.takePeaks(), "128 MiB"})
}

func BenchmarkTenfoldSmallPieces(b *testing.B) {
	a := newArena(b)
	a.tenfold("200,000 pieces through a folder",
		a.transfer("20,000", a.smallPieces(20_000), folderQueue, tenRecords...), a.transfer("200,000", a.smallPieces(200_000), folderQueue, tenRecords...), "128 MiB")
}
