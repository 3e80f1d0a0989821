// Package ranges spells sets of piece numbers, such as "2,5-7". A last range
// without an end, such as "9-", runs to the end of its transfer.
package ranges

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Open is the Last of a range without an end.
const Open = math.MaxInt64

// Range includes both of its ends.
type Range struct{ First, Last int64 }

// Set holds ranges that rise and do not overlap.
type Set []Range

// Parse reads what String writes, in any order and with stray blanks.
func Parse(text string) (Set, error) {
	var set Set
	for part := range strings.SplitSeq(text, ",") {
		if strings.TrimSpace(part) == "" {
			continue
		}
		first, last, isRange := strings.Cut(part, "-")
		r := Range{First: number(first), Last: number(first)}
		if isRange {
			r.Last = Open
			if strings.TrimSpace(last) != "" {
				r.Last = number(last)
			}
		}
		if r.First < 1 || r.Last < r.First {
			return nil, fmt.Errorf("%.40q is neither a piece number nor a range such as 5-7", part)
		}
		set = append(set, r)
	}
	slices.SortFunc(set, func(a, b Range) int { return cmp.Compare(a.First, b.First) })
	return set.merged(), nil
}

func number(text string) int64 {
	value, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	if err != nil {
		return 0
	}
	return value
}

func (s Set) merged() Set {
	var merged Set
	for _, r := range s {
		if last := len(merged) - 1; last >= 0 && r.First-1 <= merged[last].Last {
			merged[last].Last = max(merged[last].Last, r.Last)
		} else {
			merged = append(merged, r)
		}
	}
	return merged
}

// Has reports whether the set holds a number.
func (s Set) Has(number int64) bool {
	at, _ := slices.BinarySearchFunc(s, number, func(r Range, n int64) int { return cmp.Compare(r.Last, n) })
	return at < len(s) && s[at].First <= number
}

func (s Set) String() string {
	parts := make([]string, len(s))
	for i, r := range s {
		switch r.Last {
		case r.First:
			parts[i] = fmt.Sprint(r.First)
		case Open:
			parts[i] = fmt.Sprintf("%d-", r.First)
		default:
			parts[i] = fmt.Sprintf("%d-%d", r.First, r.Last)
		}
	}
	return strings.Join(parts, ",")
}
