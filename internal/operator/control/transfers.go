package control

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/piecewise-mft/piecewise/internal/operator"
	"github.com/piecewise-mft/piecewise/internal/receive"
	"github.com/piecewise-mft/piecewise/internal/report/deadline"
	"github.com/piecewise-mft/piecewise/internal/send"
)

// LastCopyError says that the operator has not typed the name of a file that may be lost for good.
type LastCopyError struct{ operator.Transfer }

func (e LastCopyError) Error() string {
	if e.Name == e.ID {
		return "nothing is known of it here, and its pieces may be a last copy"
	}
	return "its pieces may be the last copy of " + e.Name
}

// Describe returns a transfer that can be cancelled.
func (e End) Describe(ctx context.Context, id string) (operator.Transfer, error) {
	if e.isReceiver() {
		return receive.Describe(e.Root, id)
	}
	return send.Describe(ctx, e.Folder, id)
}

// Cancel stops a transfer. If its pieces may be the last copy, it calls askName, and fails with
// the LastCopyError unless that returns the file's name.
func (e End) Cancel(ctx context.Context, id string, askName func(LastCopyError) string) (Result, error) {
	result, err := e.cancel(ctx, id, askName)
	if err != nil {
		return result, fmt.Errorf("%.100q was not cancelled: %w", id, err)
	}
	return result, nil
}

func (e End) cancel(ctx context.Context, id string, askName func(LastCopyError) string) (result Result, err error) {
	t, err := e.Describe(ctx, id)
	if err != nil {
		return result, err
	}
	if risk := (LastCopyError{t}); t.MayBeLastCopy && askName(risk) != t.Name {
		return result, risk
	}
	isDone, err := e.ask(ctx, &operator.Request{Action: operator.Cancel, Subject: id, IsConfirmed: t.MayBeLastCopy})
	if err != nil {
		return result, err
	}
	if _, err := e.Describe(ctx, id); err != nil { // it may have landed meanwhile
		return result, err
	}
	result.Text = "cancelled " + id
	if !isDone {
		result.Text += ": its agent is not running, and carries that out when it next does"
	}
	if t.MayStillLand {
		result.Warning = "all its pieces are in the queue, so it lands unless the receiver lacks some: cancel it there too"
	}
	return result, nil
}

// Retry tries again what was refused, has failed or was cancelled.
func (e End) Retry(ctx context.Context, id string) (Result, error) {
	isDone, err := e.ask(ctx, &operator.Request{Action: operator.Retry, Subject: id})
	switch {
	case err != nil:
		return Result{}, fmt.Errorf("%.100q is not tried again: %w", id, err)
	case isDone:
		return Result{Text: id + " is being tried again: piecewise history tells how that ends"}, nil
	}
	return Result{Text: id + " is tried again when its agent next runs"}, nil
}

// ask stores a request to cancel or retry, and reports whether a running agent has taken it.
func (e End) ask(ctx context.Context, request *operator.Request) (isDone bool, err error) {
	request.User = e.User
	if e.isReceiver() {
		err = receive.Ask(e.Root, request)
	} else {
		err = send.Ask(ctx, e.Folder, request)
	}
	if err != nil {
		return false, err
	}
	e.record(string(request.Action), request.Subject)
	return await(ctx, agentPatience, func() bool { return !request.IsPending() }), nil
}

// Dismiss ends a problem that will not be cured.
func (e End) Dismiss(ctx context.Context, id string) (Result, error) {
	if err := e.dismiss(ctx, id); err != nil {
		return Result{}, fmt.Errorf("%.100q was not dismissed (see piecewise status): %w", id, err)
	}
	e.record("dismiss", id)
	return Result{Text: "dismissed " + id}, nil
}

func (e End) dismiss(ctx context.Context, id string) error {
	if !e.isReceiver() {
		return send.Dismiss(ctx, e.Folder, id, slog.Default())
	}
	isLateFile, lateErr := deadline.Dismiss(ctx, e.Folder, id)
	if isLateFile {
		return lateErr
	}
	if err := receive.Dismiss(e.Root, id); err != nil {
		return errors.Join(err, lateErr)
	}
	return nil
}
