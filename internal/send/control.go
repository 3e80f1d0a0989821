package send

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/internal/operator"
	"github.com/piecewise-mft/piecewise/internal/option"
	"github.com/piecewise-mft/piecewise/internal/report/health"
	"github.com/piecewise-mft/piecewise/internal/send/sendstate"
	"github.com/piecewise-mft/piecewise/internal/source"
	"github.com/piecewise-mft/piecewise/internal/store/locate"
)

// change opens the senders' state in a folder for an operator, and passes it a transfer, which
// is nil if there is none with the id.
func change(ctx context.Context, folder, id string, work func(sendstate.Tx, *sendstate.Transfer) error) error {
	if err := operator.CheckUser(folder); err != nil {
		return err
	}
	if !sendstate.Exists(folder) {
		return fmt.Errorf("no sender has its state in %s", folder)
	}
	return withTransfer(ctx, folder, id, slog.Default(), work)
}

// withTransfer runs work in one transaction, on a state that exists.
func withTransfer(ctx context.Context, folder, id string, log *slog.Logger, work func(sendstate.Tx, *sendstate.Transfer) error) error {
	state, err := sendstate.Open(ctx, folder, log)
	if err != nil {
		return err
	}
	defer state.Close()
	return state.Do(ctx, func(tx sendstate.Tx) error {
		t, err := tx.ByID(id)
		if err != nil {
			return err
		}
		return work(tx, t)
	})
}

// Describe returns a transfer that can be cancelled.
func Describe(ctx context.Context, folder, id string) (found operator.Transfer, err error) {
	err = change(ctx, folder, id, func(_ sendstate.Tx, t *sendstate.Transfer) error {
		switch {
		case t == nil:
			return operator.ErrUnknown
		case t.Stage == sendstate.Landed:
			return operator.ErrLanded
		}
		isWhole := t.Total > 0 && t.Confirmed == t.Total
		found = operator.Transfer{ID: id, Name: t.Template.TargetName, MayBeLastCopy: !hasSource(ctx, t), MayStillLand: isWhole && t.Stage != sendstate.Failed}
		return nil
	})
	return found, err
}

// hasSource takes the state's word for a source in a store.
func hasSource(ctx context.Context, t *sendstate.Transfer) bool {
	location, err := locate.Parse(t.Location)
	if err != nil || t.Location == option.Stdin || t.Source != sendstate.Present {
		return false
	}
	if !location.Features().Paths {
		return true
	}
	now, err := source.StatOnDisk(ctx, t.File.Key)
	return err == nil && now.Size == t.File.Size && now.ModTime.Equal(t.File.ModTime)
}

// Ask stores a request to cancel or retry, for the senders that have their state in a folder.
func Ask(ctx context.Context, folder string, request *operator.Request) error {
	if request.Action == operator.Cancel {
		return askToCancel(ctx, folder, request)
	}
	return askToRetry(ctx, folder, request)
}

// askToCancel marks a transfer at once, so that no sender goes on with it or removes its source.
// The request has its sender tell the receiver.
func askToCancel(ctx context.Context, folder string, request *operator.Request) error {
	if err := request.Store(folder); err != nil {
		return err
	}
	return change(ctx, folder, request.Subject, func(tx sendstate.Tx, t *sendstate.Transfer) error {
		if t == nil || (t.Source != sendstate.Present && !request.IsConfirmed) {
			return nil // its sender says why not
		}
		return tx.Cancel(t.ID)
	})
}

// askToRetry has the file of a transfer that failed or was cancelled sent anew, or that of a problem.
func askToRetry(ctx context.Context, folder string, request *operator.Request) error {
	err := change(ctx, folder, request.Subject, func(tx sendstate.Tx, t *sendstate.Transfer) error {
		if t == nil {
			return findProblem(folder, request)
		}
		isLatest, err := tx.IsLatest(t)
		switch {
		case err != nil:
			return err
		case t.Stage == sendstate.Landed:
			return operator.ErrLanded
		case !isLatest:
			return errors.New("its file has been sent again since")
		case t.Location == option.Stdin || t.Source == sendstate.Gone:
			return errors.New("its source has gone: if the receiver has set it aside, retry it there")
		case t.Stage == sendstate.Cancelled:
			return tx.SetStage(t.ID, sendstate.Failed)
		case t.Stage == sendstate.Confirmed || t.Stage == sendstate.Awaiting:
			return errors.New("it has not failed as far as its sender knows: retry it at the receiver, or use resend")
		}
		return nil
	})
	if err != nil {
		return err
	}
	return request.Store(folder)
}

// findProblem takes a file's path in place of the subject of its problem.
func findProblem(folder string, request *operator.Request) error {
	problems, err := health.Read(folder)
	file, _ := filepath.Abs(request.Subject) // it is empty if there is no working directory
	for _, p := range problems {
		isAbout := func(name string) bool { return p.Subject == name || strings.HasPrefix(p.Subject, name+" ") }
		if p.Kind == health.NotSent && (isAbout(request.Subject) || isAbout(filepath.ToSlash(file))) {
			request.Subject = p.Subject
			return nil
		}
	}
	return cmp.Or(err, operator.ErrUnknown)
}

// Dismiss ends a problem of the senders that have their state in a folder.
func Dismiss(ctx context.Context, folder, id string, log *slog.Logger) error {
	if health.Dismiss(folder, id) {
		return nil
	}
	if !sendstate.Exists(folder) {
		return aggregator.ErrNothingToDismiss
	}
	return withTransfer(ctx, folder, id, log, func(tx sendstate.Tx, t *sendstate.Transfer) error {
		if t == nil || t.Stage != sendstate.Awaiting {
			return aggregator.ErrNothingToDismiss
		}
		return tx.SetStage(id, sendstate.Failed)
	})
}
