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
	for _, slot := range chosen {
		dst = append(dst, v.Present[slot])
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
		for _, slot := range chosen {
			text := v.Text(int(slot))
			dst = append(binary.AppendUvarint(dst, uint64(len(text))), text...)
		}
	case v.Wide():
		dst = packWords(packWords(dst, v.Words, chosen), v.High, chosen)
	default:
		dst = packWords(dst, v.Words, chosen)
	}
	return dst
}

func packWords(dst []byte, words []int64, chosen []int32) []byte {
	for _, slot := range chosen {
		dst = binary.LittleEndian.AppendUint64(dst, uint64(words[slot]))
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
		for range count {
			length, start := binary.Uvarint(src)
			end := start + int(length)
			v.Bytes = append(v.Bytes, src[start:end]...)
			src = src[end:]
			v.Offsets = append(v.Offsets, uint32(len(v.Bytes)))
		}
	case v.Wide():
		v.Words, src = unpackWords(v.Words, src, count)
		v.High, src = unpackWords(v.High, src, count)
	default:
		v.Words, src = unpackWords(v.Words, src, count)
	}
	return src
}

func unpackWords(words []int64, src []byte, count int) (longer []int64, rest []byte) {
	for i := range count {
		words = append(words, int64(binary.LittleEndian.Uint64(src[8*i:])))
	}
	return words, src[8*count:]
}
