// Package registry lists the table formats, finds them by name, and tells a file's format.
package registry

import (
	"fmt"
	"slices"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/table/format"
	"github.com/piecewise-mft/piecewise/internal/table/format/avro"
	"github.com/piecewise-mft/piecewise/internal/table/format/csv"
	"github.com/piecewise-mft/piecewise/internal/table/format/fixed"
	"github.com/piecewise-mft/piecewise/internal/table/format/jsonl"
	"github.com/piecewise-mft/piecewise/internal/table/format/orc"
	"github.com/piecewise-mft/piecewise/internal/table/format/parquet"
)

// all has the formats in the order in which a file is tried against them.
var all = []*format.Format{
	fixed.Format,
	csv.Format,
	jsonl.Format,
	avro.Format,
	parquet.Format,
	orc.Format,
}

// Readable finds a format that can be read. No name, or auto, gives nil: each file then shows its own.
func Readable(name string) (*format.Format, error) {
	if name == "" || strings.EqualFold(name, "auto") {
		return nil, nil
	}
	found, names := lookUp(name, func(f *format.Format) bool { return f.Open != nil })
	if found == nil {
		return nil, fmt.Errorf("source-format: %q is none of auto, %s", name, strings.Join(names, ", "))
	}
	return found, nil
}

// Writable finds a format that can be written.
func Writable(name string) (*format.Format, error) {
	found, names := lookUp(name, func(f *format.Format) bool { return f.NewCodec != nil })
	if found == nil {
		slices.Sort(names)
		return nil, fmt.Errorf("format: %q is none of %s", name, strings.Join(names, ", "))
	}
	return found, nil
}

// lookUp also returns the names of all formats that qualify.
func lookUp(name string, qualifies func(*format.Format) bool) (found *format.Format, names []string) {
	for _, f := range all {
		if !qualifies(f) {
			continue
		}
		names = append(names, f.Name)
		if strings.EqualFold(f.Name, name) {
			found = f
		}
	}
	return found, names
}

// first returns the first format that fits, or nil.
func first(fits func(*format.Format) bool) *format.Format {
	if at := slices.IndexFunc(all, fits); at >= 0 {
		return all[at]
	}
	return nil
}
