package rows

// A List's elements lie end to end in one vector, and a Struct has a vector for each of its
// fields, with a slot for each of its own. To add the list [{"n": 1}, {"n": 2}] to a column:
//
//	item := column.Elements()
//	item.Children[0].AppendWord(1)
//	item.EndStruct()
//	item.Children[0].AppendWord(2)
//	item.EndStruct()
//	column.EndList()
//
// To read it, take the slots from column.Range(slot) in column.Elements().

// ListOf returns the type of a list. Both a list and its elements may be null.
func ListOf(element Type) Type {
	return Type{Kind: List, Fields: Fields{{Name: "element", Type: element}}}
}

// StructOf returns the type of a group of named values. It needs one field at least.
func StructOf(fields Fields) Type { return Type{Kind: Struct, Fields: fields} }

// Nested reports whether values hold other values.
func (t Type) Nested() bool { return t.Kind == List || t.Kind == Struct }

// Depth counts the Lists and Structs around the innermost value.
func (t Type) Depth() (depth int) {
	for _, field := range t.Fields {
		depth = max(depth, 1+field.Type.Depth())
	}
	return depth
}

// Element returns the type of a List's elements.
func (t Type) Element() Type { return t.Fields[0].Type }

// Elements returns the vector that holds the elements of all of a List's values.
func (v *Vector) Elements() *Vector { return v.Children[0] }

// Range returns the slots in Elements that a List's value has. A null has none.
func (v *Vector) Range(slot int) (start, end int) {
	return int(v.Offsets[slot]), int(v.Offsets[slot+1])
}

// EndList adds a List of all that Elements has got since the last value.
func (v *Vector) EndList() {
	v.Present = append(v.Present, 1)
	v.Offsets = append(v.Offsets, uint32(v.Elements().Len()))
}

// EndStruct adds a Struct, once each of Children has got one more value.
func (v *Vector) EndStruct() { v.Present = append(v.Present, 1) }

// appendNestedNull adds a null in place of any value that was begun and not ended.
func (v *Vector) appendNestedNull() {
	v.Truncate(v.Len())
	if v.Kind == List {
		v.EndList()
		return
	}
	for _, child := range v.Children {
		child.AppendNull()
	}
	v.EndStruct()
}

// Truncate drops the values from a slot on, and any nested value that was begun and not ended.
func (v *Vector) Truncate(count int) {
	v.Present = v.Present[:count]
	switch {
	case v.Kind == List:
		v.Offsets = v.Offsets[:count+1]
		v.Elements().Truncate(int(v.Offsets[count]))
	case v.Kind == Struct:
		for _, child := range v.Children {
			child.Truncate(count)
		}
	case v.Variable():
		v.Offsets = v.Offsets[:count+1]
		v.Bytes = v.Bytes[:v.Offsets[count]]
	case v.Wide():
		v.Words = v.Words[:count]
		v.High = v.High[:count]
	default:
		v.Words = v.Words[:count]
	}
}

// elementsOf returns the slots in Elements of some of a List's values.
func (v *Vector) elementsOf(slots []int32) (elements []int32) {
	for _, slot := range slots {
		for at := v.Offsets[slot]; at < v.Offsets[slot+1]; at++ {
			elements = append(elements, int32(at))
		}
	}
	return elements
}

// keepNested is keep for a List or a Struct.
func (v *Vector) keepNested(kept []int32) {
	inChildren := kept
	if v.Kind == List {
		inChildren = v.elementsOf(kept)
		for i, slot := range kept {
			v.Offsets[i+1] = v.Offsets[i] + (v.Offsets[slot+1] - v.Offsets[slot])
		}
		v.Offsets = v.Offsets[:len(kept)+1]
	}
	for _, child := range v.Children {
		child.keep(inChildren)
	}
	for i, slot := range kept {
		v.Present[i] = v.Present[slot]
	}
	v.Present = v.Present[:len(kept)]
}
