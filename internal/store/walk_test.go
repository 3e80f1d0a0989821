package store

import (
	"cmp"
	"testing"
)

func TestNamesGoByTheirNumbers(t *testing.T) {
	want := []string{"", "-1", "2", "10", "a", "a01", "a1", "a1b", "a01c", "a2", "chg_9.csv", "chg_10.csv", "é"}
	for i, a := range want {
		for j, b := range want {
			if found := CompareNames(a, b); found != cmp.Compare(i, j) {
				t.Errorf("%q against %q gives %d", a, b, found)
			}
		}
	}
}
