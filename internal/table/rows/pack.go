package rows

import "encoding/binary"

// Pack appends some rows in a form for Unpack. It never outlives the process.
func (b *Batch) Pack(dst []byte, chosen []int32) []byte {
	dst = binary.LittleEndian.AppendUint32(dst, uint32(len(chosen)))
	for _, column := range b.Columns {
		if !column.Constant {
			dst = column.pack(dst, chosen)
		}
	}
	return dst
}

func (v *Vector) pack(dst []byte, chosen []int32) []byte {
	present := extend(&dst, len(chosen))
	for i, slot := range chosen {
		present[i] = v.Present[slot]
	}
	switch {
	case v.Kind == List:
		for _, slot := range chosen {
			dst = binary.AppendUvarint(dst, uint64(v.Offsets[slot+1]-v.Offsets[slot]))
		}
		dst = v.Elements().pack(dst, v.elementsOf(chosen))
	case v.Kind == Struct:
		for _, child := range v.Children {
			dst = child.pack(dst, chosen)
		}
	case v.Variable():
		dst = v.packTexts(dst, chosen)
	case v.Wide():
		dst = packWords(packWords(dst, v.Words, chosen), v.High, chosen)
	default:
		dst = packWords(dst, v.Words, chosen)
	}
	return dst
}

// extend makes a list longer, and returns the new part, which is yet to be filled.
func extend[Item any](list *[]Item, count int) []Item {
	added := spare(list, count)
	*list = (*list)[:len(*list)+count]
	return added
}

// packTexts appends where each text ends, and then the texts.
func (v *Vector) packTexts(dst []byte, chosen []int32) []byte {
	ends := extend(&dst, 4*len(chosen))
	total := 0
	for i, slot := range chosen {
		total += int(v.Offsets[slot+1] - v.Offsets[slot])
		binary.LittleEndian.PutUint32(ends[4*i:], uint32(total))
	}
	texts := extend(&dst, total+Slack)
	at := 0
	for _, slot := range chosen {
		start := v.Offsets[slot]
		size := int(v.Offsets[slot+1] - start)
		CopyText(texts[at:], v.Bytes[start:], size)
		at += size
	}
	return dst[:len(dst)-Slack]
}

func (v *Vector) unpackTexts(src []byte, count int) (rest []byte) {
	var total uint32
	offsets := extend(&v.Offsets, count)
	for i := range offsets {
		total = binary.LittleEndian.Uint32(src[4*i:])
		offsets[i] = uint32(len(v.Bytes)) + total
	}
	src = src[4*count:]
	v.Bytes = append(v.Bytes, src[:total]...)
	return src[total:]
}

func packWords(dst []byte, words []int64, chosen []int32) []byte {
	packed := extend(&dst, 8*len(chosen))
	for i, slot := range chosen {
		binary.LittleEndian.PutUint64(packed[8*i:], uint64(words[slot]))
	}
	return dst
}

// Unpack adds packed rows, without their lines.
func (b *Batch) Unpack(src []byte) {
	count := int(binary.LittleEndian.Uint32(src))
	src = src[4:]
	b.Lines = append(b.Lines, make([]int64, count)...)
	for _, column := range b.Columns {
		if !column.Constant {
			src = column.unpack(src, count)
		}
	}
}

func (v *Vector) unpack(src []byte, count int) (rest []byte) {
	v.Present = append(v.Present, src[:count]...)
	src = src[count:]
	switch {
	case v.Kind == List:
		before := v.Elements().Len()
		end := before
		for range count {
			length, size := binary.Uvarint(src)
			src = src[size:]
			end += int(length)
			v.Offsets = append(v.Offsets, uint32(end))
		}
		src = v.Elements().unpack(src, end-before)
	case v.Kind == Struct:
		for _, child := range v.Children {
			src = child.unpack(src, count)
		}
	case v.Variable():
		src = v.unpackTexts(src, count)
	case v.Wide():
		v.Words, src = unpackWords(v.Words, src, count)
		v.High, src = unpackWords(v.High, src, count)
	default:
		v.Words, src = unpackWords(v.Words, src, count)
	}
	return src
}

func unpackWords(words []int64, src []byte, count int) (longer []int64, rest []byte) {
	added := extend(&words, count)
	for i := range added {
		added[i] = int64(binary.LittleEndian.Uint64(src[8*i:]))
	}
	return words, src[8*count:]
}
