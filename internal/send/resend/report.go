package resend

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/piece/ranges"
	"github.com/piecewise-mft/piecewise/internal/piece/serial"
	"github.com/piecewise-mft/piecewise/internal/text/textfile"
)

const maxReportSize = 256 << 20

// Gap is a transfer's missing pieces, as a receiver's status gave them.
type Gap struct {
	TransferID string
	Missing    ranges.Set
	// LacksBase says that it is a delta that the receiver cannot use.
	LacksBase bool
}

// Lost are the transfers of one counter that never came.
type Lost struct {
	Counter serial.Counter
	Numbers ranges.Set
}

// Report is what receivers lack.
type Report struct {
	Gaps []Gap
	Lost []Lost
}

// transfers counts those that the report is about.
func (r Report) transfers() int64 {
	count := int64(len(r.Gaps))
	for _, lost := range r.Lost {
		count += lost.Numbers.Count()
	}
	return count
}

// receiverStatus is the part of a receiver's status that is read.
type receiverStatus struct {
	Incomplete *[]struct{ TransferID, Missing, ReasonCode string } `json:"incomplete"`
	Missing    []struct{ Counter, Numbers string }                 `json:"missingTransfers"`
}

// ReadReport reads the output of status --json, for one receiver or for a config file.
func ReadReport(r io.Reader) (report Report, err error) {
	var status struct {
		receiverStatus
		Receivers []receiverStatus `json:"receivers"`
	}
	text := textfile.NewReader(io.LimitReader(r, maxReportSize))
	if err := json.NewDecoder(text).Decode(&status); err != nil && !errors.Is(err, io.EOF) {
		return Report{}, fmt.Errorf("it is not the output of piecewise status --json: %w", err)
	}
	if len(status.Receivers) == 0 {
		status.Receivers = append(status.Receivers, status.receiverStatus)
	}
	for _, receiver := range status.Receivers {
		if err := report.add(receiver); err != nil {
			return Report{}, err
		}
	}
	return report, nil
}

func (r *Report) add(status receiverStatus) error {
	if status.Incomplete == nil {
		return errors.New(`it is not the output of piecewise status --json: it has no list named "incomplete"`)
	}
	for _, t := range *status.Incomplete {
		missing, err := ranges.Parse(t.Missing)
		if err != nil {
			return fmt.Errorf("Missing of the transfer %.100q: %w", t.TransferID, err)
		}
		if len(missing) > 0 {
			r.Gaps = append(r.Gaps, Gap{TransferID: t.TransferID, Missing: missing, LacksBase: t.ReasonCode == string(fault.BaseMissing)})
		}
	}
	for _, m := range status.Missing {
		numbers, err := ranges.Parse(m.Numbers)
		lost := Lost{Counter: serial.Counter(m.Counter), Numbers: numbers}
		if err != nil || !lost.Counter.IsValid() {
			return fmt.Errorf("the missing transfers of the Counter %.100q cannot be read: take the output of status --json as it is", m.Counter)
		}
		r.Lost = append(r.Lost, lost)
	}
	return nil
}
