package schema

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

const maxFileSize = 4 << 20

// Load reads and checks a schema file that is ready to use, once amend has completed it.
// No path gives a schema without columns.
func Load(path string, amend func(*Schema) error) (*Schema, error) { return load(path, amend, false) }

// LoadDraft is Load for a schema whose columns may lack names. An encoding takes the place of the file's.
func LoadDraft(path, encoding string) (*Schema, error) {
	return load(path, withEncoding(encoding), true)
}

func withEncoding(encoding string) func(*Schema) error {
	return func(s *Schema) error {
		s.Encoding = cmp.Or(encoding, s.Encoding)
		return nil
	}
}

func load(path string, amend func(*Schema) error, draft bool) (*Schema, error) {
	if path == "" {
		return decode(nil, amend, draft)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("schema: %w", err)
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if err != nil {
		return nil, fmt.Errorf("schema: %w", err)
	}
	s, err := decode(content, amend, draft)
	if err == nil && !draft && s.String() == New().String() {
		err = errors.New("it has no columns; piecewise schema detect proposes them")
	}
	if err != nil {
		return nil, fmt.Errorf("schema %s: %w", path, err)
	}
	return s, nil
}

func decode(content []byte, amend func(*Schema) error, draft bool) (*Schema, error) {
	if len(content) > maxFileSize {
		return nil, errors.New("it is over 4 MiB; is this the data file?")
	}
	var document yaml.Node
	if err := yaml.Unmarshal(content, &document); err != nil {
		return nil, fmt.Errorf("%w (it must be plain YAML: indent with ordinary spaces, and put regexes and formats in single quotes)", err)
	}
	s := New()
	if len(document.Content) > 0 {
		if err := decodeMap(document.Content[0], s.keys()); err != nil {
			return nil, err
		}
	}
	if err := amend(s); err != nil {
		return nil, err
	}
	return s, s.Check(draft)
}

// A setter takes a value as it was typed, so that YAML makes no octal number of 037.
type setter func(*yaml.Node) error

func (s *Schema) keys() map[string]setter {
	lists := &columnLists{}
	keys := map[string]setter{
		"encoding":         text(&s.Encoding),
		"record-separator": text(&s.RecordSeparator),
		"record-length":    number(&s.RecordLength, 0, MaxRecord),
		"skip-rows":        number(&s.SkipRows, 0, math.MaxInt32),
		"header-rows":      rowCount(&s.HeaderRows, &s.NoHeader),
		"trailer-rows":     rowCount(&s.TrailerRows, &s.NoTrailer),
		"trailer-count":    total(&s.TrailerCount),
		"trailer-sum":      total(&s.TrailerSum),
		"where":            condition(&s.Where),
		"allow-empty":      boolean(&s.AllowEmpty),
		"filler":           boolean(&s.Filler),
		"units":            word(&s.Units),
		"quote":            word(&s.Quote),
		"escape":           word(&s.Escape),
		"pad":              text(&s.Pad),
		"decimal-mark":     text(&s.DecimalMark),
		"delimiter":        text(&s.Delimiter),
		"error-threshold":  number(&s.ErrorThreshold, 0, math.MaxInt),
		"columns":          lists.into(&s.Columns),
	}
	maps.Copy(keys, s.Mainframe.keys(lists))
	return keys
}

func (c *Column) keys() map[string]setter {
	return map[string]setter{
		"name":          text(&c.Name),
		"from-header":   text(&c.FromHeader),
		"type":          word(&c.Type),
		"scale":         number(&c.Scale, 0, 38),
		"precision":     number(&c.Precision, 1, 38),
		"format":        text(&c.Format),
		"pad":           text(&c.Pad),
		"null-if":       c.decodeNull,
		"from-filename": c.decodePattern,
	}
}

// columnLists reads the lists of columns in a schema. It bounds them, since YAML lets a list hold itself.
type columnLists struct{ depth, count int }

func (l *columnLists) into(target *[]Column) setter {
	const deepest, most = 100, 10 * MaxColumns
	return func(list *yaml.Node) error {
		l.count += len(list.Content)
		l.depth++
		defer func() { l.depth-- }()
		switch {
		case list.Kind != yaml.SequenceNode:
			return errors.New("must be a list, with lines such as - {name: id, start: 0, width: 6, type: integer}")
		case len(list.Content) > MaxColumns || l.count > most || l.depth > deepest:
			return fmt.Errorf("has over %d entries", MaxColumns)
		}
		for i, node := range list.Content {
			var column Column
			keys := column.keys()
			maps.Copy(keys, column.Cobol.keys(l))
			if err := decodePlace(node, &column, keys); err != nil {
				return &placedError{fmt.Errorf("%s: %w", column.label(i), err)}
			}
			*target = append(*target, column)
		}
		return nil
	}
}

// decodePlace reads the keys that say where a value stands, and some others.
func decodePlace(node *yaml.Node, c *Column, keys map[string]setter) error {
	keys["start"] = number(&c.Start, 0, MaxRecord)
	keys["width"] = number(&c.Width, 1, MaxRecord)
	keys["field"] = number(&c.FieldNumber, 1, MaxColumns)
	keys["picture"] = text(&c.Picture)
	keys["usage"] = word(&c.Usage)
	keys["sign"] = word(&c.Sign)
	keys["blank-when-zero"] = boolean(&c.BlankWhenZero)
	c.Start = -1
	err := decodeMap(node, keys)
	if err == nil && (c.Start < 0) != (c.Width == 0) {
		err = errors.New("it needs both a start and a width")
	}
	c.Start = max(c.Start, 0)
	c.Name = strings.TrimSpace(c.Name)
	return err
}

func (c *Column) decodeNull(node *yaml.Node) error {
	err := text(&c.NullIf)(node)
	c.EmptyIsNull = c.NullIf == ""
	return err
}

// placedError already says where it is.
type placedError struct{ error }

func (c *Column) decodePattern(node *yaml.Node) (err error) {
	var pattern string
	if err = text(&pattern)(node); err == nil {
		c.FromFilename, err = regexp.Compile(pattern)
	}
	return err
}

// decodeMap returns the first error, but sets all that it can, so that the message can name a column.
func decodeMap(node *yaml.Node, keys map[string]setter) (first error) {
	if node.Kind != yaml.MappingNode {
		return fmt.Errorf("line %d: expected keys with values, out of: %s", node.Line, list(keys))
	}
	seen := map[string]bool{}
	for pair := range slices.Chunk(node.Content, 2) {
		key := strings.ReplaceAll(strings.ToLower(strings.TrimSpace(pair[0].Value)), "_", "-")
		value := pair[1]
		if value.Alias != nil {
			value = value.Alias
		}
		var err error
		set := keys[key]
		switch {
		case set == nil:
			err = fmt.Errorf("unknown key; the keys are %s", list(keys))
		case seen[key]:
			err = errors.New("it is given twice")
		case value.Tag != "!!null" || value.Value != "":
			err = set(value)
		}
		seen[key] = true
		if _, placed := errors.AsType[*placedError](err); err != nil && !placed {
			err = fmt.Errorf("line %d: %s: %w", pair[0].Line, pair[0].Value, err)
		}
		if first == nil {
			first = err
		}
	}
	return first
}

func list(keys map[string]setter) string { return strings.Join(slices.Sorted(maps.Keys(keys)), ", ") }

func text(target *string) setter {
	return func(node *yaml.Node) error {
		if node.Kind != yaml.ScalarNode {
			return errors.New("must be a single value; put it in quotes")
		}
		*target = node.Value
		return nil
	}
}

// word is text in which letter case does not count.
func word(target *string) setter {
	return func(node *yaml.Node) error {
		err := text(target)(node)
		*target = strings.ToLower(strings.TrimSpace(*target))
		return err
	}
}

// texts takes one value or a list.
func texts(target *[]string) setter {
	return func(node *yaml.Node) error {
		items := []*yaml.Node{node}
		if node.Kind == yaml.SequenceNode {
			items = node.Content
		}
		*target = make([]string, len(items))
		for i, item := range items {
			if err := text(&(*target)[i])(item); err != nil {
				return err
			}
		}
		return nil
	}
}

func boolean(target *bool) setter {
	return func(node *yaml.Node) error {
		if node.Decode(target) != nil {
			return fmt.Errorf("%q is neither true nor false", node.Value)
		}
		return nil
	}
}

// rowCount tells a count of 0 from a key that is left out.
func rowCount(target *int, isZero *bool) setter {
	return func(node *yaml.Node) error {
		err := number(target, 0, maxOuterRows)(node)
		*isZero = *target == 0
		return err
	}
}

func number(target *int, least, most int) setter {
	return func(node *yaml.Node) error {
		value, err := strconv.Atoi(strings.TrimSpace(node.Value))
		switch {
		case err != nil || value < least:
			return fmt.Errorf("%q is not a whole number of %d or more", node.Value, least)
		case value > most:
			return fmt.Errorf("%d is over the limit of %d", value, most)
		}
		*target = value
		return nil
	}
}
