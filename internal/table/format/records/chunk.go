package records

// Chunk is a run of records, without their ends.
type Chunk struct {
	Data  []byte
	spans []span
	Lines []int64

	// OpenLine is the line of the file's last record if that lacks its end, and else 0.
	OpenLine int64
	// These are set by the layout, for its parsers.
	IsASCII  bool
	IsCutOff bool // the record at OpenLine lacks some of its columns
}

type span struct{ start, end uint32 }

// Len counts the records.
func (c *Chunk) Len() int { return len(c.spans) }

// Record returns a record by its position, from 0.
func (c *Chunk) Record(row int) []byte { return c.Data[c.spans[row].start:c.spans[row].end] }

// Add makes a part of Data the next record.
func (c *Chunk) Add(start, end int, line int64) {
	c.spans = append(c.spans, span{uint32(start), uint32(end)})
	c.Lines = append(c.Lines, line)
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
