package typed

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

func TestValuesArriveExactlyOrNotAtAll(t *testing.T) {
	timestamp := rows.Type{Kind: rows.Timestamp}
	decimal := func(number string, scale int) func(*rows.Vector) error {
		return func(column *rows.Vector) error { return AppendDecimal(column, []byte(number), scale) }
	}
	instant := func(count int64, unit time.Duration) func(*rows.Vector) error {
		return func(column *rows.Vector) error { return AppendTimestamp(column, SinceEpoch(count, unit)) }
	}
	timeOfDay := func(milliseconds int64) func(*rows.Vector) error {
		return func(column *rows.Vector) error { return AppendTimeOfDay(column, milliseconds, time.Millisecond) }
	}
	for _, c := range []struct {
		column rows.Type
		add    func(*rows.Vector) error
		want   string
	}{
		{DecimalType(3, 2), decimal("\xff\x7f", 2), "-1.29"},
		{DecimalType(2, 2), decimal("\x64", 2), rows.ErrPrecision.Error()},
		{DecimalType(50, 2), decimal("\xfb", 2), "-0.05"},
		{DecimalType(5, -2), decimal("\x05", -2), "500"},
		{DecimalType(5, 2000), decimal("\x05", 2000), "has a scale beyond 1000"},
		{timestamp, instant(-1, time.Millisecond), "1969-12-31 23:59:59.999000"},
		{timestamp, instant(1, time.Nanosecond), "is finer than a microsecond"},
		{timestamp, instant(math.MaxInt64, time.Millisecond), "is outside the range of a timestamp"},
		{rows.Type{}, timeOfDay(86_400_000), "24:00:00"},
		{rows.Type{}, timeOfDay(86_400_001), "is no time of day"},
	} {
		column := rows.NewVector(c.column)
		if err := c.add(column); err != nil {
			if !strings.HasSuffix(err.Error(), c.want) || len(column.Present) > 0 {
				t.Errorf("got %v and %d values, want %q", err, len(column.Present), c.want)
			}
		} else if got := string(column.AppendText(nil, 0)); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}
