package rows

import "slices"

// These let a loop fill many slots of a vector by their index, which is several times as fast as appending each.

// Slack is how far past a text's end CopyText may write.
const Slack = 32

// CopyText copies the first size bytes of src to dst, which has Slack bytes to spare after them.
// A short text is moved in two whole blocks, since a copy of the exact size branches on that size.
func CopyText(dst, src []byte, size int) {
	if size > Slack || len(src) < Slack {
		copy(dst, src[:size])
		return
	}
	*(*[16]byte)(dst[16:Slack]) = [16]byte(src[16:Slack])
	*(*[16]byte)(dst) = [16]byte(src)
}

// spare returns the next count places after a list's end.
func spare[Item any](list *[]Item, count int) []Item {
	*list = slices.Grow(*list, count)
	return (*list)[len(*list):][:count]
}

// SpareWords returns room for count values of 64 bits. KeepWords adds those that were filled in.
func (v *Vector) SpareWords(count int) (present []byte, words []int64) {
	return spare(&v.Present, count), spare(&v.Words, count)
}

// KeepWords adds the first count values of SpareWords. In a wide Decimal, their signs are extended.
func (v *Vector) KeepWords(count int) {
	start := v.Len()
	v.Present = v.Present[:start+count]
	v.Words = v.Words[:start+count]
	if v.Precision <= NarrowPrecision {
		return
	}
	for _, word := range v.Words[start:] {
		v.High = append(v.High, word>>63)
	}
}

// SpareTexts returns room for count texts of up to size bytes in all, and Slack. Since ends
// count from the vector's start, all includes the bytes that are there already.
func (v *Vector) SpareTexts(count, size int) (present []byte, ends []uint32, all []byte) {
	v.Bytes = slices.Grow(v.Bytes, size+Slack)
	return spare(&v.Present, count), spare(&v.Offsets, count), v.Bytes[:cap(v.Bytes)]
}

// KeepTexts adds the first count values of SpareTexts.
func (v *Vector) KeepTexts(count int) {
	end := v.Len() + count
	v.Present = v.Present[:end]
	v.Offsets = v.Offsets[:end+1]
	v.Bytes = v.Bytes[:v.Offsets[end]]
}

// PowersOfTen has those that fit in 64 bits with a sign.
var PowersOfTen = func() (powers [NarrowPrecision + 1]uint64) {
	for i := range powers {
		powers[i] = precisionLimits[i].Low
	}
	return powers
}()
