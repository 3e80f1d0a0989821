package receive

import (
	"cmp"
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

const (
	// arrivalsName is stored in the ledger.
	arrivalsName = "arrivals"
	// A command that fails is tried again after a pause that doubles from the first to the longest.
	firstArrivalPause   = time.Second
	longestArrivalPause = 15 * time.Minute
)

// arrivals runs the arrival command for each landed file, one at a time, on a goroutine
// of its own. A file whose command fails holds up no other. A nil arrivals does nothing.
type arrivals struct {
	run func(context.Context, aggregator.Outcome) error
	// retries is false for a one-shot run, which leaves a failure to the next run.
	retries bool

	mayHaveNews bool
	lastLook    time.Time

	mu       sync.Mutex
	isBusy   bool
	attempts []aggregator.Attempt // not yet recorded
}

func (c *arrivals) wants(o aggregator.Outcome) bool {
	if c == nil || o.Repeat || o.Kind != aggregator.Landed || o.Properties.IsFolder() {
		return false
	}
	c.mayHaveNews = true
	return true
}

// retryAll has the commands that failed before a start tried at once.
func (c *arrivals) retryAll(a *aggregator.Aggregator) error {
	if c == nil {
		return nil
	}
	c.mayHaveNews = true
	return cmp.Or(c.record(a), a.RetryNow(arrivalsName))
}

func (c *arrivals) isBehind() bool {
	return c != nil && (c.mayHaveNews || !c.isIdle())
}

func (c *arrivals) isIdle() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return !c.isBusy && len(c.attempts) == 0
}

func (c *arrivals) record(a *aggregator.Aggregator) error {
	if c == nil {
		return nil
	}
	c.mu.Lock()
	attempts := c.attempts
	c.attempts = nil
	c.mu.Unlock()
	if len(attempts) == 0 {
		return nil
	}
	return a.Tried(attempts...)
}

// take returns the outcomes to give to runAll, if it is time for any.
func (c *arrivals) take(a *aggregator.Aggregator) ([]aggregator.Outcome, error) {
	if c == nil || !c.isIdle() {
		return nil, nil
	}
	mayHaveRetries := c.retries && time.Since(c.lastLook) >= firstArrivalPause/2
	if !c.mayHaveNews && !mayHaveRetries {
		return nil, nil
	}
	c.lastLook = time.Now()
	dueBy := time.Unix(0, 0)
	if c.retries {
		dueBy = time.Now()
	}
	outcomes, err := a.Due(arrivalsName, dueBy, outcomesAtOnce)
	c.mayHaveNews = len(outcomes) > 0
	c.isBusy = c.mayHaveNews
	return outcomes, err
}

func (c *arrivals) runAll(ctx context.Context, outcomes []aggregator.Outcome) {
	defer c.update(func() { c.isBusy = false })
	for _, outcome := range outcomes {
		attempt := aggregator.Attempt{Sequence: outcome.Sequence}
		err := c.run(ctx, outcome)
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			attempt.Failure = err.Error()
			attempt.RetryAt = time.Now().Add(min(firstArrivalPause<<min(outcome.Attempts, 16), longestArrivalPause))
		}
		c.update(func() { c.attempts = append(c.attempts, attempt) })
	}
}

func (c *arrivals) update(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
}

// runCommand makes an event of a file's first failure alone.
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
	return cmp.Or(r.Record(ctx, retry.Always, event), failure)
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
		"PIECEWISE_TRANSFER_ID":             event.TransferID,
		"PIECEWISE_EVENT_ID":                event.ID,
	}
}
