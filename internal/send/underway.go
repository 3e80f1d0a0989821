package send

import (
	"context"
	"errors"

	"github.com/piecewise-mft/piecewise/internal/report/health"
	"github.com/piecewise-mft/piecewise/internal/send/sendstate"
)

// ReadUnderway is ReadStatus without Sent and Failed, which take a search of the whole history. If no
// sender has used the folder yet, it returns the problems that are published, and fs.ErrNotExist.
func ReadUnderway(ctx context.Context, folder string, limit int) (status *Status, err error) {
	status = newStatus()
	if status.Problems, err = health.Read(folder); err != nil {
		return status, err
	}
	state, err := sendstate.OpenToRead(folder)
	if err != nil {
		return status, err
	}
	defer state.Close()
	return status, state.Do(ctx, func(tx sendstate.Tx) error {
		return errors.Join(status.readSending(tx, limit), status.readAwaiting(tx, limit))
	})
}
