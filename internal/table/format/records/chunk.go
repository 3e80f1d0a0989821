package records

import (
	"slices"

	"github.com/piecewise-mft/piecewise/internal/table/parse"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

// Chunk is a run of records, without their ends.
type Chunk struct {
	Data  []byte
	spans []parse.Span
	Lines []int64

	// OpenLine is the line of the file's last record if that lacks its end, and else 0.
	OpenLine int64
	// These are set by the layout, for its parsers.
	IsASCII  bool
	IsCutOff bool // the record at OpenLine lacks some of its columns
}

// Len counts the records.
func (c *Chunk) Len() int { return len(c.spans) }

// Record returns a record by its position, from 0.
func (c *Chunk) Record(row int) []byte { return c.Data[c.spans[row].Start:c.spans[row].End] }

// Spans returns where the records are in Data.
func (c *Chunk) Spans() []parse.Span { return c.spans }

// Add makes a part of Data the next record.
func (c *Chunk) Add(start, end int, line int64) {
	c.spans = append(c.spans, parse.Span{Start: uint32(start), End: uint32(end)})
	c.Lines = append(c.Lines, line)
}

// reserve makes room for a whole chunk, going by its first records. Growing bit by bit would leave several times that as garbage.
func (c *Chunk) reserve(size rows.Size) {
	most := size.Bytes + ReadSize
	count := min(size.Rows, c.Len()*(most/len(c.Data)+1))
	expected := len(c.Data)/c.Len()*count*9/8 + 2*ReadSize
	c.Data = slices.Grow(c.Data, max(min(most, expected)-len(c.Data), ReadSize))
	c.spans = slices.Grow(c.spans, max(count-c.Len(), 0))
	c.Lines = slices.Grow(c.Lines, max(count-c.Len(), 0))
}

func (c *Chunk) truncate(count int) {
	c.spans = c.spans[:count]
	c.Lines = c.Lines[:count]
}

func (c *Chunk) reset() { *c = Chunk{Data: c.Data[:0], spans: c.spans[:0], Lines: c.Lines[:0]} }

// copyFrom adds copies of another chunk's records, from a row on.
func (c *Chunk) copyFrom(other *Chunk, from int) {
	for row := from; row < other.Len(); row++ {
		start := len(c.Data)
		c.Data = append(c.Data, other.Record(row)...)
		c.Add(start, len(c.Data), other.Lines[row])
	}
	c.OpenLine = other.OpenLine
}
