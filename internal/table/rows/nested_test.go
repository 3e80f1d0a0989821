package rows

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func drawType(t *rapid.T, depth int) Type {
	switch choice := rapid.IntRange(0, 4).Draw(t, "kind"); {
	case depth == 0 || choice == 0:
		return rapid.SampledFrom([]Type{{Kind: String}, {Kind: Integer}, wide}).Draw(t, "scalar")
	case choice <= 2:
		return ListOf(drawType(t, depth-1))
	}
	var fields Fields
	for i := range rapid.IntRange(1, 3).Draw(t, "fields") {
		fields = append(fields, Field{Name: fmt.Sprint("f", i), Type: drawType(t, depth-1)})
	}
	return StructOf(fields)
}

// drawValue adds a value and returns its JSON. Some nested values are begun, and then made null.
func drawValue(t *rapid.T, v *Vector) string {
	n := rapid.IntRange(0, 4).Draw(t, "n")
	var parts []string
	switch v.Kind {
	case List:
		for range n {
			parts = append(parts, drawValue(t, v.Elements()))
		}
	case Struct:
		for i, child := range v.Children {
			parts = append(parts, fmt.Sprintf(`"f%d":%s`, i, drawValue(t, child)))
		}
	}
	switch {
	case rapid.IntRange(0, 4).Draw(t, "null") == 4:
		v.AppendNull()
		return "null"
	case v.Kind == List:
		v.EndList()
		return "[" + strings.Join(parts, ",") + "]"
	case v.Kind == Struct:
		v.EndStruct()
		return "{" + strings.Join(parts, ",") + "}"
	case v.Kind == String:
		v.AppendBytes([]byte("abcd"[:n]))
		return `"` + "abcd"[:n] + `"`
	case v.Kind == Integer:
		v.AppendWord(int64(n))
		return fmt.Sprint(n)
	}
	v.AppendUnscaled(Widen(int64(-1 - n)))
	return fmt.Sprint("-0.00", 1+n)
}

func TestNestedValuesSurviveDroppingAndPacking(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		fields := Fields{{Name: "v", Type: drawType(t, 3)}}
		batch := NewBatch(fields, nil)
		var want []string
		var good []int32
		for row := range rapid.IntRange(0, 12).Draw(t, "rows") {
			batch.Lines = append(batch.Lines, int64(row))
			value := drawValue(t, batch.Columns[0])
			if rapid.Bool().Draw(t, "bad") {
				batch.Fail(row, "v", io.EOF)
				continue
			}
			want = append(want, value)
			good = append(good, int32(row))
		}
		unpacked := NewBatch(fields, nil)
		unpacked.Unpack(batch.Pack(nil, good[:len(good)/2]))
		unpacked.Unpack(batch.Pack(nil, good[len(good)/2:]))
		batch.DropFaulty()
		for _, b := range []*Batch{batch, unpacked} {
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
	nested := ListOf(StructOf(Fields{{Name: "n", Type: wide}}))
	stored, err := json.Marshal(Fields{{Name: "flat"}, {Name: "nested", Type: nested}})
	if err != nil || !strings.HasPrefix(string(stored), `[{"name":"flat","type":{"kind":"string"}},`) {
		t.Fatalf("got %s, %v", stored, err)
	}
	var back Fields
	if err := json.Unmarshal(stored, &back); err != nil || !back[1].Type.Equal(nested) {
		t.Fatalf("got %v, %v", back, err)
	}
	if nested.Equal(ListOf(StructOf(Fields{{Name: "n"}}))) || nested.String() != "list<struct<n: decimal(38,3)>>" {
		t.Errorf("the type is %v", nested)
	}
}
