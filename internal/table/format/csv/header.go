package csv

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/piecewise-mft/piecewise/internal/table/format"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
	"github.com/piecewise-mft/piecewise/internal/text/charset"
)

// mostTitleRows is how far below the top a CSV file's header is looked for.
const mostTitleRows = 10

// What tells a value from a name.
var (
	numberValue = regexp.MustCompile(`^[-+(]?(\d[\d,.]*|[.,]\d+)[-)]?$`)
	dateValue   = regexp.MustCompile(`^\d{1,4}[-/.]\d\d?[-/.]\d{1,4}\b`)
	nullValue   = regexp.MustCompile(`(?i)^\s*(n/?a|nan|null|none)?\s*$`)
	yearName    = regexp.MustCompile(`^(19|20)\d\d$`)
)

// valueForm returns the form that a text has, or nil if it could be a name.
func valueForm(text string) *regexp.Regexp {
	for _, form := range []*regexp.Regexp{dateValue, numberValue} {
		if form.MatchString(strings.TrimSpace(text)) {
			return form
		}
	}
	return nil
}

func (r sampledRow) hasValues() bool {
	return slices.ContainsFunc(r.cells, func(text string) bool { return valueForm(text) != nil })
}

// isNames reports whether a row has several values, which could all be names. One that starts
// with a blank is none: it may be the second half of a text such as "Smith, John".
func (r sampledRow) isNames() bool {
	isOther := func(text string) bool {
		return text != "" && (text[0] == ' ' || !strings.ContainsFunc(text, unicode.IsLetter))
	}
	return r.filled() > 1 && !slices.ContainsFunc(r.cells, isOther)
}

// hasNamesOf reports whether the schema finds columns by name, and the row has them all.
func (r sampledRow) hasNamesOf(s *schema.Schema) bool {
	var names []string
	for _, text := range r.cells {
		names = append(names, strings.TrimSpace(text))
	}
	named := slices.DeleteFunc(s.InRows(), func(c schema.Column) bool { return c.FieldNumber > 0 })
	return len(named) > 0 && !slices.ContainsFunc(named, func(c schema.Column) bool { return findInHeader(names, c) < 0 })
}

// findHeader returns the first row that has the schema's names, or else the first full one if that is all names.
func (s sample) findHeader(given *schema.Schema) int {
	top := s.rows[:min(len(s.rows), mostTitleRows+1)]
	if given.StatesHeader() || given.SkipRows > 0 || len(top) == 0 {
		return 0
	}
	if at := slices.IndexFunc(top, func(r sampledRow) bool { return r.hasNamesOf(given) }); at >= 0 {
		return at
	}
	full := s.fullRow()
	at := slices.IndexFunc(top, func(r sampledRow) bool { return r.filled() >= full })
	if at <= 0 || at == len(s.rows)-1 {
		return 0
	}
	first := top[0]
	lacksOnlyIndex := first.cells[0] == "" && first.filled() == full-1 // as pandas and R write a header
	hasGaps := len(first.cells) == len(top[at].cells) && first.filled() <= full-2
	if !lacksOnlyIndex && (top[at].isNames() || hasGaps) {
		return at
	}
	return 0
}

// fullRow returns the most values that a row of the usual width has.
func (s sample) fullRow() (full int) {
	counts := map[int]int{}
	usual := 0
	for _, row := range s.rows {
		counts[len(row.cells)]++
		if counts[len(row.cells)] > counts[usual] {
			usual = len(row.cells)
		}
	}
	for _, row := range s.rows {
		if len(row.cells) == usual {
			full = max(full, row.filled())
		}
	}
	return full
}

// checkHeader returns the lines of a title above the header. It refuses a file whose first row may be no header,
// unless the schema says what it is.
func (s sample) checkHeader(given *schema.Schema, skipped int, note format.NoteFunc) (titleLines int, err error) {
	if given.StatesHeader() || len(s.rows) == 0 {
		return 0, nil
	}
	header := s.rows[s.header]
	if s.header > 0 {
		titleLines = header.line - 1
		skipRows := skipped + titleLines
		skipTitle := func(s *schema.Schema) { s.SkipRows = skipRows }
		if !s.hasPlainTitle(given) {
			return 0, format.Hintf(skipTitle, "line %d looks more like its header than line %d does; if it is, give a schema skip-rows: %d, and if not, header-rows: 1",
				skipped+header.line, skipped+s.rows[0].line, skipRows).Refusal()
		}
		note(format.Hintf(skipTitle, "took %.60q for a title above the header; to say so, give a schema skip-rows: %d, or otherwise header-rows: 1", s.rows[0].cells[0], skipRows))
	}
	if !header.hasNamesOf(given) {
		if err := s.checkNames(skipped, note); err != nil {
			return 0, err
		}
	}
	return titleLines, s.checkSecondRow(given, skipped, note)
}

