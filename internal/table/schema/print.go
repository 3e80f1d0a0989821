package schema

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

// String returns the schema as a file that Load reads.
func (s *Schema) String() string {
	var lines []string
	for _, setting := range s.settings() {
		key, _, _ := strings.Cut(setting, ":")
		lines = append(lines, withRemark(setting, s.Remarks[key]))
	}
	lines = append(lines, "columns:")
	for _, column := range s.Columns {
		lines = append(lines, withRemark("  - "+column.entries().braced(), column.Remark))
	}
	return strings.Join(lines, "\n") + "\n"
}

func withRemark(line, remark string) string {
	if remark == "" {
		return line
	}
	return line + "  # " + remark
}

func (s *Schema) settings() (keys entries) {
	keys.text("encoding", s.Encoding)
	keys.text("record-separator", s.RecordSeparator)
	keys.number("record-length", s.RecordLength, s.RecordLength > 0)
	keys.text("units", s.Units)
	keys.number("skip-rows", s.SkipRows, s.SkipRows > 0)
	keys.number("header-rows", s.HeaderRows, s.StatesHeader())
	keys.number("trailer-rows", s.TrailerRows, s.TrailerRows > 0 || s.NoTrailer)
	keys.total("trailer-count", s.TrailerCount)
	keys.total("trailer-sum", s.TrailerSum)
	if s.Where != nil {
		keys = append(keys, "where: "+s.Where.entries().braced())
	}
	keys.flag("allow-empty", s.AllowEmpty)
	keys.flag("filler", s.Filler)
	keys.text("pad", s.Pad)
	keys.text("decimal-mark", s.DecimalMark)
	keys.text("delimiter", s.Delimiter)
	keys.text("quote", s.Quote)
	keys.text("escape", s.Escape)
	keys.number("error-threshold", s.ErrorThreshold, s.ErrorThreshold != NoThreshold)
	return keys
}

func (c *Condition) entries() (keys entries) {
	keys.text("column", c.Place.Name)
	keys.place(c.Place)
	var values []string
	for _, value := range c.Values {
		values = append(values, scalar(value))
	}
	return append(keys, "is: ["+strings.Join(values, ", ")+"]")
}

func (c Column) entries() (keys entries) {
	keys.text("name", c.Name)
	keys.place(c)
	keys.text("from-header", c.FromHeader)
	if c.FromFilename != nil {
		keys.text("from-filename", c.FromFilename.String())
	}
	keys.text("type", c.Type)
	keys.number("scale", c.Scale, kinds[c.Type] == rows.Decimal)
	keys.number("precision", c.Precision, c.Precision > 0)
	keys.text("format", c.Format)
	keys.text("pad", c.Pad)
	keys.text("null-if", c.NullIf)
	if c.EmptyIsNull {
		keys = append(keys, `null-if: ""`)
	}
	return keys
}

// entries are keys with their values.
type entries []string

func (e entries) braced() string { return "{" + strings.Join(e, ", ") + "}" }

func (e *entries) place(c Column) {
	e.number("start", c.Start, c.Width > 0)
	e.number("width", c.Width, c.Width > 0)
	e.number("field", c.FieldNumber, c.FieldNumber > 0)
}

func (e *entries) total(key string, t *Total) {
	if t == nil {
		return
	}
	var keys entries
	keys.text("of", t.Of)
	keys.number("row", t.Row, t.Row > 1)
	keys.place(t.Place)
	keys.text("type", t.Place.Type)
	*e = append(*e, key+": "+keys.braced())
}

func (e *entries) number(key string, value int, wanted bool) {
	if wanted {
		*e = append(*e, fmt.Sprintf("%s: %d", key, value))
	}
}

func (e *entries) flag(key string, isSet bool) {
	if isSet {
		*e = append(*e, key+": true")
	}
}

func (e *entries) text(key, value string) {
	if value != "" {
		*e = append(*e, key+": "+scalar(value))
	}
}

var plainText = regexp.MustCompile(`^[A-Za-z_][\w/.-]*$`)

func scalar(value string) string {
	if plainText.MatchString(value) {
		return value
	}
	return strconv.Quote(value)
}
