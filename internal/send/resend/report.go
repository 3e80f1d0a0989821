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

// receiverReport is the part of a receiver's status that is read.
type receiverReport struct {
	Incomplete *[]struct{ TransferID, Missing string } `json:"incomplete"`
}

// ReadReport reads the output of status --json, for one receiver or for a config file.
func ReadReport(r io.Reader) ([]Gap, error) {
	var report struct {
		receiverReport
		Receivers []receiverReport `json:"receivers"`
	}
	text := textfile.NewReader(io.LimitReader(r, maxReportSize))
	if err := json.NewDecoder(text).Decode(&report); err != nil && !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("it is not the output of piecewise status --json: %w", err)
	}
	if len(report.Receivers) == 0 {
		return report.gaps()
	}
	var all []Gap
	for _, receiver := range report.Receivers {
		gaps, err := receiver.gaps()
		if err != nil {
			return nil, err
		}
		all = append(all, gaps...)
	}
	return all, nil
}

func (report receiverReport) gaps() ([]Gap, error) {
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
