package parquet

import (
	"errors"
	"io"

	"github.com/parquet-go/parquet-go"
)

// cursor reads one leaf of a nested column in a row group. The library's reader of rows would leave
// every page of text to the garbage collector, which takes longer than reading it.
type cursor struct {
	reader parquet.ColumnChunkValueReader
	buffer [128]parquet.Value
	at     int // of the next value in the buffer
	end    int
	joined []parquet.Value // a row that did not fit the buffer
}

var (
	errFewValues  = errors.New("a column has fewer values than there are rows")
	errManyValues = errors.New("a column has more values than there are rows")
)

func (c *cursor) open(chunk parquet.ColumnChunk) {
	c.reader = parquet.NewColumnChunkValueReader(chunk)
	c.at = c.end
}

// close follows the last row of a group.
func (c *cursor) close() error {
	err := c.fill()
	if err == nil {
		return errManyValues
	}
	if !errors.Is(err, errFewValues) {
		return err
	}
	return c.reader.Close()
}

// fill makes sure that the buffer has a next value. Those before it are then no longer valid.
func (c *cursor) fill() error {
	if c.at < c.end {
		return nil
	}
	return c.refill()
}

func (c *cursor) refill() (err error) {
	c.at = 0
	c.end, err = c.reader.ReadValues(c.buffer[:])
	if errors.Is(err, io.EOF) {
		return errFewValues
	}
	return err
}

// takeRow returns the next row's values, which are valid until the cursor is used again.
func (c *cursor) takeRow() ([]parquet.Value, error) {
	if err := c.fill(); err != nil {
		return nil, err
	}
	start := c.at
	c.at++
	c.skipRepeats()
	if c.at < c.end {
		return c.buffer[start:c.at], nil
	}
	c.joined = c.joined[:0]
	for {
		for _, value := range c.buffer[start:c.at] {
			c.joined = append(c.joined, value.Clone())
		}
		if c.at < c.end {
			return c.joined, nil
		}
		if err := c.refill(); errors.Is(err, errFewValues) {
			return c.joined, nil
		} else if err != nil {
			return nil, err
		}
		start = 0
		c.skipRepeats()
	}
}

// skipRepeats moves to the start of the next row, or to the buffer's end.
func (c *cursor) skipRepeats() {
	for c.at < c.end && c.buffer[c.at].RepetitionLevel() > 0 {
		c.at++
	}
}
