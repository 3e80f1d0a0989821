package csv_test

import (
	"bytes"
	standard "encoding/csv"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/piecewise-mft/piecewise/internal/table/format"
	"github.com/piecewise-mft/piecewise/internal/table/format/csv"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

func TestTextIsQuotedAndGuarded(t *testing.T) {
	for _, c := range []struct{ text, exact, guarded string }{
		{"plain", "plain", "plain"},
		{"", `""`, `""`},
		{`a,"b"`, `"a,""b"""`, `"a,""b"""`},
		{"a;=b", "a;=b", `"a;=b"`},
		{"=1+1", "=1+1", "'=1+1"},
		{" @x", " @x", "' @x"},
		{"-1+cmd()", "-1+cmd()", "'-1+cmd()"},
		{"-12.5e+3", "-12.5e+3", "-12.5e+3"},
		{"-", "-", "-"},
	} {
		for guard, want := range map[bool]string{false: c.exact, true: c.guarded} {
			fields := rows.Fields{{Name: "a"}}
			batch := rows.NewBatch(fields, nil)
			batch.Lines = []int64{1}
			batch.Columns[0].AppendBytes([]byte(c.text))
			codec, err := csv.Format.NewCodec(fields, format.WriteOptions{GuardFormulas: guard})
			if err != nil {
				t.Fatal(err)
			}
			block, err := codec.NewEncoder().Encode(batch)
			if err != nil || string(block.Data) != want+"\n" || block.Guarded != int64(strings.Count(want, "'")) {
				t.Errorf("%q, guarded %v: got %q, %d, %v", c.text, guard, block.Data, block.Guarded, err)
			}
		}
	}
}

func TestTheStandardLibraryReadsWhatIsWritten(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		fields := rows.Fields{{Name: "a"}, {Name: "n", Type: rows.Type{Kind: rows.Integer}}, {Name: "b"}, {Name: "path"}}
		texts := rapid.SampledFrom([]string{"a", "", "=1", "x,y", `"`, "a\nb", strings.Repeat("b", 32), strings.Repeat("c", 33)})
		path := rows.NewVector(rows.Type{})
		path.Constant = true
		path.AppendBytes([]byte(texts.Draw(t, "path")))
		batch := rows.NewBatch(fields, rows.Constants{3: path})
		some := rapid.SliceOfN(texts, 1, 3).Draw(t, "texts")
		var want [][]string
		for row := range rapid.SampledFrom([]int{1, 249, 250, 251, 600}).Draw(t, "rows") {
			batch.Lines = append(batch.Lines, 0)
			want = append(want, []string{some[row%len(some)], strconv.Itoa(row * -row), some[row/300%len(some)], string(path.Bytes)})
			batch.Columns[0].AppendBytes([]byte(want[row][0]))
			batch.Columns[1].AppendWord(int64(row * -row))
			if row%7 == 3 {
				want[row][2] = ""
				batch.Columns[2].AppendNull()
			} else {
				batch.Columns[2].AppendBytes([]byte(want[row][2]))
			}
		}
		codec, err := csv.Format.NewCodec(fields, format.WriteOptions{GuardFormulas: true})
		if err != nil {
			t.Fatal(err)
		}
		block, err := codec.NewEncoder().Encode(batch)
		if err != nil || block.Guarded != int64(bytes.Count(block.Data, []byte("="))) {
			t.Fatalf("guarded %d values, %v", block.Guarded, err)
		}
		got, err := standard.NewReader(strings.NewReader(strings.ReplaceAll(string(block.Data), "'=", "="))).ReadAll()
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %.200q, %v", block.Data, err)
		}
	})
}
