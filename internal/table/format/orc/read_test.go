package orc_test

import (
	"bytes"
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/piecewise-mft/piecewise/internal/table/format/formattest"
	"github.com/piecewise-mft/piecewise/internal/table/format/orc/orcfile"
	"github.com/piecewise-mft/piecewise/internal/table/format/orc/streams"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

// number and text are fields of a message.
func number(tag protowire.Number, value uint64) string {
	return string(protowire.AppendVarint(protowire.AppendTag(nil, tag, protowire.VarintType), value))
}

func text(tag protowire.Number, value string) string {
	return string(protowire.AppendString(protowire.AppendTag(nil, tag, protowire.BytesType), value))
}

// signed and unsigned are streams of version 1.
func signed(values ...int64) string {
	var stored []uint64
	for _, value := range values {
		stored = append(stored, protowire.EncodeZigZag(value))
	}
	return unsigned(stored...)
}

func unsigned(values ...uint64) string {
	stream := []byte{byte(-len(values))}
	for _, value := range values {
		stream = protowire.AppendVarint(stream, value)
	}
	return string(stream)
}

func digits(values ...int64) string {
	var stream []byte
	for _, value := range values {
		stream = streams.AppendDecimal(stream, rows.Widen(value))
	}
	return string(stream)
}

// column is one of a handMade file.
type column struct {
	kind     orcfile.Kind
	name     string
	children []column
	// more has further fields of its type, and encoding those of its encoding.
	more, encoding string

	present, data, length, dictionary, secondary string
}

// handMade is an uncompressed file of one stripe, with what Hive writes and pyarrow does not.
type handMade struct {
	columns []column
	rows    uint64
	zone    string
	// These have further fields, which replace those of the same number.
	stripe, stripeFooter, footer, postscript string
}

func one(count uint64, c column) handMade {
	c.name = "x"
	return handMade{columns: []column{c}, rows: count, zone: "UTC"}
}

func (h handMade) with(change func(*handMade)) handMade {
	change(&h)
	return h
}

func (h handMade) inZone(zone string) handMade { return h.with(func(h *handMade) { h.zone = zone }) }

func (h handMade) withFooter(more string) handMade {
	return h.with(func(h *handMade) { h.footer = more })
}

func (h handMade) withPostscript(more string) handMade {
	return h.with(func(h *handMade) { h.postscript = more })
}

func (h handMade) String() string {
	var types []string
	var data, stripeFooter string
	var add func(column)
	add = func(c column) {
		at := len(types)
		types = append(types, number(1, uint64(c.kind))+c.more)
		for kind, stream := range []string{c.present, c.data, c.length, c.dictionary, "", c.secondary} {
			if stream != "" {
				data += stream
				stripeFooter += text(1, number(1, uint64(kind))+number(2, uint64(at))+number(3, uint64(len(stream))))
			}
		}
		stripeFooter += text(2, c.encoding)
		for _, child := range c.children {
			types[at] += number(2, uint64(len(types)))
			if c.kind == orcfile.Struct {
				types[at] += text(3, child.name)
			}
			add(child)
		}
	}
	add(column{kind: orcfile.Struct, children: h.columns})
	stripeFooter += text(3, h.zone) + h.stripeFooter
	footer := text(3, number(1, 3)+number(3, uint64(len(data)))+number(4, uint64(len(stripeFooter)))+number(5, h.rows)+h.stripe)
	for _, t := range types {
		footer += text(4, t)
	}
	footer += number(6, h.rows) + h.footer
	postscript := number(1, uint64(len(footer))) + text(4, "\x00\x0b") + h.postscript
	return "ORC" + data + stripeFooter + footer + postscript + string([]byte{byte(len(postscript))})
}

func dictionaryOf(size uint64) string { return number(1, uint64(orcfile.Dictionary)) + number(2, size) }

// times takes instants, and stores them as a writer does whose clock is some hours ahead in January.
func times(kind orcfile.Kind, hours int64, instants ...string) handMade {
	var seconds []int64
	var nanos []uint64
	for _, instant := range instants {
		moment, _ := time.Parse(time.DateTime, instant)
		seconds = append(seconds, moment.UnixMilli()/1000-1_420_070_400+hours*3600)
		nanos = append(nanos, uint64(moment.Nanosecond())<<3)
	}
	return one(uint64(len(instants)), column{kind: kind, data: signed(seconds...), secondary: unsigned(nanos...)})
}

var (
	seven      = one(1, column{kind: orcfile.Int, data: signed(7)})
	oldDates   = one(5, column{kind: orcfile.Date, data: signed(-719_164, -141_428, -141_427, -171_596, 1<<40)})
	transacted = handMade{columns: []column{{name: "operation"}, {name: "originalTransaction"}, {name: "bucket"}, {name: "rowId"}, {name: "currentTransaction"}, {name: "row"}}}
	tooFine    = column{kind: orcfile.Timestamp, data: signed(0, 0, 0), secondary: unsigned(1<<3, 0, 5<<3|7)}
)

type example struct {
	file handMade
	want string
}

var examples = map[string]example{
	"small types": {
		handMade{rows: 2, columns: []column{
			{kind: orcfile.Boolean, name: "b", data: "\xff\x80"},
			{kind: orcfile.Byte, name: "t", data: "\xfe\xff\x7f"},
			{kind: orcfile.Short, name: "s", present: "\xff\x40", data: signed(-300)},
			{kind: orcfile.Float, name: "f", data: "\xcd\xcc\x8c\x3f\x00\x00\x80\xff"},
		}},
		`{"b":true,"t":-1,"s":null,"f":1.1} {"b":false,"t":127,"s":-300,"f":"-Inf"}`,
	},
	"char": {one(2, column{kind: orcfile.Char, data: "a  \xff", length: unsigned(3, 1)}), `{"x":"a  "} bad 2: the value "\xff" is not UTF-8`},
	"a letter cut in two": {
		one(4, column{kind: orcfile.String, data: "éaébc", length: unsigned(2, 2, 2, 1)}),
		`{"x":"é"} bad 2: …UTF-8 bad 3: …UTF-8 {"x":"c"}`,
	},
	"varchar": {one(3, column{kind: orcfile.Varchar, encoding: dictionaryOf(3), dictionary: "a\xc3\xa9", length: unsigned(1, 1, 1), data: unsigned(0, 1, 0)}), `{"x":"a"} bad 2: …UTF-8 {"x":"a"}`},
	"decimals of several scales": {
		one(7, column{kind: orcfile.Decimal, more: number(5, 4) + number(6, 2), data: digits(-15, -12_300, 1, 100, 0, 1, 1), secondary: signed(1, 4, 3, 0, 1<<60, math.MinInt64, 1<<60)}),
		`{"x":-1.50} {"x":-1.23} bad 3: …scale bad 4: …precision {"x":0.00} bad 6: …precision bad 7: …scale`,
	},
	"decimals of Hive 0.11": {one(2, column{kind: orcfile.Decimal, data: digits(-15, 1), secondary: signed(1, 12)}), `{"x":"-1.5"} {"x":"0.000000000001"}`},
	"a union": {
		one(3, column{kind: orcfile.Union, data: "\xfd\x01\x00\x00", children: []column{
			{kind: orcfile.Int, present: "\xff\x80", data: signed(7)}, {kind: orcfile.String, data: "a", length: unsigned(1)},
		}}),
		`{"x":"\"a\""} {"x":"7"} {"x":null}`,
	},
	"a bad value in a list": {
		one(2, column{kind: orcfile.List, length: unsigned(2, 1), children: []column{tooFine}}),
		`bad 1: …finer than a microsecond {"x":"[\"2015-01-01 00:00:00.500000\"]"}`,
	},

	"summer time":  {times(orcfile.Timestamp, -5, "2020-01-01 12:00:00", "2020-07-01 12:00:00").inZone("America/New_York"), `{"x":"2020-01-01 07:00:00"} {"x":"2020-07-01 08:00:00"}`},
	"an instant":   {times(orcfile.Instant, 0, "2020-07-01 12:00:00").inZone("Nowhere"), `{"x":"2020-07-01 12:00:00+00:00"}`},
	"a fixed zone": {times(orcfile.Timestamp, 8, "1969-12-31 20:00:00.5").inZone("GMT+08:00"), `{"x":"1970-01-01 04:00:00.500000"}`},
	"a short name": {times(orcfile.Timestamp, -8, "2020-07-01 12:00:00").inZone("PST"), `{"x":"2020-07-01 05:00:00"}`},
	"no zone":      {times(orcfile.Timestamp, 0, "2015-01-02 12:00:00").inZone(""), `{"x":"2015-01-02 12:00:00"} note: it does not say in which time zone…`},
	"an odd zone":  {times(orcfile.Timestamp, 0, "2020-07-01 12:00:00").inZone("../Mars"), `refused: …time zone "../Mars", which is unknown…`},
	"before 1970": {
		times(orcfile.Timestamp, 0, "1969-12-31 23:59:58.5", "1969-12-31 23:59:58.0005"),
		`{"x":"1969-12-31 23:59:58.500000"} {"x":"1969-12-31 23:59:58.000500"}`,
	},
	"before 1900, from Java":   {times(orcfile.Timestamp, -5, "1800-01-01 12:00:00").inZone("America/New_York"), `{"x":"1800-01-01 07:00:00"}`},
	"before 1900, from others": {times(orcfile.Timestamp, -5, "1800-01-01 12:00:00").inZone("America/New_York").withFooter(number(9, 1)), `{"x":"1800-01-01 07:03:58"}`},
	"Spark's time without a zone": {
		one(1, column{kind: orcfile.Long, more: text(7, text(1, "spark.sql.catalyst.type")+text(2, "timestamp_ntz")), data: signed(-1)}),
		`{"x":"1969-12-31 23:59:59.999999"}`,
	},
	"times out of range": {one(2, column{kind: orcfile.Timestamp, data: signed(math.MaxInt64, 0), secondary: unsigned(0, 10<<3|7)}), `bad 1: …range… bad 2: …range…`},
	"Julian days":        {oldDates, `{"x":"0001-01-01"} {"x":"1582-10-04"} {"x":"1582-10-15"} bad 4: the value is 29 February 1500 of the Julian… bad 5: …range of a date`},
	"a Julian time":      {times(orcfile.Timestamp, 0, "1582-10-14 23:00:00"), `{"x":"1582-10-04 23:00:00"}`},
	"Gregorian by name":  {oldDates.withFooter(number(11, 2)), `{"x":"0000-12-30"} {"x":"1582-10-14"} …`},
	"Gregorian from C++": {oldDates.withFooter(number(9, 1)), `{"x":"0000-12-30"} {"x":"1582-10-14"} …`},

	"no rows":             {one(0, column{kind: orcfile.Int}), ""},
	"no columns":          {handMade{rows: 1}, "refused: it has rows, but no columns"},
	"ACID":                {transacted, "refused: it belongs to a transactional (ACID) table of Hive…"},
	"encrypted":           {seven.withFooter(text(10, text(3, number(1, 1)))), "refused: it is an ORC file with encrypted columns…"},
	"LZO":                 {seven.withPostscript(number(2, 3)), "refused: it is compressed with LZO,…"},
	"a later compression": {seven.withPostscript(number(2, 77)), "refused: …method number 77,…"},
	"a later type":        {one(1, column{kind: 77}), `refused: column "x": ORC's type number 77…`},
	"an empty struct":     {one(1, column{kind: orcfile.Struct}), `refused: column "x": a struct without fields…`},
	"a type in itself":    {one(1, column{kind: orcfile.List, more: number(2, 1)}), "refused: …damaged…out of order"},
	"rows that differ":    {seven.withFooter(number(6, 2)), "refused: …damaged…promises 2 rows, but has 1"},
	"a false index":       {one(1, column{kind: orcfile.String, encoding: dictionaryOf(0), data: unsigned(0)}), "refused: …damaged…not in its dictionary"},
	"a false tag":         {one(1, column{kind: orcfile.Union, data: "\xff\x01", children: seven.columns}), "refused: …damaged…no type number 1"},
}

func TestORCIsReadRightOrRefusedByName(t *testing.T) {
	all := map[string]formattest.Example{
		"cut short":       {"", seven.String()[:20], "refused: it is not a whole ORC file…"},
		"another format":  {"", "id,name\n", "refused: it is not an ORC file…"},
		"a later version": {"", strings.Replace(seven.String(), "\x00\x0b", "\x02\x00", 1), "refused: it is in a version of ORC after 0.12…"},
	}
	for name, e := range examples {
		all[name] = formattest.Example{"", e.file.String(), e.want}
	}
	formattest.Check(t, "a.orc", all)
}

func TestAFileOfHiveNeedsNoExtension(t *testing.T) {
	formattest.Check(t, "000000_0", map[string]formattest.Example{
		"ORC":              {"", seven.String(), `{"x":7}`},
		"fixed-width text": {"columns: [{name: a, start: 0, width: 4}]", "ORCA\n", `{"a":"ORCA"}`},
	})
}

func TestAFalseLengthAllocatesNothing(t *testing.T) {
	for _, length := range []uint64{30 << 20, 200 << 20, 1 << 40, math.MaxInt64, math.MaxUint64} {
		snappy := string(protowire.AppendVarint(nil, length))
		for name, file := range map[string]fmt.Stringer{
			"text":       one(1, column{kind: orcfile.String, data: "a", length: unsigned(length)}),
			"entry":      one(1, column{kind: orcfile.String, encoding: dictionaryOf(1), dictionary: "a", length: unsigned(length), data: unsigned(0)}),
			"dictionary": one(1, column{kind: orcfile.String, encoding: dictionaryOf(length), dictionary: "a", length: unsigned(1), data: unsigned(0)}),
			"list":       one(1, column{kind: orcfile.List, length: unsigned(length), children: seven.columns}),
			"rows":       one(length, seven.columns[0]),
			"stream":     seven.with(func(h *handMade) { h.stripeFooter = text(1, number(3, length)) }),
			"stripe":     seven.with(func(h *handMade) { h.stripe = number(4, length) }),
			"footer":     seven.withPostscript(number(1, length)),
			"statistics": seven.withPostscript(number(5, length)),
			"chunk":      seven.withPostscript(number(2, 2) + number(3, length)),
			"snappy":     bytes.NewBufferString(compressedFooter(snappy)),
		} {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			outcome := formattest.Outcome(t, "a.orc", "", file.String())
			runtime.ReadMemStats(&after)
			if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 1<<20 || !strings.HasPrefix(outcome, "refused: ") {
				t.Errorf("%s of %d: %d bytes were allocated for %s", name, length, allocated, outcome)
			}
		}
	}
}

// compressedFooter returns a file that has only one chunk of Snappy.
func compressedFooter(chunk string) string {
	postscript := number(1, uint64(3+len(chunk))) + number(2, 2)
	return "ORC" + string([]byte{byte(len(chunk) << 1), 0, 0}) + chunk + postscript + string([]byte{byte(len(postscript))})
}

func TestDictionariesTooLargeForMemoryAreReadFromTheDisk(t *testing.T) {
	large := column{kind: orcfile.String, name: "a", encoding: dictionaryOf(3), length: unsigned(1, 49<<20, 2), data: unsigned(2, 0)}
	large.dictionary = "p" + strings.Repeat("-", 49<<20) + "é"
	small := column{kind: orcfile.String, name: "b", encoding: dictionaryOf(2), length: unsigned(1, 1), data: unsigned(1, 0), dictionary: "yz"}
	again := large
	again.name = "c"
	again.data = unsigned(0, 2)
	got := formattest.Outcome(t, "a.orc", "", handMade{rows: 2, columns: []column{large, small, again}}.String())
	if got != `{"a":"é","b":"z","c":"p"} {"a":"p","b":"y","c":"é"}` {
		t.Errorf("got %.200s", got)
	}
}

// FuzzRead checks that any file gives rows or a refusal, and never a panic or another error.
func FuzzRead(f *testing.F) {
	for _, e := range examples {
		f.Add(e.file.String())
	}
	for _, encoding := range []string{number(1, 2), number(1, 3) + number(2, 2)} {
		runs := "\x82\x03\x07\x21\x85\x1b\xbf\xc0" + string(streams.AppendIntegers(nil, slices.Repeat([]int64{0, 1}, 9), streams.Unsigned))
		f.Add(one(20, column{kind: orcfile.String, encoding: encoding, data: runs[8:], length: runs[8:], dictionary: "a"}).String())
		f.Add(one(20, column{kind: orcfile.Timestamp, encoding: encoding, data: runs, secondary: runs}).String())
	}
	f.Add(string(write(f, everyKind, randomBatch(1, everyKind, 20))))
	f.Fuzz(func(t *testing.T, content string) { formattest.Convert(t, "a.orc", "", content) })
}
