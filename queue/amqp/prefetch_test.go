package amqp

import (
	"testing"

	"github.com/piecewise-mft/piecewise/message"
)

func TestTunerSettlesOnAPrefetchForEachSize(t *testing.T) {
	g := prefetchTuner{prefetch: firstPrefetch}
	for _, step := range []struct{ size, fullSize, want int }{
		{1 << 20, 1 << 20, 32}, {4 << 10, 1 << 20, 256}, {1<<20 + 28, 1 << 20, 32},
		{16 << 20, 16 << 20, 4}, {4 << 10, 16 << 20, 16}, {0, -1, 256},
	} {
		piece := &message.Piece{TransferUnitType: message.UnitBytes, TransferUnitCount: int64(step.fullSize), Body: make([]byte, step.size)}
		for range 2000 {
			g.add(weight(piece))
		}
		if g.prefetch > 2*step.want || 2*g.prefetch < step.want {
			t.Fatalf("%+v: the prefetch is %d", step, g.prefetch)
		}
	}
}
