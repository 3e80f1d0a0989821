package read

import (
	"errors"
	"math/big"

	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
)

func (t *textSource) findTotals() (err error) {
	if count := t.schema.TrailerCount; count != nil {
		if err := t.layout.locates(count.Place); err != nil {
			return rows.Refusef("trailer-count: %w", err)
		}
	}
	sum := t.schema.TrailerSum
	if sum == nil {
		return nil
	}
	if t.summed, err = t.Fields().Find("trailer-sum", sum.Of); err != nil {
		return err
	}
	if !t.columns[t.summed].IsExactNumber() {
		return rows.Refusef("trailer-sum: the column %q needs the type integer, decimal, zoned or packed", sum.Of)
	}
	if err := t.layout.locates(sum.Place); err != nil {
		return rows.Refusef("trailer-sum: %w", err)
	}
	return nil
}

// addUp adds a column's values, without their point. A null's slot holds 0.
func addUp(sum *big.Int, column *rows.Vector) {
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
func (t *textSource) checkTrailer(p parser, linesBefore int64) error {
	trailer := &t.records.held
	if trailer.len() < t.schema.TrailerRows {
		return rows.Refusef("it ends before its trailer: the schema has trailer-rows: %d", t.schema.TrailerRows)
	}
	if trailer.len() == 0 {
		return nil
	}
	if p.show(trailer.record(trailer.len() - 1)).isBlank() {
		return rows.Refusef("its last record is blank, so it is not the trailer; count such records in trailer-rows")
	}
	if t.schema.Where != nil && len(t.columns) > 0 {
		// A trailer need not reach the place of the type.
		if isPicked, _ := t.condition(p)(trailer.record(0)); isPicked {
			return rows.Refusef("line %d should start the trailer, but the schema's where picks it as a row; was the file cut off?", trailer.lines[0])
		}
	}
	if err := t.checkCount(p, linesBefore); err != nil {
		return err
	}
	return t.checkSum(p)
}

func (t *textSource) checkCount(p parser, linesBefore int64) error {
	total := t.schema.TrailerCount
	if total == nil {
		return nil
	}
	stated, err := t.readTotal(p, total, schema.Column{Type: "integer"})
	if err != nil {
		return rows.Refusef("its trailer-count on line %d: %w", t.records.held.lines[total.Row-1], err)
	}
	count := t.tally.rows
	if total.Of == schema.CountBody || total.Of == schema.CountFile {
		count += t.tally.otherTypes
	}
	if total.Of == schema.CountFile {
		count += linesBefore + t.tally.headers + int64(t.schema.TrailerRows)
	}
	if stated.Cmp(big.NewInt(count)) != 0 {
		return rows.Refusef("its trailer counts %s, but it has %d; if the trailer also counts other records, give trailer-count of: body or of: file", stated, count)
	}
	return nil
}

func (t *textSource) checkSum(p parser) error {
	total := t.schema.TrailerSum
	if total == nil || len(t.columns) == 0 {
		return nil
	}
	column := t.columns[t.summed]
	stated, err := t.readTotal(p, total, column)
	if err != nil {
		return rows.Refusef("its trailer-sum on line %d: %w", t.records.held.lines[total.Row-1], err)
	}
	if stated.Cmp(&t.tally.sum) != 0 {
		return rows.Refusef("its trailer gives %s as the sum of %q, but the rows add up to %s",
			decimalText(stated, column.Scale), column.Name, decimalText(&t.tally.sum, column.Scale))
	}
	return nil
}

// readTotal returns a number of the trailer, without its point.
func (t *textSource) readTotal(p parser, total *schema.Total, model schema.Column) (*big.Int, error) {
	column := total.Like(model)
	value := rows.NewVector(column.Field().Type)
	if err := p.reader(column)(value, t.records.held.record(total.Row-1)); err != nil {
		return nil, err
	}
	if value.IsNull(0) {
		return nil, errors.New("there is no number")
	}
	return value.Unscaled(0).Big(), nil
}
