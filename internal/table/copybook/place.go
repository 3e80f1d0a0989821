package copybook

import (
	"github.com/piecewise-mft/piecewise/internal/table/picture"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
)

// place gives an item and all within it their positions, and returns where it ends.
func (b *book) place(it *item, start int) (end int, err error) {
	it.start = start
	end = start
	if it.field != nil {
		end += it.field.Size
	}
	for _, area := range it.areas {
		areaStart := roundUp(end, b.leadingBoundary(area[0]))
		for _, child := range area {
			childEnd, err := b.place(child, areaStart)
			if err != nil {
				return 0, err
			}
			end = max(end, childEnd)
		}
	}
	it.width = end - start
	if it.occurs > 0 { // each entry must be aligned as the first is
		it.width = roundUp(it.width, b.widestBoundary(it))
	}
	entries := max(it.occurs, 1)
	if it.width > (schema.MaxRecord-start)/entries {
		return 0, errorAt(it.line, "%s ends past the limit of 4 MiB for a record", it)
	}
	return start + it.width*entries, nil
}

func roundUp(position, boundary int) int { return (position + boundary - 1) / boundary * boundary }

// boundary returns what SYNC makes a field's position a multiple of.
func (b *book) boundary(it *item) int {
	switch {
	case !it.isSynchronized || it.field == nil || it.field.Usage == picture.TightBinary:
		return 1
	case it.field.Class == picture.Float:
		return it.field.Size
	case !it.field.IsBinary():
		return 1
	case b.isGnuCOBOL:
		return min(it.field.Size, 8)
	}
	return min(it.field.Size, 4)
}

// leadingBoundary is that of an item's first field. IBM puts the slack bytes in front of the groups that start with it.
func (b *book) leadingBoundary(it *item) int {
	for len(it.areas) > 0 {
		it = it.areas[0][0]
	}
	return b.boundary(it)
}

func (b *book) widestBoundary(it *item) int {
	widest := b.boundary(it)
	for _, child := range it.children() {
		widest = max(widest, b.widestBoundary(child))
	}
	return widest
}

// hasFixedStart reports whether an item is in the same place in every record.
func (it *item) hasFixedStart() bool {
	for ; it.parent != nil; it = it.parent {
		for _, earlier := range it.parent.children() {
			if earlier.start < it.start && earlier.varies() {
				return false
			}
		}
	}
	return true
}
