package records

import (
	"github.com/piecewise-mft/piecewise/internal/table/format"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
)

// Skipped counts the lines above the header, as a Cutter passes over them.
type Skipped struct {
	Left     int   // are still to come
	WithText int64 // of those that have come
}

// Pass counts one line.
func (s *Skipped) Pass(isBlank bool) {
	s.Left--
	if !isBlank {
		s.WithText++
	}
}

// checkEmpty judges a file that gave no row. A wrong schema may have passed over all of its
// rows, and the file may be deleted next. So the file is refused if the schema does not fit it, and
// gets a note if it has more than one line of header.
func (t *source) checkEmpty() error {
	const cure = "if a file like this has no rows, give the schema allow-empty: true"
	lines := t.Skipped.WithText + int64(len(t.Header)+t.Reader.held.Len())
	isBlank := lines+t.counts.otherTypes == 0
	isOnlyNames := lines == 1 && len(t.Header) == 1
	endsEarly := t.Skipped.Left > 0 || len(t.Header) < t.HeaderRows
	switch {
	case isBlank || t.Schema.AllowEmpty || t.trailerCountsRows():
		return nil
	case t.counts.otherTypes > 0:
		return rows.Refusef("the schema's where picks none of its records; correct that, or %s", cure)
	case endsEarly:
		return rows.Refusef("it ends before its skip-rows and its header do, so all of it would be passed over; correct those keys, or %s", cure)
	case !isOnlyNames:
		t.Note(format.Hintf(nil, "it gave no rows, since skip-rows, header-rows and trailer-rows take the %s that it has; %s", Counted(lines, "line"), cure))
	}
	return nil
}

// trailerCountsRows reports whether checkCount has held the number of rows alone against the trailer.
func (t *source) trailerCountsRows() bool {
	count := t.Schema.TrailerCount
	if count == nil {
		return false
	}
	countsOtherTypes := count.Of == schema.CountBody || count.Of == schema.CountFile
	return !countsOtherTypes || t.counts.otherTypes == 0
}
