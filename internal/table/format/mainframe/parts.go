package mainframe

import (
	"encoding/binary"
	"io"
	"slices"

	"github.com/piecewise-mft/piecewise/internal/table/format"
	"github.com/piecewise-mft/piecewise/internal/table/format/records"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
)

// In a part, each record follows its number in the file and its length. A part never outlives the process.
const numberSize, prefixSize = 8, 12

// copyToParts gives a record of no known type to the first type that is loaded, where it is a bad row.
func (t *source) copyToParts(chunk *records.Chunk, found []row) error {
	if t.parts == nil {
		return nil
	}
	firstLoaded := slices.IndexFunc(t.types, func(other schema.RecordType) bool { return !other.IsSkipped })
	var framed []byte
	for _, r := range found {
		if r.kind == unknown {
			r.kind = firstLoaded
		}
		record := chunk.Record(r.at)
		framed = binary.LittleEndian.AppendUint64(framed[:0], uint64(chunk.Lines[r.at]))
		framed = binary.LittleEndian.AppendUint32(framed, uint32(len(record)))
		framed = append(framed, record...)
		if _, err := t.parts[r.kind].Write(framed); err != nil {
			return err
		}
	}
	return nil
}

// OpenPart reads the records that OpenSplitting has copied for one type. The schema has only that type.
func OpenPart(content io.Reader, s *schema.Schema) (format.Source, error) {
	t, err := newSource(content, s, nil)
	if err != nil {
		return nil, err
	}
	t.reader.Cutter = partCutter{}
	return part{t}, nil
}

// part is a source whose file has been judged as a whole.
type part struct{ *source }

func (part) Finish() error { return nil }

type partCutter struct{}

func (partCutter) Cut(into *records.Chunk, at, most int, _ bool) (int, error) {
	for into.Len() < most && len(into.Data)-at >= prefixSize {
		end := at + prefixSize + int(binary.LittleEndian.Uint32(into.Data[at+numberSize:]))
		if end > len(into.Data) {
			break
		}
		into.Add(at+prefixSize, end, int64(binary.LittleEndian.Uint64(into.Data[at:])))
		at = end
	}
	return at, nil
}

func (partCutter) TooLong() error { return rows.Refusef("it has a record of over 4 MiB") }
