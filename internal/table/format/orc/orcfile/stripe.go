package orcfile

import (
	"slices"

	"github.com/piecewise-mft/piecewise/internal/table/format/orc/streams"
)

// Stripe says where some rows are: an index, the data and a footer, one after another.
type Stripe struct {
	Offset                          uint64
	IndexSize, DataSize, FooterSize uint64
	Rows                            uint64
}

// The fields of a stripe in the file's footer.
const (
	stripeOffset     = 1
	stripeIndexSize  = 2
	stripeDataSize   = 3
	stripeFooterSize = 4
	stripeRows       = 5
)

func (s Stripe) footerStart() uint64 { return s.Offset + s.IndexSize + s.DataSize }

func (s Stripe) end() uint64 { return s.footerStart() + s.FooterSize }

// liesWithin compares each part by itself first, since their sum may overflow.
func (s Stripe) liesWithin(start, end uint64) bool {
	return max(s.Offset, s.IndexSize, s.DataSize, s.FooterSize) <= end && s.FooterSize > 0 && start <= s.Offset && s.end() <= end
}

func (p *parser) parseStripe(encoded []byte) (s Stripe) {
	for f := range p.fields(encoded) {
		switch f.tag {
		case stripeOffset:
			s.Offset = f.number
		case stripeIndexSize:
			s.IndexSize = f.number
		case stripeDataSize:
			s.DataSize = f.number
		case stripeFooterSize:
			s.FooterSize = f.number
		case stripeRows:
			s.Rows = f.number
		}
	}
	return s
}

func (s Stripe) encode() (m message) {
	m.number(stripeOffset, s.Offset)
	m.number(stripeIndexSize, s.IndexSize)
	m.number(stripeDataSize, s.DataSize)
	m.number(stripeFooterSize, s.FooterSize)
	m.number(stripeRows, s.Rows)
	return m
}

// StreamKind is what a stream holds of its column.
type StreamKind uint64

// The kinds of stream, by their numbers in a file. Only Present has anything for a null.
const (
	Present StreamKind = iota
	Data
	Length
	DictionaryData
	_
	Secondary
	RowIndex
)

// Encoding is how a stripe holds a column.
type Encoding uint64

// The encodings, by their numbers in a file. The last two have the runs of version 2.
const (
	Direct Encoding = iota
	Dictionary
	DirectV2
	DictionaryV2
)

// HasDictionary reports whether values are indexes into a list of the distinct ones.
func (e Encoding) HasDictionary() bool { return e == Dictionary || e == DictionaryV2 }

// Column is what a stripe's footer says of one.
type Column struct {
	Encoding       Encoding
	DictionarySize uint64
	Streams        [RowIndex]streams.Section // by their kind
}

// StripeFooter describes a stripe that is being read.
type StripeFooter struct {
	Columns []Column
	Zone    string // the time zone of its writer, if that is known
}

// The fields of a stripe's footer, and of the streams and the columns in it.
const (
	stripeStream = 1
	stripeColumn = 2
	stripeZone   = 3

	streamKind   = 1
	streamColumn = 2
	streamSize   = 3

	columnEncoding       = 1
	columnDictionarySize = 2
)

// ReadStripeFooter takes one of the tail's stripes.
func (t *Tail) ReadStripeFooter(stripe Stripe) (*StripeFooter, error) {
	encoded, err := t.File.ReadAll(section(stripe.footerStart(), stripe.FooterSize))
	if err != nil {
		return nil, err
	}
	var p parser
	footer := &StripeFooter{Columns: make([]Column, len(t.Types))}
	offset := stripe.Offset
	described := 0
	for f := range p.fields(encoded) {
		switch f.tag {
		case stripeStream:
			kind, column, size := p.parseStream(f.bytes)
			if size > stripe.footerStart()-offset || column >= uint64(len(t.Types)) {
				return nil, streams.Damagedf("a stream is outside its stripe")
			}
			if kind < RowIndex {
				footer.Columns[column].Streams[kind] = section(offset, size)
			}
			offset += size
		case stripeColumn:
			if described < len(t.Types) {
				p.parseEncoding(f.bytes, &footer.Columns[described])
			}
			described++
		case stripeZone:
			footer.Zone = string(f.bytes)
		}
	}
	if described != len(t.Types) {
		p.fail(streams.Damagedf("a stripe has %d columns, and the file %d", described, len(t.Types)))
	}
	return footer, p.err
}

