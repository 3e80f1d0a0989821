package format

import (
	"io"

	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

// WriteOptions are the same for all files of a table.
type WriteOptions struct {
	// GuardFormulas puts an apostrophe in front of text that a spreadsheet would run.
	GuardFormulas bool
}

// Codec writes the files of one table.
//
// A file is a header, blocks that know nothing of each other, and perhaps a footer. So blocks
// are encoded in parallel, and a file can be made anew from parts of an older one without decoding them.
type Codec struct {
	Header []byte
	// NewEncoder returns an encoder for one goroutine.
	NewEncoder func() Encoder
	// NewFooter returns the footer for one file. It is nil for a format without one.
	NewFooter func() Footer
	// BatchSize returns the size of a good block, given the table's constant columns.
	BatchSize func(rows.Constants) rows.Size
}

// Encoder turns batches into blocks. A block is valid until the next call.
type Encoder interface {
	Encode(*rows.Batch) (Block, error)
}

// Block is a batch as a file holds it.
type Block struct {
	Data []byte
	// Guarded counts the values that got an apostrophe.
	Guarded int64
	// Summary is what the Footer needs to know of the block, in a type of the format's own.
	Summary any
}

// Span is a run of whole blocks in a file.
type Span struct{ Start, End int64 }

// Footer is the end of a file, which lists its blocks.
type Footer interface {
	// Add lists a block that starts at an offset.
	Add(block Block, offset int64) error
	// Adopt lists the blocks in some spans of an older file, which have been copied to the spans to.
	Adopt(old *io.SectionReader, from, to []Span) error
	Encode() ([]byte, error)
}

// SmallBatches returns the BatchSize for a format whose readers gain nothing from large blocks.
func SmallBatches(fields rows.Fields) func(rows.Constants) rows.Size {
	const blockSize, valueSize = 2 << 20, 16
	return func(constants rows.Constants) rows.Size {
		rowSize := 0
		for _, field := range fields {
			rowSize += len(field.Name) + valueSize
		}
		for _, constant := range constants {
			rowSize += len(constant.Bytes)
		}
		return rows.Size{Rows: blockSize/rowSize + 1, Bytes: 1 << 20}
	}
}

// Writer writes one data file.
type Writer struct {
	out    io.Writer
	size   int64
	footer Footer // nil if the format has none
}

// NewWriter writes the header.
func (c *Codec) NewWriter(out io.Writer) (*Writer, error) {
	w := &Writer{out: out}
	if c.NewFooter != nil {
		w.footer = c.NewFooter()
	}
	return w, w.write(c.Header)
}

// Size returns the bytes written so far.
func (w *Writer) Size() int64 { return w.size }

func (w *Writer) write(data []byte) error {
	count, err := w.out.Write(data)
	w.size += int64(count)
	return err
}

// Append adds a block.
func (w *Writer) Append(block Block) error {
	if w.footer != nil {
		if err := w.footer.Add(block, w.size); err != nil {
			return err
		}
	}
	return w.write(block.Data)
}

// Adopt copies spans of an older file of the same table, in their order, and returns where they are now.
func (w *Writer) Adopt(old *io.SectionReader, spans []Span) (moved []Span, err error) {
	for _, span := range spans {
		length := span.End - span.Start
		if _, err := io.CopyN(w.out, io.NewSectionReader(old, span.Start, length), length); err != nil {
			return nil, err
		}
		moved = append(moved, Span{Start: w.size, End: w.size + length})
		w.size += length
	}
	if w.footer == nil {
		return moved, nil
	}
	return moved, w.footer.Adopt(old, spans, moved)
}

// Finish writes the footer.
func (w *Writer) Finish() error {
	if w.footer == nil {
		return nil
	}
	encoded, err := w.footer.Encode()
	if err != nil {
		return err
	}
	return w.write(encoded)
}
