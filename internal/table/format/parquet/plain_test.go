package parquet_test

import (
	"bytes"
	"encoding/json"
	"math"
	"regexp"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"pgregory.net/rapid"

	"github.com/piecewise-mft/piecewise/internal/table/format/formattest"
)

var leaves = []parquet.Node{
	parquet.String(), parquet.Leaf(parquet.ByteArrayType), parquet.Leaf(parquet.BooleanType), parquet.Date(), parquet.UUID(),
	parquet.Leaf(parquet.Int32Type), parquet.Int(64), parquet.Uint(32), parquet.Uint(64),
	parquet.Leaf(parquet.FloatType), parquet.Leaf(parquet.DoubleType), parquet.Leaf(parquet.Int96Type),
	parquet.Decimal(2, 5, parquet.Int32Type), parquet.Decimal(3, 18, parquet.Int64Type), parquet.Decimal(3, 30, parquet.FixedLenByteArrayType(16)),
	parquet.Timestamp(parquet.Millisecond), parquet.Timestamp(parquet.Microsecond), parquet.Timestamp(parquet.Nanosecond), parquet.Time(parquet.Microsecond),
}

func drawValue(t *rapid.T, kind parquet.Kind) parquet.Value {
	edges := rapid.SampledFrom([]int64{99_999, -100_000, 1e18, 1e18 - 1, -5000, math.MaxInt64 / 1000, math.MaxInt64/1000 + 1, math.MinInt64})
	n := rapid.OneOf(rapid.Int64(), edges).Draw(t, "number")
	switch kind {
	case parquet.Boolean:
		return parquet.BooleanValue(n%2 == 0)
	case parquet.Int32:
		return parquet.Int32Value(int32(n))
	case parquet.Int64:
		return parquet.Int64Value(n)
	case parquet.Int96:
		return parquet.Int96Value(deprecated.Int96{uint32(n), 0, 2_440_588})
	case parquet.Float:
		return parquet.FloatValue(float32(n) / 8)
	case parquet.Double:
		return parquet.DoubleValue(float64(n) / 8)
	case parquet.FixedLenByteArray:
		return parquet.FixedLenByteArrayValue(append(make([]byte, 14), byte(n>>8), byte(n)))
	}
	texts := []string{"", "a", "né", strings.Repeat("long", 9), "b", "c", "\xc3", "\xa9"} // the last two are a letter, side by side
	return parquet.ByteArrayValue([]byte(rapid.SampledFrom(texts).Draw(t, "text")))
}

// A plain column is read from its pages, and the field of a record value by value, through the library.
func TestAColumnGivesTheValuesThatAFieldDoes(t *testing.T) {
	nested := regexp.MustCompile(`\{"x":("(?:[^"\\]|\\.)*")\}`)
	for _, leaf := range leaves {
		t.Run(leaf.Type().String(), rapid.MakeCheck(func(t *rapid.T) {
			node := leaf
			if rapid.Bool().Draw(t, "has a dictionary") {
				node = parquet.Encoded(node, &parquet.RLEDictionary)
			}
			level := rapid.IntRange(0, 1).Draw(t, "is optional")
			if level == 1 {
				node = parquet.Optional(node)
			}
			written := make([]parquet.Row, rapid.IntRange(1, 20).Draw(t, "rows"))
			for i := range written {
				written[i] = parquet.Row{drawValue(t, leaf.Type().Kind()).Level(0, level, 0)}
				if level == 1 && rapid.IntRange(0, 3).Draw(t, "is null") == 1 {
					written[i] = parquet.Row{parquet.NullValue().Level(0, 0, 0)}
				}
			}
			version := parquet.DataPageVersion(rapid.IntRange(1, 2).Draw(t, "version"))
			read := func(x parquet.Node) string {
				var file bytes.Buffer
				writer := parquet.NewWriter(&file, parquet.NewSchema("", parquet.Group{"x": x}), version, parquet.PageBufferSize(24), parquet.MaxRowsPerRowGroup(13))
				for i := range written {
					if _, err := writer.WriteRows(written[i : i+1]); err != nil {
						t.Fatal(err)
					}
				}
				if err := writer.Close(); err != nil {
					t.Fatal(err)
				}
				return formattest.Outcome(t, "a.parquet", "", file.String())
			}
			want := nested.ReplaceAllStringFunc(read(parquet.Group{"x": node}), func(row string) string {
				var record struct{ X string }
				if err := json.Unmarshal([]byte(row), &record); err != nil {
					t.Fatal(err)
				}
				return record.X
			})
			if got := read(node); got != want || strings.HasPrefix(got, "refused") {
				t.Fatalf("got  %s\nwant %s", got, want)
			}
		}))
	}
}
