package rows_test

import (
	"encoding/json"
	"io"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/table/rows/rowstest"
)

func TestNestedValuesSurviveDroppingAndPacking(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		fields := rows.Fields{{Name: "v", Type: rowstest.DrawNested(t, 3)}}
		batch := rows.NewBatch(fields, nil)
		var want []string
		var good []int32
		for row := range rapid.IntRange(0, 12).Draw(t, "rows") {
			batch.Lines = append(batch.Lines, int64(row))
			value := rowstest.DrawValue(t, batch.Columns[0])
			if rapid.Bool().Draw(t, "bad") {
				batch.Fail(row, "v", io.EOF)
				continue
			}
			want = append(want, value)
			good = append(good, int32(row))
		}
		unpacked := rows.NewBatch(fields, nil)
		unpacked.Unpack(batch.Pack(nil, good[:len(good)/2]))
		unpacked.Unpack(batch.Pack(nil, good[len(good)/2:]))
		batch.DropFaulty()
		for _, b := range []*rows.Batch{batch, unpacked} {
			var got []string
			for slot := range b.Columns[0].Len() {
				got = append(got, string(b.Columns[0].AppendJSON(nil, slot)))
			}
			if !slices.Equal(got, want) {
				t.Fatalf("got %s, want %s", got, want)
			}
		}
	})
}

func TestTypesAreStoredAndCompared(t *testing.T) {
	nested := rows.ListOf(rows.StructOf(rows.Fields{{Name: "n", Type: rows.Type{Kind: rows.Decimal, Precision: 38, Scale: 3}}}))
	stored, err := json.Marshal(rows.Fields{{Name: "flat"}, {Name: "nested", Type: nested}})
	if err != nil || !strings.HasPrefix(string(stored), `[{"name":"flat","type":{"kind":"string"}},`) {
		t.Fatalf("got %s, %v", stored, err)
	}
	var back rows.Fields
	if err := json.Unmarshal(stored, &back); err != nil || !back[1].Type.Equal(nested) {
		t.Fatalf("got %v, %v", back, err)
	}
	if nested.Equal(rows.ListOf(rows.StructOf(rows.Fields{{Name: "n"}}))) || nested.String() != "list<struct<n: decimal(38,3)>>" {
		t.Errorf("the type is %v", nested)
	}
}
