package rows_test

import (
	"math/big"
	"strconv"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

func TestValuesAreSpelledAsTheStandardLibraryDoes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		check := func(column rows.Type, word int64, want string) {
			v := rows.NewVector(column)
			v.AppendUnscaled(rows.Widen(word))
			if got := string(v.AppendText([]byte("x"), 0)); got != "x"+want {
				t.Fatalf("%v %d: got %s, want x%s", column, word, got, want)
			}
		}
		for range 50 {
			number := rapid.Int64().Draw(t, "number")
			check(rows.Type{Kind: rows.Integer}, number, strconv.FormatInt(number, 10))
			scale := rapid.IntRange(0, 18).Draw(t, "scale")
			check(rows.Type{Kind: rows.Decimal, Precision: 18, Scale: scale}, number, rows.DecimalText(big.NewInt(number), scale))
			days := rapid.Int64Range(-800_000, 3_000_000).Draw(t, "days")
			check(rows.Type{Kind: rows.Date}, days, time.Unix(days*86_400, 0).UTC().Format(time.DateOnly))
			micros := days*rows.MicrosPerDay + rapid.Int64Range(0, 86_399).Draw(t, "second")*rows.MicrosPerSecond
			check(rows.Type{Kind: rows.Timestamp}, micros, time.UnixMicro(micros).UTC().Format(time.DateTime))
			micros += rapid.Int64Range(1, 999_999).Draw(t, "fraction")
			check(rows.Type{Kind: rows.Timestamp}, micros, time.UnixMicro(micros).UTC().Format(time.DateTime+".000000"))
		}
	})
}
