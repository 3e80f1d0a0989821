package fixed

import (
	"errors"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/piecewise-mft/piecewise/internal/table/format"
	"github.com/piecewise-mft/piecewise/internal/table/format/records"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
	"github.com/piecewise-mft/piecewise/internal/text/charset"
)

// Line is a record of a text whose columns are not known yet.
type Line struct {
	Text string
	// Positions has a character for each position. With units: bytes, one of several bytes is there as often.
	Positions []rune
	Size      int // in the file's bytes
}

// Lines is the outline of a text after its skip-rows, without its blank lines.
type Lines struct {
	First []Line // with the header, and without the trailer
	// These are set only if the text was read to its end.
	Last    Line
	Count   int64
	IsEnded bool // the last line has its end
}

// ReadLines reads the first lines of a text, and if asked goes on to its end.
func ReadLines(in format.Input, s *schema.Schema, size rows.Size, toEnd bool) (found Lines, err error) {
	reader, cutter, err := openLines(in, s)
	if err != nil {
		return found, err
	}
	reader.HoldBack = s.TrailerRows
	decoder := cutter.text.NewDecoder()
	line := func(record []byte) Line {
		l := Line{Text: string(decoder.Decode(record)), Size: len(record)}
		l.Positions = []rune(l.Text)
		if s.Units == schema.Bytes {
			l.Positions = cutter.bytePositions(record, decoder)
		}
		return l
	}
	var c records.Chunk
	for found.First == nil || toEnd {
		err := reader.Fill(&c, size)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return found, err
		}
		for row := 0; found.Count == 0 && row < c.Len(); row++ {
			found.First = append(found.First, line(c.Record(row)))
		}
		found.Count += int64(c.Len())
		found.Last = line(c.Record(c.Len() - 1))
		found.IsEnded = c.OpenLine == 0
	}
	return found, nil
}

func (c *cutter) bytePositions(record []byte, decoder *charset.Decoder) (positions []rune) {
	for len(record) > 0 {
		size, _ := c.text.Charset.Skip(record, 1, true)
		character, _ := utf8.DecodeRune(decoder.Decode(record[:size]))
		positions = append(positions, slices.Repeat([]rune{character}, size)...)
		record = record[size:]
	}
	return positions
}
