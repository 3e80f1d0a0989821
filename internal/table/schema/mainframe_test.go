package schema_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/table/copybook"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

func TestSchemasWithPicturesThatCannotWork(t *testing.T) {
	const a = "{name: A, start: 0, width: 2, picture: XX}"
	const columns = "\ncolumns: [" + a + "]"
	const typeX = "{name: x, where: {column: A, is: x}, columns: [" + a + "]}"
	path := filepath.Join(t.TempDir(), "schema.yaml")
	for text, want := range map[string]string{
		"record-format: spanned" + columns:                                                                  "is none of fixed, variable",
		"record-descriptor: zos" + columns:                                                                  "it needs the record-format variable",
		"floats: vax" + columns:                                                                             "neither hex nor ieee",
		"record-length: 1" + columns:                                                                        "the columns take 2 bytes",
		"trailer-count: {start: 0, width: 1}" + columns:                                                     "it needs trailer-rows",
		"where: {start: 0, width: 2, is: X'010203'}" + columns:                                              "does not have the field's 2 bytes",
		"floats: hex\ncolumns: [{name: A, start: 0, width: 2}]":                                             "need a --copybook",
		"columns: [{name: A, start: 0, width: 3, picture: XX}]":                                             "take 2 bytes, but its width is 3",
		"columns: [" + a + ", {name: B, start: 1, width: 1, picture: X}]":                                   "without overlap",
		"columns: [{name: A, start: 0, width: 2, picture: 9V9, type: date}]":                                "its picture gives it its type",
		"columns: [" + a + ", {name: L, start: 2, width: 1, occurs: 2, depending-on: A}]":                   "no column before it is an integer",
		"columns: [{name: L, start: 0, width: 1, occurs: 2, columns: [" + a + "]}]":                         "its columns take 2 bytes",
		"columns: &all [{name: L, start: 0, width: 1, occurs: 2, columns: *all}]":                           "entries",
		"record-types: [" + typeX + ", " + typeX + "]":                                                      "two types have this name",
		"record-types: [{name: ../x, columns: [" + a + "]}]":                                                "a name of letters",
		"record-types: [{name: y, columns: [" + a + "]}, " + typeX + "]":                                    "takes every record",
		"record-length: 2\nrecord-types: [{name: y, record-length: 3, columns: [" + a + "]}]":               "is over the schema's 2",
		"record-types: [" + typeX + ", {name: y, columns: [{name: A, start: 0, width: 2, picture: '99'}]}]": "but another type's is",
	} {
		testtool.WriteFile(t, path, text)
		if _, err := copybook.LoadSchema(copybook.Options{Schema: path}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}
