package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync/atomic"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/piecewise-mft/piecewise/config"
	"github.com/piecewise-mft/piecewise/internal/piece/ranges"
	"github.com/piecewise-mft/piecewise/internal/send/sendstate"
	"github.com/piecewise-mft/piecewise/queue"
	"github.com/piecewise-mft/piecewise/seal"
)

const maxReportSize = 256 << 20

// Gap is a transfer's missing pieces, as a receiver's status gave them.
type Gap struct {
	TransferID string
	Missing    ranges.Set
}

// ReadReport reads the output of status --json.
func ReadReport(r io.Reader) ([]Gap, error) {
	var report struct {
		Incomplete *[]struct{ TransferID, Missing string } `json:"incomplete"`
	}
	text := transform.NewReader(io.LimitReader(r, maxReportSize), unicode.BOMOverride(transform.Nop))
	if err := json.NewDecoder(text).Decode(&report); err != nil && !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("it is not the output of piecewise status --json: %w", err)
	}
	if report.Incomplete == nil {
		return nil, errors.New(`it is not the output of piecewise status --json: it has no list named "incomplete"`)
	}
	var gaps []Gap
	for _, t := range *report.Incomplete {
		missing, err := ranges.Parse(t.Missing)
		if err != nil {
			return nil, fmt.Errorf("Missing of the transfer %.100q: %w", t.TransferID, err)
		}
		if len(missing) > 0 {
			gaps = append(gaps, Gap{t.TransferID, missing})
		}
	}
	return gaps, nil
}

// Resend publishes missing pieces again. Only the sender's own state says which
// file a transfer is of.
func Resend(ctx context.Context, settings *config.Resend, gaps []Gap, env Environment) (err error) {
	var x transmitter
	if x.reporter, err = newReporter(env, "sender", "resend", ""); err != nil {
		return err
	}
	if len(gaps) == 0 {
		x.result("no piece is missing")
		return nil
	}
	if settings.KeyFile != "" {
		if x.keys, err = seal.Load(settings.KeyFile); err != nil {
			return err
		}
	}
	state, err := sendstate.Open(ctx, settings.State, x.waits)
	if err != nil {
		return err
	}
	defer state.Close()
	to, err := OpenQueue(settings.To, queue.Options{Logger: x.waits})
	if err != nil {
		return err
	}
	publisher, err := to.Publisher(ctx)
	if err != nil {
		return err
	}
	defer publisher.Close()
	for _, gap := range gaps {
		var t *sendstate.Transfer
		if err := state.Do(ctx, func(tx sendstate.Tx) (err error) { t, err = tx.ByID(gap.TransferID); return err }); err != nil {
			return err
		}
		if t == nil {
			x.fail("the transfer %.100q is unknown to the state in %s: give the --state that it was sent with, or send the file again", gap.TransferID, settings.State)
			continue
		}
		count, err := x.resend(ctx, t, gap.Missing, publisher)
		if isQueueError(err) || ctx.Err() != nil {
			return errors.Join(err, ctx.Err())
		} else if err != nil {
			x.fail("%s was not resent: %v", t.Template.SourceName, err)
		} else {
			x.result("resent %s of %s to %s (%.200s)", counted(count, "piece"), t.Template.SourceName, to, gap.Missing)
		}
	}
	return x.verdict(false)
}

func (x *transmitter) resend(ctx context.Context, t *sendstate.Transfer, wanted ranges.Set, publisher queue.Publisher) (int64, error) {
	if t.Location == config.Stdin {
		return 0, errors.New("it came from standard input, which is not kept: send it again")
	}
	if last := wanted[len(wanted)-1]; t.Total > 0 && (last.First > t.Total || (last.Last > t.Total && last.Last != ranges.Open)) {
		return 0, fmt.Errorf("pieces %.200s are asked for, but it has only %d", wanted, t.Total)
	}
	from, err := findSent(ctx, t)
	if isGoneOrChanged(err) {
		return 0, errChangedOrGone
	} else if err != nil {
		return 0, err
	}
	defer from.store.Close()
	var count atomic.Int64
	var failure atomic.Pointer[error]
	err = x.transmit(ctx, pass{
		transfer: t, origin: from, wanted: wanted, publisher: publisher,
		done: func(_ sendstate.Progress, err error) {
			count.Add(1)
			if err != nil {
				failure.Store(&err)
			}
		},
	})
	if isGoneOrChanged(err) {
		return 0, errChangedOrGone
	} else if err != nil {
		return 0, err
	}
	if err := publisher.Flush(ctx); err != nil {
		return 0, queueError{err}
	}
	if failed := failure.Load(); failed != nil {
		return 0, *failed
	}
	return count.Load(), nil
}

var errChangedOrGone = errors.New("it has changed or gone since it was sent: send the whole file again")

// findSent opens the store that holds what a transfer has sent: its source's, or else its
// archive's. It points the transfer at the copy there.
func findSent(ctx context.Context, t *sendstate.Transfer) (origin, error) {
	if t.Archive != "" {
		archive, object, err := openArchived(ctx, t)
		if err == nil {
			t.File.Object = object
			t.Checkpoint = nil
		}
		if !errors.Is(err, fs.ErrNotExist) {
			return archive, err
		}
	}
	from, _, err := openOrigin(ctx, t.Location)
	return from, err
}
