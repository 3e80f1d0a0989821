// Package avro reads Avro container files as rows, and writes rows to them.
package avro

import (
	"github.com/piecewise-mft/piecewise/internal/table/format"
	"github.com/piecewise-mft/piecewise/internal/table/format/avro/avrofile"
)

// Format reads a nested value as JSON text, and writes blocks compressed with deflate.
var Format = &format.Format{
	Name:       "avro",
	Title:      "Avro",
	Open:       open,
	Magic:      avrofile.Magic,
	Extensions: []string{".avro"},
	IsTyped:    true,
	NewCodec:   newCodec,
}
