package main

import (
	"context"
	"io"
	"log/slog"
	"time"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/internal/receive/mend"
	"github.com/piecewise-mft/piecewise/internal/report/deadline"
	"github.com/piecewise-mft/piecewise/internal/report/terminal"
)

// inboxStatus is a receiver's status with its expected files.
type inboxStatus struct {
	*aggregator.Status
	Expected []deadline.Status `json:"expected,omitempty"`
}

// readInbox shows the rest if only the deadlines cannot be read.
func readInbox(ctx context.Context, s site, limit int) (inboxStatus, error) {
	status, err := aggregator.ReadStatus(s.root(), limit)
	if err == nil {
		err = mend.Narrow(s.root(), status)
	}
	if err != nil {
		return inboxStatus{Status: status}, err
	}
	expected, err := deadline.Read(ctx, s.folder(), time.Now())
	if err != nil {
		slog.Warn("the expected files cannot be shown: " + err.Error())
	}
	status.Problems = append(status.Problems, deadline.Problems(expected)...)
	return inboxStatus{Status: status, Expected: expected}, nil
}

func (s inboxStatus) print(w io.Writer) {
	terminal.PrintDeadlines(w, s.Expected)
	terminal.PrintStatus(w, s.Status)
}
