package jsonl

import (
	"testing"

	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

func TestEachRowIsAnObject(t *testing.T) {
	name := rows.NewVector(rows.Type{})
	name.Constant = true
	name.AppendBytes([]byte("a\n.csv"))
	fields := rows.Fields{{Name: `"n"`, Type: rows.Type{Kind: rows.Decimal, Precision: 5, Scale: 2}}, {Name: "file"}}
	batch := rows.NewBatch(fields, rows.Constants{1: name})
	batch.Lines = []int64{1, 2}
	batch.Columns[0].AppendWord(-50)
	batch.Columns[0].AppendNull()
	block, err := newEncoder(fields).Encode(batch)
	want := `{"\"n\"":-0.50,"file":"a\u000a.csv"}` + "\n" + `{"\"n\"":null,"file":"a\u000a.csv"}` + "\n"
	if err != nil || string(block.Data) != want {
		t.Errorf("got %s, %v", block.Data, err)
	}
}
