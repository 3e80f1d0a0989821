package order_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/table/order"
)

func TestWhichFileIsOlder(t *testing.T) {
	// Each verdict is for a first file that was written earlier, at the same time, and later.
	const byName, byTime, onlyIfBothAgree = "111", "1?2", "1??"
	for _, c := range []struct{ first, second, want string }{
		{"/in/chg_9.csv", "/in/chg_10.csv", byName},
		{"/in/chg_009.csv", "/in/chg_10.csv", byName},
		{"/in/c_2024-01-31.csv", "/in/c_2024-02-01.csv", byName},
		{"/in/c_31-01-2024.csv", "/in/c_01-02-2024.csv", byName},
		{"/in/c_12312023.csv", "/in/c_01012024.csv", byName},
		{"/in/c_01.03.2024.csv", "/in/c_02.03.2024.csv", byName},
		{"/in/2024/1/31/c.csv", "/in/2024/2/1/c.csv", byName},
		{"/in/c_99999999999999999999999.csv", "/in/c_100000000000000000000000.csv", byName},
		{"/in/a.csv", "/in/b.csv", byTime},
		{"/in/c_1.csv", "/in/c_01.csv", byTime},
		{"/in/c_01-02-2024.csv", "/in/c_02-01-2024.csv", byTime},
		{"/in/1/c_9.csv", "/in/2/c_1.csv", byTime},
		{"/late/c_9.csv", "/in/c_10.csv", onlyIfBothAgree},
	} {
		got := ""
		for _, time := range []int64{1, 2, 3} {
			first := order.Of("", c.first, time)
			second := order.Of("", c.second, 2)
			switch {
			case first.Precedes(second) == second.Precedes(first):
				got += "?"
			case first.Precedes(second):
				got += "1"
			default:
				got += "2"
			}
		}
		if got != c.want {
			t.Errorf("%s and %s give %s, want %s", c.first, c.second, got, c.want)
		}
	}
}

func TestSortKeepsEachSeriesInOrder(t *testing.T) {
	times := map[string]int64{"c_10": 2, "c_9": 4, "c_11": 6, "base": 1, "fix": 5}
	names := []string{"fix", "c_10", "c_11", "base", "c_9"}
	order.Sort(names, func(name string) order.Place { return order.Of("", name, times[name]) })
	if want := strings.Fields("base c_9 c_10 fix c_11"); !slices.Equal(names, want) {
		t.Fatalf("got %v, want %v", names, want)
	}
}
