package picture

import (
	"errors"
	"math"

	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

// ErrNotHex is a sign that a file's floats are IEEE.
var ErrNotHex = errors.New("is no float as z/OS writes them; give the schema floats: ieee, or floats: hex if it is one")

func (m *Machine) float(column *rows.Vector, raw []byte) error {
	switch {
	case IsFilledWith(raw, m.Space):
		column.AppendNull()
	case m.HasHexFloats:
		return m.hexFloat(column, raw)
	case len(raw) == 8:
		column.AppendFloat(math.Float64frombits(m.byteOrder().Uint64(raw)))
	default:
		column.AppendFloat(m.Widen(math.Float32frombits(m.byteOrder().Uint32(raw))))
	}
	return nil
}

// hexFloat reads a sign, a power of 16 with a bias of 64, and a fraction whose first hexadecimal digit is not 0.
func (m *Machine) hexFloat(column *rows.Vector, raw []byte) error {
	var fraction uint64
	for _, b := range raw[1:] {
		fraction = fraction<<8 | uint64(b)
	}
	isNormal := raw[1]>>4 != 0 || (fraction == 0 && raw[0]&0x7F == 0)
	if m.DoubtsFloats && !isNormal {
		return ErrNotHex
	}
	value := math.Ldexp(float64(fraction), 4*(int(raw[0]&0x7F)-64)-8*len(raw[1:]))
	if raw[0] >= 0x80 {
		value = -value
	}
	column.AppendFloat(value)
	return nil
}
