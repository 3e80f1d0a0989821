package agent

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/piecewise-mft/piecewise/internal/piece/checksum"
	"github.com/piecewise-mft/piecewise/internal/piece/provenance"
	"github.com/piecewise-mft/piecewise/internal/piece/ranges"
	"github.com/piecewise-mft/piecewise/internal/send/sendstate"
	"github.com/piecewise-mft/piecewise/internal/source"
	"github.com/piecewise-mft/piecewise/message"
)

// Files are recorded in batches, each with one sync, before their first piece goes.
const (
	batchFiles = 512
	batchBytes = 32 << 20
	batchTime  = 250 * time.Millisecond
)

// A file that was merely touched while it was being sent goes again this often.
const maxRetries = 3

// batch collects files whose transfers are decided and not yet recorded.
type batch struct {
	sender *Sender
	// left, if set, hears of each file that is not sent.
	left func(source.File, error)
	// grown, if set, hears of each file that goes again because it grew before it could be removed.
	grown func(source.File)

	planned []plannedTransfer
	bytes   int64
	begun   time.Time
	// retries counts how often the files of this batch were merely touched before.
	retries int
}

// plannedTransfer is a new transfer, or a known one that this run takes up.
type plannedTransfer struct {
	*sendstate.Transfer
	isNew bool
	// replaces has the ids of the transfers that it tells the receiver to drop.
	replaces []string
	hasGrown bool
}

func (b *batch) leave(f source.File, problem error) {
	if b.left != nil {
		b.left(f, problem)
	} else {
		b.sender.leave(f, problem)
	}
}

// add fails only if no file can be sent any more.
func (b *batch) add(ctx context.Context, f source.File) error {
	planned, err := b.sender.plan(ctx, f)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil {
		b.leave(f, err)
		return nil
	}
	b.sender.closeProblem(f, "")
	if slices.ContainsFunc(planned, func(p plannedTransfer) bool { return p.hasGrown }) {
		b.sender.warn("%s has grown before it could be removed, so it goes again, whole: let its writer finish under another name", b.sender.name(f))
		if b.grown != nil {
			b.grown(f)
		}
	}
	if len(b.planned) == 0 {
		b.begun = time.Now()
		b.bytes = 0
	}
	b.planned = append(b.planned, planned...)
	b.bytes += f.Size
	if len(b.planned) >= batchFiles || b.bytes >= batchBytes || time.Since(b.begun) >= batchTime {
		return b.send(ctx)
	}
	return nil
}

func (b *batch) send(ctx context.Context) error {
	s := b.sender
	planned := b.planned
	b.planned = nil
	if err := s.state.Do(ctx, func(tx sendstate.Tx) error { return record(tx, planned) }); err != nil {
		return err
	}
	touched := map[fileKey]source.File{}
	for _, p := range planned {
		var failure error
		switch {
		case p.Stage == sendstate.Sending:
			failure = s.sendRest(ctx, p.Transfer)
		case s.isDelivered(p.Transfer):
			s.keeper.dispose(p.Transfer)
		}
		if isQueueError(failure) || ctx.Err() != nil {
			return errors.Join(failure, ctx.Err())
		}
		if failure == nil {
			continue
		}
		if err := s.giveUp(ctx, p.Transfer, failure); err != nil {
			return err
		}
		if b.wasMerelyTouched(ctx, p.File, failure) {
			touched[fileKey{p.File.Root, p.File.Key}] = p.File
		} else {
			b.leave(p.File, failure)
		}
	}
	if len(touched) > 0 {
		return b.sendAgain(ctx, touched)
	}
	return s.keeper.catchUp(ctx)
}

// giveUp abandons a transfer that has failed, unless a later attempt can resume it.
func (s *Sender) giveUp(ctx context.Context, t *sendstate.Transfer, failure error) error {
	if s.remembers() && !isGoneOrChanged(failure) {
		return nil
	}
	defer s.router.lane(t.Queue).mayHaveAbandoned.Store(true)
	return s.state.Do(ctx, func(tx sendstate.Tx) error { return tx.Abandon(t.ID) })
}

// wasMerelyTouched reports whether a file is worth another try at once. Our own removal of
// a hard link to it is enough to change its version.
func (b *batch) wasMerelyTouched(ctx context.Context, f source.File, failure error) bool {
	if !isChanged(failure) || b.retries == maxRetries {
		return false
	}
	return b.sender.selection.Refresh(ctx, f, f.Object).Version != f.Version
}

// sendAgain first lets the removals that are due happen, so that they touch the files no more.
func (b *batch) sendAgain(ctx context.Context, files map[fileKey]source.File) error {
	s := b.sender
	if err := s.flush(ctx); err != nil {
		return err
	}
	again := &batch{sender: s, left: b.left, retries: b.retries + 1}
	for _, f := range files {
		f.Object = s.selection.Refresh(ctx, f, f.Object)
		if err := again.add(ctx, f); err != nil {
			return err
		}
	}
	return again.send(ctx)
}

func record(tx sendstate.Tx, planned []plannedTransfer) error {
	for _, p := range planned {
		var err error
		for _, id := range p.replaces {
			err = cmp.Or(err, tx.SetStage(id, sendstate.Failed))
		}
		if err == nil && p.isNew {
			err = tx.Insert(p.Transfer)
		} else if err == nil {
			err = tx.Adopt(p.Transfer)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// sendRest publishes the pieces after the last confirmed one.
func (s *Sender) sendRest(ctx context.Context, t *sendstate.Transfer) error {
	l := s.router.lane(t.Queue)
	publisher, err := l.open(ctx)
	if err != nil {
		return err
	}
	if t.Confirmed > 0 {
		s.Log.Info("resuming " + s.name(t.File) + " after " + counted(t.Confirmed, "piece"))
	}
	f := s.keeper.follow(t)
	err = s.transmit(ctx, pass{
		transfer: t, origin: s.originOf(t.File), wanted: ranges.Set{{First: t.Confirmed + 1, Last: ranges.Open}},
		publisher: publisher, done: f.hear, isLost: f.isLost, follows: l.last,
	})
	if err == nil && !f.isLost() && l.ordersAfter(t) {
		l.last = following(t)
	}
	return err
}

// ordersAfter reports whether the next transfer may name this one as the one that it
// follows. With shards, the two may go to different receivers.
func (l *lane) ordersAfter(t *sendstate.Transfer) bool {
	return !t.File.IsFolder() && !strings.Contains(l.identity, "&shards=")
}

func following(t *sendstate.Transfer) provenance.Facts {
	return provenance.Facts{Follows: t.ID, FollowsName: message.HashBody([]byte(t.Template.TargetName)), FollowsTime: t.Template.StartTime.UnixNano()}
}

// orderKey stands for the transfers that reach one receiver through a lane, from one host.
func (s *Sender) orderKey(l *lane) string {
	return checksum.Key(l.identity, s.settings.TargetHost, s.router.base.SourceHost)
}

func (s *Sender) originOf(f source.File) origin {
	if s.stdin != nil {
		return origin{open: s.stdin.open}
	}
	o := origin{store: s.selection.Store(f), isLocal: s.selection.Source(f).IsLocal()}
	if s.selection.Verifies(f) {
		o.open = func(ctx context.Context) (io.ReadCloser, error) { return s.selection.Open(ctx, f) }
	}
	return o
}
