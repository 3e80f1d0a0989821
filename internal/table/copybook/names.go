package copybook

import (
	"fmt"
	"slices"
	"strings"
)

// A candidate is an item that needs a column's name.
type candidate struct {
	item *item
	own  string
	// groups has the names of the groups around it that are not yet in its own, the nearest first.
	groups []string
	types  []int // the record types that have it
	counts bool  // a list depends on it
}

// nameColumns gives each selected item its own name, with those of as many groups in front as tell it from the others.
func nameColumns(selections []*selection) map[*item]string {
	candidates := &candidates{byItem: map[*item]*candidate{}}
	for at, sel := range selections {
		candidates.add(sel.nodes, at)
	}
	for {
		hasGrown := false
		for _, c := range candidates.clashing() {
			if len(c.groups) > 0 {
				c.own = c.groups[0] + "_" + c.own
				c.groups = c.groups[1:]
				hasGrown = true
			}
		}
		if !hasGrown {
			return candidates.numbered()
		}
	}
}

type candidates struct {
	all    []*candidate
	byItem map[*item]*candidate
}

func (cs *candidates) add(nodes []node, recordType int) {
	for _, n := range nodes {
		for _, branch := range n.branches {
			cs.add(branch, recordType)
		}
		if n.item == nil {
			continue
		}
		if counter := cs.byItem[n.item.counter]; counter != nil {
			counter.counts = true
		}
		if n.isFiller {
			continue
		}
		if cs.byItem[n.item] == nil {
			cs.byItem[n.item] = newCandidate(n)
			cs.all = append(cs.all, cs.byItem[n.item])
		}
		cs.byItem[n.item].types = append(cs.byItem[n.item].types, recordType)
		cs.add(n.entry, recordType)
	}
}

func newCandidate(n node) *candidate {
	c := &candidate{item: n.item, own: ownName(n)}
	for outer := n.item.parent; outer != nil; outer = outer.parent {
		if outer.name != "" {
			c.groups = append(c.groups, columnName(outer.name))
		}
	}
	return c
}

// ownName names a list that has none after its first column.
func ownName(n node) string {
	switch {
	case n.item == nil:
		return ownName(n.branches[0][slices.IndexFunc(n.branches[0], isColumn)])
	case n.item.name == "":
		return ownName(n.entry[slices.IndexFunc(n.entry, isColumn)]) + "_LIST"
	}
	return columnName(n.item.name)
}

// clashing returns the candidates that cannot keep their names. Databases ignore letter case, so that does not count.
func (cs *candidates) clashing() (clashing []*candidate) {
	counters := map[string]bool{}
	for _, c := range cs.all {
		if c.counts {
			counters[strings.ToUpper(c.own)] = true
		}
	}
	// Only a counter's name matters beyond its list, so thousands of lists can have the same fields at no cost.
	type scopedName struct {
		name string
		list *item
	}
	keyOf := func(c *candidate) scopedName {
		name := strings.ToUpper(c.own)
		if counters[name] {
			return scopedName{name: name}
		}
		return scopedName{name, c.item.list()}
	}
	alike := map[scopedName][]*candidate{}
	for _, c := range cs.all {
		alike[keyOf(c)] = append(alike[keyOf(c)], c)
	}
	for _, c := range cs.all {
		if slices.ContainsFunc(alike[keyOf(c)], c.clashesWith) {
			clashing = append(clashing, c)
		}
	}
	return clashing
}

// clashesWith compares two of the same name. Fields of different record types share a column if their values are alike.
func (c *candidate) clashesWith(other *candidate) bool {
	if c == other {
		return false
	}
	shareRecord := slices.ContainsFunc(c.types, func(at int) bool { return slices.Contains(other.types, at) })
	if c.item.list() != other.item.list() {
		return shareRecord && (c.counts || other.counts) // depending-on must lead to one column
	}
	areFields := c.item.occurs+other.item.occurs == 0
	return shareRecord || c.own != other.own || !areFields || !c.item.field.Type().Equal(other.item.field.Type())
}

// numbered returns the names, with a number behind those that no group tells apart.
func (cs *candidates) numbered() map[*item]string {
	names := map[*item]string{}
	taken := map[string]bool{}
	for _, c := range cs.all {
		names[c.item] = c.own
		taken[strings.ToUpper(c.own)] = true
	}
	numbers := map[string]int{}
	for _, c := range cs.clashing() {
		stem := strings.ToUpper(c.own)
		numbers[stem]++
		if numbers[stem] == 1 {
			continue
		}
		for taken[fmt.Sprint(stem, "_", numbers[stem])] {
			numbers[stem]++
		}
		names[c.item] = fmt.Sprint(c.own, "_", numbers[stem])
	}
	return names
}
