package sqlite

import (
	"testing"

	"github.com/piecewise-mft/piecewise/internal/table/merge/database"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

func TestTextIsBoundAsItsColumnKeepsIt(t *testing.T) {
	for _, c := range []struct {
		declared string
		isStrict bool
		text     string
		want     any // nil for a bad row
	}{
		{"VARCHAR(3)", false, "007", "007"},
		{"", false, "007", "007"},
		{"ANY", true, "007", "007"},
		{"BIGINT", false, "7.0", int64(7)},
		{"BIGINT", false, "1.5", 1.5},
		{"BIGINT", false, "n/a", "n/a"},
		{"BIGINT", false, "007", nil},
		{"INTEGER", true, "1.5", nil},
		{"INTEGER", true, "n/a", nil},
		{"DOUBLE", false, "7", 7.0},
		{"STRING", false, "12345678901234567890123", nil},
	} {
		column := database.Column{Bits: 64, IsStrict: c.isStrict}
		column.Family, _ = affinity(c.declared, c.isStrict)
		value := rows.NewVector(rows.Type{})
		value.AppendBytes([]byte(c.text))
		got, err := bindValue(&column, value, 0)
		if err != nil {
			got = nil
		}
		if got != c.want {
			t.Errorf("%+v: got %#v, %v", c, got, err)
		}
	}
}
