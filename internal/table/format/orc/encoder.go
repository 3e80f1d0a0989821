package orc

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"slices"

	"github.com/piecewise-mft/piecewise/internal/table/format"
	"github.com/piecewise-mft/piecewise/internal/table/format/orc/orcfile"
	"github.com/piecewise-mft/piecewise/internal/table/format/orc/streams"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

// encoder makes a stripe of a batch. Its memory serves one column after another.
type encoder struct {
	stripe     orcfile.StripeWriter
	statistics orcfile.Statistics // of the current column
	dictionary dictionary

	slots           [][]int32 // lists that are free to use
	present, stream []byte
	words           []int64
}

func (e *encoder) Encode(batch *rows.Batch) (format.Block, error) {
	count := batch.Len()
	if count > orcfile.IndexStride {
		return format.Block{}, fmt.Errorf("%d rows are too many for one stripe", count)
	}
	e.stripe.Reset()
	e.stripe.EndColumn(orcfile.Direct, 0, orcfile.Statistics{Kind: orcfile.Struct, Count: uint64(count)})
	slots := e.takeSlots(count)[:count]
	for row := range slots {
		slots[row] = int32(row)
	}
	firstSlots := e.takeSlots(count)[:count]
	clear(firstSlots)
	for _, vector := range batch.Columns {
		if vector.Constant {
			e.addColumn(vector, firstSlots)
		} else {
			e.addColumn(vector, slots)
		}
	}
	e.slots = append(e.slots, firstSlots, slots)
	data, summary := e.stripe.Finish(count, "UTC")
	return format.Block{Data: data, Summary: summary}, nil
}

// takeSlots returns an empty list with some room. The caller gives it back.
func (e *encoder) takeSlots(room int) (slots []int32) {
	if last := len(e.slots) - 1; last >= 0 {
		slots = e.slots[last][:0]
		e.slots = e.slots[:last]
	}
	return slices.Grow(slots, room)
}

// addColumn adds some slots of a vector, and then the columns below it.
func (e *encoder) addColumn(vector *rows.Vector, slots []int32) {
	e.statistics = orcfile.Statistics{Kind: kinds[vector.Kind], Scale: vector.Scale}
	if bytes.IndexByte(vector.Present, 0) >= 0 {
		slots = e.addPresent(vector, slots)
		defer func() { e.slots = append(e.slots, slots) }()
	}
	e.statistics.Count = uint64(len(slots))
	encoding := e.addValues(vector, slots)
	e.stripe.EndColumn(encoding, len(e.dictionary.entries), e.statistics)
	if vector.Kind == rows.List {
		e.addElements(vector, slots)
		return
	}
	for _, child := range vector.Children {
		e.addColumn(child, slots)
	}
}

// addPresent says which slots have a value, if any has none, and returns those.
func (e *encoder) addPresent(vector *rows.Vector, slots []int32) []int32 {
	withValues := e.takeSlots(len(slots))
	e.present = e.present[:0]
	for _, slot := range slots {
		e.present = append(e.present, vector.Present[slot])
		if !vector.IsNull(int(slot)) {
			withValues = append(withValues, slot)
		}
	}
	e.statistics.HasNull = len(withValues) < len(slots)
	if e.statistics.HasNull {
		e.stream = streams.AppendBooleans(e.stream[:0], e.present)
		e.stripe.AddStream(orcfile.Present, orcfile.Bits, e.stream)
	}
	return withValues
}

func (e *encoder) addElements(list *rows.Vector, slots []int32) {
	elements := e.takeSlots(list.Elements().Len())
	for _, slot := range slots {
		for at := list.Offsets[slot]; at < list.Offsets[slot+1]; at++ {
			elements = append(elements, int32(at))
		}
	}
	e.addColumn(list.Elements(), elements)
	e.slots = append(e.slots, elements)
}

// addValues adds the streams and the statistics of slots that are not null.
func (e *encoder) addValues(vector *rows.Vector, slots []int32) orcfile.Encoding {
	switch vector.Kind {
	case rows.Struct:
		return orcfile.Direct
	case rows.Boolean:
		e.addBooleans(e.wordsOf(vector, slots))
		return orcfile.Direct
	case rows.Float:
		e.addFloats(vector, slots)
		return orcfile.Direct
	case rows.Integer, rows.Date:
		words := e.wordsOf(vector, slots)
		e.statistics.Integers = boundsOf(words)
		e.addIntegers(orcfile.Data, words, streams.Signed)
	case rows.Timestamp:
		e.addTimestamps(e.wordsOf(vector, slots))
	case rows.Decimal:
		e.addDecimals(vector, slots)
	case rows.List:
		e.addLengths(vector, slots)
	case rows.Binary:
		e.addTexts(vector, slots)
	case rows.String:
		return e.addStrings(vector, slots)
	}
	return orcfile.DirectV2
}

// newWords returns a list that is valid until the next call.
func (e *encoder) newWords(count int) []int64 {
	e.words = slices.Grow(e.words[:0], count)[:count]
	return e.words
}

func (e *encoder) wordsOf(vector *rows.Vector, slots []int32) []int64 {
	words := e.newWords(len(slots))
	for i, slot := range slots {
		words[i] = vector.Words[slot]
	}
	return words
}

func boundsOf(words []int64) orcfile.Bounds[int64] {
	if len(words) == 0 {
		return orcfile.Bounds[int64]{}
	}
	return orcfile.Bounds[int64]{Least: slices.Min(words), Most: slices.Max(words)}
}

func (e *encoder) addIntegers(kind orcfile.StreamKind, words []int64, sign streams.Sign) {
	e.stream = streams.AppendIntegers(e.stream[:0], words, sign)
	e.stripe.AddStream(kind, orcfile.Runs, e.stream)
}

