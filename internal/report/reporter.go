// Package report carries what agents did to those who listen: the log, the event log,
// the history, the metrics and a program that embeds Piecewise. All of them get the same Event.
package report

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/report/health"
	"github.com/piecewise-mft/piecewise/message"
)

// The verdicts of a run that has completed. Its details were reported as they came.
var (
	ErrFailed     = errors.New("something failed or was refused")
	ErrIncomplete = errors.New("something is incomplete")
)

// IsVerdict tells the end of a completed run from an error that has cut one short.
func IsVerdict(err error) bool { return errors.Is(err, ErrFailed) || errors.Is(err, ErrIncomplete) }

// Output is where one agent reports to. Any field may be nil.
type Output struct {
	// Results gets a line for each thing that was done, and Log all other lines.
	Results, Log *slog.Logger
	// Stdout takes the event log whose address is Stdout. Stderr takes the diagnostics of a
	// command whose output is sent, which are otherwise logged.
	Stdout, Stderr io.Writer
	Progress       Progress
	Meter          Meter
	// OnEvent may be called on several goroutines at once.
	OnEvent func(Event)
	// Problems is given for an agent that is restarted, so that they outlast each attempt.
	Problems *health.Set
}

// Progress shows the transfers that are under way.
type Progress interface {
	// Show moves a transfer on to a piece. A size of 0 is taken from the piece.
	Show(p *message.Piece, size int64)
	Remove(transferID string)
}

// Meter keeps one agent's metrics.
type Meter interface {
	Count(Event)
	AddBytes(count int64)
	// SetIncomplete records how many transfers are open, and when the oldest began.
	SetIncomplete(count int, oldest time.Time)
}

type noProgress struct{}

func (noProgress) Show(*message.Piece, int64) {}
func (noProgress) Remove(string)              {}

// Reporter speaks for one agent. It is safe for concurrent use.
type Reporter struct {
	// Log also opens and closes the problems of those who wait: see health.Key.
	Log      *slog.Logger
	Problems *health.Set
	Progress Progress

	output       Output
	sink         *Sink
	kept         keptHistory
	hasFailed    atomic.Bool
	isIncomplete atomic.Bool
	// damage counts the failures that are damaged pieces, less those that were excused.
	damage atomic.Int64
}

// New returns a reporter with the event log at an address, or without one for "".
func New(output Output, events string) (*Reporter, error) {
	discard := slog.New(slog.DiscardHandler)
	output.Results = cmp.Or(output.Results, discard)
	r := &Reporter{
		Problems: cmp.Or(output.Problems, new(health.Set)),
		Progress: cmp.Or[Progress](output.Progress, noProgress{}),
		output:   output,
	}
	r.Log = r.Problems.Watch(cmp.Or(output.Log, discard))
	var err error
	r.sink, err = openSink(events, output.Stdout, r.Log)
	return r, err
}

// Close releases the event log and the history.
func (r *Reporter) Close() error { return errors.Join(r.sink.Close(), r.kept.close()) }

// Done reports a result, with its message.
func (r *Reporter) Done(e Event, format string, args ...any) {
	r.report(r.output.Results, slog.LevelInfo, e, fmt.Sprintf(format, args...))
}

// Note reports an event that is neither a result nor a worry.
func (r *Reporter) Note(e Event, format string, args ...any) {
	r.report(r.Log, slog.LevelInfo, e, fmt.Sprintf(format, args...))
}

// Warn reports an event that deserves a look, and fails no run.
func (r *Reporter) Warn(e Event, format string, args ...any) {
	r.report(r.Log, slog.LevelWarn, e, fmt.Sprintf(format, args...))
}

// Fail reports an event that makes the run's verdict ErrFailed.
func (r *Reporter) Fail(e Event, format string, args ...any) {
	if e.ReasonCode == fault.DamagedPiece {
		r.damage.Add(1)
	} else {
		r.hasFailed.Store(true)
	}
	r.report(r.Log, slog.LevelError, e, fmt.Sprintf(format, args...))
}

// ExcuseDamage takes some damaged pieces out of the verdict, since they were rebuilt.
func (r *Reporter) ExcuseDamage(pieces int) { r.damage.Add(-int64(pieces)) }

// Defer reports a file that is left for later, which makes the verdict ErrIncomplete.
func (r *Reporter) Defer(e Event, format string, args ...any) {
	r.MarkIncomplete()
	e.Kind = FileWaiting
	r.Warn(e, format, args...)
}

// MarkIncomplete makes the verdict ErrIncomplete, unless something fails.
func (r *Reporter) MarkIncomplete() { r.isIncomplete.Store(true) }

func (r *Reporter) report(log *slog.Logger, level slog.Level, e Event, message string) {
	e.Level = level
	e.Message = message
	if e.Time.IsZero() {
		e.Time = time.Now().UTC()
	}
	log.LogAttrs(context.Background(), level, message, e.Attrs()...)
	if r.output.Meter != nil {
		r.output.Meter.Count(e)
	}
	if r.output.OnEvent != nil {
		r.output.OnEvent(e)
	}
	if !slices.Contains(stateless, e.Kind) {
		return
	}
	if err := r.kept.writeOrKeep(e); err != nil {
		r.Remark(e, "that is not in the history yet: %v", err)
	}
}

// Remark logs a warning that adds to an event, and is none of its own.
func (r *Reporter) Remark(about Event, format string, args ...any) {
	about.Kind = ""
	r.Log.LogAttrs(context.Background(), slog.LevelWarn, fmt.Sprintf(format, args...), about.Attrs()...)
}

// Summary prints a result that is about no single file.
func (r *Reporter) Summary(format string, args ...any) {
	r.output.Results.Info(fmt.Sprintf(format, args...))
}

// AddBytes counts bytes that were sent or received.
func (r *Reporter) AddBytes(count int64) {
	if r.output.Meter != nil {
		r.output.Meter.AddBytes(count)
	}
}

// Meter returns nil if no metrics are kept.
func (r *Reporter) Meter() Meter { return r.output.Meter }

// Sink returns the event log, which is nil if there is none.
func (r *Reporter) Sink() *Sink { return r.sink }

// Verdict returns ErrFailed, ErrIncomplete or nil, for what was reported so far.
func (r *Reporter) Verdict() error {
	switch {
	case r.hasFailed.Load() || r.damage.Load() > 0:
		return ErrFailed
	case r.isIncomplete.Load():
		return ErrIncomplete
	}
	return nil
}
