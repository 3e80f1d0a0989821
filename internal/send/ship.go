package send

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/piecewise-mft/piecewise/internal/carrier"
	"github.com/piecewise-mft/piecewise/internal/piece/provenance"
	"github.com/piecewise-mft/piecewise/internal/piece/ranges"
	"github.com/piecewise-mft/piecewise/internal/piece/serial"
	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/send/confirm"
	"github.com/piecewise-mft/piecewise/internal/send/job"
	"github.com/piecewise-mft/piecewise/internal/send/line"
	"github.com/piecewise-mft/piecewise/internal/send/sendstate"
	"github.com/piecewise-mft/piecewise/internal/send/transmit"
	"github.com/piecewise-mft/piecewise/internal/source"
)

// shipment is a transfer that is on record and has pieces still to publish.
type shipment struct {
	*sendstate.Transfer
	batch *batch
	queue *job.Queue

	// tracker and cursor are set once it has begun.
	tracker *confirm.Tracker
	cursor  *transmit.Cursor
	// stamp has its serial number, until that is noted as sent.
	stamp serial.Stamp

	// A transfer names the one that was planned before it, whichever goes first, so that a receiver
	// that appends keeps that order. before is that one until follows is known.
	before  *shipment
	follows provenance.Facts
	// isPassedOver says that the next transfer is to follow what this one follows.
	isPassedOver bool
}

// lead returns what the next transfer to the same queue says that it follows.
func (sh *shipment) lead() provenance.Facts {
	if !sh.isPassedOver {
		return job.Following(sh.Transfer)
	}
	sh.settleFollows()
	return sh.follows
}

func (sh *shipment) settleFollows() {
	if sh.before != nil {
		sh.follows = sh.before.lead()
		sh.before = nil
	}
}

// shipper publishes the transfers that are in line. It is for the goroutine that runs the sender.
type shipper struct {
	line line.Line[*shipment]
	// inLine counts each file's shipments, and last has the latest that joined for each queue.
	inLine map[source.ID]int
	last   map[*job.Queue]*shipment
	// touched has the files that go again, since they were merely touched while they were sent.
	touched map[source.ID]*shipment
	// sent has the latest serial numbers of which a piece was published.
	sent map[serial.Counter]ranges.Set
	// onShipped, if set, is called as a file's last shipment leaves the line.
	onShipped func(source.ID)
}

func newShipper(o job.Options) shipper {
	s := shipper{inLine: map[source.ID]int{}, last: map[*job.Queue]*shipment{}, touched: map[source.ID]*shipment{}}
	s.sent = map[serial.Counter]ranges.Set{}
	s.line.SmallOvertake = o.KeepsWatching() && !o.InOrder
	return s
}

func (s *Sender) joinLine(b *batch, t task) {
	q := s.job.Queue(t.Queue)
	sh := &shipment{Transfer: t.Transfer, batch: b, queue: q, before: s.last[q], follows: q.Last, isPassedOver: !q.CanFollow(t.Transfer)}
	s.last[q] = sh
	s.inLine[t.File.ID()]++
	target := q.Identity + "\x00" + t.Template.TargetName
	s.line.Join(&line.Place[*shipment]{Value: sh, Path: t.File.Key, Target: target, Priority: t.priority, Left: t.File.Size})
}

// shipAll empties the line.
func (s *Sender) shipAll(ctx context.Context) error {
	for s.line.Len() > 0 {
		if err := s.ship(ctx); err != nil {
			return err
		}
	}
	return s.recorder.CatchUp(ctx)
}

// ship publishes for about one turn. It fails only if no file can be sent any more.
func (s *Sender) ship(ctx context.Context) error {
	if err := s.takeRequests(ctx); err != nil {
		return err
	}
	began := time.Now()
	for now := began; s.line.Len() > 0 && now.Sub(began) < line.Turn; now = time.Now() {
		place := s.line.Next(now)
		isDone, failure := s.takeTurn(ctx, place, now)
		if carrier.IsError(failure) || ctx.Err() != nil {
			return errors.Join(failure, ctx.Err())
		}
		if !isDone && failure == nil {
			s.line.EndTurn(place, time.Now())
			continue
		}
		if err := s.endShipment(ctx, place, failure); err != nil {
			return err
		}
	}
	if err := s.sendTouchedAgain(ctx); err != nil {
		return err
	}
	return s.recorder.CatchUp(ctx)
}

