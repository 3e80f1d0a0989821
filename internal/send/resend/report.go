package resend

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/piecewise-mft/piecewise/internal/piece/ranges"
	"github.com/piecewise-mft/piecewise/internal/text/textfile"
)

const maxReportSize = 256 << 20

// Gap is a transfer's missing pieces, as a receiver's status gave them.
type Gap struct {
	TransferID string
	Missing    ranges.Set
}

// ReadReport reads the output of status --json.
func ReadReport(r io.Reader) ([]Gap, error) {
	var report struct {
		Incomplete *[]struct{ TransferID, Missing string } `json:"incomplete"`
	}
	text := textfile.NewReader(io.LimitReader(r, maxReportSize))
	if err := json.NewDecoder(text).Decode(&report); err != nil && !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("it is not the output of piecewise status --json: %w", err)
	}
	if report.Incomplete == nil {
		return nil, errors.New(`it is not the output of piecewise status --json: it has no list named "incomplete"`)
	}
	var gaps []Gap
	for _, t := range *report.Incomplete {
		missing, err := ranges.Parse(t.Missing)
		if err != nil {
			return nil, fmt.Errorf("Missing of the transfer %.100q: %w", t.TransferID, err)
		}
		if len(missing) > 0 {
			gaps = append(gaps, Gap{t.TransferID, missing})
		}
	}
	return gaps, nil
}
