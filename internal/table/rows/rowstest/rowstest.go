// Package rowstest draws nested types and values, for property tests.
package rowstest

import (
	"fmt"
	"strings"

	"pgregory.net/rapid"

	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

var scalars = []rows.Type{
	{Kind: rows.String}, {Kind: rows.Integer}, {Kind: rows.Boolean}, {Kind: rows.Date}, {Kind: rows.Float},
	{Kind: rows.Decimal, Precision: 18, Scale: 3}, {Kind: rows.Decimal, Precision: 38, Scale: 3},
}

// DrawNested returns a List or a Struct of up to some depth.
func DrawNested(t *rapid.T, depth int) rows.Type {
	inner := func() rows.Type {
		if depth > 1 && rapid.Bool().Draw(t, "goes deeper") {
			return DrawNested(t, depth-1)
		}
		return rapid.SampledFrom(scalars).Draw(t, "scalar")
	}
	if rapid.Bool().Draw(t, "is a list") {
		return rows.ListOf(inner())
	}
	var fields rows.Fields
	for i := range rapid.IntRange(1, 3).Draw(t, "fields") {
		fields = append(fields, rows.Field{Name: fmt.Sprint("f", i), Type: inner()})
	}
	return rows.StructOf(fields)
}

// DrawValue adds a value and returns its JSON. Some nested values are begun, and then made null.
func DrawValue(t *rapid.T, v *rows.Vector) string {
	n := rapid.IntRange(0, 4).Draw(t, "n")
	var parts []string
	switch v.Kind {
	case rows.List:
		for range n {
			parts = append(parts, DrawValue(t, v.Elements()))
		}
	case rows.Struct:
		for i, child := range v.Children {
			parts = append(parts, fmt.Sprintf("%q:%s", v.Fields[i].Name, DrawValue(t, child)))
		}
	}
	switch {
	case rapid.IntRange(0, 5).Draw(t, "null") == 3:
		v.AppendNull()
		return "null"
	case v.Kind == rows.List:
		v.EndList()
		return "[" + strings.Join(parts, ",") + "]"
	case v.Kind == rows.Struct:
		v.EndStruct()
		return "{" + strings.Join(parts, ",") + "}"
	}
	return appendScalar(v, n)
}

// appendScalar adds one of five values, and returns its JSON.
func appendScalar(v *rows.Vector, n int) string {
	switch v.Kind {
	case rows.String:
		v.AppendBytes([]byte([]string{"", "né", `",`, `\N`, "\x00"}[n]))
		return []string{`""`, `"né"`, `"\","`, `"\\N"`, `"\u0000"`}[n]
	case rows.Boolean:
		v.AppendBool(n > 1)
		return fmt.Sprint(n > 1)
	case rows.Date:
		v.AppendWord(int64(n))
		return fmt.Sprintf(`"1970-01-0%d"`, 1+n)
	case rows.Float:
		v.AppendFloat(float64(n) + 0.5)
		return fmt.Sprint(n, ".5")
	case rows.Decimal:
		var digits rows.Int128
		for range v.Precision - 1 {
			digits = digits.Shift(9)
		}
		v.AppendUnscaled(digits.Shift(byte(n)).Negate())
		return fmt.Sprint("-", strings.Repeat("9", v.Precision-3), ".99", n)
	}
	v.AppendWord(int64(n))
	return fmt.Sprint(n)
}
