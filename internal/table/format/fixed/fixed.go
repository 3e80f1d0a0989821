// Package fixed reads fixed-width files, in which each value has a start and a width.
package fixed

import (
	"github.com/piecewise-mft/piecewise/internal/table/format"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
)

// Format is only read. Nothing but its schema shows that a file has it.
var Format = &format.Format{
	Name:           "fixed",
	Title:          "fixed-width",
	Open:           open,
	Suits:          (*schema.Schema).Positioned,
	NeedsPositions: true,
}