func section(offset, size uint64) streams.Section {
	return streams.Section{Start: int64(offset), End: int64(offset + size)}
}

func (p *parser) parseStream(encoded []byte) (kind StreamKind, column, size uint64) {
	for f := range p.fields(encoded) {
		switch f.tag {
		case streamKind:
			kind = StreamKind(f.number)
		case streamColumn:
			column = f.number
		case streamSize:
			size = f.number
		}
	}
	return kind, column, size
}

func (p *parser) parseEncoding(encoded []byte, column *Column) {
	for f := range p.fields(encoded) {
		switch f.tag {
		case columnEncoding:
			column.Encoding = Encoding(f.number)
		case columnDictionarySize:
			column.DictionarySize = f.number
		}
	}
}

// IndexStride is the most rows that a written stripe may have. Its index then has one entry,
// which starts where the streams do. Spark and pyarrow skip no stripe that lacks an index.
const IndexStride = 1 << 22

// The fields of an index, and of its entries.
const (
	indexEntry = 1

	entryPositions  = 1
	entryStatistics = 2
)

// StripeWriter puts stripes together, column by column, and compresses them with Snappy.
type StripeWriter struct {
	index, data                        []byte
	indexStreams, dataStreams, columns message
	statistics                         []Statistics
	positions                          []uint64 // of the current column
}

// Reset starts a stripe.
func (w *StripeWriter) Reset() {
	*w = StripeWriter{index: w.index[:0], data: w.data[:0]}
}

// Layout is how a stream's values are laid out in its bytes.
type Layout int

// Each layout's value is how many numbers an index needs to point at a value: a chunk and
// a byte in it, then a place in a run, and then a bit.
const (
	Unindexed Layout = 0 // a dictionary, which is always read whole
	Plain     Layout = 2
	Runs      Layout = 3
	Bits      Layout = 4
)

// AddStream adds a stream to the current column.
func (w *StripeWriter) AddStream(kind StreamKind, layout Layout, stream []byte) {
	start := len(w.data)
	w.data = streams.AppendSnappy(w.data, stream)
	w.dataStreams.bytes(stripeStream, w.describe(kind, len(w.data)-start))
	w.positions = append(w.positions, make([]uint64, layout)...)
}

func (w *StripeWriter) describe(kind StreamKind, size int) (m message) {
	m.number(streamKind, uint64(kind))
	m.number(streamColumn, uint64(len(w.statistics)))
	m.number(streamSize, uint64(size))
	return m
}

// EndColumn follows the streams of a column, and comes before those of its children.
func (w *StripeWriter) EndColumn(encoding Encoding, dictionarySize int, statistics Statistics) {
	var entry, index, column message
	entry.packed(entryPositions, w.positions...)
	entry.bytes(entryStatistics, statistics.encode())
	index.bytes(indexEntry, entry)
	start := len(w.index)
	w.index = streams.AppendSnappy(w.index, index)
	w.indexStreams.bytes(stripeStream, w.describe(RowIndex, len(w.index)-start))

	column.number(columnEncoding, uint64(encoding))
	if encoding.HasDictionary() {
		column.number(columnDictionarySize, uint64(dictionarySize))
	}
	w.columns.bytes(stripeColumn, column)
	w.statistics = append(w.statistics, statistics)
	w.positions = w.positions[:0]
}

// Summary is what a file's tail says of a stripe.
type Summary struct {
	Stripe
	Statistics []Statistics // of each column
}

// Finish returns a stripe's bytes, which are valid until Reset, and its summary with an offset of 0.
func (w *StripeWriter) Finish(rows int, zone string) ([]byte, Summary) {
	stripe := Stripe{IndexSize: uint64(len(w.index)), DataSize: uint64(len(w.data)), Rows: uint64(rows)}
	footer := slices.Concat(w.indexStreams, w.dataStreams, w.columns)
	footer.bytes(stripeZone, []byte(zone))
	w.data = streams.AppendSnappy(slices.Insert(w.data, 0, w.index...), footer)
	stripe.FooterSize = uint64(len(w.data)) - stripe.footerStart()
	return w.data, Summary{Stripe: stripe, Statistics: w.statistics}
}
