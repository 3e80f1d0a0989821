package order

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestFrontAgreesWithALookAtEachFile(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	patterns := []string{"/%d/a_%d.csv", "/x%d/a_%d.csv", "/b_%d_%d.csv", "/%d-1%d-2024.csv", "/%d/0%d.csv"}
	for range 5000 {
		chosen := patterns[random.IntN(len(patterns)):]
		chosen = chosen[:1+random.IntN(len(chosen))]
		var front Front
		var all []Place
		for step := range 8 {
			path := fmt.Sprintf(chosen[random.IntN(len(chosen))], step/2+random.IntN(2), random.IntN(4))
			next := Of("", path, int64(step+random.IntN(3)))
			want := !slices.ContainsFunc(all, func(p Place) bool { return !p.Precedes(next) })
			if front.Precedes(next) != want {
				t.Fatalf("that %v precede %v should be %v", all, next, want)
			}
			front.Add(next)
			all = append(all, next)
		}
	}
}

func TestFrontKeepsOneFileOfARisingSeries(t *testing.T) {
	var front Front
	var last Place
	for number := range 100 {
		last = Of("", fmt.Sprintf("/in/chg_%d.csv", number), int64(number/10))
		front.Add(last)
	}
	if heads := front.heads[last.base.pattern][last.Series()]; len(heads) != 1 {
		t.Fatalf("it keeps %d files", len(heads))
	}
}
