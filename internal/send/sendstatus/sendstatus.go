// Package sendstatus reads where the senders of a state folder stand, for the status command and the console.
package sendstatus

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/report/health"
	"github.com/piecewise-mft/piecewise/internal/report/history"
	"github.com/piecewise-mft/piecewise/internal/send/repair"
	"github.com/piecewise-mft/piecewise/internal/send/sendstate"
)

// Status is what the senders of one state folder have done and wait for. Its JSON form is that of status --json.
type Status struct {
	// Sent and Failed are the latest in the history, newest first.
	Sent        []history.Entry `json:"sent"`
	SentCount   int64           `json:"sentCount"`
	Failed      []history.Entry `json:"failed"`
	FailedCount int64           `json:"failedCount"`
	// Sending are the latest transfers that are under way, or that a stop has cut short.
	Sending      []SendingTransfer `json:"sending"`
	SendingCount int64             `json:"sendingCount"`
	// Awaiting are the oldest transfers without their receipt. The count is of all.
	Awaiting      []AwaitingTransfer `json:"awaiting"`
	AwaitingCount int64              `json:"awaitingCount"`
	Problems      []health.Problem   `json:"problems"`
}

// AwaitingTransfer is in a queue, and not known to have landed.
type AwaitingTransfer struct {
	TransferID                                string `json:"TransferId"`
	SourceHost, SourceName, TargetName, Queue string
	StartTime                                 time.Time
}

// SendingTransfer is not all in its queue.
type SendingTransfer struct {
	AwaitingTransfer
	Size            int64
	Confirmed       int64 // pieces
	TotalPieceCount int64 // 0 while unknown
}

func describe(t *sendstate.Transfer) AwaitingTransfer {
	head := t.Template
	return AwaitingTransfer{t.ID, head.SourceHost, head.SourceName, head.TargetName, t.Queue, head.StartTime.UTC()}
}

// newStatus has lists that JSON shows as empty.
func newStatus() *Status {
	return &Status{
		Sent: []history.Entry{}, Failed: []history.Entry{},
		Sending: []SendingTransfer{}, Awaiting: []AwaitingTransfer{}, Problems: []health.Problem{},
	}
}

// Read reads a state folder, while senders use it or not.
func Read(ctx context.Context, folder string, limit int) (*Status, error) {
	status := newStatus()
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
	err = status.readTransfers(ctx, state, limit)
	return status, errors.Join(err, status.readHistory(ctx, folder, limit))
}

// ReadUnderway is Read without Sent and Failed, which take a search of the whole history. If no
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
	return status, status.readTransfers(ctx, state, limit)
}

func (s *Status) readTransfers(ctx context.Context, state *sendstate.State, limit int) error {
	return state.Do(ctx, func(tx sendstate.Tx) error {
		return errors.Join(s.readSending(tx, limit), s.readAwaiting(tx, limit))
	})
}

func (s *Status) readSending(tx sendstate.Tx, limit int) error {
	sending, count, err := tx.Unfinished(limit)
	s.SendingCount = count
	for _, t := range sending {
		s.Sending = append(s.Sending, SendingTransfer{describe(t), t.File.Size, t.Confirmed, t.Total})
	}
	return err
}

func (s *Status) readAwaiting(tx sendstate.Tx, limit int) error {
	awaiting, err := tx.AllAwaiting(limit)
	if err != nil {
		return err
	}
	for _, t := range awaiting {
		s.Awaiting = append(s.Awaiting, describe(t))
		if time.Now().After(t.Due) {
			s.Problems = append(s.Problems, repair.OverdueProblem(t))
		}
	}
	s.AwaitingCount, err = tx.CountAwaiting("")
	return err
}

func (s *Status) readHistory(ctx context.Context, folder string, limit int) error {
	log := history.OpenToRead(folder)
	defer log.Close()
	latest := func(q history.Query, list *[]history.Entry, count *int64) error {
		q.Role = history.Sender
		found, err := log.Find(ctx, q)
		if err != nil {
			return err
		}
		entries, err := log.Get(ctx, found[:min(len(found), limit)]...)
		*list = append(*list, entries...)
		*count = int64(len(found))
		return err
	}
	err := errors.Join(
		latest(history.Query{Kinds: []report.Kind{report.FileSent}}, &s.Sent, &s.SentCount),
		latest(history.Query{Outcomes: []history.Outcome{history.Failed}}, &s.Failed, &s.FailedCount),
	)
	if errors.Is(err, fs.ErrNotExist) { // nothing has happened yet
		return nil
	}
	return err
}
