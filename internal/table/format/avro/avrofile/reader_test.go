package avrofile

import (
	"bytes"
	"compress/flate"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/linkedin/goavro/v2"
	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"
)

type object = map[string]any

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// written returns a file from another library's writer, with a block for each list of values.
func written(t *testing.T, schema, codec string, blocks ...[]any) []byte {
	var file bytes.Buffer
	writer, err := goavro.NewOCFWriter(goavro.OCFConfig{W: &file, Schema: schema, CompressionName: codec})
	must(t, err)
	for _, values := range blocks {
		must(t, writer.Append(values))
	}
	return file.Bytes()
}

// framed returns a file with one block of so many records, which are already encoded.
func framed(t testing.TB, schema string, count int, records []byte) []byte {
	var header bytes.Buffer
	writer, err := ocf.NewWriter(&header, avro.MustParse(schema))
	must(t, err)
	must(t, writer.Close())
	file := header.Bytes()
	marker := slices.Clone(file[len(file)-markerSize:])
	file = binary.AppendVarint(binary.AppendVarint(file, int64(count)), int64(len(records)))
	return slices.Concat(file, records, marker)
}

// decode walks a value by every method that Cursor has. It leaves out a union's tag.
func decode(t *Type, c *Cursor) any {
	switch t.Kind {
	case Union:
		if branch := c.Branch(t); branch >= 0 {
			return decode(t.Branches[branch], c)
		}
	case Record:
		fields := object{}
		for _, field := range t.Fields {
			fields[field.Name] = decode(field.Type, c)
		}
		return fields
	case Array:
		var items []any
		for count := c.Items(); count > 0; count = c.Items() {
			for range count {
				items = append(items, decode(t.Element, c))
			}
		}
		return items
	case Map:
		entries := object{}
		for _, entry := range c.AppendEntries(nil, t) {
			entries[string(entry.Key)] = decode(t.Element, &entry.Value)
		}
		return entries
	case Int, Long:
		return c.Int()
	case Float:
		return c.Float()
	case Double:
		return c.Double()
	case Boolean:
		return c.Bool()
	case String, Enum:
		return string(c.Bytes(t))
	case Bytes, Fixed:
		return slices.Clone(c.Bytes(t))
	}
	return nil
}

// decodeAll takes runs of up to so many records and bytes.
func decodeAll(file []byte, mostRecords, mostBytes int) (values []any, err error) {
	reader, err := NewReader(bytes.NewReader(file))
	if err != nil {
		return nil, err
	}
	var run Run
	for {
		if err := reader.Take(&run, mostRecords, mostBytes); err != nil {
			return values, err
		}
		if run.First != int64(len(values)+1) || run.Count > mostRecords {
			return nil, fmt.Errorf("a run has %d records from number %d on", run.Count, run.First)
		}
		cursor := run.Cursor()
		for range run.Count {
			values = append(values, decode(reader.Type(), cursor))
		}
	}
}

func TestValuesOfAnyShapeAreRead(t *testing.T) {
	const list = `{"type":"record","name":"L","fields":[{"name":"v","type":"boolean"},{"name":"next","type":["null","L"]}]}`
	for _, c := range []struct {
		schema string
		values []any
		want   string
	}{
		{`["null","long"]`, []any{object{"long": 7}, nil}, "[7 <nil>]"},
		{`["string","null","double"]`, []any{object{"double": 1.5}, nil, object{"string": "a"}}, "[1.5 <nil> a]"},
		{`{"type":"array","items":"int"}`, []any{[]any{1, 2}, []any{}}, "[[1 2] []]"},
		{`{"type":"map","values":"string"}`, []any{object{"b": "2", "a": "1"}, object{}}, "[map[a:1 b:2] map[]]"},
		{list, []any{object{"v": true, "next": object{"L": object{"v": false, "next": nil}}}}, "[map[next:map[next:<nil> v:false] v:true]]"},
	} {
		for _, codec := range []string{"null", "deflate", "snappy"} {
			if got, err := decodeAll(written(t, c.schema, codec, c.values), 10, 1000); fmt.Sprint(got) != c.want || !errors.Is(err, io.EOF) {
				t.Errorf("%s with %s: got %v, %v", c.schema, codec, got, err)
			}
		}
	}
}

