package orcfile

import (
	"io"
	"slices"

	"github.com/piecewise-mft/piecewise/internal/table/format/orc/streams"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

// Tail is what the end of a file says.
type Tail struct {
	File    *streams.File
	Types   []Type
	Stripes []Stripe
	// IsHybrid says that days before 15 October 1582 are counted by the Julian calendar.
	IsHybrid bool
	// IsFromJava says that the writer was the library of Hive and Spark.
	IsFromJava bool

	statistics streams.Section
}

// The fields of the postscript, of the footer, and of the statistics before it.
const (
	postscriptFooterSize     = 1
	postscriptCompression    = 2
	postscriptChunkSize      = 3
	postscriptVersion        = 4
	postscriptStatisticsSize = 5
	postscriptWriterVersion  = 6
	postscriptMagic          = 8000

	footerHeaderSize  = 1
	footerContentSize = 2
	footerStripe      = 3
	footerType        = 4
	footerRows        = 6
	footerStatistics  = 7
	footerIndexStride = 8
	footerWriter      = 9
	footerEncryption  = 10
	footerCalendar    = 11

	statisticsOfStripe = 1
	statisticsOfColumn = 1
)

// The calendars. A file that names none has that of its writer.
const (
	hybridCalendar    = 1
	prolepticCalendar = 2
)

const (
	javaWriter = 0
	// ownWriter is far from the numbers that the ORC project gives out, so readers assume no other writer's faults.
	ownWriter = 0x7077
	// firstWriterVersion is where all writers but the Java library start to count.
	firstWriterVersion = 6
)

type postscript struct {
	footerSize, statisticsSize uint64
	compression                streams.Compression
	chunkSize                  uint64
	version                    []uint64
}

var errNotWhole = rows.Refusef("it is not a whole ORC file: its end is missing or damaged")

// readPostscript also returns where the postscript starts. The file's last byte is its size.
func readPostscript(content *io.SectionReader) (ps postscript, start uint64, err error) {
	head := make([]byte, len(Magic))
	if count, _ := content.ReadAt(head, 0); string(head[:count]) != Magic {
		return ps, 0, rows.Refusef("it is not an ORC file, since it does not start with %s", Magic)
	}
	end := make([]byte, min(256, content.Size()))
	if count, err := content.ReadAt(end, content.Size()-int64(len(end))); count < len(end) {
		return ps, 0, err
	}
	last := len(end) - 1
	size := int(end[last])
	if size > last {
		return ps, 0, errNotWhole
	}
	var p parser
	ps.chunkSize = streams.ChunkSize
	magic := Magic // the first files have it at their start only
	for f := range p.fields(end[last-size : last]) {
		switch f.tag {
		case postscriptFooterSize:
			ps.footerSize = f.number
		case postscriptCompression:
			ps.compression = streams.Compression(f.number)
		case postscriptChunkSize:
			ps.chunkSize = f.number
		case postscriptVersion:
			ps.version = slices.AppendSeq(ps.version, p.numbers(f))
		case postscriptStatisticsSize:
			ps.statisticsSize = f.number
		case postscriptMagic:
			magic = string(f.bytes)
		}
	}
	start = uint64(content.Size()) - uint64(size) - 1
	if p.err != nil || magic != Magic || ps.footerSize == 0 || ps.footerSize > start || ps.statisticsSize > start-ps.footerSize {
		return ps, 0, errNotWhole
	}
	return ps, start, nil
}

// ReadTail refuses a file whose stripes or types do not add up.
func ReadTail(content *io.SectionReader) (*Tail, error) {
	ps, footerEnd, err := readPostscript(content)
	if err != nil {
		return nil, err
	}
	if len(ps.version) > 0 && ps.version[0] != 0 {
		return nil, rows.Refusef("it is in a version of ORC after 0.12, which cannot be read; have it written with orc.write.format=0.12")
	}
	footerStart := footerEnd - ps.footerSize
	t := &Tail{statistics: section(footerStart-ps.statisticsSize, ps.statisticsSize)}
	if t.File, err = streams.NewFile(content, ps.compression, ps.chunkSize); err != nil {
		return nil, err
	}
	footer, err := t.File.ReadAll(section(footerStart, ps.footerSize))
	if err != nil {
		return nil, err
	}
	if err := t.parseFooter(footer); err != nil {
		return nil, err
	}
	count, err := checkTree(t.Types, 0, 0)
	if err == nil && count != uint64(len(t.Types)) {
		err = streams.Damagedf("a type belongs to no column")
	}
	return t, err
}

func (t *Tail) parseFooter(encoded []byte) error {
	var p parser
	var promisedRows, rowCount, writer, calendar uint64
	namedColumns := 0
	for f := range p.fields(encoded) {
		switch f.tag {
		case footerStripe:
			stripe := p.parseStripe(f.bytes)
			rowCount += stripe.Rows
			p.fail(t.addStripe(stripe))
		case footerType:
			t.Types = append(t.Types, p.parseType(f.bytes, &namedColumns))
			if len(t.Types) > mostColumns {
				p.fail(errColumns)
			}
		case footerRows:
			promisedRows = f.number
		case footerWriter:
			writer = f.number
		case footerCalendar:
			calendar = f.number
		case footerEncryption:
			if len(f.bytes) > 0 { // without the key, the streams hold stand-ins for the values
				p.fail(rows.Refusef("it is an ORC file with encrypted columns, which cannot be read; have it written without encryption"))
			}
		}
	}
	if promisedRows != rowCount {
		p.fail(streams.Damagedf("it promises %d rows, but has %d", promisedRows, rowCount))
	}
	t.IsFromJava = writer == javaWriter
	t.IsHybrid = calendar == hybridCalendar || (calendar != prolepticCalendar && t.IsFromJava)
	return p.err
}

func (t *Tail) addStripe(stripe Stripe) error {
	start := uint64(len(Magic))
	if len(t.Stripes) > 0 {
		start = t.Stripes[len(t.Stripes)-1].end()
	}
	if !stripe.liesWithin(start, uint64(t.statistics.Start)) {
		return streams.Damagedf("stripe %d is out of place", len(t.Stripes)+1)
	}
	t.Stripes = append(t.Stripes, stripe)
	return nil
}

// ReadSummaries describes the stripes of a file that a TailWriter ended.
func (t *Tail) ReadSummaries() ([]Summary, error) {
	encoded, err := t.File.ReadAll(t.statistics)
	if err != nil {
		return nil, err
	}
	var p parser
	var summaries []Summary
	errMismatch := streams.Damagedf("its statistics do not match its stripes")
	for stripe := range p.fields(encoded) {
		var statistics []Statistics
		for column := range p.fields(stripe.bytes) {
			if len(statistics) == len(t.Types) {
				return nil, errMismatch
			}
			statistics = append(statistics, p.parseStatistics(column.bytes, t.Types[len(statistics)]))
		}
		if len(summaries) == len(t.Stripes) || len(statistics) != len(t.Types) {
			return nil, errMismatch
		}
		summaries = append(summaries, Summary{Stripe: t.Stripes[len(summaries)], Statistics: statistics})
	}
	if len(summaries) != len(t.Stripes) {
		p.fail(errMismatch)
	}
	return summaries, p.err
}

// TailWriter lists the stripes of one file.
type TailWriter struct {
	types               []Type
	stripes, statistics message
	totals              []Statistics
	rows, contentSize   uint64
}

// NewTailWriter returns the tail of a file without stripes.
func NewTailWriter(types []Type) *TailWriter {
	w := &TailWriter{types: types, contentSize: uint64(len(Magic))}
	for _, t := range types {
		w.totals = append(w.totals, Statistics{Kind: t.Kind, Scale: int(t.Scale)})
	}
	return w
}

// HasTypes reports whether the stripes of a file with some types can be added.
func (w *TailWriter) HasTypes(types []Type) bool {
	return slices.EqualFunc(w.types, types, func(x, y Type) bool { return slices.Equal(x.encode(), y.encode()) })
}

// Add lists the next stripe.
func (w *TailWriter) Add(summary Summary) {
	var columns message
	for i, statistics := range summary.Statistics {
		columns.bytes(statisticsOfColumn, statistics.encode())
		w.totals[i].merge(statistics)
	}
	w.statistics.bytes(statisticsOfStripe, columns)
	w.stripes.bytes(footerStripe, summary.encode())
	w.rows += summary.Rows
	w.contentSize = summary.end()
}

// Encode returns all that follows the last stripe.
func (w *TailWriter) Encode() []byte {
	tail := streams.AppendSnappy(nil, w.statistics)
	statisticsSize := len(tail)
	tail = streams.AppendSnappy(tail, w.footer())
	var ps message
	ps.number(postscriptFooterSize, uint64(len(tail)-statisticsSize))
	ps.number(postscriptCompression, uint64(streams.Snappy))
	ps.number(postscriptChunkSize, streams.ChunkSize)
	ps.packed(postscriptVersion, 0, 12)
	ps.number(postscriptStatisticsSize, uint64(statisticsSize))
	ps.number(postscriptWriterVersion, firstWriterVersion)
	ps.bytes(postscriptMagic, []byte(Magic))
	return append(append(tail, ps...), byte(len(ps)))
}

func (w *TailWriter) footer() (m message) {
	m.number(footerHeaderSize, uint64(len(Magic)))
	m.number(footerContentSize, w.contentSize)
	m = append(m, w.stripes...)
	for _, t := range w.types {
		m.bytes(footerType, t.encode())
	}
	m.number(footerRows, w.rows)
	for _, total := range w.totals {
		m.bytes(footerStatistics, total.encode())
	}
	m.number(footerIndexStride, IndexStride)
	m.number(footerWriter, ownWriter)
	m.number(footerCalendar, prolepticCalendar)
	return m
}
