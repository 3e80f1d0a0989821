package order

import "slices"

// Front tells whether all of many files precede a new one, without a look at each.
// The zero value has no files.
type Front struct {
	// heads has, by the pattern of the base name and by series, the files that no later one covers.
	heads map[string]map[string][]Place
	// newest is the latest file by time, and runnerUp the latest with another pattern. Each may be nil.
	newest, newestOther *Place
}

// Add takes in a file.
func (f *Front) Add(p Place) {
	if f.heads == nil {
		f.heads = map[string]map[string][]Place{}
	}
	if f.heads[p.base.pattern] == nil {
		f.heads[p.base.pattern] = map[string][]Place{}
	}
	heads := f.heads[p.base.pattern][p.Series()]
	for len(heads) > 0 && p.covers(heads[len(heads)-1]) {
		heads = heads[:len(heads)-1]
	}
	f.heads[p.base.pattern][p.Series()] = append(heads, p)

	hasOtherPattern := f.newest != nil && f.newest.base.pattern != p.base.pattern
	switch {
	case f.newest == nil || p.time > f.newest.time:
		if hasOtherPattern {
			f.newestOther = f.newest
		}
		f.newest = &p
	case hasOtherPattern && (f.newestOther == nil || p.time > f.newestOther.time):
		f.newestOther = &p
	}
}

// Precedes reports whether every file that was added precedes another.
func (f *Front) Precedes(later Place) bool {
	// Files of other patterns go by time alone.
	other := f.newest
	if other != nil && other.base.pattern == later.base.pattern {
		other = f.newestOther
	}
	if other != nil && other.time >= later.time {
		return false
	}
	for _, heads := range f.heads[later.base.pattern] {
		if slices.ContainsFunc(heads, func(p Place) bool { return !p.Precedes(later) }) {
			return false
		}
	}
	return true
}

// covers reports whether an earlier file of its series precedes all that this one does.
func (p Place) covers(earlier Place) bool {
	return p.time >= earlier.time && p.folder.covers(earlier.folder) && p.base.covers(earlier.base)
}

// covers is false for a date that ends in its year, since the two ways to read those are not transitive.
func (n name) covers(earlier name) bool {
	return !n.hasDate && !earlier.hasDate && n.compare(earlier) >= 0
}
