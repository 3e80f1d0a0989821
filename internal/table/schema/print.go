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
	var settings entries
	settings.text("encoding", s.Encoding)
	settings.text("record-separator", s.RecordSeparator)
	settings.number("record-length", s.RecordLength, s.RecordLength > 0)
	settings.number("skip-rows", s.SkipRows, s.SkipRows > 0)
	settings.number("header-rows", s.HeaderRows, s.HeaderRows > 0)
	settings.text("pad", s.Pad)
	settings.text("decimal-mark", s.DecimalMark)
	settings.text("delimiter", s.Delimiter)
	settings.number("error-threshold", s.ErrorThreshold, s.ErrorThreshold != defaultErrorThreshold)
	lines := append(settings, "columns:")
	for _, column := range s.Columns {
		lines = append(lines, column.line())
	}
	return strings.Join(lines, "\n") + "\n"
}

func (c Column) line() string {
	var keys entries
	keys.text("name", c.Name)
	keys.number("start", c.Start, c.Width > 0)
	keys.number("width", c.Width, c.Width > 0)
	if c.FromFilename != nil {
		keys.text("from-filename", c.FromFilename.String())
	}
	keys.text("type", c.Type)
	keys.number("scale", c.Scale, kinds[c.Type] == rows.Decimal)
	keys.number("precision", c.Precision, c.Precision > 0)
	keys.text("format", c.Format)
	keys.text("pad", c.Pad)
	keys.text("null-if", c.NullIf)
	line := "  - {" + strings.Join(keys, ", ") + "}"
	if c.Remark != "" {
		line += "  # " + c.Remark
	}
	return line
}

type entries []string

func (e *entries) number(key string, value int, wanted bool) {
	if wanted {
		*e = append(*e, fmt.Sprintf("%s: %d", key, value))
	}
}

func (e *entries) text(key, value string) {
	if value == "" {
		return
	}
	if plain, _ := regexp.MatchString(`^[A-Za-z_][\w/.-]*$`, value); !plain {
		value = strconv.Quote(value)
	}
	*e = append(*e, key+": "+value)
}
