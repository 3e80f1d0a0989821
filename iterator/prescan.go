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
	maxPrescanWorkers = 4 // more only wait for memory or the disk
	blocksPerWorker   = 8 // fewer are not worth a goroutine
)

var errNotASCII = errors.New("not ASCII")

// prescan reads a file before it is cut, to count its pieces. It uses several cores, since
// no piece can be sent until it is done.
type prescan struct {
	file io.ReaderAt
	span
	blockSize int64
}

func (p prescan) checkASCII() error {
	return p.visit(0, func(block []byte) error {
		if charset.ASCIIPrefix(block) < len(block) {
			return errNotASCII
		}
		return nil
	})
}

// countRecords counts the records by their separator, which must be one that can be
// found without the bytes before it.
func (p prescan) countRecords(separator *charset.Matcher) (int64, error) {
	var records atomic.Int64
	size := int64(separator.Size())
	err := p.visit(size-1, func(block []byte) error {
		_, found := separator.Skip(block, math.MaxInt64, true)
		records.Add(found)
		return nil
	})
	if err != nil || p.start == p.end {
		return 0, err
	}
	// A last record needs no separator.
	tailStart := p.start + alignToChar(max(0, p.end-p.start-size))
	tail := make([]byte, p.end-tailStart)
	if _, err := p.file.ReadAt(tail, tailStart); err != nil {
		return 0, explainEOF(err)
	}
	if !endsInSeparator(tail, separator) {
		records.Add(1)
	}
	return records.Load(), nil
}

// alignToChar rounds an offset down to where a character of any fixed width starts.
func alignToChar(offset int64) int64 { return offset &^ (charset.MaxCharSize - 1) }

func endsInSeparator(data []byte, separator *charset.Matcher) bool {
	for {
		size, found := separator.Skip(data, 1, true)
		data = data[size:]
		if found == 0 || len(data) == 0 {
			return found == 1
		}
	}
}

// visit passes each block, and overlap bytes of the next, to check. Workers take
// blocks in turn, so the file is still read from front to back.
func (p prescan) visit(overlap int64, check func(block []byte) error) error {
	blockSize := max(charset.MaxCharSize, alignToChar(p.blockSize))
	var taken atomic.Int64
	work := func(ctx context.Context) error {
		b := takeBuffer(min(blockSize+overlap, p.end-p.start))
		defer b.recycle()
		for ctx.Err() == nil {
			start := p.start + taken.Add(blockSize) - blockSize
			if start >= p.end {
				return nil
			}
			block := b.data[:min(blockSize+overlap, p.end-start)]
			if _, err := p.file.ReadAt(block, start); err != nil {
				return explainEOF(err)
			}
			if err := check(block); err != nil {
				return err
			}
		}
		return ctx.Err()
	}
	workers := min((p.end-p.start)/blockSize/blocksPerWorker, int64(runtime.GOMAXPROCS(0)), maxPrescanWorkers)
	if workers < 2 {
		return work(context.Background())
	}
	group, ctx := errgroup.WithContext(context.Background())
	for range workers {
		group.Go(func() error { return work(ctx) })
	}
	return group.Wait()
}

// explainEOF turns an early end of the file into ErrSourceChanged.
func explainEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return fmt.Errorf("%w: it became shorter", ErrSourceChanged)
	}
	return err
}
