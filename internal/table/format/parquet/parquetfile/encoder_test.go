package parquetfile

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/parquet-go/parquet-go"
)

type testRow struct {
	Number *int64   `parquet:"number"`
	Words  []string `parquet:"words,list"`
}

func columnsOf(group []testRow) []Column {
	columns := make([]Column, 2)
	number := &columns[0]
	words := &columns[1]
	words.Reset()
	for _, row := range group {
		if row.Number == nil {
			number.Definitions = append(number.Definitions, 0)
			number.Words = append(number.Words, 0)
		} else {
			number.Definitions = append(number.Definitions, 1)
			number.Words = append(number.Words, *row.Number)
		}
		if len(row.Words) == 0 {
			words.Definitions = append(words.Definitions, 0)
			words.Repetitions = append(words.Repetitions, 0)
			words.AppendBytes(nil)
		}
		for i, word := range row.Words {
			words.Definitions = append(words.Definitions, 1)
			words.Repetitions = append(words.Repetitions, byte(min(i, 1)))
			words.AppendBytes([]byte(word))
		}
	}
	return columns
}

// randomRows has up to so many distinct values in each column.
func randomRows(random *rand.Rand, count int, distinct int64) []testRow {
	group := make([]testRow, count)
	for i := range group {
		if random.IntN(5) > 0 {
			group[i].Number = new(random.Int64N(distinct) - 1)
		}
		for range random.IntN(4) {
			group[i].Words = append(group[i].Words, fmt.Sprint(random.Int64N(distinct)))
		}
	}
	return group
}

func TestTheLibraryReadsEveryRowBack(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	schema := NewSchema(Int64.Optional().Named("number"), List(String).Named("words"))
	encoder := NewEncoder(schema)
	var footer Footer
	var want []testRow
	file := []byte(Magic)
	// The groups are of one page and of several, with a small dictionary, a large one and none.
	for _, group := range [][]testRow{
		randomRows(random, 1, 3), randomRows(random, pageSlots+1, 3), randomRows(random, 120_000, 45_000), randomRows(random, pageSlots+1, 1<<62),
	} {
		data, description, err := encoder.Encode(columnsOf(group), len(group))
		if err != nil {
			t.Fatal(err)
		}
		if err := footer.Add(description, int64(len(file))); err != nil {
			t.Fatal(err)
		}
		file = append(file, data...)
		want = append(want, group...)
	}
	end, err := footer.Encode(schema)
	if err != nil {
		t.Fatal(err)
	}
	file = append(file, end...)

	got, err := parquet.Read[testRow](bytes.NewReader(file), int64(len(file)))
	if err != nil || len(got) != len(want) {
		t.Fatalf("got %d rows of %d, %v", len(got), len(want), err)
	}
	for i := range want {
		if !reflect.DeepEqual(got[i].Number, want[i].Number) || !slices.Equal(got[i].Words, want[i].Words) {
			t.Fatalf("row %d is %v, want %v", i, got[i], want[i])
		}
	}
}

func TestADictionaryIsKeptOnlyIfValuesRepeat(t *testing.T) {
	const count = 120_000
	random := rand.New(rand.NewPCG(1, 2))
	schema := NewSchema(Int64.Optional().Named("number"), List(String).Named("words"))
	for distinct, want := range map[int64]bool{3: true, 5000: true, 45_000: true, 200_000: false, 1 << 62: false} {
		columns := columnsOf(randomRows(random, count, distinct))
		var d dictionary
		for i := range columns {
			column := &columns[i]
			_, _, pays := d.build(&schema.leaves[i], column, len(column.Definitions))
			if pays != want || (!pays && len(d.values.Definitions) > sampleEntries+1) {
				t.Errorf("column %d of %d distinct values: pays is %t after %d entries", i, distinct, pays, len(d.values.Definitions))
			}
		}
	}
}

// The texts differ only in their size or in one byte, around the most that a key holds.
func TestADictionaryTellsLikeTextsApart(t *testing.T) {
	var texts [][]byte
	for size := range 2 * shortText {
		texts = append(texts, make([]byte, size))
		for at := range size {
			texts = append(texts, slices.Replace(make([]byte, size), at, at+1, byte(size)))
		}
	}
	var column Column
	column.Reset()
	for _, text := range slices.Concat(texts, texts, texts[:3]) {
		column.Definitions = append(column.Definitions, 0)
		column.AppendBytes(text)
	}
	column.Bytes = slices.Clip(column.Bytes)
	var d dictionary
	values, indexes, pays := d.build(&NewSchema(String).leaves[0], &column, len(column.Definitions))
	if !pays || len(values.Definitions) != len(texts) {
		t.Fatalf("pays is %t with %d entries for %d texts", pays, len(values.Definitions), len(texts))
	}
	for slot, index := range indexes {
		if got := values.text(int(index)); !bytes.Equal(got, column.text(slot)) {
			t.Errorf("slot %d has %q, want %q", slot, got, column.text(slot))
		}
	}
}