func (e *encoder) addBooleans(words []int64) {
	for _, word := range words {
		e.statistics.Total += word
	}
	e.stream = streams.AppendBooleans(e.stream[:0], words)
	e.stripe.AddStream(orcfile.Data, orcfile.Bits, e.stream)
}

func (e *encoder) addFloats(vector *rows.Vector, slots []int32) {
	least := math.NaN() // which counts as the greatest
	most := math.Inf(-1)
	e.stream = e.stream[:0]
	for _, slot := range slots {
		value := vector.Float(int(slot))
		e.stream = binary.LittleEndian.AppendUint64(e.stream, math.Float64bits(value))
		e.statistics.Sum += value
		if value < least || math.IsNaN(least) {
			least = value
		}
		if value > most || math.IsNaN(value) {
			most = value
		}
	}
	if least == 0 { // Java puts -0 before 0, and a query for either must find both
		least = math.Copysign(0, -1)
	}
	if most == 0 {
		most = 0
	}
	e.statistics.Floats = orcfile.Bounds[float64]{Least: least, Most: most}
	e.stripe.AddStream(orcfile.Data, orcfile.Plain, e.stream)
}

// addTimestamps rounds the bounds outwards, since older readers know only their milliseconds.
func (e *encoder) addTimestamps(micros []int64) {
	bounds := boundsOf(micros)
	e.statistics.Integers = orcfile.Bounds[int64]{Least: floorDivide(bounds.Least, 1000), Most: floorDivide(bounds.Most, 1000)}
	if bounds.Most%1000 != 0 {
		e.statistics.Integers.Most++
	}
	count := len(micros)
	e.words = slices.Grow(micros, count)[:2*count]
	seconds := e.words[:count]
	nanos := e.words[count:]
	for i := range seconds {
		seconds[i], nanos[i] = encodeTimestamp(seconds[i])
	}
	e.addIntegers(orcfile.Data, seconds, streams.Signed)
	e.addIntegers(orcfile.Secondary, nanos, streams.Unsigned)
}

func (e *encoder) addDecimals(vector *rows.Vector, slots []int32) {
	least := rows.Int128{High: math.MaxInt64}
	most := rows.Int128{High: math.MinInt64}
	stream := e.stream[:0]
	scales := e.newWords(len(slots))
	for i, slot := range slots {
		value := vector.Unscaled(int(slot))
		stream = streams.AppendDecimal(stream, value)
		scales[i] = int64(vector.Scale)
		if isLess(value, least) {
			least = value
		}
		if isLess(most, value) {
			most = value
		}
	}
	e.stream = stream
	e.statistics.Decimals = orcfile.Bounds[*big.Int]{Least: least.Big(), Most: most.Big()}
	e.stripe.AddStream(orcfile.Data, orcfile.Plain, e.stream)
	e.addIntegers(orcfile.Secondary, scales, streams.Signed)
}

func isLess(x, y rows.Int128) bool { return x.High < y.High || (x.High == y.High && x.Low < y.Low) }

func (e *encoder) lengthsOf(vector *rows.Vector, slots []int32) []int64 {
	lengths := e.newWords(len(slots))
	for i, slot := range slots {
		lengths[i] = int64(vector.Offsets[slot+1] - vector.Offsets[slot])
	}
	return lengths
}

func (e *encoder) addLengths(vector *rows.Vector, slots []int32) {
	e.addIntegers(orcfile.Length, e.lengthsOf(vector, slots), streams.Unsigned)
}

func (e *encoder) joinTexts(vector *rows.Vector, slots []int32) []byte {
	e.stream = e.stream[:0]
	for _, slot := range slots {
		e.stream = append(e.stream, vector.Text(int(slot))...)
	}
	return e.stream
}

func totalLength(vector *rows.Vector, slots []int32) (total int64) {
	for _, slot := range slots {
		total += int64(vector.Offsets[slot+1] - vector.Offsets[slot])
	}
	return total
}

// addTexts adds values as they are. Most often the vector's bytes are the stream.
func (e *encoder) addTexts(vector *rows.Vector, slots []int32) {
	e.statistics.Total = totalLength(vector, slots)
	stream := vector.Bytes
	if vector.Constant || e.statistics.Total != int64(len(stream)) {
		stream = e.joinTexts(vector, slots)
	}
	e.stripe.AddStream(orcfile.Data, orcfile.Plain, stream)
	e.addLengths(vector, slots)
}

func (e *encoder) addStrings(vector *rows.Vector, slots []int32) orcfile.Encoding {
	indexes := e.newWords(len(slots))
	if !e.dictionary.build(vector, slots, indexes) {
		e.statistics.Texts = textBounds(vector, slots)
		e.addTexts(vector, slots)
		return orcfile.DirectV2
	}
	entries := e.dictionary.entries
	e.statistics.Texts = textBounds(vector, entries)
	e.statistics.Total = totalLength(vector, slots)
	e.addIntegers(orcfile.Data, indexes, streams.Unsigned)
	e.stream = streams.AppendIntegers(e.stream[:0], e.lengthsOf(vector, entries), streams.Unsigned)
	e.stripe.AddStream(orcfile.Length, orcfile.Unindexed, e.stream)
	e.stripe.AddStream(orcfile.DictionaryData, orcfile.Unindexed, e.joinTexts(vector, entries))
	return orcfile.DictionaryV2
}

func textBounds(vector *rows.Vector, slots []int32) orcfile.Bounds[[]byte] {
	var least, most []byte
	for i, slot := range slots {
		text := vector.Text(int(slot))
		if i == 0 || bytes.Compare(text, least) < 0 {
			least = text
		}
		if bytes.Compare(text, most) > 0 {
			most = text
		}
	}
	return orcfile.TextBounds(least, most)
}
