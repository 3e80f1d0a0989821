package ranges

import (
	"cmp"
	"slices"
)

// Of returns the set of one number.
func Of(number int64) Set { return Set{{First: number, Last: number}} }

// Union returns the numbers in any of the sets, which may also be lists of ranges in no order.
func Union(sets ...Set) Set {
	all := slices.Concat(sets...)
	slices.SortFunc(all, func(a, b Range) int { return cmp.Compare(a.First, b.First) })
	return all.merged()
}

// Without returns the numbers that are not in another set.
func (s Set) Without(other Set) (rest Set) {
	for _, r := range s {
		for len(other) > 0 && other[0].Last < r.First {
			other = other[1:]
		}
		isCovered := false
		for _, cut := range other {
			if cut.First > r.Last {
				break
			}
			if cut.First > r.First {
				rest = append(rest, Range{First: r.First, Last: cut.First - 1})
			}
			isCovered = cut.Last >= r.Last
			if isCovered {
				break
			}
			r.First = cut.Last + 1
		}
		if !isCovered {
			rest = append(rest, r)
		}
	}
	return rest
}

// Count returns how many numbers the set holds.
func (s Set) Count() (count int64) {
	for _, r := range s {
		count += r.Last - r.First + 1
	}
	return count
}

// Latest returns the last ranges, at most so many.
func (s Set) Latest(limit int) Set { return s[max(len(s)-limit, 0):] }
