package detect

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/table/format/fixed"
	"github.com/piecewise-mft/piecewise/internal/table/format/records"
	"github.com/piecewise-mft/piecewise/internal/table/format/registry"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
)

// outline is the lines of one file, from which keys about the file as a whole are guessed.
type outline struct{ fixed.Lines }

// readOutline reads the first file that has lines to its end, where a trailer would be.
func (s sampler) readOutline(draft schema.Schema) (o outline, err error) {
	draft.TrailerRows = 0
	err = s.each(func(file *registry.File) (err error) {
		if o.Count == 0 {
			o.Lines, err = fixed.ReadLines(file.Input, &draft, s.size, true)
		}
		return err
	})
	return o, err
}

// isDelimited reports whether every line has a usual delimiter equally often, and none is padded with blanks.
func (o outline) isDelimited() bool {
	if len(o.First) < 2 || slices.ContainsFunc(o.First, func(l fixed.Line) bool { return strings.Contains(l.Text, "  ") }) {
		return false
	}
	return slices.ContainsFunc([]string{"\t", ";", "|", "~", ","}, func(delimiter string) bool {
		count := strings.Count(o.First[0].Text, delimiter)
		return count > 0 && !slices.ContainsFunc(o.First, func(l fixed.Line) bool { return strings.Count(l.Text, delimiter) != count })
	})
}

// The marks of a batch file's first and last records, as in H20260131 and T0002002000.
var (
	headerMark  = regexp.MustCompile(`^"?(H|HD|HDR|HEADER)\P{L}`)
	trailerMark = regexp.MustCompile(`^"?(T|TR|TRL|TLR|TRAILER|EOF)(\P{L}|$)`)
)

// onlyOneMatches reports whether a mark fits a line at one end, and no other that was sampled.
func (o outline) onlyOneMatches(mark *regexp.Regexp, end fixed.Line) bool {
	matchesOther := func(l fixed.Line) bool { return l.Text != end.Text && mark.MatchString(l.Text) }
	return o.Count > 1 && mark.MatchString(end.Text) && !slices.ContainsFunc(o.First, matchesOther)
}

// lastHasCount reports whether the last line holds the number of the rows, with or without a header and itself.
func (o outline) lastHasCount() bool {
	for count := o.Count - 2; count <= o.Count; count++ {
		if regexp.MustCompile(`(\D0*|00)` + strconv.FormatInt(count, 10)).MatchString(o.Last.Text) {
			return true
		}
	}
	return false
}

// rowsStartAlike reports whether the sampled lines before the last have the same first character.
func (o outline) rowsStartAlike() bool {
	differs := func(l fixed.Line) bool { return l.Text != o.Last.Text && l.Positions[0] != o.First[0].Positions[0] }
	return !slices.ContainsFunc(o.First, differs)
}

// guessEnds finds a trailer, and the header record that goes with it.
func (o outline) guessEnds(draft *schema.Schema) {
	if o.Count == 0 {
		return
	}
	hasHeader := o.onlyOneMatches(headerMark, o.First[0])
	isCountedBatch := o.rowsStartAlike() && o.lastHasCount()
	hasTrailer := o.onlyOneMatches(trailerMark, o.Last) && (hasHeader || isCountedBatch)
	if hasHeader && hasTrailer && draft.SkipRows == 0 && draft.HeaderRows == 0 {
		draft.SkipRows = 1
	}
	statesTrailer := draft.TrailerRows > 0 || draft.NoTrailer
	if !statesTrailer && (hasTrailer || o.onlyOneMatches(records.TotalLine, o.Last)) {
		draft.TrailerRows = 1
	}
}

// guessRecordLength sets a record-length if the file is one line that the columns fill several times over.
func (o outline) guessRecordLength(draft *schema.Schema) {
	if o.Count != 1 || !draft.Positioned() || draft.StatesRecords() {
		return
	}
	columns := draft.InRows()
	width := columns[len(columns)-1].End()
	length := len(o.Last.Positions)
	hasSeveralRecords := length > 2*width || (length > width && !o.IsEnded)
	if length%width == 0 && hasSeveralRecords {
		draft.RecordLength = width
	}
}

// guessUnits sets units: bytes if the lines are equally long in bytes, but not in characters.
func (o outline) guessUnits(draft *schema.Schema) {
	body := o.First[:max(0, len(o.First)-draft.TrailerRows)]
	if draft.Units != "" || len(body) < 2 {
		return
	}
	differsInBytes := func(l fixed.Line) bool { return l.Size != body[0].Size }
	differsInCharacters := func(l fixed.Line) bool { return len(l.Positions) != len(body[0].Positions) }
	if !slices.ContainsFunc(body, differsInBytes) && slices.ContainsFunc(body, differsInCharacters) {
		draft.Units = schema.Bytes
	}
}

// remarkOnGuesses marks the keys that were guessed, and that would drop or change data if they were wrong.
func remarkOnGuesses(found, given *schema.Schema) {
	found.Remarks = map[string]string{}
	remark := func(isGuess bool, key, text string) {
		if isGuess {
			found.Remarks[key] = text
		}
	}
	remark(found.RecordLength != given.RecordLength, "record-length", "the file has no line ends; raise this if its records end in filler")
	remark(found.Units != given.Units, "units", "the lines are full only when counted in bytes")
	remark(found.SkipRows != given.SkipRows, "skip-rows", "these lines seem to be no rows")
	remark(found.NoHeader != given.NoHeader, "header-rows", "the first line looks like values; if it has the names, make this 1")
	remark(found.HeaderRows != given.HeaderRows && found.HeaderRows > 1, "header-rows", "the line below the names seems to be no row")
	remark(found.TrailerRows != given.TrailerRows, "trailer-rows", "the last line seems to be no row; to check it, add trailer-count or trailer-sum")
	remark(found.Filler != given.Filler, "filler", "there is text past the last column, which this leaves out")
	remark(found.Quote == schema.NoQuote && given.Quote == "", "quote", "the quotes seem to be a part of the text")
}
