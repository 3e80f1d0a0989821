package mainframe

import (
	"errors"
	"fmt"

	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

// A walk reads the fields of one record. It gives every column a value, which is null after a fault.
type walk struct {
	record []byte
	slides bool // fields move up behind a list that is not full
	shift  int  // how far they have moved so far
	fault  misfit
	// emptied counts the faults in branches, which made a value null and not its row bad.
	emptied int64
	faults  int64
}

// A misfit is the first field of a record that could not be read.
type misfit struct {
	field *field
	raw   []byte // nil if the reason is not in the field's own bytes
	err   error
}

func (w *walk) fail(f *field, raw []byte, err error) {
	w.faults++
	if w.fault.err == nil {
		w.fault = misfit{f, raw, err}
	}
}

var errShort = errors.New("the record ends before this field does")

// readFields reads fields whose starts count from an origin.
func (w *walk) readFields(fields []*field, origin int) {
	for _, f := range fields {
		switch {
		case f.occurs > 0:
			w.readList(f, origin)
		case f.read != nil:
			w.readValue(f, f.vector, origin+f.start)
		case f.branches != nil:
			w.readBranches(f, origin)
		}
	}
}

func (w *walk) readValue(f *field, into *rows.Vector, start int) {
	start -= w.shift
	end := start + f.width
	if end > len(w.record) {
		if !f.mayBeCut || start > len(w.record) {
			into.AppendNull()
			w.fail(f, nil, errShort)
			return
		}
		end = len(w.record)
	}
	raw := w.record[start:end]
	if err := f.read(into, raw); err != nil {
		into.AppendNull()
		w.fail(f, raw, err)
	}
}

func (w *walk) readList(f *field, origin int) {
	count, err := f.entries()
	if err != nil {
		w.fail(f, nil, err)
	}
	for at := 0; at < count && !f.isFiller; at++ {
		start := origin + f.start + at*f.width
		if start-w.shift >= len(w.record) {
			err = errShort
			w.fail(f, nil, err)
			break
		}
		if f.entry == nil {
			w.readValue(f, f.vector.Elements(), start)
			continue
		}
		w.readFields(f.entry, start)
		f.vector.Elements().EndStruct()
	}
	if w.slides {
		w.shift += (f.occurs - count) * f.width
	}
	switch {
	case f.isFiller:
	case err != nil:
		f.vector.AppendNull()
	default:
		f.vector.EndList()
	}
}

// entries returns how many a list has in this record, whose counter has just been read.
func (f *field) entries() (int, error) {
	if f.counter == nil {
		return f.occurs, nil
	}
	counts := f.counter.vector
	last := counts.Len() - 1
	if counts.IsNull(last) {
		return 0, fmt.Errorf("its count in %s is no number", f.counter.name)
	}
	count, fits := counts.Unscaled(last).Narrow()
	if !fits || count < 0 || count > int64(f.occurs) {
		return 0, fmt.Errorf("its count in %s is %s, but it has room for %d", f.counter.name, counts.AppendText(nil, last), f.occurs)
	}
	return int(count), nil
}

// readBranches reads the same bytes in every way. They are at fault only if none of the ways fits them.
func (w *walk) readBranches(f *field, origin int) {
	before := *w
	var first misfit
	fits := false
	for at, branch := range f.branches {
		w.fault = misfit{}
		w.readFields(branch, origin)
		fits = fits || w.fault.err == nil
		if at == 0 {
			first = w.fault
		}
		w.shift = before.shift
	}
	w.fault = before.fault
	if fits {
		w.emptied += w.faults - before.faults
		w.faults = before.faults
	} else if w.fault.err == nil {
		w.fault = first
	}
}
