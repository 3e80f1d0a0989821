package job

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/piecewise-mft/piecewise/internal/carrier"
	"github.com/piecewise-mft/piecewise/internal/piece/checksum"
	"github.com/piecewise-mft/piecewise/internal/piece/provenance"
	"github.com/piecewise-mft/piecewise/internal/send/bundler"
	"github.com/piecewise-mft/piecewise/internal/send/protect"
	"github.com/piecewise-mft/piecewise/internal/send/route"
	"github.com/piecewise-mft/piecewise/internal/send/sendstate"
	"github.com/piecewise-mft/piecewise/internal/source"
	"github.com/piecewise-mft/piecewise/internal/text/optionname"
	"github.com/piecewise-mft/piecewise/message"
	"github.com/piecewise-mft/piecewise/queue"
)

// Queue is one of a job's queues. Its methods are for the goroutine that runs the sender.
type Queue struct {
	carrier.Queue
	// Last says which transfer the next one follows.
	Last provenance.Facts
	// MayHaveAbandoned says that the state is worth a look for transfers that its receiver is to drop.
	MayHaveAbandoned atomic.Bool
	// LandedUpTo is the latest StartTime that a receipt has come for, in Unix nanoseconds.
	LandedUpTo atomic.Int64
	// WhenFull makes what room it can on the queue's disk. Set it before anything is published.
	WhenFull func(context.Context)

	job       *Job
	publisher queue.Publisher
	// protector is the layer of the publisher that adds parity, if any.
	protector          *protect.Publisher
	hasLookedForParity bool
}

// Open returns the queue's publisher. The first call connects, and creates a missing queue.
func (q *Queue) Open(ctx context.Context) (queue.Publisher, error) {
	if q.publisher != nil {
		return q.publisher, nil
	}
	plain, err := q.Publisher(ctx)
	if err != nil {
		return nil, carrier.Error{Err: err}
	}
	// Parity is of bundles, since a bundle is what gets lost.
	publisher, err := q.withParity(plain)
	if err != nil {
		return nil, carrier.Error{Err: errors.Join(err, plain.Close())}
	}
	if q.job.Options.Bundle {
		publisher = bundler.New(publisher)
	}
	q.publisher = publisher
	return publisher, nil
}

// CanFollow reports whether the next transfer may name this one as the one that it follows.
// With shards, the two may go to different receivers.
func (q *Queue) CanFollow(t *sendstate.Transfer) bool { return !t.File.IsFolder() && !q.IsSharded }

// Following returns the facts that say that a transfer follows this one.
func Following(t *sendstate.Transfer) provenance.Facts {
	return provenance.Facts{Follows: t.ID, FollowsName: message.HashBody([]byte(t.Template.TargetName)), FollowsTime: t.Template.StartTime.UnixNano()}
}

func (j *Job) addQueue(address string) error {
	options := queue.Options{Logger: j.Log, Patient: j.Options.IsDaemon, MaxQueued: j.Options.MaxQueued, State: j.Options.State}
	options.WhenFull = func(ctx context.Context) {
		if whenFull := j.byAddress[address].WhenFull; whenFull != nil {
			whenFull(ctx)
		}
	}
	opened, err := carrier.Open(address, options)
	if err != nil {
		return err
	}
	if opened.IsSharded && (j.Options.Bundle || j.Options.Parity > 0) {
		return fmt.Errorf("the shards of %s may have a receiver each, but %s and %s need one that gets every piece: drop them, or use a queue without shards",
			opened, optionname.Of("bundle"), optionname.Of("parity"))
	}
	if j.Queue(opened.Identity) == nil {
		j.Queues = append(j.Queues, &Queue{Queue: opened, job: j})
	}
	j.byAddress[address] = j.Queue(opened.Identity)
	return nil
}

// Queue returns the queue with an identity, or nil.
func (j *Job) Queue(identity string) *Queue {
	for _, q := range j.Queues {
		if q.Identity == identity {
			return q
		}
	}
	return nil
}

// OrderKey stands for the transfers that reach one receiver through a queue, from this host.
func (j *Job) OrderKey(q *Queue) string {
	return checksum.Key(q.Identity, j.Options.TargetHost, j.Options.SourceHost)
}

// OpenQueues creates the queues that are missing, as their receipts need.
func (j *Job) OpenQueues(ctx context.Context) error {
	for _, q := range j.Queues {
		if _, err := q.Open(ctx); err != nil {
			return err
		}
	}
	return nil
}

// FlushQueues waits until every piece that was published is confirmed or refused, and its parity too.
func (j *Job) FlushQueues(ctx context.Context) error {
	for _, q := range j.Queues {
		if err := q.openIfParityIsPending(ctx); err != nil {
			return err
		}
		if q.publisher == nil {
			continue
		}
		stop := j.Transmitter.Watchdog.Start()
		err := q.publisher.Flush(ctx)
		stop()
		if err != nil {
			return err
		}
	}
	return nil
}

// CloseQueues gives each piece that is still unconfirmed an error.
func (j *Job) CloseQueues() {
	for _, q := range j.Queues {
		if q.publisher != nil {
			_ = q.publisher.Close()
		}
	}
}

// Routing is where one file goes.
type Routing struct {
	route.Routing
	// Queues has each queue once, and Series has the file's series in each.
	Queues []*Queue
	Series []string
}

// Route evaluates the user's expressions for a file.
func (j *Job) Route(f source.File) (r Routing, err error) {
	if r.Routing, err = j.Router.Route(f, j.Input.Info(f)); err != nil {
		return r, err
	}
	for _, address := range r.To {
		q := j.byAddress[address]
		if slices.Contains(r.Queues, q) {
			continue
		}
		// A template may give another name each time, so it stands in for its result.
		parts := append([]string{j.Input.URL(f), q.Identity, f.TargetName, j.Options.TargetHost}, j.renamings...)
		r.Queues = append(r.Queues, q)
		r.Series = append(r.Series, checksum.Key(parts...))
	}
	return r, nil
}

// Renames reports whether the user's expressions may give two files one name.
func (j *Job) Renames() bool { return len(j.renamings) > 0 }
