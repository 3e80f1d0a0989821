package ranges

import (
	"math/rand/v2"
	"testing"
)

func TestAlgebraAgreesWithSingleNumbers(t *testing.T) {
	const highest = 40
	random := rand.New(rand.NewPCG(1, 2))
	draw := func() (set Set) {
		for range random.IntN(8) {
			first := 1 + random.Int64N(highest-5)
			set = Union(set, Set{{First: first, Last: first + random.Int64N(5)}})
		}
		return set
	}
	for range 2000 {
		a := draw()
		b := draw()
		union := Union(a, b)
		rest := a.Without(b)
		var count int64
		for n := int64(1); n <= highest; n++ {
			if union.Has(n) != (a.Has(n) || b.Has(n)) || rest.Has(n) != (a.Has(n) && !b.Has(n)) {
				t.Fatalf("%v and %v give the union %v and the rest %v", a, b, union, rest)
			}
			if rest.Has(n) {
				count++
			}
		}
		if rest.Count() != count {
			t.Fatalf("%v counts %d, not %d", rest, rest.Count(), count)
		}
	}
	if rest := Of(3).Without(Set{{First: 1, Last: Open}}); len(rest) > 0 {
		t.Errorf("an open range leaves %v", rest)
	}
}
