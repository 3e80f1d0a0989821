package csv_test

import (
	"strings"
	"testing"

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
