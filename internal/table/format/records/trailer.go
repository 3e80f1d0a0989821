package records

import (
	"errors"
	"math/big"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
)

func (t *source) findTotals() (err error) {
	if count := t.Schema.TrailerCount; count != nil {
		if err := t.Layout.CheckPlace(count.Place); err != nil {
			return rows.Refusef("trailer-count: %w", err)
		}
	}
	sum := t.Schema.TrailerSum
	if sum == nil {
		return nil
	}
	if t.summed, err = t.Fields().Find("trailer-sum", sum.Of); err != nil {
		return err
	}
	if !t.Columns[t.summed].IsExactNumber() {
		return rows.Refusef("trailer-sum: the column %q needs the type integer, decimal, zoned or packed", sum.Of)
	}
	if err := t.Layout.CheckPlace(sum.Place); err != nil {
		return rows.Refusef("trailer-sum: %w", err)
	}
	return nil
}

// AddUp adds a column's values, without their point. A null's slot holds 0.
func AddUp(sum *big.Int, column *rows.Vector) {
	var value big.Int
	for slot := range column.Present {
		unscaled := column.Unscaled(slot)
		if word, fits := unscaled.Narrow(); fits {
			sum.Add(sum, value.SetInt64(word))
		} else {
			sum.Add(sum, unscaled.Big())
		}
	}
}

// checkTrailer refuses a file whose trailer is missing, or does not agree with the rows.
func (t *source) checkTrailer(p Parser, linesBefore int64) error {
	trailer := &t.Reader.held
	if trailer.Len() < t.Schema.TrailerRows {
		return rows.Refusef("it ends before its trailer: the schema has trailer-rows: %d", t.Schema.TrailerRows)
	}
	if trailer.Len() == 0 {
		return nil
	}
	if last := p.Show(trailer.Record(trailer.Len() - 1)); strings.TrimSpace(last.Text) == "" {
		return rows.Refusef("its last record is blank, so it is not the trailer; count such records in trailer-rows")
	}
	if t.Schema.Where != nil && len(t.Columns) > 0 {
		// A trailer need not reach the place of the type.
		if isPicked, _ := t.condition(p)(trailer.Record(0)); isPicked {
			return rows.Refusef("line %d should start the trailer, but the schema's where picks it as a row; was the file cut off?", trailer.Lines[0])
		}
	}
	if err := t.checkCount(p, linesBefore); err != nil {
		return err
	}
	return t.checkSum(p)
}

func (t *source) checkCount(p Parser, linesBefore int64) error {
	total := t.Schema.TrailerCount
	if total == nil {
		return nil
	}
	stated, err := t.readTotal(p, total, schema.Column{Type: "integer"})
	if err != nil {
		return rows.Refusef("its trailer-count on line %d: %w", t.Reader.held.Lines[total.Row-1], err)
	}
	count := t.counts.rows
	if total.Of == schema.CountBody || total.Of == schema.CountFile {
		count += t.counts.otherTypes
	}
	if total.Of == schema.CountFile {
		count += linesBefore + t.counts.headers + int64(t.Schema.TrailerRows)
	}
	if stated.Cmp(big.NewInt(count)) != 0 {
		return rows.Refusef("its trailer counts %s, but it has %d; if the trailer also counts other records, give trailer-count of: body or of: file", stated, count)
	}
	return nil
}

func (t *source) checkSum(p Parser) error {
	total := t.Schema.TrailerSum
	if total == nil || len(t.Columns) == 0 {
		return nil
	}
	column := t.Columns[t.summed]
	stated, err := t.readTotal(p, total, column)
	if err != nil {
		return rows.Refusef("its trailer-sum on line %d: %w", t.Reader.held.Lines[total.Row-1], err)
	}
	if stated.Cmp(&t.counts.sum) != 0 {
		return rows.Refusef("its trailer gives %s as the sum of %q, but the rows add up to %s",
			rows.DecimalText(stated, column.Scale), column.Name, rows.DecimalText(&t.counts.sum, column.Scale))
	}
	return nil
}

// readTotal returns a number of the trailer, without its point.
func (t *source) readTotal(p Parser, total *schema.Total, model schema.Column) (*big.Int, error) {
	column := total.Like(model)
	value := rows.NewVector(column.Field().Type)
	if err := p.NewValueReader(column)(value, t.Reader.held.Record(total.Row-1)); err != nil {
		return nil, err
	}
	if value.IsNull(0) {
		return nil, errors.New("there is no number")
	}
	return value.Unscaled(0).Big(), nil
}
