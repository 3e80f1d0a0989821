package confirm

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/piecewise-mft/piecewise/internal/piece/notice"
	"github.com/piecewise-mft/piecewise/internal/piece/ranges"
	"github.com/piecewise-mft/piecewise/internal/piece/serial"
	"github.com/piecewise-mft/piecewise/internal/piece/spool"
	"github.com/piecewise-mft/piecewise/internal/send/job"
	"github.com/piecewise-mft/piecewise/internal/send/sendstate"
	"github.com/piecewise-mft/piecewise/message"
)

// A transfer tells its receiver of those before it. Of the last ones, only a tally in the
// queue's folder can. It is written as a run ends, and this long after a confirm.
const tallyAfter = 5 * time.Second

// A disk that is full or away for this long gets no tally.
const tallyPatience = time.Second

// countSent records the numbers of the transfers that a queue has a piece of.
func (r *round) countSent(updates []update) {
	sent := map[serial.Counter]ranges.Set{}
	for _, u := range updates {
		stamp, found := serial.Of(u.transfer.Template)
		if !found || u.progress.Confirmed == 0 {
			continue
		}
		sent[stamp.Counter] = append(sent[stamp.Counter], ranges.Of(stamp.Number)...)
		if q := r.job.Queue(u.transfer.Queue); q.Folder != "" {
			r.untallied[q] = true
		}
	}
	for counter, numbers := range sent {
		r.store(func(tx sendstate.Tx) error { return tx.AddSent(counter, numbers) })
	}
	if len(r.untallied) > 0 && r.tallyDue == nil {
		r.tallyDue = time.After(tallyAfter)
	}
}

// tallyAtStart has a watcher make up for the tally that a killed one did not write.
func (r *Recorder) tallyAtStart() {
	if !r.job.Options.KeepsWatching() {
		return
	}
	for _, q := range r.job.Queues {
		if q.Folder != "" {
			r.untallied[q] = true
			r.tallyDue = time.After(tallyAfter)
		}
	}
}

// writeTallies fails no run: a disk may be full or gone, and the next transfer says the same.
func (r *Recorder) writeTallies(ctx context.Context, isLast bool) {
	for _, q := range r.job.Queues {
		if !r.needsTally(q, isLast) {
			continue
		}
		if err := r.writeTally(ctx, q); err != nil {
			r.job.Log.Debug("no tally was left", slog.String("queue", q.String()), slog.Any("error", err))
		}
	}
	clear(r.untallied)
	r.tallyDue = nil
}

func (r *Recorder) needsTally(q *job.Queue, isLast bool) bool {
	if r.untallied[q] {
		_, err := os.Stat(filepath.Join(q.Folder, spool.Marker))
		return err == nil // or else the disk that took the pieces has gone
	}
	// Even a run that finds nothing changed tells a new disk what the earlier ones have carried.
	return isLast && q.Folder != "" && r.job.Policy.Remembers() && !r.job.Options.IsDaemon
}

func (r *Recorder) writeTally(ctx context.Context, q *job.Queue) error {
	j := r.job
	counter, err := sendstate.Get(ctx, j.State, func(tx sendstate.Tx) (sendstate.Counter, error) { return tx.Counter(j.CounterKey(q)) })
	if err != nil || len(counter.Sent) == 0 {
		return err
	}
	hosts := &message.Piece{SourceHost: j.Options.SourceHost, TargetHostSystem: j.Options.TargetHost}
	tally := notice.Tally(hosts, serial.Stamp{Counter: counter.ID, Sent: counter.Sent})
	if err := j.Keys.PackTally(tally); err != nil {
		return err
	}
	// A publisher makes a missing folder, and refuses one whose disk is not mounted.
	ctx, cancel := context.WithTimeout(ctx, tallyPatience)
	defer cancel()
	publisher, err := q.Publisher(ctx)
	if err != nil {
		return err
	}
	defer publisher.Close()
	return spool.WriteTally(q.Folder, string(counter.ID), tally)
}
