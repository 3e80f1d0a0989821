package avrofile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/linkedin/goavro/v2"
)

// written returns a file from another library's writer.
func written(t *testing.T, schema, codec string, values ...any) []byte {
	var file bytes.Buffer
	writer, err := goavro.NewOCFWriter(goavro.OCFConfig{W: &file, Schema: schema, CompressionName: codec})
	if err != nil {
		t.Fatal(err)
	}
	if err := writer.Append(values); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

// spell walks a value by every method that Value has.
func spell(v Value) string {
	var parts []string
	switch v.Type.Kind {
	case Union:
		held, branch := v.Branch()
		if branch < 0 {
			return "null"
		}
		return spell(held)
	case Record:
		for i := range v.Type.Fields {
			parts = append(parts, spell(v.Field(i)))
		}
	case Array:
		for i := range v.Len() {
			parts = append(parts, spell(v.Item(i)))
		}
	case Map:
		for key, value := range v.Entries() {
			parts = append(parts, key+"="+spell(value))
		}
	case Int, Long:
		return fmt.Sprint(v.Int())
	case Double:
		return fmt.Sprint(v.Float())
	case Boolean:
		return fmt.Sprint(v.Bool())
	default:
		return string(v.Bytes())
	}
	return fmt.Sprint(parts)
}

func spellAll(file []byte) (string, error) {
	reader, err := NewReader(bytes.NewReader(file))
	if err != nil {
		return "", err
	}
	defer reader.Close()
	var values []string
	for {
		value, err := reader.Next()
		if err != nil {
			return strings.Join(values, " "), err
		}
		values = append(values, spell(value))
	}
}

func TestValuesOfAnyShapeAreRead(t *testing.T) {
	type object = map[string]any
	const list = `{"type":"record","name":"L","fields":[{"name":"v","type":"boolean"},{"name":"next","type":["null","L"]}]}`
	for _, c := range []struct {
		schema string
		values []any
		want   string
	}{
		{`["null","long"]`, []any{object{"long": 7}, nil}, "7 null"},
		{`["string","null","double"]`, []any{object{"double": 1.5}, nil, object{"string": "a"}}, "1.5 null a"},
		{`{"type":"array","items":"int"}`, []any{[]any{1, 2}, []any{}}, "[1 2] []"},
		{`{"type":"map","values":"bytes"}`, []any{object{"b": []byte("2"), "a": []byte("1")}, object{}}, "[a=1 b=2] []"},
		{list, []any{object{"v": true, "next": object{"L": object{"v": false, "next": nil}}}}, "[true [false null]]"},
	} {
		for _, codec := range []string{"null", "deflate", "snappy"} {
			if got, err := spellAll(written(t, c.schema, codec, c.values...)); got != c.want || !errors.Is(err, io.EOF) {
				t.Errorf("%s with %s: got %q, %v", c.schema, codec, got, err)
			}
		}
	}
}

func TestFileThatIsCutOffHasNoCleanEnd(t *testing.T) {
	file := written(t, `"string"`, "null", "one", "two")
	const blockSize = 2 + 8 + 16 // its counts, its values and its marker
	for missing := 1; missing < blockSize; missing++ {
		if _, err := spellAll(file[:len(file)-missing]); errors.Is(err, io.EOF) {
			t.Errorf("it ends cleanly without its last %d bytes", missing)
		}
	}
}
