package amqp

import "github.com/piecewise-mft/piecewise/internal/piece/buffers"

const (
	// leastCost is what the smallest piece counts for against a bound on memory.
	leastCost = 16 << 10
	// bufferStep rounds sizes up, so that pieces of about one size share buffers.
	bufferStep = 32 << 10
)

// bodies holds the bodies of pieces on their way to and from the broker.
var bodies = buffers.Pool{
	Smallest: bufferStep,
	Allocate: func(size int) []byte { return make([]byte, (size+bufferStep-1)/bufferStep*bufferStep) },
}

// memoryCost is what a body counts for against a budget, which always has room for two.
func memoryCost(body []byte, budget int64) int64 {
	return min(max(int64(cap(body)), leastCost), budget/2)
}
