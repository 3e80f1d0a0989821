package receive

import (
	"context"
	"strconv"
	"sync"
	"time"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/report/hook"
	"github.com/piecewise-mft/piecewise/internal/retry"
)

const arrivalsName = "arrivals"

// arrivalBackoff paces the tries of a command that fails.
var arrivalBackoff = retry.Backoff{First: time.Second, Longest: 15 * time.Minute}

// arrivals is the subscriber that runs the arrival command for each landed file, one at a
// time. A file whose command fails holds up no other.
type arrivals struct {
	run func(context.Context, aggregator.Outcome) error
	// retries is false for a one-shot run, which leaves a failure to the next run.
	retries bool

	mayHavePending bool
	lastQuery      time.Time

	mu        sync.Mutex
	isRunning bool
	attempts  []aggregator.Attempt // not yet recorded
}

func (c *arrivals) name() string { return arrivalsName }

func (c *arrivals) accept(o aggregator.Outcome) bool {
	isNewFile := o.Kind == aggregator.Landed && !o.Repeat && !o.Properties.IsFolder()
	c.mayHavePending = c.mayHavePending || isNewFile
	return isNewFile
}

// resume has the commands that failed before tried at once.
func (c *arrivals) resume(a *aggregator.Aggregator) error {
	c.mayHavePending = true
	if err := c.record(a); err != nil {
		return err
	}
	return a.RetryNow(arrivalsName)
}

func (c *arrivals) isBehind() bool { return c.mayHavePending || !c.isIdle() }

func (c *arrivals) isIdle() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return !c.isRunning && len(c.attempts) == 0
}

func (c *arrivals) record(a *aggregator.Aggregator) error {
	c.mu.Lock()
	attempts := c.attempts
	c.attempts = nil
	c.mu.Unlock()
	if len(attempts) == 0 {
		return nil
	}
	return a.Tried(attempts...)
}

func (c *arrivals) nextJob(a *aggregator.Aggregator) (func(context.Context), error) {
	mayHaveRetries := c.retries && time.Since(c.lastQuery) >= arrivalBackoff.First/2
	if !c.isIdle() || (!c.mayHavePending && !mayHaveRetries) {
		return nil, nil
	}
	c.lastQuery = time.Now()
	dueBy := time.Unix(0, 0) // only first tries are due by then
	if c.retries {
		dueBy = time.Now()
	}
	outcomes, err := a.Due(arrivalsName, dueBy, outcomesAtOnce)
	if err != nil {
		return nil, err
	}
	c.mayHavePending = len(outcomes) > 0
	if !c.mayHavePending {
		return nil, nil
	}
	c.locked(func() { c.isRunning = true })
	return func(ctx context.Context) { c.runAll(ctx, outcomes) }, nil
}

func (c *arrivals) runAll(ctx context.Context, outcomes []aggregator.Outcome) {
	defer c.locked(func() { c.isRunning = false })
	for _, outcome := range outcomes {
		attempt := aggregator.Attempt{Sequence: outcome.Sequence}
		err := c.run(ctx, outcome)
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			attempt.Failure = err.Error()
			attempt.RetryAt = time.Now().Add(arrivalBackoff.After(outcome.Attempts + 1))
		}
		c.locked(func() { c.attempts = append(c.attempts, attempt) })
	}
}

func (c *arrivals) locked(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
}

// runCommand runs the arrival command for one file. Only its first failure goes to the event log.
func (r *Receiver) runCommand(ctx context.Context, outcome aggregator.Outcome) error {
	event := r.event(outcome)
	failure := hook.Run(ctx, r.options.OnArrival, arrivalFacts(event, outcome), r.options.OnArrivalTimeout)
	if failure == nil && outcome.Attempts > 0 {
		r.Log.Info("the on-arrival command has now succeeded for " + event.TargetFileInfo.Path)
	}
	if failure == nil || ctx.Err() != nil {
		return failure
	}
	event.Kind = report.CommandFailed
	event.ID += "-command"
	event.Time = time.Now().UTC()
	event.Reason = failure.Error()
	event.ReasonCode = fault.CommandFailed
	r.Fail(event, "%s has landed, but its on-arrival command failed, and will be tried again: %v", event.TargetFileInfo.Path, failure)
	if outcome.Attempts > 0 {
		return failure
	}
	if err := r.Record(ctx, retry.Always, event); err != nil {
		return err
	}
	return failure
}

// arrivalFacts avoids the names of settings, so that the command can run piecewise itself.
func arrivalFacts(event report.Event, outcome aggregator.Outcome) map[string]string {
	return map[string]string{
		"PIECEWISE_FILE":                    event.TargetFileInfo.Path,
		"PIECEWISE_FILE_NAME":               outcome.Name,
		"PIECEWISE_FILE_SIZE":               strconv.FormatInt(outcome.Size, 10),
		"PIECEWISE_FILE_CHECKSUM":           event.Checksum,
		"PIECEWISE_FILE_CHECKSUM_ALGORITHM": event.ChecksumAlgorithm,
		"PIECEWISE_SOURCE_FILE":             event.SourceFileInfo.File,
		"PIECEWISE_SOURCE_HOST":             event.SourceHost,
		"PIECEWISE_PARTNER":                 event.Partner,
		"PIECEWISE_TRANSFER_ID":             event.TransferID,
		"PIECEWISE_EVENT_ID":                event.ID,
	}
}
