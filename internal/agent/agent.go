// Package agent holds the loops that send, receive and relay: the one place where
// sources, the iterator, queues and the aggregator meet.
package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/piecewise-mft/piecewise/internal/disk/durable"
	"github.com/piecewise-mft/piecewise/internal/report/events"
	"github.com/piecewise-mft/piecewise/internal/report/health"
	"github.com/piecewise-mft/piecewise/internal/report/metrics"
	"github.com/piecewise-mft/piecewise/internal/report/terminal"
	"github.com/piecewise-mft/piecewise/queue"
	"github.com/piecewise-mft/piecewise/queue/amqp"
	"github.com/piecewise-mft/piecewise/queue/folder"
)

// The verdicts of a run whose details were reported as they came.
var (
	ErrFailed     = errors.New("something failed or was refused")
	ErrIncomplete = errors.New("something is incomplete")
)

// A stopping agent has this long to record and acknowledge what it holds.
const stopGrace = 5 * time.Second

// Environment is what an agent reports to and reads from.
type Environment struct {
	Log     *slog.Logger
	Results io.Writer
	Stdin   io.Reader
	Bars    *terminal.Bars    // may be nil
	Metrics *metrics.Registry // may be nil
	// problems is set for an agent that is restarted, so that they outlast each attempt.
	problems *health.Set
}

// OpenQueue returns the queue at a folder's path or an AMQP URL.
func OpenQueue(address string, options queue.Options) (queue.Queue, error) {
	if amqp.IsURL(address) {
		return amqp.New(address, options)
	}
	return folder.New(address, options), nil
}

// reporter is one agent's voice. It is safe for concurrent use.
type reporter struct {
	Environment
	metrics *metrics.Agent
	name    string // such as "sender payroll"
	// waits is for those who wait: see health.Key.
	waits  *slog.Logger
	events *events.Sink
	quiet  bool // standard output is for events
	failed atomic.Bool
}

func newReporter(env Environment, role, label, eventTarget string) (*reporter, error) {
	env.problems = cmp.Or(env.problems, new(health.Set))
	r := &reporter{Environment: env, name: role + " " + label, metrics: env.Metrics.Agent(role, label, env.problems)}
	r.waits = r.problems.Watch(env.Log)
	switch {
	case eventTarget == "":
	case eventTarget == "-":
		r.events = events.ToWriter(env.Results)
		r.quiet = true
	case isEventQueue(eventTarget):
		q, err := OpenQueue(eventTarget, queue.Options{Logger: r.waits})
		if err != nil {
			return nil, err
		}
		r.events = events.ToQueue(q)
	default:
		r.events = events.ToFile(eventTarget)
	}
	return r, nil
}

// identityOf names a queue in the same way from any working directory.
func identityOf(q queue.Queue) string {
	if absolute, err := filepath.Abs(q.String()); err == nil && !amqp.IsURL(q.String()) {
		return absolute
	}
	return q.String()
}

// isSameQueue sees through the spellings of a folder's path.
func isSameQueue(a, b queue.Queue) bool {
	return a.String() == b.String() || (!amqp.IsURL(a.String()) && isSameFolder(a.String(), b.String()))
}

// isSameFolder also serves for folders that do not exist yet.
func isSameFolder(a, b string) bool {
	a, _ = filepath.Abs(a)
	b, _ = filepath.Abs(b)
	infoA, _ := os.Stat(a)
	infoB, _ := os.Stat(b)
	return a == b || (infoA != nil && infoB != nil && os.SameFile(infoA, infoB))
}

func isEventQueue(target string) bool {
	info, err := os.Stat(target)
	return amqp.IsURL(target) || os.IsPathSeparator(target[len(target)-1]) || (err == nil && info.IsDir())
}

func (r *reporter) result(format string, args ...any) {
	if !r.quiet {
		fmt.Fprintln(r.Results, terminal.Printable(fmt.Sprintf(format, args...)))
	}
}

func (r *reporter) warn(format string, args ...any) { r.Log.Warn(fmt.Sprintf(format, args...)) }

// fail reports what makes a one-shot run exit 1.
func (r *reporter) fail(format string, args ...any) {
	r.failed.Store(true)
	r.metrics.AddRefusal()
	r.Log.Error(fmt.Sprintf(format, args...))
}

func (r *reporter) verdict(incomplete bool) error {
	switch {
	case r.failed.Load():
		return ErrFailed
	case incomplete:
		return ErrIncomplete
	}
	return nil
}

// isVerdict tells the end of a completed run from what has cut one short.
func isVerdict(err error) bool { return errors.Is(err, ErrFailed) || errors.Is(err, ErrIncomplete) }

// place is where an agent shows its problems to the status command.
type place struct {
	folder, identity string
	isDaemon         bool
}

// published runs an agent while its problems are shown. If a daemon fails, that stays on show.
func (r *reporter) published(ctx context.Context, at place, run func(context.Context) error) error {
	publisher := health.Publish(r.problems, at.folder, at.identity, r.name, at.isDaemon)
	defer publisher.Close()
	err := run(ctx)
	if at.isDaemon && err != nil && ctx.Err() == nil {
		r.problems.Open(health.Problem{Kind: health.Stopped, Text: "it has stopped: " + err.Error()})
	} else {
		r.problems.Close(health.Stopped, "")
	}
	return err
}

// lingering returns a context that ends stopGrace after its parent, or by cancel.
func lingering(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	stop := context.AfterFunc(parent, func() { time.AfterFunc(stopGrace, cancel) })
	return ctx, func() { stop(); cancel() }
}

// isWorthWaiting says which errors to wait out: a full disk always, and in a daemon all.
func isWorthWaiting(isDaemon bool) func(error) bool {
	return func(err error) bool { return isDaemon || durable.IsFull(err) }
}

// signal wakes the reader of a channel that has room for one.
func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

func size(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }

func counted(count int64, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", count, noun)
}

// withoutPath drops a file's name from the front of its error, for a message that names it anyway.
func withoutPath(err error, name string) string {
	if failure, is := err.(*os.PathError); is && failure.Path == name { //nolint:errorlint // a wrapper's words must stay
		return failure.Err.Error()
	}
	return strings.TrimPrefix(err.Error(), name+": ")
}
