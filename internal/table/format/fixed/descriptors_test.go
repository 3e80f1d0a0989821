package fixed_test

import (
	"testing"

	"github.com/piecewise-mft/piecewise/internal/table/format/formattest"
)

func TestRecordsWithDescriptorWords(t *testing.T) {
	const columns = "encoding: IBM037\nrecord-format: variable\ncolumns: [{name: n, start: 0, width: 1, type: packed}, {name: a, start: 1, width: 2}]"
	const file = "\x00\x07\x00\x00\x1c\x81\x82" + "\x00\x06\x00\x00\x2d\x83"
	formattest.Check(t, "a.dat", map[string]formattest.Example{
		"whole":    {columns, file, `{"n":1,"a":"ab"} {"n":-2,"a":"c"}`},
		"a header": {"skip-rows: 1\n" + columns, file, `{"n":-2,"a":"c"}`},
		"cut off":  {columns, file[:len(file)-1], "refused: …"},
		"no words": {columns, "\x1c\x81\x82\x2d\x83\x40", "refused: …descriptor…"},
	})
}
