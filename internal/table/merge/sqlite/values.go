package sqlite

import (
	"math"
	"slices"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/table/merge/database"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

// columnsQuery also says which columns are strict: those of a STRICT table, and a key that is the rowid.
const columnsQuery = `SELECT c.name, c.type, t.strict, NOT t.wr AND upper(c.type) = 'INTEGER' AND c.pk = 1 AND max(c.pk) OVER () = 1
	FROM pragma_table_info($1) AS c, pragma_table_list($1) AS t`

func (file) Columns(t *database.Transaction, _, table string) (Columns []database.Column, err error) {
	var name, declared string
	var isStrict, isRowID bool
	collect := func() error {
		c := database.Column{Name: name, Declared: declared, Bits: 64, IsStrict: isStrict || isRowID}
		c.Family, c.Staged = affinity(strings.ToUpper(declared), isStrict)
		Columns = append(Columns, c)
		return nil
	}
	err = t.Each(columnsQuery, []any{table}, collect, &name, &declared, &isStrict, &isRowID)
	return Columns, err
}

// affinity follows SQLite's rules for what a column of a declared type turns its values into.
func affinity(declared string, isStrict bool) (_ database.Family, name string) {
	has := func(parts ...string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(declared, part) })
	}
	switch {
	case has("INT"):
		return database.NumericFamily, "INTEGER"
	case has("CHAR", "CLOB", "TEXT"):
		return database.TextFamily, "TEXT"
	case has("BLOB"), declared == "", isStrict && declared == "ANY":
		return database.BinaryFamily, "BLOB"
	case has("REAL", "FLOA", "DOUB"): //nolint:misspell // SQLite looks for these letters
		return database.FloatFamily, "REAL"
	}
	return database.NumericFamily, "NUMERIC"
}

// takesAll reports whether bindValue cannot fail for a kind of value.
func takesAll(c *database.Column, kind rows.Kind) bool {
	return c.Family == database.TextFamily || (kind == rows.Integer && c.Family != database.FloatFamily)
}

// bindValue returns a value as it is bound for its column.
func bindValue(c *database.Column, value *rows.Vector, slot int) (any, error) {
	holdsNumbers := c.Family == database.NumericFamily || c.Family == database.FloatFamily
	takesOnlyNumbers := holdsNumbers && c.IsStrict
	takesOnlyIntegers := c.Family == database.NumericFamily && c.IsStrict
	switch {
	case value.Kind == rows.Binary && !takesOnlyNumbers:
		return append([]byte{}, value.Text(slot)...), nil
	case value.Kind == rows.String && !holdsNumbers:
		return string(value.Text(slot)), nil
	case value.Kind == rows.Boolean, value.Kind == rows.Integer && c.Family != database.FloatFamily:
		return value.Words[slot], nil
	case value.Kind == rows.Float && c.Family != database.TextFamily && math.IsNaN(value.Float(slot)): // it would be null
		return nil, c.AlteredError([]byte("NaN"))
	case value.Kind == rows.Float && c.Family != database.TextFamily && !takesOnlyIntegers:
		return value.Float(slot), nil
	}
	var buffer [64]byte
	text := value.AppendText(buffer[:0], slot)
	if !holdsNumbers {
		return string(text), nil
	}
	return bindNumber(c, string(text))
}

// bindNumber takes a text for a column that turns it into a number if it looks like one.
func bindNumber(c *database.Column, text string) (any, error) {
	n, isNumber := database.ParseNumber(text)
	integer, isInteger := n.Integer(c.Bits)
	switch {
	case !isNumber && c.IsStrict:
		return nil, c.InvalidError([]byte(text))
	case !isNumber:
		return text, nil
	case c.Family == database.NumericFamily && isInteger && !n.HasLeadingZero:
		return integer, nil
	case c.Family == database.NumericFamily && c.IsStrict && !n.HasLeadingZero:
		return nil, c.InvalidError([]byte(text))
	}
	float, _ := n.Float(c.Bits)
	return float, c.FitNumber(n, []byte(text))
}