func TestRunsOfAnySizeHaveEveryRecordInOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	blocks := make([][]any, 30)
	for i := range blocks {
		for range 1 + random.IntN(20) {
			blocks[i] = append(blocks[i], fmt.Sprint(random.Uint64()>>random.IntN(64)))
		}
	}
	for _, i := range []int{20, 22} { // these are too large to be opened ahead
		blocks[i] = append(blocks[i], strings.Repeat("x", smallBlock))
	}
	for _, codec := range []string{"null", "deflate", "snappy"} {
		file := written(t, `"string"`, codec, blocks...)
		for _, most := range [][2]int{{1, 1000}, {7, 1000}, {1000, 1}, {1000, 300}, {1000, 1 << 30}} {
			if got, err := decodeAll(file, most[0], most[1]); !slices.Equal(got, slices.Concat(blocks...)) || !errors.Is(err, io.EOF) {
				t.Errorf("%s in runs of %v: got %d records, %v", codec, most, len(got), err)
			}
		}
	}
}

// randomType returns a schema, and a function that appends a random value of it.
func randomType(r *rand.Rand, depth int, kind Kind) (schema string, appendValue func([]byte) []byte) {
	long := func(dst []byte, n int) []byte { return binary.AppendVarint(dst, int64(n)) }
	letters := func(dst []byte, count int) []byte {
		for range count {
			dst = append(dst, byte('a'+r.IntN(3)))
		}
		return dst
	}
	text := func(dst []byte) []byte {
		count := r.IntN(3)
		return letters(long(dst, count), count)
	}
	inner := func() (string, func([]byte) []byte) {
		kinds := Union + 1
		if depth > 3 {
			kinds = Record
		}
		return randomType(r, depth+1, Kind(r.IntN(int(kinds))))
	}
	// An array or a map comes in blocks, of which some state their size.
	blocks := func(appendItem func([]byte) []byte) func([]byte) []byte {
		return func(dst []byte) []byte {
			for count := r.IntN(3); count > 0; count = r.IntN(3) {
				var items []byte
				for range count {
					items = appendItem(items)
				}
				dst = append([][]byte{long(slices.Clip(dst), count), long(long(slices.Clip(dst), -count), len(items))}[r.IntN(2)], items...)
			}
			return long(dst, 0)
		}
	}
	name := fmt.Sprint("N", r.Uint64())
	switch kind {
	case Null:
		return `"null"`, func(dst []byte) []byte { return dst }
	case Boolean:
		return `"boolean"`, func(dst []byte) []byte { return append(dst, byte(r.IntN(2))) }
	case Int:
		return `"int"`, func(dst []byte) []byte { return long(dst, int(int32(r.Uint32())>>r.IntN(32))) }
	case Long:
		return `"long"`, func(dst []byte) []byte { return binary.AppendVarint(dst, int64(r.Uint64())>>r.IntN(64)) }
	case Float:
		return `"float"`, func(dst []byte) []byte { return binary.LittleEndian.AppendUint32(dst, r.Uint32()) }
	case Double:
		return `"double"`, func(dst []byte) []byte { return binary.LittleEndian.AppendUint64(dst, r.Uint64()) }
	case Bytes:
		return `"bytes"`, text
	case String:
		return `"string"`, text
	case Enum:
		return `{"type":"enum","name":"` + name + `","symbols":["A","B"]}`, func(dst []byte) []byte { return long(dst, r.IntN(2)) }
	case Fixed:
		return `{"type":"fixed","name":"` + name + `","size":3}`, func(dst []byte) []byte { return letters(dst, 3) }
	case Record:
		a, appendA := inner()
		b, appendB := inner()
		return fmt.Sprintf(`{"type":"record","name":%q,"fields":[{"name":"a","type":%s},{"name":"b","type":%s}]}`, name, a, b),
			func(dst []byte) []byte { return appendB(appendA(dst)) }
	case Array:
		item, appendItem := inner()
		return `{"type":"array","items":` + item + `}`, blocks(appendItem)
	case Map:
		item, appendItem := inner()
		return `{"type":"map","values":` + item + `}`, blocks(func(dst []byte) []byte { return appendItem(text(dst)) })
	}
	var branches []string
	var appenders []func([]byte) []byte
	for _, kind := range r.Perm(int(Union))[:1+r.IntN(3)] {
		branch, appendBranch := randomType(r, depth+1, Kind(kind))
		branches = append(branches, branch)
		appenders = append(appenders, appendBranch)
	}
	return "[" + strings.Join(branches, ",") + "]", func(dst []byte) []byte {
		choice := r.IntN(len(appenders))
		return appenders[choice](long(dst, choice))
	}
}

