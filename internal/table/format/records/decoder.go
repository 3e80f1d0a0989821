package records

import (
	"github.com/piecewise-mft/piecewise/internal/table/format"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

// decoder takes chunks, and parses the rows in them.
type decoder struct {
	source *source
	size   rows.Size
	parser Parser
	picks  func(record []byte) (bool, error) // nil for all
	chunk  Chunk
}

func (d *decoder) Take(*rows.Batch) error {
	t := d.source
	if err := t.Reader.Fill(&d.chunk, d.size); err != nil {
		return err
	}
	t.last = append(t.last[:0], d.chunk.Record(d.chunk.Len()-1)...)
	return t.Layout.Inspect(&d.chunk)
}

func (d *decoder) Decode(batch *rows.Batch) {
	t := d.source
	var seen counts
	if len(t.Header) > 0 || d.picks != nil {
		d.keepRows(&seen)
	}
	batch.Lines = append(batch.Lines, d.chunk.Lines...)
	d.parser.Parse(&d.chunk, batch)
	if t.Schema.TrailerSum != nil {
		AddUp(&seen.sum, batch.Varying[t.summed])
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.counts.rows += int64(batch.Len())
	t.counts.otherTypes += seen.otherTypes
	t.counts.headers += seen.headers
	t.counts.likeHeader += seen.likeHeader
	t.counts.sum.Add(&t.counts.sum, &seen.sum)
}

// keepRows drops the chunk's other records, and counts them.
func (d *decoder) keepRows(seen *counts) {
	c := &d.chunk
	kept := 0
	for row := range c.Len() {
		record := c.Record(row)
		isHeader := d.source.isHeader(record)
		if isHeader && d.source.LoadsHeaders {
			seen.likeHeader++
		}
		switch {
		case isHeader && !d.source.LoadsHeaders:
			seen.headers++
		case d.picks != nil && d.isOfOtherType(row):
			seen.otherTypes++
		default:
			c.spans[kept] = c.spans[row]
			c.Lines[kept] = c.Lines[row]
			kept++
		}
	}
	c.truncate(kept)
}

// isOfOtherType reports whether the schema's where passes over a record. It does not pass over one that
// has lost its type or a part of its length, which thus becomes a bad row.
func (d *decoder) isOfOtherType(row int) bool {
	c := &d.chunk
	record := c.Record(row)
	isCutOff := c.IsCutOff && c.Lines[row] == c.OpenLine
	if isCutOff && (d.source.Schema.RecordLength > 0 || len(record) < d.source.typePlace.End()) {
		return false
	}
	isPicked, err := d.picks(record)
	return !isPicked && err == nil
}

func (d *decoder) Record(row int) format.Record { return d.parser.Show(d.chunk.Record(row)) }
