package agent

import (
	"cmp"
	"context"
	"log/slog"
	"path/filepath"
	"time"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/config"
	"github.com/piecewise-mft/piecewise/internal/report/health"
	"github.com/piecewise-mft/piecewise/internal/send/sendstate"
)

// SenderStatus is what the senders of one state folder wait for. Its JSON form is that of status --json.
type SenderStatus struct {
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

// ReadSenderStatus reads a state folder, while senders use it or not.
func ReadSenderStatus(ctx context.Context, folder string, limit int) (*SenderStatus, error) {
	status := &SenderStatus{Awaiting: []AwaitingTransfer{}, Problems: []health.Problem{}}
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
				status.Problems = append(status.Problems, overdueProblem(t))
			}
		}
		if err == nil {
			status.AwaitingCount, err = tx.CountAwaiting("")
		}
		return err
	})
}

// Dismiss ends a problem of the receiver or the senders that the settings name.
func Dismiss(ctx context.Context, settings config.Dismiss, id string) error {
	if settings.Into != "" {
		root := StateRoot(settings.Into, settings.State)
		if health.Dismiss(filepath.Join(root, aggregator.StateFolder), id) {
			return nil
		}
		return aggregator.Dismiss(root, id)
	}
	if health.Dismiss(settings.State, id) {
		return nil
	}
	if !sendstate.Exists(settings.State) {
		return aggregator.ErrNothingToDismiss
	}
	state, err := sendstate.Open(ctx, settings.State, slog.Default())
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
