package detect

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/table/format/csv"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
)

// guess tries types on a column's sampled values, with the parsers that will read them.
type guess struct {
	settings schema.Schema
	values   []string
	fixed    bool // the column has a position
}

// guessNotation suggests the keys that the sampled values themselves call for.
func (s sampler) guessNotation(draft *schema.Schema, columns [][]string) {
	var hasCommas, hasPoints, hasNulls bool
	for _, values := range columns {
		g := guess{values: values}
		isNumbers := g.all(`^[-+(]?[\d.,'\x{a0}\x{202f}]*[-+)]?$`)
		hasCommas = hasCommas || (isNumbers && g.some(`^[^,]*\d,(\d{1,2}|\d{4,})[-+)]?$`)) // three digits may be thousands
		hasPoints = hasPoints || (isNumbers && g.some(`^[^.]*\.(\d{1,2}|\d{4,})[-+)]?$`))
		hasNulls = hasNulls || slices.Contains(values, `\N`)
	}
	if hasCommas && !hasPoints && draft.DecimalMark == "" {
		s.suggest(func(s *schema.Schema) { s.DecimalMark = "," })
	}
	if hasNulls && s.format == csv.Format && draft.Escape == "" {
		s.suggest(func(s *schema.Schema) { s.Escape = schema.Backslash })
	}
}

// withType gives a type to a column that has none.
func withType(s *schema.Schema, column schema.Column, values []string) schema.Column {
	if column.Type != "" {
		return column
	}
	g := guess{fixed: column.Width > 0, settings: schema.Schema{DecimalMark: s.DecimalMark}, values: slices.DeleteFunc(values, func(v string) bool { return v == "" })}
	found := schema.Column{Remark: "blank in the sample"}
	if len(g.values) > 0 {
		found = g.firstFit()
	}
	column.Type = cmp.Or(found.Type, "string")
	column.Scale = found.Scale
	column.Format = found.Format
	if column.Type == "string" || found.Remark != "" {
		column.Remark = cmp.Or(found.Remark, column.Remark)
	}
	return column
}

// firstFit tries the narrowest types first. It returns the zero column for text.
func (g guess) firstFit() schema.Column {
	for _, try := range []func() schema.Column{g.boolean, g.time, g.number} {
		if found := try(); found.Type != "" || found.Remark != "" {
			return found
		}
	}
	return schema.Column{}
}

func (g guess) fits(column schema.Column) bool {
	column.Name = "trial"
	trial := g.settings
	trial.Columns = []schema.Column{column}
	if trial.Check(false) != nil {
		return false
	}
	parse := trial.Parser(trial.Columns[0], false)
	vector := rows.NewVector(trial.Columns[0].Field().Type)
	return !slices.ContainsFunc(g.values, func(value string) bool { return parse(vector, []byte(value)) != nil })
}

func (g guess) some(pattern string) bool {
	return slices.ContainsFunc(g.values, regexp.MustCompile(pattern).MatchString)
}

func (g guess) all(pattern string) bool {
	matches := regexp.MustCompile(pattern).MatchString
	return !slices.ContainsFunc(g.values, func(value string) bool { return !matches(value) })
}

// boolean takes the short forms only if both values come, since F or NO alone may be anything.
func (g guess) boolean() (found schema.Column) {
	isSpelledOut := g.all(`(?i)^(true|false)$`)
	hasBothShortForms := g.all(`(?i)^(t|f|y|n|yes|no)$`) && g.some(`(?i)^[ty]`) && g.some(`(?i)^[fn]`)
	if isSpelledOut || hasBothShortForms {
		found.Type = "boolean"
	}
	return found
}