func decodeWithLibrary(t *testing.T, file []byte) (values []any, err error) {
	reader, err := ocf.NewReader(bytes.NewReader(file))
	must(t, err)
	defer reader.Close()
	for {
		var value any
		if err := reader.Decode(&value); err != nil {
			return values, err
		}
		values = append(values, value)
	}
}

func TestRandomFilesAndTheirDamageAreReadAsTheLibraryReadsThem(t *testing.T) {
	const count = 5
	for seed := range uint64(400) {
		random := rand.New(rand.NewPCG(seed, 0))
		schema, appendValue := randomType(random, 0, Record+Kind(random.IntN(4)))
		var records []byte
		for range count {
			records = appendValue(records)
		}
		for damage := 0; damage < 3 && len(records) > 0; damage++ {
			file := framed(t, schema, count, records)
			got, err := decodeAll(file, 2, 100)
			want, libraryErr := decodeWithLibrary(t, file)
			isWhole := errors.Is(err, io.EOF)
			if isWhole != errors.Is(libraryErr, io.EOF) || (damage == 0 && !isWhole) {
				t.Fatalf("seed %d, %d bytes changed: got %v, and the library %v", seed, damage, err, libraryErr)
			}
			if isWhole && fmt.Sprint(got) != fmt.Sprint(want) {
				t.Fatalf("seed %d, %d bytes changed:\ngot  %v\nwant %v", seed, damage, got, want)
			}
			records[random.IntN(len(records))] = byte(random.Uint32())
		}
	}
}

func TestFewBytesCannotStandForEndlessWork(t *testing.T) {
	doubling := `{"type":"record","name":"R0","fields":[{"name":"` + strings.Repeat("n", 1000) + `","type":"null"}]}`
	for i := 1; i < 60; i++ {
		doubling = fmt.Sprintf(`{"type":"record","name":"R%d","fields":[{"name":"a","type":%s},{"name":"b","type":"R%d"}]}`, i, doubling, i-1)
	}
	for want, file := range map[string][]byte{
		errEmpty.Error():    framed(t, `{"type":"array","items":"null"}`, 1, append(binary.AppendVarint(nil, 1<<60), 0)),
		"claims to have":    framed(t, `"null"`, 1<<30, nil),
		errTooLarge.Error(): framed(t, doubling, 1, nil),
		errTooDeep.Error():  framed(t, `{"type":"record","name":"L","fields":[{"name":"next","type":["null","L"]}]}`, 1, bytes.Repeat([]byte{2}, 2*maxDepth)),
	} {
		if _, err := decodeAll(file, 10, 100); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestFileThatIsCutOffHasNoCleanEnd(t *testing.T) {
	file := written(t, `"string"`, "null", []any{"one", "two"})
	const blockSize = 2 + 8 + 16 // its counts, its values and its marker
	for missing := 1; missing < blockSize; missing++ {
		if _, err := decodeAll(file[:len(file)-missing], 10, 100); errors.Is(err, io.EOF) {
			t.Errorf("it ends cleanly without its last %d bytes", missing)
		}
	}
}

func TestWrongChecksumOrMarkerIsNoticed(t *testing.T) {
	for _, fromEnd := range []int{1, markerSize + 1} {
		file := written(t, `"string"`, "snappy", []any{"one"})
		file[len(file)-fromEnd]++
		if got, err := decodeAll(file, 10, 100); len(got) > 0 || errors.Is(err, io.EOF) {
			t.Errorf("got %v, %v", got, err)
		}
	}
}

func TestBlockWithBytesButNoCountIsNotPassedOver(t *testing.T) {
	if _, err := decodeAll(framed(t, `"long"`, 0, []byte{2, 4}), 10, 1000); err == nil || !strings.Contains(err.Error(), "2 bytes after") {
		t.Errorf("got the error %v, want one about the block's bytes", err)
	}
	var packed bytes.Buffer
	deflater, err := flate.NewWriter(&packed, flate.DefaultCompression)
	must(t, errors.Join(err, deflater.Close()))
	for codec, nothing := range map[string][]byte{"null": nil, "deflate": packed.Bytes()} {
		file := written(t, `"long"`, codec, []any{int64(1)})
		marker := slices.Clone(file[len(file)-markerSize:])
		file = slices.Concat(file, binary.AppendVarint([]byte{0}, int64(len(nothing))), nothing, marker)
		if values, err := decodeAll(file, 10, 1000); !errors.Is(err, io.EOF) || len(values) != 1 {
			t.Errorf("%s: an empty block gave %v and the error %v", codec, values, err)
		}
	}
}
