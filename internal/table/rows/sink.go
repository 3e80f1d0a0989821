package rows

import (
	"context"
	"runtime"
)

// Sink takes the rows of one source. Nothing shows until its table commits.
type Sink interface {
	// BatchSize is the size that suits the sink.
	BatchSize() Size
	// NewWriter returns one of the writers that share the work.
	NewWriter() Writer
	// Finish follows the last batch.
	Finish(context.Context) error
}

// Writer hands batches to its sink, in two steps.
type Writer interface {
	// Prepare does all that it can beside other writers.
	Prepare(*Batch) error
	// Write adds the prepared batch. Writers take turns, in the order of the source.
	Write(context.Context) error
}

// Checker is a Writer that cannot take every value.
type Checker interface {
	// Check fails the rows that would not arrive as they are. It comes before Prepare.
	Check(*Batch) error
}

// Workers is how many batches are worked on at once: one more than there are
// cores, since each waits for its turn, but few enough to bound memory.
func Workers() int { return min(runtime.NumCPU()+1, 4) }
