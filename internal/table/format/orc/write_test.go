package orc_test

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/piecewise-mft/piecewise/internal/table/format"
	"github.com/piecewise-mft/piecewise/internal/table/format/formattest"
	"github.com/piecewise-mft/piecewise/internal/table/format/orc"
	"github.com/piecewise-mft/piecewise/internal/table/format/orc/orcfile"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

var everyKind = func() rows.Fields {
	fields := rows.Fields{
		{Name: "text"},
		{Name: "bytes", Type: rows.Type{Kind: rows.Binary}},
		{Name: "n", Type: rows.Type{Kind: rows.Integer}},
		{Name: "amount", Type: rows.Type{Kind: rows.Decimal, Precision: 18, Scale: 2}},
		{Name: "huge", Type: rows.Type{Kind: rows.Decimal, Precision: 38, Scale: 4}},
		{Name: "ratio", Type: rows.Type{Kind: rows.Float}},
		{Name: "ok", Type: rows.Type{Kind: rows.Boolean}},
		{Name: "day", Type: rows.Type{Kind: rows.Date}},
		{Name: "seen", Type: rows.Type{Kind: rows.Timestamp}},
		{Name: "sent", Type: rows.Type{Kind: rows.Timestamp, UTC: true}},
	}
	texts := rows.Field{Name: "texts", Type: rows.ListOf(rows.Type{})}
	item := rows.StructOf(append(rows.Fields{texts}, fields...))
	return append(fields, texts, rows.Field{Name: "items", Type: rows.ListOf(item)})
}()

// randomBatch has values whose size, and whose share of nulls, depend on the seed.
func randomBatch(seed uint64, fields rows.Fields, count int) *rows.Batch {
	random := rand.New(rand.NewPCG(seed, 0))
	batch := rows.NewBatch(fields, nil)
	batch.Lines = make([]int64, count)
	for _, vector := range batch.Columns {
		nulls := []float64{0, 0, 0.2, 0.2, 1}[random.IntN(5)]
		shift := random.IntN(64)
		for range count {
			appendRandom(vector, random, nulls, shift)
		}
	}
	return batch
}

func appendRandom(vector *rows.Vector, random *rand.Rand, nulls float64, shift int) {
	if random.Float64() < nulls {
		vector.AppendNull()
		return
	}
	word := int64(random.Uint64()) >> shift
	switch vector.Kind {
	case rows.String, rows.Binary:
		vector.AppendBytes([]byte(strings.Repeat("é", int(word&3)) + strings.TrimPrefix(fmt.Sprint(word>>(shift%2*60)), "0")))
	case rows.Decimal:
		if vector.Wide() {
			vector.AppendUnscaled(rows.Int128{High: word >> 2, Low: random.Uint64()})
		} else {
			vector.AppendWord(word % 1e18)
		}
	case rows.Float:
		vector.AppendFloat([]float64{0, math.Copysign(0, -1), float64(word) / 8, float64(word) / 8}[random.IntN(4)])
	case rows.Boolean:
		vector.AppendBool(word%3 == 0)
	case rows.Date:
		vector.AppendWord(word % 700_000)
	case rows.Timestamp: // within the years that pyarrow reads, and often close to 1970
		vector.AppendWord([]int64{word % 9e15, word % 3e6, word % 3000 * 1000, word%3*1e6 + word%1002}[random.IntN(4)])
	case rows.List:
		for range random.IntN(3) {
			appendRandom(vector.Elements(), random, nulls, shift)
		}
		vector.EndList()
	case rows.Struct:
		for _, child := range vector.Children {
			appendRandom(child, random, nulls, shift)
		}
		vector.EndStruct()
	default:
		vector.AppendWord(word)
	}
}

func must(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// write returns a file with a stripe for each batch.
func write(t rapid.TB, fields rows.Fields, batches ...*rows.Batch) []byte {
	codec, err := orc.Format.NewCodec(fields, format.WriteOptions{})
	must(t, err)
	var file bytes.Buffer
	writer, err := codec.NewWriter(&file)
	must(t, err)
	encoder := codec.NewEncoder()
	for _, batch := range batches {
		block, err := encoder.Encode(batch)
		must(t, err)
		must(t, writer.Append(block))
	}
	must(t, writer.Finish())
	return file.Bytes()
}

// outcomeOf returns what reading some batches back must give: nested values as text.
func outcomeOf(fields rows.Fields, batches ...*rows.Batch) string {
	var lines []string
	for _, batch := range batches {
		for row := range batch.Len() {
			var members []string
			for i, vector := range batch.Columns {
				value := vector.AppendJSON(nil, vector.Slot(row))
				if vector.Nested() && !vector.IsNull(row) {
					value = formattest.JSONText(string(value))
				}
				members = append(members, fmt.Sprintf("%q:%s", fields[i].Name, value))
			}
			lines = append(lines, "{"+strings.Join(members, ",")+"}")
		}
	}
	return strings.Join(lines, " ")
}

func sameText(t rapid.TB, what, got, want string) {
	t.Helper()
	at := 0
	for at < min(len(got), len(want)) && got[at] == want[at] {
		at++
	}
	if got != want {
		at = max(0, at-100)
		t.Fatalf("%s: from byte %d, got\n%.300s\nwant\n%.300s", what, at, got[at:], want[at:])
	}
}

func TestRandomRowsComeBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		fields := rapid.SliceOfNDistinct(rapid.SampledFrom(everyKind), 1, 4, func(f rows.Field) string { return f.Name }).Draw(t, "fields")
		var batches []*rows.Batch
		for range rapid.IntRange(0, 3).Draw(t, "stripes") {
			batch := randomBatch(rapid.Uint64().Draw(t, "seed"), fields, rapid.IntRange(1, 600).Draw(t, "rows"))
			if !fields[0].Type.Nested() && rapid.Bool().Draw(t, "constant") {
				batch.Columns[0].Truncate(1)
				batch.Columns[0].Constant = true
			}
			batches = append(batches, batch)
		}
		sameText(t, "rows", formattest.Outcome(t, "a.orc", "", string(write(t, fields, batches...))), outcomeOf(fields, batches...))
	})
}

