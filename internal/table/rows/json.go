package rows

import "math"

// AppendJSON appends a row's varying columns, which the fields name, as a JSON object.
func (b *Batch) AppendJSON(dst []byte, fields Fields, row int) []byte {
	return appendObject(dst, fields, b.Varying, row)
}

func appendObject(dst []byte, fields Fields, columns []*Vector, slot int) []byte {
	before := byte('{')
	for i, column := range columns {
		dst = append(AppendJSONString(append(dst, before), []byte(fields[i].Name)), ':')
		dst = column.AppendJSON(dst, slot)
		before = ','
	}
	return append(dst, '}')
}

// AppendJSON appends a value as JSON. A decimal is a number with all its digits.
func (v *Vector) AppendJSON(dst []byte, slot int) []byte {
	switch {
	case v.IsNull(slot):
		return append(dst, "null"...)
	case v.Kind == String:
		return AppendJSONString(dst, v.Text(slot))
	case v.Kind == Integer, v.Kind == Decimal, v.Kind == Boolean,
		v.Kind == Float && math.Abs(v.Float(slot)) <= math.MaxFloat64:
		return v.AppendText(dst, slot)
	case v.Kind == List:
		return v.appendArray(dst, slot)
	case v.Kind == Struct:
		return appendObject(dst, v.Fields, v.Children, slot)
	}
	return append(v.AppendText(append(dst, '"'), slot), '"')
}

func (v *Vector) appendArray(dst []byte, slot int) []byte {
	dst = append(dst, '[')
	start, end := v.Range(slot)
	for at := start; at < end; at++ {
		if at > start {
			dst = append(dst, ',')
		}
		dst = v.Elements().AppendJSON(dst, at)
	}
	return append(dst, ']')
}

// AppendJSONString appends valid UTF-8 in quotes, without allocating.
func AppendJSONString(dst, text []byte) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	start := 0
	for i, b := range text {
		switch {
		case b == '"' || b == '\\':
			dst = append(append(dst, text[start:i]...), '\\', b)
			start = i + 1
		case b < ' ':
			dst = append(append(dst, text[start:i]...), '\\', 'u', '0', '0', hex[b>>4], hex[b&0xF])
			start = i + 1
		}
	}
	return append(append(dst, text[start:]...), '"')
}
