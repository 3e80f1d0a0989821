package mainframe

import (
	"errors"
	"fmt"

	"github.com/piecewise-mft/piecewise/internal/table/picture"
	"github.com/piecewise-mft/piecewise/internal/table/rejects"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
	"github.com/piecewise-mft/piecewise/internal/text/descriptor"
)

// checkFraming refuses a file whose descriptor words are not those that the schema expects, or are not expected at all.
func (t *source) checkFraming() error {
	if framing := t.schema.Framing(); framing.Format.HasWords() {
		if err := framing.Check(t.head, t.isAllInHead); err != nil {
			return rows.Refusef("%w", err)
		}
		return nil
	}
	const fewestRecords = 3 // fewer can pass for descriptor words by chance
	framing, isFramed := descriptor.Guess(t.head, t.isAllInHead)
	if !isFramed || len(t.head) < fewestRecords*t.schema.RecordLength {
		return nil
	}
	// A copybook may have the descriptor word among its fields, as those of IMS do.
	if size, _ := framing.NewScanner(0).Skip(t.head, t.isAllInHead); size == t.schema.RecordLength {
		return nil
	}
	return rows.Refusef("%s", descriptorAdvice(framing))
}

// A tally counts some rows of the sample.
type tally struct {
	rows, bad, controls int
	first               string // what is wrong with the first bad one
}

func (y *tally) add(reason error, description string) {
	y.bad++
	if errors.Is(reason, picture.ErrControls) {
		y.controls++
	}
	if y.first == "" {
		y.first = description
	}
}

// manyBad is how many bad rows are no accident, if they are half of all.
const manyBad = 5

// isNoise reports whether so many rows are bad that the good ones are likely to be wrong too.
func (y *tally) isNoise(threshold int) bool {
	good := y.rows - y.bad
	isAllowed := threshold != schema.NoThreshold && y.bad <= threshold && y.controls <= good
	return !isAllowed && (y.bad > good || (y.bad == good && y.bad >= manyBad))
}

// checkSample reads the first records, and refuses a file that the schema does not describe.
func (t *source) checkSample() error {
	d := t.newDecoder(rows.Size{}, picture.DoubtControls)
	d.chunk = t.sample
	d.findRows()
	clear(t.counts.byType) // they are counted again when they are taken
	if cause := t.otherEncoding(d.textOfSample()); cause != "" {
		return rows.Refusef("%s", cause)
	}
	batch := rows.NewBatch(t.fields, nil)
	d.readRows(batch)
	if err := t.judge(d.rows, batch); err != nil {
		return err
	}
	if t.hasOtherLength() {
		return rows.Refusef("%s", t.otherLength())
	}
	if err := d.checkCodePage(); err != nil {
		return err
	}
	for _, record := range t.header[min(t.schema.HeaderBytes, 1, len(t.header)):] {
		if t.isPickedAsRow(record) {
			return rows.Refusef("it should start with a header, but the schema's where picks that record as a row; is the header missing?")
		}
	}
	return nil
}

// checkCodePage looks at the rows that were read last, unless the encoding was given.
func (d *decoder) checkCodePage() error {
	if d.source.schema.Encoding != "" {
		return nil
	}
	for _, l := range d.layouts {
		if text := otherCodePage(l.fields); text != nil {
			return rows.Refusef("its text %.40q looks like that of another code page than %s: give its encoding, "+
				"such as IBM273 for German, or %[2]s if that is right", text, schema.MainframeEncoding)
		}
	}
	return nil
}

// judge looks at the sample's bad rows: among all rows, and among those of each type.
func (t *source) judge(found []row, batch *rows.Batch) error {
	all := tally{rows: len(found)}
	byType := map[int]*tally{}
	for _, r := range found {
		if byType[r.kind] == nil {
			byType[r.kind] = &tally{}
		}
		byType[r.kind].rows++
	}
	oddFloat := ""
	for _, fault := range batch.Faults {
		description := rejects.Row{Line: batch.Lines[fault.Row], Column: fault.Column, Reason: fault.Reason.Error()}.String()
		if errors.Is(fault.Reason, picture.ErrNotHex) {
			oddFloat = description
			continue
		}
		all.add(fault.Reason, description)
		byType[found[fault.Row].kind].add(fault.Reason, description)
	}
	const problem = "%d of its first %d %s do not fit the copybook or schema (%s)"
	if all.isNoise(t.schema.ErrorThreshold) {
		return t.refuse(t.wrongLayout(), problem, all.bad, all.rows, "records", all.first)
	}
	for kind, recordType := range t.types {
		if y := byType[kind]; y != nil && y.bad >= manyBad && y.isNoise(t.schema.ErrorThreshold) {
			return t.refuse(t.wrongLayout(), problem, y.bad, y.rows, fmt.Sprintf("records of the type %s", recordType.Name), y.first)
		}
	}
	if oddFloat != "" { // most IEEE floats pass for hexadecimal ones, with other values
		return rows.Refusef("its floats may be IEEE: %s", oddFloat)
	}
	return nil
}

// textOfSample returns the bytes of the fields that should hold characters, as far as they have a fixed position.
func (d *decoder) textOfSample() (text []byte) {
	for _, r := range d.rows {
		record := d.chunk.Record(r.at)
		for _, f := range d.layouts[max(r.kind, 0)].fields {
			if f.counter != nil || f.entry != nil {
				break
			}
			if f.isText && f.start < len(record) {
				text = append(text, record[f.start:min(f.start+f.width, len(record))]...)
			}
		}
	}
	return text
}
