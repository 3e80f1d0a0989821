// Package parquet reads Parquet files as rows, and writes rows to them.
package parquet

import (
	"github.com/piecewise-mft/piecewise/internal/table/format"
	"github.com/piecewise-mft/piecewise/internal/table/format/parquet/parquetfile"
)

// Format reads a nested value as JSON text, and writes a row group for each batch.
var Format = &format.Format{
	Name:                 "parquet",
	Title:                "Parquet",
	Open:                 open,
	Magic:                parquetfile.Magic + "\x15", // with the first byte of a page, since text may start with PAR1
	Extensions:           []string{".parquet"},
	IsTyped:              true,
	NewCodec:             newCodec,
	OmitsPartitionColumn: true,
}
