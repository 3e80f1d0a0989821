package send

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/internal/report/health"
	"github.com/piecewise-mft/piecewise/internal/send/repair"
	"github.com/piecewise-mft/piecewise/internal/send/sendstate"
)

// Status is what the senders of one state folder wait for. Its JSON form is that of status --json.
type Status struct {
	// Awaiting are the oldest transfers without their receipt. The count is of all.
	Awaiting      []AwaitingTransfer `json:"awaiting"`
	AwaitingCount int64              `json:"awaitingCount"`
	Problems      []health.Problem   `json:"problems"`
}

// AwaitingTransfer is in a queue, and not known to have landed.
type AwaitingTransfer struct {
	TransferID                    string `json:"TransferId"`
	SourceName, TargetName, Queue string
	StartTime                     time.Time
}

// ReadStatus reads a state folder, while senders use it or not.
func ReadStatus(ctx context.Context, folder string, limit int) (*Status, error) {
	status := &Status{Awaiting: []AwaitingTransfer{}, Problems: []health.Problem{}}
	state, err := sendstate.OpenToRead(folder)
	if err != nil {
		return nil, err
	}
	defer state.Close()
	published, err := health.Read(folder)
	if err != nil {
		return nil, err
	}
	status.Problems = append(status.Problems, published...)
	return status, state.Do(ctx, func(tx sendstate.Tx) error {
		awaiting, err := tx.AllAwaiting(limit)
		for _, t := range awaiting {
			head := t.Template
			status.Awaiting = append(status.Awaiting, AwaitingTransfer{t.ID, head.SourceName, head.TargetName, t.Queue, head.StartTime.UTC()})
			if time.Now().After(t.Due) {
				status.Problems = append(status.Problems, repair.OverdueProblem(t))
			}
		}
		if err == nil {
			status.AwaitingCount, err = tx.CountAwaiting("")
		}
		return err
	})
}

// Dismiss ends a problem of the senders that have their state in a folder.
func Dismiss(ctx context.Context, folder, id string, log *slog.Logger) error {
	if health.Dismiss(folder, id) {
		return nil
	}
	if !sendstate.Exists(folder) {
		return aggregator.ErrNothingToDismiss
	}
	state, err := sendstate.Open(ctx, folder, log)
	if err != nil {
		return err
	}
	defer state.Close()
	return state.Do(ctx, func(tx sendstate.Tx) error {
		t, err := tx.ByID(id)
		if err != nil || t == nil || t.Stage != sendstate.Awaiting {
			return cmp.Or(err, aggregator.ErrNothingToDismiss)
		}
		return tx.SetStage(id, sendstate.Failed)
	})
}
