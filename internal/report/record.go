package report

import (
	"context"
	"slices"
	"sync"

	"github.com/piecewise-mft/piecewise/internal/retry"
)

// Agent says whose an event is.
type Agent struct{ Role, Label string }

// History keeps an agent's events. Package history has the implementation.
type History interface {
	// Owner is the agent whose events these are.
	Owner() Agent
	// Write returns nil once the events are on stable storage.
	Write(context.Context, ...Event) error
	Close() error
}

// historyOnly are the kinds that the history gets, and the event log does not.
var historyOnly = []Kind{FileDelivered, FileKept, PiecesResent, AgentFailed}

// stateless are the kinds that go with no change of an agent's state. Reporting one puts it in the history.
var stateless = []Kind{PiecesResent, AgentFailed}

// maxUnwritten bounds the stateless events that wait for a history that fails.
const maxUnwritten = 1000

// keptHistory is a reporter's history, if it has one.
type keptHistory struct {
	mu        sync.Mutex
	history   History
	unwritten []Event
}

// KeepHistory gives the reporter a history, unless it has one. Close closes it.
func (r *Reporter) KeepHistory(history History) {
	r.kept.mu.Lock()
	defer r.kept.mu.Unlock()
	if r.kept.history != nil {
		return
	}
	r.kept.history = history
	if r.sink != nil {
		r.sink.mu.Lock()
		defer r.sink.mu.Unlock()
		r.sink.agent = history.Owner()
	}
}

func (k *keptHistory) write(ctx context.Context, events []Event) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.history == nil {
		return nil
	}
	err := k.history.Write(ctx, append(slices.Clip(k.unwritten), events...)...)
	if err == nil {
		k.unwritten = nil
	}
	return err
}

// writeOrKeep leaves an event that cannot be written now to the next write.
func (k *keptHistory) writeOrKeep(e Event) error {
	k.mu.Lock()
	if k.history != nil && len(k.unwritten) < maxUnwritten {
		k.unwritten = append(k.unwritten, e)
	}
	k.mu.Unlock()
	return k.write(context.Background(), nil)
}

func (k *keptHistory) close() error {
	_ = k.write(context.Background(), nil) // a failure was logged when the event came
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.history == nil {
		return nil
	}
	return k.history.Close()
}

// Record writes events to the history and then to the event log, and waits out the errors that
// isWorthWaiting picks. Reporting an event does neither: each role records it in step with its
// own state, so that a crash loses none.
func (r *Reporter) Record(ctx context.Context, isWorthWaiting func(error) bool, events ...Event) error {
	if err := r.WriteHistory(ctx, isWorthWaiting, events...); err != nil {
		return err
	}
	return r.WriteEventLog(ctx, isWorthWaiting, events...)
}

// WriteHistory is the first half of Record.
func (r *Reporter) WriteHistory(ctx context.Context, isWorthWaiting func(error) bool, events ...Event) error {
	if len(events) == 0 {
		return nil
	}
	waiter := retry.Waiter{Log: r.Log, For: "the history to be written"}
	return waiter.While(ctx, isWorthWaiting, func() error { return r.kept.write(ctx, events) })
}

// WriteEventLog is the second half of Record.
func (r *Reporter) WriteEventLog(ctx context.Context, isWorthWaiting func(error) bool, events ...Event) error {
	if r.sink == nil {
		return nil
	}
	events = slices.DeleteFunc(slices.Clone(events), func(e Event) bool { return slices.Contains(historyOnly, e.Kind) })
	waiter := retry.Waiter{Log: r.Log, For: "the events to be written"}
	return waiter.While(ctx, isWorthWaiting, func() error { return r.sink.Write(ctx, events...) })
}
