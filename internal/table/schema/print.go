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
	if len(s.Columns) > 0 || len(s.RecordTypes) == 0 {
		lines = append(lines, columnLines(s.Columns)...)
	}
	if len(s.RecordTypes) > 0 {
		lines = append(lines, "record-types:")
	}
	for _, t := range s.RecordTypes {
		lines = append(lines, item(t.lines())...)
	}
	return strings.Join(lines, "\n") + "\n"
}

func columnLines(columns []Column) []string {
	lines := []string{"columns:"}
	for _, column := range columns {
		lines = append(lines, item(column.lines())...)
	}
	return lines
}

// item makes some lines one entry of a list.
func item(lines []string) (indented []string) {
	margin := "  - "
	for _, line := range lines {
		indented = append(indented, margin+line)
		margin = "    "
	}
	return indented
}

func (c Column) lines() []string {
	switch {
	case len(c.Entry) > 0:
		return append(c.entries(), columnLines(c.Entry)...)
	case len(c.Branches) == 0:
		return []string{withRemark(c.entries().braced(), c.Remark)}
	}
	lines := []string{"branches:"}
	for _, branch := range c.Branches {
		lines = append(lines, item(columnLines(branch))...)
	}
	return lines
}

func (t RecordType) lines() []string {
	var keys entries
	keys.text("name", t.Name)
	keys.condition(t.Where)
	keys.number("record-length", t.Length, t.Length > 0)
	keys.flag("skip", t.IsSkipped)
	keys.list("key", t.Key)
	keys.text("partition-by", t.PartitionBy)
	if t.IsSkipped {
		return keys
	}
	return append(keys, columnLines(t.Columns)...)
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
	keys.text("record-format", s.RecordFormat)
	keys.text("record-descriptor", s.RecordDescriptor)
	keys.text("units", s.Units)
	keys.number("header-bytes", s.HeaderBytes, s.HeaderBytes > 0)
	keys.number("trailer-bytes", s.TrailerBytes, s.TrailerBytes > 0)
	keys.number("skip-rows", s.SkipRows, s.SkipRows > 0)
	keys.number("header-rows", s.HeaderRows, s.StatesHeader())
	keys.number("trailer-rows", s.TrailerRows, s.TrailerRows > 0 || s.NoTrailer)
	keys.total("header-count", s.HeaderCount)
	keys.total("trailer-count", s.TrailerCount)
	keys.total("trailer-sum", s.TrailerSum)
	keys.condition(s.Where)
	keys.text("floats", s.Floats)
	keys.text("byte-order", s.ByteOrder)
	keys.text("binary-spaces", s.BinarySpaces)
	keys.flag("full-occurs", s.FullOccurs)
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

func (e *entries) condition(c *Condition) {
	if c == nil {
		return
	}
	var keys entries
	keys.text("column", c.Place.Name)
	keys.place(c.Place)
	keys.list("is", c.Values)
	*e = append(*e, "where: "+keys.braced())
}

func (e *entries) list(key string, values []string) {
	var spelled []string
	for _, value := range values {
		spelled = append(spelled, scalar(value))
	}
	if len(values) > 0 {
		*e = append(*e, key+": ["+strings.Join(spelled, ", ")+"]")
	}
}

func (c Column) entries() (keys entries) {
	keys.text("name", c.Name)
	keys.place(c)
	keys.number("occurs", c.Occurs, c.Occurs > 0)
	keys.text("depending-on", c.DependingOn)
	keys.flag("filler", c.IsFiller)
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
	e.text("picture", c.Picture)
	e.text("usage", c.Usage)
	e.text("sign", c.Sign)
	e.flag("blank-when-zero", c.BlankWhenZero)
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

var plainText = regexp.MustCompile(`^[A-Za-z_][\w/.()-]*$`)

func scalar(value string) string {
	if plainText.MatchString(value) {
		return value
	}
	return strconv.Quote(value)
}