// isAllText reports whether no row below the header has a number or a date.
func (s sample) isAllText() bool {
	return !slices.ContainsFunc(s.rows[s.header+1:], sampledRow.hasValues)
}

// guessesHeader reports whether the first line may as well be a row, as in a file of text alone.
func (s sample) guessesHeader(given *schema.Schema) bool {
	if len(s.rows) == 0 || !s.hasLineEnd { // checkLines has noted a file without a line end
		return false
	}
	isKnown := given.StatesHeader() || s.rows[s.header].hasNamesOf(given)
	return !isKnown && s.isAllText()
}

// recurringName returns a name that a row has in the same column too, in a file of text alone.
func (s sample) recurringName() string {
	names := s.rows[s.header].cells
	if !s.isAllText() {
		return ""
	}
	for _, row := range s.rows[s.header+1:] {
		joined := charset.TrimBOM([]byte(strings.Join(row.cells, "")))
		isHeaderAgain := string(joined) == strings.Join(names, "")
		if len(row.cells) != len(names) || isHeaderAgain {
			continue
		}
		for i, name := range names {
			if strings.TrimSpace(name) != "" && row.cells[i] == name {
				return name
			}
		}
	}
	return ""
}

// hasPlainTitle reports whether each row above the header is a single text, and something else shows where the header is.
func (s sample) hasPlainTitle(given *schema.Schema) bool {
	if slices.ContainsFunc(s.rows[:s.header], func(r sampledRow) bool { return r.filled() > 1 }) {
		return false
	}
	header := s.rows[s.header]
	isSetApart := header.line > s.rows[s.header-1].line+1
	return header.hasNamesOf(given) || (header.isNames() && (isSetApart || !s.isAllText()))
}

// below returns the texts under the header's cell at an index, from some rows down, without the blank ones.
func (s sample) below(index, distance int) (texts []string) {
	for _, row := range s.rows[min(s.header+distance, len(s.rows)):] {
		if index < len(row.cells) && strings.TrimSpace(row.cells[index]) != "" {
			texts = append(texts, row.cells[index])
		}
	}
	return texts
}

// checkNames refuses a header that has a number above numbers, a date above dates, or a text above
// the same text. Several years are names, with a note.
func (s sample) checkNames(skipped int, note format.NoteFunc) error {
	header := s.rows[s.header]
	var values []string
	for i, name := range header.cells {
		form := valueForm(name)
		below := s.below(i, 1)
		if form != nil && (len(below) == 0 || slices.ContainsFunc(below, func(text string) bool { return valueForm(text) == form })) {
			values = append(values, strings.TrimSpace(name))
		}
	}
	if name := s.recurringName(); name != "" {
		values = append(values, name)
	}
	if len(values) == 0 {
		return nil
	}
	const hint = "line %d should be its header, but %.40q looks like a value; if the file has no header, give a schema header-rows: 0, and if this is one, header-rows: 1"
	if len(values) > 1 && !slices.ContainsFunc(values, func(value string) bool { return !yearName.MatchString(value) }) {
		note(format.Hintf(func(s *schema.Schema) { s.HeaderRows = 1 }, hint, skipped+header.line, values[0]))
		return nil
	}
	return format.Hintf(func(s *schema.Schema) { s.NoHeader = true }, hint, skipped+header.line, values[0]).Refusal()
}

// checkSecondRow refuses a first row without any number or date, that has text above a column of numbers.
// If the schema has columns, their types judge that row, and this only notes it.
func (s sample) checkSecondRow(given *schema.Schema, skipped int, note format.NoteFunc) error {
	if s.header+1 >= len(s.rows) || s.rows[s.header+1].hasValues() {
		return nil
	}
	row := s.rows[s.header+1]
	for i, text := range row.cells {
		below := s.below(i, 2)
		isAboveNumbers := len(below) > 1 && !slices.ContainsFunc(below, func(text string) bool { return valueForm(text) != numberValue })
		if !isAboveNumbers || nullValue.MatchString(text) {
			continue
		}
		hint := format.Hintf(func(s *schema.Schema) { s.HeaderRows = 2 },
			"line %d has %.40q above a column of numbers; if it belongs to the header, give a schema header-rows: 2, and if it is a row, header-rows: 1",
			skipped+row.line, text)
		if len(given.InRows()) == 0 {
			return hint.Refusal()
		}
		note(hint)
		break
	}
	return nil
}
