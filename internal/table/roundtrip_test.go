package table_test

import (
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/piecewise-mft/piecewise/config"
)

// randomColumn draws values as the text that a table gives for them.
type randomColumn struct {
	keys string // in a schema
	draw func(*rand.Rand) string
}

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func randomDecimal(precision, scale int) randomColumn {
	return randomColumn{fmt.Sprintf("type: decimal, precision: %d, scale: %d", precision, scale), func(random *rand.Rand) string {
		digits := oneOf(random, "", "-")
		for range oneOf(random, 1, precision, 1+random.IntN(precision)) {
			digits += strconv.Itoa(oneOf(random, 9, random.IntN(10)))
		}
		value, _ := new(big.Rat).SetString(fmt.Sprintf("%se-%d", digits, scale))
		return value.FloatString(scale)
	}}
}

func randomTime(keys, layout string) randomColumn {
	const first, last = -62135596800_000000, 253402300799_999999 // the years 1 and 9999
	return randomColumn{keys, func(random *rand.Rand) string {
		micros := oneOf(random, first+1, -1, last, first+random.Int64N(last-first)|1)
		return time.UnixMicro(micros).UTC().Format(layout)
	}}
}

var randomColumns = []randomColumn{
	{"type: string", func(random *rand.Rand) string {
		text := "<"
		for range random.IntN(8) {
			text += oneOf(random, "a", "é", "東", "😀", " ", ",", ";", "|", "\t", `"`, `\`, "\r", "\n", "\r\n", "\x00", "\x1a", "\ufeff", "\ufffd")
		}
		return text + ">"
	}},
	{"type: integer", func(random *rand.Rand) string {
		return fmt.Sprint(oneOf(random, 0, -1, math.MinInt64, math.MaxInt64, int64(random.Uint64())))
	}},
	{"type: float", func(random *rand.Rand) string {
		value := oneOf(random, math.MaxFloat64, math.SmallestNonzeroFloat64, math.Ldexp(random.NormFloat64(), 100+random.IntN(900)))
		return oneOf(random, "0.1", "-0", "NaN", "-Inf", strconv.FormatFloat(value, 'e', -1, 64))
	}},
	{"type: boolean", func(random *rand.Rand) string { return oneOf(random, "true", "false") }},
	randomDecimal(1, 0), randomDecimal(18, 2), randomDecimal(19, 19), randomDecimal(38, 6),
	randomTime("type: date", time.DateOnly),
	randomTime("type: timestamp", "2006-01-02 15:04:05.000000"),
	randomTime("type: timestamp, format: yyyy-MM-dd HH:mm:ss.SSSXXX", "2006-01-02 15:04:05.000000-07:00"),
}

// randomRows is a fixed-width file, and the values in it. A null is empty.
type randomRows struct {
	fixedSchema, namedSchema string
	content                  string
	values                   [][]string
}

func newRandomRows(seed uint64) randomRows {
	const width = 42
	random := rand.New(rand.NewPCG(seed, 0))
	order := random.Perm(len(randomColumns))
	r := randomRows{
		fixedSchema: fmt.Sprintf("record-length: %d\ncolumns:\n- {name: id, start: 0, width: %d, type: integer}\n", width*(len(order)+1), width),
		namedSchema: "quote: '\"'\ncolumns:\n- {name: id, type: integer}\n",
	}
	for i, column := range order {
		r.fixedSchema += fmt.Sprintf("- {name: c%d, start: %d, width: %d, %s}\n", i, width*(i+1), width, randomColumns[column].keys)
		r.namedSchema += fmt.Sprintf("- {name: c%d, %s}\n", i, randomColumns[column].keys)
	}
	nullShare := oneOf(random, 0, 0.3, 0.95)
	var content strings.Builder
	for id := range 1 + random.IntN(oneOf(random, 3, 300)) {
		row := []string{strconv.Itoa(id)}
		for _, column := range order {
			value := randomColumns[column].draw(random)
			if random.Float64() < nullShare {
				value = ""
			}
			row = append(row, value)
		}
		for _, value := range row {
			content.WriteString(value + strings.Repeat(" ", width-utf8.RuneCountInString(value)))
		}
		r.values = append(r.values, row)
	}
	r.content = content.String()
	return r
}

// wantIn compares the values with a file of JSON Lines, which the standard library reads.
func (r randomRows) wantIn(t *testing.T, jsonLines string) {
	t.Helper()
	decoder := json.NewDecoder(strings.NewReader(jsonLines))
	decoder.UseNumber()
	for _, want := range r.values {
		var object map[string]any
		must(t, decoder.Decode(&object))
		got := []string{fmt.Sprint(object["id"])}
		for i := range len(want) - 1 {
			text := ""
			if value := object[fmt.Sprint("c", i)]; value != nil {
				text = fmt.Sprint(value)
			}
			got = append(got, text)
		}
		equal(t, fmt.Sprintf("%q", got), fmt.Sprintf("%q", want))
	}
	equal(t, decoder.More(), false)
}

func TestRandomRowsComeBackFromEveryFormat(t *testing.T) {
	t.Parallel()
	for seed := range uint64(8) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			r := newRandomRows(seed)
			convert := func(schema, name, content, format string) string {
				f := open(t, schema, config.Table{Format: format})
				equal(t, f.load(name, content).FirstBad, "")
				return f.text()
			}
			r.wantIn(t, convert(r.fixedSchema, "/a.txt", r.content, "jsonl"))
			for format, schema := range map[string]string{"csv": r.namedSchema, "parquet": "", "avro": ""} {
				written := convert(r.fixedSchema, "/a.txt", r.content, format)
				r.wantIn(t, convert(schema, "/a."+format, written, "jsonl"))
			}
		})
	}
}