func (g guess) time() schema.Column {
	if g.all(`^(19|20)\d{6}$`) && g.fits(schema.Column{Type: "date"}) {
		return schema.Column{Type: "date", Format: "yyyyMMdd", Remark: "the digits read as dates; if they are not, use integer"}
	}
	if g.all(`^((19|20)\d{6}T?\d{6}|\d{4}[-/.]\d+[-/.]\d|\d\d?\.\d\d?\.\d{4}|\d\d?\W*[A-Za-z]{3}|[A-Za-z]{3})`) {
		for _, kind := range []string{"date", "timestamp"} {
			if g.fits(schema.Column{Type: kind}) && (kind == "timestamp" || !g.some(`:`)) {
				return schema.Column{Type: kind}
			}
		}
	}
	if !g.all(`\d\W*\pL|\pL\W*\d|\d\W\d+\W\d`) { // no format below fits, and trying them all takes time
		return schema.Column{}
	}
	var fitting []schema.Column
	for _, column := range timeFormats() {
		if g.fits(column) {
			fitting = append(fitting, column)
		}
	}
	switch len(fitting) {
	case 0:
		return schema.Column{}
	case 1:
		return fitting[0]
	}
	return schema.Column{Remark: fmt.Sprintf("ambiguous: %q can be read two ways, so it is kept as text; set type: %s, and format: %s or %s",
		g.values[0], fitting[0].Type, fitting[0].Format, fitting[1].Format)}
}

func timeFormats() (columns []schema.Column) {
	dates := []string{"MMM d, yyyy", "ddMMMyyyy"}
	for _, separator := range []string{"/", "-", ".", " "} {
		for _, order := range []string{"dd/MM/yyyy", "MM/dd/yyyy", "dd/MM/yy", "MM/dd/yy", "yy/MM/dd", "dd/MMM/yyyy", "dd/MMM/yy"} {
			dates = append(dates, strings.ReplaceAll(order, "/", separator))
		}
	}
	for _, date := range dates {
		columns = append(columns, schema.Column{Type: "date", Format: date})
		for _, clock := range []string{" HH:mm", " HH:mm:ss", " HH:mm:ss.SSS", " hh:mm a", " hh:mm:ss a"} {
			columns = append(columns, schema.Column{Type: "timestamp", Format: date + clock})
		}
	}
	return columns
}

func (g guess) number() schema.Column {
	mark := cmp.Or(g.settings.DecimalMark, ".")
	places := 0
	for _, value := range g.values {
		_, fraction, _ := strings.Cut(value, mark)
		places = max(places, len(strings.TrimRight(fraction, "+- )")))
	}
	decimal := schema.Column{Type: "decimal", Scale: places}
	switch {
	case g.all(`^\d+$`) && g.some(`^0\d`):
		return schema.Column{Remark: "leading zeros, so kept as text; if these are amounts, use integer, or decimal with a scale"}
	case g.some(`\d[{}]$`) && g.fits(schema.Column{Type: schema.Zoned}):
		return schema.Column{Type: schema.Zoned, Remark: "the data does not show the scale; set it"}
	case g.some(`[eE]`): // unless it is a float, a code such as 12E3
		if g.some(`[.,]\d*[eE]|[eE][-+]`) && g.fits(schema.Column{Type: "float"}) {
			return schema.Column{Type: "float"}
		}
	case places == 0 && g.fits(schema.Column{Type: "integer"}):
		return schema.Column{Type: "integer"}
	case g.all(`^\d+$`):
		return schema.Column{Remark: "too long for an integer, so kept as text; if these are amounts, use decimal"}
	case places <= rows.MaxPrecision && g.fits(decimal):
		if !g.fixed || g.all(regexp.QuoteMeta(mark)) {
			return decimal
		}
		// As a decimal, a whole number here would get an implied point. One with leading zeros may well have it.
		mixed := schema.Column{Remark: fmt.Sprintf("only some values have a point; if the others have an implied one, use decimal with scale %d", places)}
		if !g.some(`^[-+]?0\d+[-+]?$`) {
			mixed.Type = "float"
		}
		return mixed
	case g.all(`^[-+]?\d+(,\d+)?[-+]?$`):
		return schema.Column{Remark: `kept as text; if the comma is a decimal mark, set decimal-mark: "," and detect again`}
	case g.all(`^[-(]?\p{Sc}? ?[-\p{Nd}.,．' ]+(\p{Sc}|%)?\)?$`) && g.some(`[\p{Sc}%０-９]`):
		return schema.Column{Remark: "numbers with a unit or in wide digits, so kept as text"}
	}
	return schema.Column{}
}
