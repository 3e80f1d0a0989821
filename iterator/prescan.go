package iterator

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"runtime"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/piecewise-mft/piecewise/internal/text/charset"
)

const (
	maxCensusWorkers = 4 // more only wait for memory or the disk
	blocksPerWorker  = 8 // fewer are not worth a goroutine
)

var errNotASCII = errors.New("not ASCII")

// census asks the same question of every block of a file, on several cores.
// No piece can be sent until it has its answer.
type census struct {
	file io.ReaderAt
	span
	blockSize int64
}

func (c census) checkASCII() error {
	return c.visit(0, func(block []byte) error {
		if charset.ASCIIPrefix(block) < len(block) {
			return errNotASCII
		}
		return nil
	})
}

// countRecords needs a separator that is local.
func (c census) countRecords(separator *charset.Matcher) (int64, error) {
	var records atomic.Int64
	size := int64(separator.Size())
	err := c.visit(size-1, func(block []byte) error {
		_, found := separator.Skip(block, math.MaxInt64, true)
		records.Add(found)
		return nil
	})
	if err != nil || c.start == c.end {
		return 0, err
	}
	tailStart := c.start + max(0, c.end-c.start-size)&^(charset.MaxCharSize-1)
	tail := make([]byte, c.end-tailStart)
	if _, err := c.file.ReadAt(tail, tailStart); err != nil {
		return 0, shrunk(err)
	}
	if !endsInSeparator(tail, separator) {
		records.Add(1)
	}
	return records.Load(), nil
}

func endsInSeparator(data []byte, separator *charset.Matcher) bool {
	for {
		size, found := separator.Skip(data, 1, true)
		data = data[size:]
		if found == 0 || len(data) == 0 {
			return found == 1
		}
	}
}

// visit passes each block, and overlap bytes of the next, to ask. Workers take
// blocks in turn, so the file is still read from front to back.
func (c census) visit(overlap int64, ask func(block []byte) error) error {
	blockSize := max(charset.MaxCharSize, c.blockSize&^(charset.MaxCharSize-1))
	var taken atomic.Int64
	work := func(ctx context.Context) error {
		b := takeBuffer(min(blockSize+overlap, c.end-c.start))
		defer b.recycle()
		for ctx.Err() == nil {
			start := c.start + taken.Add(blockSize) - blockSize
			if start >= c.end {
				return nil
			}
			block := b.data[:min(blockSize+overlap, c.end-start)]
			if _, err := c.file.ReadAt(block, start); err != nil {
				return shrunk(err)
			}
			if err := ask(block); err != nil {
				return err
			}
		}
		return ctx.Err()
	}
	workers := min((c.end-c.start)/blockSize/blocksPerWorker, int64(runtime.GOMAXPROCS(0)), maxCensusWorkers)
	if workers < 2 {
		return work(context.Background())
	}
	group, ctx := errgroup.WithContext(context.Background())
	for range workers {
		group.Go(func() error { return work(ctx) })
	}
	return group.Wait()
}

// shrunk explains the end of a file where there was none before.
func shrunk(err error) error {
	if errors.Is(err, io.EOF) {
		return fmt.Errorf("%w: it became shorter", ErrSourceChanged)
	}
	return err
}