func TestAdoptedStripesMakeTheSameFile(t *testing.T) {
	var batches []*rows.Batch
	var spans []format.Span
	codec, err := orc.Format.NewCodec(everyKind, format.WriteOptions{})
	must(t, err)
	end := int64(len(codec.Header))
	for seed := range uint64(5) {
		batches = append(batches, randomBatch(seed, everyKind, 30))
		block, err := codec.NewEncoder().Encode(batches[seed])
		must(t, err)
		spans = append(spans, format.Span{Start: end, End: end + int64(len(block.Data))})
		end = spans[seed].End
	}
	old := write(t, everyKind, batches...)
	var file bytes.Buffer
	writer, err := codec.NewWriter(&file)
	must(t, err)
	_, err = writer.Adopt(sectionOf(old), []format.Span{{Start: spans[0].Start, End: spans[1].End}, spans[3]})
	must(t, err)
	must(t, writer.Finish())
	if !bytes.Equal(file.Bytes(), write(t, everyKind, batches[0], batches[1], batches[3])) {
		t.Error("the file differs from one that never had the other stripes")
	}
}

func sectionOf(file []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(file), 0, int64(len(file)))
}

// holdsValues reports whether some statistics count a vector's values, and have them all within their bounds.
func holdsValues(s orcfile.Statistics, vector *rows.Vector) bool {
	count := uint64(0)
	for slot := range vector.Len() {
		if vector.IsNull(slot) {
			continue
		}
		count++
		if !holdsValue(s, vector, slot) {
			return false
		}
	}
	return s.Count == count && s.HasNull == (int(count) < vector.Len())
}

func holdsValue(s orcfile.Statistics, vector *rows.Vector, slot int) bool {
	switch vector.Kind {
	case rows.Integer, rows.Date:
		return s.Integers.Least <= vector.Words[slot] && vector.Words[slot] <= s.Integers.Most
	case rows.Timestamp:
		return s.Integers.Least*1000 <= vector.Words[slot] && vector.Words[slot] <= s.Integers.Most*1000
	case rows.Decimal:
		value := vector.Unscaled(slot).Big()
		return s.Decimals.Least.Cmp(value) <= 0 && value.Cmp(s.Decimals.Most) <= 0
	case rows.Float:
		value := vector.Float(slot)
		if math.IsNaN(value) {
			return math.IsNaN(s.Floats.Most) && math.IsNaN(s.Sum)
		}
		return s.Floats.Least <= value && !(value > s.Floats.Most)
	case rows.String:
		return bytes.Compare(s.Texts.Least, vector.Text(slot)) <= 0 && bytes.Compare(vector.Text(slot), s.Texts.Most) <= 0
	}
	return true
}

func TestStatisticsHoldEveryValue(t *testing.T) {
	fields := everyKind[:len(everyKind)-1]
	rapid.Check(t, func(t *rapid.T) {
		count := rapid.IntRange(1, 50).Draw(t, "rows")
		batch := randomBatch(rapid.Uint64().Draw(t, "seed"), fields, count)
		if rapid.Bool().Draw(t, "NaN") {
			batch.Columns[fields.Index("ratio")].Words[rapid.IntRange(0, count-1).Draw(t, "at")] = int64(math.Float64bits(math.NaN()))
		}
		tail, err := orcfile.ReadTail(sectionOf(write(t, fields, batch)))
		must(t, err)
		summaries, err := tail.ReadSummaries()
		must(t, err)
		for i, vector := range append(batch.Columns, batch.Columns[len(fields)-1].Elements()) {
			if statistics := summaries[0].Statistics[i+1]; !holdsValues(statistics, vector) {
				t.Fatalf("column %d has %+v", i+1, statistics)
			}
		}
	})
}
