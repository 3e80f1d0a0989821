// Package orc reads ORC files as rows, and writes rows to them.
//
// It turns values into streams and back. Package streams has their encodings, and
// package orcfile the footers that list them.
package orc

import (
	"github.com/piecewise-mft/piecewise/internal/table/format"
)

// Format reads a nested value as JSON text, and writes a stripe for each batch.
var Format = &format.Format{
	Name:                 "orc",
	Title:                "ORC",
	Open:                 open,
	Extensions:           []string{".orc"},
	IsTyped:              true,
	NewCodec:             newCodec,
	OmitsPartitionColumn: true,
}
