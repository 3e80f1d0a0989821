package parquet

import (
	"bytes"
	"errors"
	"io"
	"math"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding"
	spec "github.com/parquet-go/parquet-go/format"

	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

// plainColumn reads a column that is not nested, many rows at a time and straight from its pages.
// It copies the values that need no conversion, and hands the others to its node one by one.
type plainColumn struct {
	node  *node
	field int
	rule  copyRule

	pages parquet.Pages
	page  parquet.Page
	left  int // rows in the page
	// These are what is left of the page. One without a dictionary has next in the place of indexes.
	levels  []byte
	indexes []int32
	next    int32

	dictionary parquet.Dictionary
	values     encoding.Values // of the dictionary, or else of the page
	areCopied  bool            // they are texts that need no conversion
	longest    int             // about the most bytes that one of them adds to a batch
	value      parquet.Value   // that is being converted; a variable would be allocated for each
}

// copyRule says which values need no conversion.
type copyRule struct {
	texts, needsUTF8 bool
	// A number is copied if it is from least to most, and a multiple of divisor. It is scaled on the way.
	numbers                      bool
	least, most, factor, divisor int64
}

func newPlainColumn(n *node, t parquet.Type, field int) *plainColumn {
	return &plainColumn{node: n, field: field, rule: copyRuleFor(t, n.scratch.Type)}
}

func copyRuleFor(stored parquet.Type, column rows.Type) copyRule {
	rule := copyRule{least: math.MinInt64, most: math.MaxInt64, factor: 1, divisor: 1}
	switch logical := annotation(stored).(type) {
	case *spec.StringType, *spec.EnumType, *spec.JsonType:
		return copyRule{texts: true, needsUTF8: true}
	case nil:
		rule.texts = column.Kind == rows.Binary
		rule.numbers = column.Kind == rows.Integer || stored.Kind() == parquet.Double
	case *spec.DateType:
		rule.numbers = true
	case *spec.IntType:
		rule.numbers = true
		if !logical.IsSigned {
			rule.least = 0
		}
	case *spec.DecimalType:
		rule.numbers = column.Kind == rows.Decimal
		rule.most = int64(rows.PowersOfTen[min(column.Precision, rows.NarrowPrecision)]) - 1
		rule.least = -rule.most
	case *spec.TimestampType:
		unit := logical.Unit.Value.Duration()
		rule.numbers = true
		rule.factor = max(int64(unit/time.Microsecond), 1)
		rule.divisor = max(int64(time.Microsecond/unit), 1)
		rule.least /= rule.factor
		rule.most /= rule.factor
	}
	return rule
}

func (c *plainColumn) open(chunk parquet.ColumnChunk) {
	c.pages = chunk.Pages()
	c.dictionary = nil
}

// close follows the last row of a group.
func (c *plainColumn) close() error {
	err := c.fill()
	if err == nil {
		return errManyValues
	}
	if !errors.Is(err, errFewValues) {
		return err
	}
	return c.pages.Close()
}

// fill makes sure that the page has a row left.
func (c *plainColumn) fill() (err error) {
	for c.left == 0 {
		parquet.Release(c.page)
		c.page, err = c.pages.ReadPage()
		if errors.Is(err, io.EOF) {
			return errFewValues
		}
		if err != nil {
			return err
		}
		c.startPage()
		if err := c.checkPage(); err != nil {
			return err
		}
	}
	return nil
}

var (
	errLevels = errors.New("a column's marks for its nulls do not fit its type")
	errIndex  = errors.New("a value lies outside its column's dictionary")
)

// checkPage refuses what the library lets pass, and what would then be read as nulls.
func (c *plainColumn) checkPage() error {
	present := bytes.Count(c.levels, []byte{1})
	hasOthers := present+bytes.Count(c.levels, []byte{0}) < len(c.levels)
	isOfNulls := c.values.Kind() == encoding.Undefined
	if hasOthers || (isOfNulls && present > 0) {
		return errLevels
	}
	if c.dictionary != nil && slices.Contains(c.indexes, null) {
		return errIndex
	}
	return nil
}

func (c *plainColumn) startPage() {
	c.left = int(c.page.NumValues())
	c.levels = c.page.DefinitionLevels()
	c.next = 0
	data := c.page.Data()
	dictionary := c.page.Dictionary()
	if dictionary == nil {
		c.use(data)
	} else {
		c.indexes = data.Int32()
		if dictionary != c.dictionary {
			c.use(dictionary.Page().Data())
		}
	}
	c.dictionary = dictionary
}

func (c *plainColumn) use(values encoding.Values) {
	const spelledSize = 40 // of a UUID, a time of day or the like
	c.values = values
	c.areCopied = false
	c.longest = 0
	if c.node.scratch.Variable() && !c.rule.texts {
		c.longest = spelledSize
	}
	if values.Kind() == encoding.FixedLenByteArray {
		_, size := values.FixedLenByteArray()
		c.longest += size
	}
	if values.Kind() != encoding.ByteArray {
		return
	}
	text, offsets := values.ByteArray()
	longest := uint32(0)
	splitsRune := false
	for i := 1; i < len(offsets); i++ {
		start := offsets[i-1]
		longest = max(longest, offsets[i]-start)
		splitsRune = splitsRune || (int(start) < len(text) && !utf8.RuneStart(text[start]))
	}
	c.longest += int(longest)
	if c.rule.texts && len(offsets) > 0 {
		c.areCopied = !c.rule.needsUTF8 || (!splitsRune && utf8.Valid(text[offsets[0]:offsets[len(offsets)-1]]))
	}
}

// null is the place of a row that has no value.
const null = -1

// takePlaces returns where in values the next rows' are. It may use the buffer, which is as long as the rows are many.
func (c *plainColumn) takePlaces(buffer []int32) []int32 {
	count := len(buffer)
	var levels []byte
	present := count
	if c.node.definition > 0 {
		levels = c.levels[:count]
		c.levels = c.levels[count:]
		present = bytes.Count(levels, []byte{1})
	}
	c.left -= count
	places := buffer[:present]
	if c.dictionary != nil {
		places = slices.Clip(c.indexes)[:present]
		c.indexes = c.indexes[present:]
	} else {
		for i := range places {
			places[i] = c.next + int32(i)
		}
		c.next += int32(present)
	}
	if present == count {
		return places
	}
	for row, level := range slices.Backward(levels) { // backwards, since places may be the buffer's start
		if level == 1 {
			present--
			buffer[row] = places[present]
		} else {
			buffer[row] = null
		}
	}
	return buffer
}

// sizeOf returns at least the size of the next rows' texts. It adds them up only if a guess could be far too high.
func (c *plainColumn) sizeOf(count int) (size int) {
	if c.longest <= 2*rows.Slack || c.values.Kind() != encoding.ByteArray {
		return count * c.longest
	}
	_, offsets := c.values.ByteArray()
	if c.dictionary == nil {
		return int(offsets[min(int(c.next)+count, len(offsets)-1)] - offsets[c.next])
	}
	for _, place := range c.indexes[:min(count, len(c.indexes))] {
		size += int(offsets[place+1] - offsets[place])
	}
	return size
}

// appendRows adds the page's next rows, one for each place of a buffer.
func (c *plainColumn) appendRows(batch *rows.Batch, buffer []int32) {
	column := batch.Varying[c.field]
	size := c.sizeOf(len(buffer))
	places := c.takePlaces(buffer)
	if c.areCopied {
		c.copyTexts(column, places, size)
		return
	}
	for at := 0; at < len(places); at++ {
		at += c.copy(column, places[at:])
		if at == len(places) {
			break
		}
		c.value = c.valueAt(places[at])
		if c.value.IsNull() {
			column.AppendNull()
		} else if err := c.node.convert(column, &c.value); err != nil {
			c.node.fail(batch, column, err)
		}
	}
}

// copy adds numbers for as long as they need no conversion, and counts them.
func (c *plainColumn) copy(column *rows.Vector, places []int32) int {
	kind := c.values.Kind()
	switch {
	case !c.rule.numbers:
		return 0
	case kind == encoding.Int32:
		return copyNumbers(column, c.values.Int32(), places, c.rule)
	case kind == encoding.Int64:
		return copyNumbers(column, c.values.Int64(), places, c.rule)
	case kind == encoding.Double:
		bits, _ := c.values.Data()
		words := encoding.Int64ValuesFromBytes(bits)
		return copyNumbers(column, words.Int64(), places, c.rule)
	}
	return 0
}

func copyNumbers[Number int32 | int64](column *rows.Vector, numbers []Number, places []int32, rule copyRule) int {
	present, words := column.SpareWords(len(places))
	for i, place := range places {
		if place == null {
			present[i] = 0
			words[i] = 0
			continue
		}
		word := int64(numbers[place])
		if word < rule.least || word > rule.most || (rule.divisor > 1 && word%rule.divisor != 0) {
			column.KeepWords(i)
			return i
		}
		if rule.divisor > 1 {
			word /= rule.divisor
		}
		present[i] = 1
		words[i] = word * rule.factor
	}
	column.KeepWords(len(places))
	return len(places)
}

func (c *plainColumn) copyTexts(column *rows.Vector, places []int32, total int) {
	text, offsets := c.values.ByteArray()
	at := len(column.Bytes)
	present, ends, all := column.SpareTexts(len(places), total)
	for i, place := range places {
		present[i] = 0
		if place != null {
			start := offsets[place]
			size := int(offsets[place+1] - start)
			rows.CopyText(all[at:], text[start:], size)
			at += size
			present[i] = 1
		}
		ends[i] = uint32(at)
	}
	column.KeepTexts(len(places))
}

func (c *plainColumn) valueAt(place int32) parquet.Value {
	if place == null {
		return parquet.NullValue()
	}
	switch c.values.Kind() {
	case encoding.Boolean:
		return parquet.BooleanValue(c.values.Boolean()[place/8]>>(place%8)&1 == 1)
	case encoding.Int32:
		return parquet.Int32Value(c.values.Int32()[place])
	case encoding.Int64:
		return parquet.Int64Value(c.values.Int64()[place])
	case encoding.Int96:
		return parquet.Int96Value(c.values.Int96()[place])
	case encoding.Float:
		return parquet.FloatValue(c.values.Float()[place])
	case encoding.Double:
		return parquet.DoubleValue(c.values.Double()[place])
	case encoding.ByteArray:
		text, offsets := c.values.ByteArray()
		return parquet.ByteArrayValue(text[offsets[place]:offsets[place+1]])
	case encoding.FixedLenByteArray:
		all, size := c.values.FixedLenByteArray()
		return parquet.FixedLenByteArrayValue(slices.Clip(all)[int(place)*size:][:size])
	}
	return parquet.NullValue() // the column's type is that of nulls
}
