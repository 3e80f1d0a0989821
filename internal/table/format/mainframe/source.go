package mainframe

import (
	"errors"
	"fmt"
	"io"
	"math/big"
	"slices"
	"sync"

	"github.com/piecewise-mft/piecewise/internal/table/format"
	"github.com/piecewise-mft/piecewise/internal/table/format/records"
	"github.com/piecewise-mft/piecewise/internal/table/picture"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
)

// source is a file that is being read.
type source struct {
	schema  *schema.Schema
	types   []schema.RecordType
	fields  rows.Fields // of all types
	machine *picture.Machine
	note    format.NoteFunc

	// These are used by one decoder at a time.
	reader *records.Reader
	cutter *cutter
	sorter *sorter
	sample records.Chunk // the first records, until they are taken
	counts counts
	parts  []io.Writer

	head         []byte // the first bytes after any header-bytes
	isAllInHead  bool
	header       [][]byte
	endsInHeader bool

	mu      sync.Mutex
	sum     big.Int // for the trailer-sum
	emptied int64   // values that did not fit their branch
}

// counts are of records.
type counts struct {
	outer  int64 // before the body
	body   int64
	rows   int64 // those of the body that are loaded, good or bad
	byType []int64
}

func (t *source) Fields() rows.Fields { return t.fields }

func (t *source) Finish() error {
	trailer, err := t.trailer()
	if err != nil {
		return err
	}
	if err := t.checkEmpty(); err != nil {
		return err
	}
	if err := t.checkCount("header", t.schema.HeaderCount, t.header); err != nil {
		return err
	}
	if err := t.checkCount("trailer", t.schema.TrailerCount, trailer); err != nil {
		return err
	}
	if err := t.checkSum(trailer); err != nil {
		return err
	}
	if passed := t.counts.body - t.counts.rows; passed > 0 {
		t.note(format.Hintf(nil, "passed over %s that the schema skips or does not pick", records.Counted(passed, "record")))
	}
	if t.emptied > 0 {
		t.note(format.Hintf(nil, "left %s null whose bytes fit only another branch of a REDEFINES; record-types in a schema can say which branch counts",
			records.Counted(t.emptied, "value")))
	}
	return nil
}

// trailer returns the trailer's records and then its bytes, or refuses a file that lacks them.
func (t *source) trailer() (parts [][]byte, err error) {
	held := t.reader.Held()
	if held.Len() < t.schema.TrailerRows || len(t.reader.Uncut) < t.schema.TrailerBytes {
		return nil, rows.Refusef("it ends before its trailer; was it cut off?")
	}
	for at := range held.Len() {
		if t.isPickedAsRow(held.Record(at)) {
			return nil, rows.Refusef("record %d should be the trailer, but the schema's where picks it as a row; was the file cut off?", held.Lines[at])
		}
		parts = append(parts, held.Record(at))
	}
	if size := t.schema.TrailerBytes; size > 0 {
		parts = append(parts, t.reader.Uncut[len(t.reader.Uncut)-size:])
	}
	return parts, nil
}

// checkEmpty judges a file that gave no row. A wrong schema may have passed over all of them, and the file may be deleted next.
func (t *source) checkEmpty() error {
	const cure = "if a file like this has no rows, give the schema allow-empty: true"
	countsRows := func(total *schema.Total) bool {
		return total != nil && (total.Of == "" || total.Of == schema.CountRows || t.counts.body == 0)
	}
	switch {
	case t.counts.rows > 0 || t.reader.Size == 0 || t.schema.AllowEmpty || countsRows(t.schema.HeaderCount) || countsRows(t.schema.TrailerCount):
	case t.counts.body > 0:
		return rows.Refusef("the schema's where picks none of its records; correct that, or %s", cure)
	case t.endsInHeader:
		return rows.Refusef("it ends before its header does; correct skip-rows and header-rows, or %s", cure)
	default:
		t.note(format.Hintf(nil, "it gave no rows, since it has only a header or a trailer; %s", cure))
	}
	return nil
}

func (t *source) checkCount(part string, total *schema.Total, outer [][]byte) error {
	if total == nil {
		return nil
	}
	stated, err := t.readTotal(total, outer)
	if err != nil {
		return rows.Refusef("its %s-count: %w; is the %[1]s missing?", part, err)
	}
	count := t.counts.rows
	switch at := slices.IndexFunc(t.types, func(other schema.RecordType) bool { return other.Name == total.Of }); {
	case total.Of == schema.CountBody:
		count = t.counts.body
	case total.Of == schema.CountFile:
		count = t.counts.outer + t.counts.body + int64(t.schema.TrailerRows)
	case total.Of != "" && total.Of != schema.CountRows:
		count = t.counts.byType[at]
	}
	if stated.Cmp(new(big.Rat).SetInt64(count)) != 0 {
		return rows.Refusef("its %s counts %s, but it has %d; if the %[1]s counts other records, give %[1]s-count of: body, of: file, or a type's name",
			part, stated.RatString(), count)
	}
	return nil
}

func (t *source) checkSum(trailer [][]byte) error {
	total := t.schema.TrailerSum
	if total == nil {
		return nil
	}
	stated, err := t.readTotal(total, trailer)
	if err != nil {
		return rows.Refusef("its trailer-sum: %w; is the trailer missing?", err)
	}
	sum := rows.DecimalText(&t.sum, t.fields[t.fields.Index(total.Of)].Type.Scale)
	if found, _ := new(big.Rat).SetString(sum); found.Cmp(stated) != 0 {
		places, _ := stated.FloatPrec()
		return rows.Refusef("its trailer gives %s as the sum of %q, but the rows add up to %s", stated.FloatString(places), total.Of, sum)
	}
	return nil
}

// readTotal returns a number in the header or the trailer.
func (t *source) readTotal(total *schema.Total, outer [][]byte) (*big.Rat, error) {
	if len(outer) < total.Row {
		return nil, errors.New("the file has ended")
	}
	place := t.newPlace(total.Place)
	raw, isThere := place.in(outer[total.Row-1])
	if !isThere {
		return nil, errShort
	}
	text, err := place.spell(raw)
	if err == nil && !schema.PlainNumber.Match(text) {
		err = errors.New("is no number")
	}
	if err != nil {
		return nil, fmt.Errorf("X'%.20X' %w", raw, err)
	}
	number, _ := new(big.Rat).SetString(string(text)) // the pattern has checked it
	return number, nil
}
