package merge

import (
	"context"
	"math"
	"slices"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/disk/sqlite"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

// sqliteColumns also says which columns are strict: those of a STRICT table, and a key that is the rowid.
const sqliteColumns = `SELECT c.name, c.type, t.strict, NOT t.wr AND upper(c.type) = 'INTEGER' AND c.pk = 1 AND max(c.pk) OVER () = 1
	FROM pragma_table_info($1) AS c, pragma_table_list($1) AS t`

func (sqliteFile) columns(t *transaction, _, table string) (columns []column, err error) {
	var name, declared string
	var isStrict, isRowID bool
	collect := func() error {
		c := column{name: name, declared: declared, bits: 64, isStrict: isStrict || isRowID}
		c.family, c.staged = affinity(strings.ToUpper(declared), isStrict)
		columns = append(columns, c)
		return nil
	}
	err = t.Each(sqliteColumns, sqlite.Args{table}, collect, &name, &declared, &isStrict, &isRowID)
	return columns, err
}

// affinity follows SQLite's rules for what a column of a declared type turns its values into.
func affinity(declared string, isStrict bool) (_ family, name string) {
	has := func(parts ...string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(declared, part) })
	}
	switch {
	case has("INT"):
		return numericFamily, "INTEGER"
	case has("CHAR", "CLOB", "TEXT"):
		return textFamily, "TEXT"
	case has("BLOB") || declared == "" || (isStrict && declared == "ANY"):
		return binaryFamily, "BLOB"
	case has("REAL", "FLOA", "DOUB"): //nolint:misspell // SQLite looks for these letters
		return floatFamily, "REAL"
	}
	return numericFamily, "NUMERIC"
}

// bound returns a value as it is bound for its column.
func bound(c *column, value *rows.Vector, slot int) (any, error) {
	holdsNumbers := c.family == numericFamily || c.family == floatFamily
	takesOnlyNumbers := holdsNumbers && c.isStrict
	takesOnlyIntegers := c.family == numericFamily && c.isStrict
	switch {
	case value.Kind == rows.Binary && !takesOnlyNumbers:
		return append([]byte{}, value.Text(slot)...), nil
	case value.Kind == rows.Boolean, value.Kind == rows.Integer && c.family != floatFamily:
		return value.Words[slot], nil
	case value.Kind == rows.Float && c.family != textFamily && math.IsNaN(value.Float(slot)): // it would be null
		return nil, c.alters([]byte("NaN"))
	case value.Kind == rows.Float && c.family != textFamily && !takesOnlyIntegers:
		return value.Float(slot), nil
	}
	var buffer [64]byte
	text := value.AppendText(buffer[:0], slot)
	if !holdsNumbers {
		return string(text), nil
	}
	return boundNumber(c, string(text))
}

// boundNumber takes a text for a column that turns it into a number if it looks like one.
func boundNumber(c *column, text string) (any, error) {
	n, isNumber := parseNumber(text)
	integer, isInteger := n.integer(c.bits)
	switch {
	case !isNumber && c.isStrict:
		return nil, c.takesNo([]byte(text))
	case !isNumber:
		return text, nil
	case c.family == numericFamily && isInteger && !n.hasLeadingZero:
		return integer, nil
	case c.family == numericFamily && c.isStrict && !n.hasLeadingZero:
		return nil, c.takesNo([]byte(text))
	}
	float, _ := n.float(c.bits)
	return float, c.fitNumber(n, []byte(text))
}

func (sqliteFile) newWriter(s *sink) rows.Writer { return &insertWriter{sink: s} }

// insertWriter binds each row to one prepared statement.
type insertWriter struct {
	sink  *sink
	batch *rows.Batch
}

func (w *insertWriter) Check(batch *rows.Batch) error {
	s := w.sink
	s.checkRequired(batch)
	for _, at := range s.stored {
		c := &s.columns[at]
		value := batch.Columns[at]
		for row := 0; row < batch.Len() && c.family != textFamily; row++ {
			if !s.hasValue(batch, at, row) {
				continue
			}
			if _, err := bound(c, value, value.Slot(row)); err != nil {
				batch.Fail(row, s.fields[at].Name, err)
			}
		}
	}
	return nil
}

func (w *insertWriter) Prepare(batch *rows.Batch) error {
	w.batch = batch
	return nil
}

func (w *insertWriter) Write(context.Context) error {
	s := w.sink
	insert, err := s.tx.conn.PrepareContext(s.tx.ctx, "INSERT INTO "+s.changes+" VALUES ("+strings.Repeat("?, ", len(s.stored))+"?, ?)")
	if err != nil {
		return s.tx.explain(err)
	}
	defer insert.Close()
	values := make([]any, len(s.stored), len(s.stored)+2)
	for row, line := range w.batch.Lines {
		for i, at := range s.stored {
			values[i] = nil
			if !s.hasValue(w.batch, at, row) {
				continue
			}
			value := w.batch.Columns[at]
			if values[i], err = bound(&s.columns[at], value, value.Slot(row)); err != nil {
				return err
			}
		}
		if _, err := insert.Exec(append(values, line, s.deletes(w.batch, row))...); err != nil {
			return s.tx.explain(err)
		}
	}
	return nil
}
