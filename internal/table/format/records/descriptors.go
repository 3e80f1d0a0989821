package records

import (
	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/text/descriptor"
)

// ByDescriptors returns a function that finds one record after the other from an
// offset on, as a descriptor.Scanner does. Its errors refuse the file.
func ByDescriptors(framing descriptor.Framing, offset int) func(data []byte, atEOF bool) (descriptor.Record, error) {
	scanner := framing.NewScanner(int64(offset))
	return func(data []byte, atEOF bool) (descriptor.Record, error) {
		record, err := scanner.Next(data, atEOF)
		if err != nil {
			return descriptor.Record{}, rows.Refusef("%w", err)
		}
		return record, nil
	}
}
