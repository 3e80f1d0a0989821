package detect

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/table/format/fixed"
	"github.com/piecewise-mft/piecewise/internal/table/format/registry"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
)

// run is a stretch of positions that some line fills.
type run struct{ start, end int }

// page is the sampled lines, with their padding as blanks.
type page struct {
	header []rune
	lines  [][]rune
	width  int
}

// fromGutters finds columns by the gutters between them: the positions that are blank in every line.
func (s sampler) fromGutters(draft *schema.Schema) ([]schema.Column, error) {
	p, err := s.page(draft)
	if err != nil {
		return nil, err
	}
	var runs []run
	if len(p.lines) > 0 {
		runs = p.runs()
	}
	if len(runs) == 0 {
		return nil, errors.New("the files have no rows to sample")
	}
	if len(runs) > schema.MaxColumns {
		return nil, errors.New("the gutters make too many columns; check the encoding, or give the record-length")
	}
	// A gutter belongs to the column that can grow into it.
	starts := []int{0}
	for i := 1; i < len(runs); i++ {
		if p.growsLeft(runs[i]) && !p.growsRight(runs[i-1]) {
			starts = append(starts, runs[i-1].end)
		} else {
			starts = append(starts, runs[i].start)
		}
	}
	columns := make([]schema.Column, len(starts))
	for i, end := range append(starts[1:], p.width) {
		columns[i] = schema.Column{Start: starts[i], Width: end - starts[i]}
	}
	if len(columns) == 1 {
		columns[0].Remark = "no gutter runs through all rows; if there are several columns, give their widths"
	} else if slices.ContainsFunc(p.lines, func(line []rune) bool { return len(line) < p.width }) {
		columns[len(columns)-1].Remark = "as wide as the longest sampled value; widen it if others may be longer"
	}
	return columns, nil
}

func (s sampler) page(draft *schema.Schema) (p page, err error) {
	pad := cmp.Or(strings.Trim(draft.Pad, "0"), " ")
	blanks := strings.NewReplacer(pad, " ", "\u00a0", " ", "\x00", " ")
	err = s.each(func(file *registry.File) error {
		lines, err := fixed.ReadLines(file.Input, draft, s.size, false)
		for row, found := range lines.First {
			line := []rune(blanks.Replace(string(found.Positions)))
			switch {
			case row == 0 && draft.HeaderRows > 0:
				p.header = line
			case row < draft.HeaderRows:
			case isPicked(draft.Where, line):
				p.lines = append(p.lines, line)
			default:
				continue
			}
			p.width = max(p.width, len(line))
		}
		return err
	})
	return p, err
}

// isPicked applies a condition that has a position. One that names a column needs the columns first.
func isPicked(where *schema.Condition, line []rune) bool {
	if where == nil || where.Place.Width == 0 {
		return true
	}
	return slices.Contains(where.Values, strings.TrimSpace(run{where.Place.Start, where.Place.End()}.of(line)))
}

func (r run) of(line []rune) string {
	return string(line[min(r.start, len(line)):min(r.end, len(line))])
}

func (p page) runs() (runs []run) {
	filled := make([]bool, p.width+1)
	for _, line := range append(slices.Clip(p.lines), p.header) {
		for at, r := range line {
			filled[at] = filled[at] || r != ' '
		}
	}
	for at := 0; at < p.width; at++ {
		if !filled[at] {
			continue
		}
		next := run{at, at + slices.Index(filled[at:], false)}
		if last := len(runs) - 1; last >= 0 && p.belongTogether(runs[last], next) {
			runs[last].end = next.end
		} else {
			runs = append(runs, next)
		}
		at = next.end
	}
	return runs
}

// belongTogether reports whether two runs are one column. They are if one has no name in the header,
// if the blank between them is within a name, or if they are a date and its time.
func (p page) belongTogether(left, right run) bool {
	isBlank := func(r run, lines ...[]rune) bool {
		return !slices.ContainsFunc(lines, func(line []rune) bool { return strings.TrimSpace(r.of(line)) != "" })
	}
	adjacent := right.start == left.end+1
	if p.header != nil {
		nameFillsLeft := left.end <= len(p.header) && p.header[left.end-1] != ' '
		withinName := adjacent && nameFillsLeft && isBlank(right, p.lines...)
		return isBlank(right, p.header) || isBlank(left, p.header) || withinName
	}
	isTimestamp, _ := regexp.MatchString(`^[\d/.-]{8,10} \d\d:\d\d`, run{left.start, right.end}.of(p.lines[0]))
	return adjacent && isTimestamp
}

// growsLeft reports whether a run's values are numbers that end in one place.
func (p page) growsLeft(r run) bool {
	return !p.growsRight(r) && !slices.ContainsFunc(p.lines, func(line []rune) bool { return strings.Trim(r.of(line), "0123456789+-., ") != "" })
}

// growsRight reports whether some value ends before its run does.
func (p page) growsRight(r run) bool {
	return slices.ContainsFunc(p.lines, func(line []rune) bool {
		value := r.of(line)
		return strings.TrimSpace(value) != "" && (len(line) < r.end || strings.HasSuffix(value, " "))
	})
}