func (s *Sender) takeTurn(ctx context.Context, place *line.Place[*shipment], began time.Time) (isDone bool, err error) {
	sh := place.Value
	if sh.cursor == nil {
		if err := s.begin(ctx, sh); err != nil {
			return false, err
		}
	}
	for !isDone && err == nil && time.Since(began) < line.Turn {
		isDone, err = sh.cursor.Step(ctx)
		if err == nil && sh.stamp.Number > 0 {
			s.noteSent(sh.stamp.Counter, ranges.Of(sh.stamp.Number))
			sh.stamp = serial.Stamp{}
		}
	}
	place.Left = sh.cursor.Left()
	return isDone, err
}

// begin gets ready to send the pieces after the last confirmed one.
func (s *Sender) begin(ctx context.Context, sh *shipment) error {
	j := s.job
	publisher, err := sh.queue.Open(ctx)
	if err != nil {
		return err
	}
	if sh.Confirmed > 0 {
		message := "resuming " + j.Input.URL(sh.File) + " after " + report.Count(sh.Confirmed, "piece")
		j.Log.LogAttrs(ctx, slog.LevelInfo, message, j.TransferEvent("", sh.Transfer, nil).Attrs()...)
	}
	sh.settleFollows()
	sh.tracker = s.recorder.Track(sh.Transfer)
	pass := transmit.Pass{
		Transfer: sh.Transfer, Origin: j.Input.Origin(sh.File), Wanted: transmit.From(sh.Confirmed + 1),
		Publisher: publisher, Done: sh.tracker.Done, HasFailed: sh.tracker.HasFailed, Follows: sh.follows,
	}
	sh.stamp, _ = serial.Of(sh.Template)
	pass.Follows.Sent = s.sent[sh.stamp.Counter].String()
	if j.Options.IsStream() { // no request is taken while it is silent, which can be for hours
		pass.IsCancelled = func() bool { return s.isBeingCancelled(sh.ID) }
	}
	sh.cursor, err = j.Transmitter.Begin(ctx, pass)
	return err
}

func (s *Sender) endShipment(ctx context.Context, place *line.Place[*shipment], failure error) error {
	sh := place.Value
	defer s.leaveLine(place)
	sh.isPassedOver = sh.isPassedOver || failure != nil || sh.tracker.HasFailed()
	if failure == nil {
		return nil
	}
	if err := s.giveUp(ctx, sh.Transfer, failure); err != nil {
		return err
	}
	if sh.batch.wasMerelyTouched(ctx, sh.File, failure) {
		s.touched[sh.File.ID()] = sh
	} else {
		sh.batch.onLeft(sh.File, failure)
	}
	return nil
}

func (s *Sender) leaveLine(place *line.Place[*shipment]) {
	sh := place.Value
	s.line.Leave(place)
	sh.settleFollows()
	if sh.cursor != nil {
		sh.cursor.Close()
	}
	id := sh.File.ID()
	s.inLine[id]--
	if s.inLine[id] > 0 {
		return
	}
	delete(s.inLine, id)
	if s.onShipped != nil {
		s.onShipped(id)
	}
}

// closeLine releases the files that a stop has caught under way.
func (s *Sender) closeLine() {
	for _, place := range s.line.All() {
		if cursor := place.Value.cursor; cursor != nil {
			cursor.Close()
		}
	}
}

// giveUp abandons a transfer that has failed, unless a later attempt can resume it.
func (s *Sender) giveUp(ctx context.Context, t *sendstate.Transfer, failure error) error {
	j := s.job
	if j.Policy.Remembers() && !source.IsGoneOrChanged(failure) {
		return nil
	}
	err := j.State.Do(ctx, func(tx sendstate.Tx) error { return tx.Abandon(t.ID) })
	j.Queue(t.Queue).MayHaveAbandoned.Store(true)
	return err
}

// sendTouchedAgain first lets the removals that are due happen, so that they touch the files no more.
func (s *Sender) sendTouchedAgain(ctx context.Context) error {
	var again *batch
	for id, sh := range s.touched {
		if s.inLine[id] > 0 {
			continue // it is still on its way to another queue
		}
		delete(s.touched, id)
		if again == nil {
			if err := s.recorder.Flush(ctx); err != nil {
				return err
			}
			again = s.newBatch()
			again.onLeft = sh.batch.onLeft
			again.onlyRecords = true
		}
		again.retries = max(again.retries, sh.batch.retries+1)
		f := sh.File
		f.Object = s.job.Files.Refresh(ctx, f, f.Object)
		if err := again.add(ctx, f); err != nil {
			return err
		}
	}
	if again == nil {
		return nil
	}
	return again.send(ctx)
}
