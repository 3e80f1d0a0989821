package receive

import (
	"cmp"
	"context"
	"errors"
	"os"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/internal/carrier"
	"github.com/piecewise-mft/piecewise/internal/disk/durable"
	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/receive/mend"
	"github.com/piecewise-mft/piecewise/internal/receive/unbundle"
	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/retry"
	"github.com/piecewise-mft/piecewise/message"
	"github.com/piecewise-mft/piecewise/queue"
)

const (
	// A piece waits this long for another to share its sync, and a batch at most longestBatch.
	batchLinger  = 2 * time.Millisecond
	longestBatch = 500 * time.Millisecond
	// A one-shot run checks at least this often whether it is done.
	oneShotPoll = 15 * time.Millisecond
)

// session is a receiver's work between two failures of its disk. It is for one goroutine at a time.
type session struct {
	*Receiver
	aggregator *aggregator.Aggregator
	mender     *mend.Mender
	consumer   carrier.Consumer // nil until connect
	began      time.Time

	// The batch is what was taken since the last acknowledgement.
	unacked       int
	unackedBytes  int64
	batchBegan    time.Time
	acknowledging errgroup.Group
	// held is the batch's last piece, if there is no room for it yet. Nothing may be
	// acknowledged until it is added or deferred, since that would remove it too.
	held *queue.Delivery

	// isLanding is set while meanwhile runs, and isEnding once no more pieces are to be taken.
	isLanding, isEnding bool
	// queueFailure has happened during a landing, and ends the session after it.
	queueFailure error

	isRecallDue                        bool
	lastRecall, lastUpkeep, lastForget time.Time
	postponed                          retry.Waiter
	postponedSince                     time.Time

	lastTallies  time.Time
	addedTallies map[string]bool // by their TransferID
}

func (r *Receiver) runSession(ctx context.Context) (err error) {
	if err := r.checkRootStays(); err != nil {
		return err
	}
	s := &session{Receiver: r, postponed: retry.Waiter{Log: r.Log, For: "a file to land"}}
	options := r.aggregatorOptions()
	options.Report = r.report
	options.Meanwhile = func(call context.Context) error { return s.meanwhile(ctx, call) }
	options.Retrying = func(p *message.Piece) (*message.Piece, error) { return s.mender.Retry(p) }
	if s.aggregator, err = aggregator.Open(r.root, options); err != nil {
		return err
	}
	defer s.aggregator.Close()
	if err := s.openMender(); err != nil {
		return err
	}
	defer s.mender.Close()
	s.began = time.Now()
	if r.openedRoot, err = os.Stat(r.root); err != nil {
		return err
	}
	if err := s.aggregator.TakeRequests(false); err != nil {
		return err
	}

	withGrace, cancel := retry.WithGrace(ctx)
	defer cancel()
	defer r.outbox.stop()
	if err := r.outbox.start(withGrace, s.aggregator); err != nil {
		return err
	}
	err = s.run(ctx)
	if s.consumer == nil {
		return err
	}
	defer s.consumer.Close()
	switch {
	case durable.IsFull(err):
		r.batchLimit = max(min(s.unackedBytes, r.batchLimit)/2, 1)
	case isStop(ctx, err):
		if err := s.saveBeforeStop(withGrace); err != nil {
			r.Log.Warn("the last pieces could not be saved, and stay in the queue: " + err.Error())
		}
	}
	return err
}

// isStop reports whether an error says no more than that the context has ended.
func isStop(ctx context.Context, err error) bool {
	return ctx.Err() != nil && errors.Is(err, ctx.Err())
}

// run first lands what an earlier session has left, which needs no queue and may free room.
func (s *session) run(ctx context.Context) error {
	if err := s.land(ctx); err != nil {
		return err
	}
	if err := s.showProblems(); err != nil {
		return err
	}
	if s.consumer == nil { // a slow landing connects by itself
		if err := s.checkRoom(); err != nil {
			return err
		}
		if err := s.connect(ctx, ctx); err != nil {
			return err
		}
	}
	for {
		isIdle, err := s.advance(ctx, ctx, s.patience())
		if err != nil {
			return err
		}
		if !isIdle {
			continue
		}
		if isOver, err := s.idle(ctx); isOver || err != nil {
			return err
		}
	}
}

// connect waits for the queue only until waiting ends.
func (s *session) connect(ctx, waiting context.Context) error {
	consumer, err := s.queue.Consumer(waiting)
	if err != nil {
		return carrier.Error{Err: err}
	}
	s.consumer = unbundle.New(s.mender.Consumer(carrier.Deferring(consumer)))
	if err := s.startCounting(); err != nil {
		return err
	}
	return s.recall(ctx)
}

// patience is how long to wait for a piece before doing something else.
func (s *session) patience() time.Duration {
	switch {
	case s.unacked > 0:
		return batchLinger
	case s.mayFinish():
		return min(max(time.Since(s.batchBegan)/10, time.Millisecond), oneShotPoll)
	case !s.isDaemon():
		return oneShotPoll
	}
	return s.outbox.patience(upkeepEvery)
}

// advance takes the next piece, or commits the batch if none comes before the patience or
// waiting ends. The session is idle if there was neither a piece nor a batch.
func (s *session) advance(ctx, waiting context.Context, patience time.Duration) (isIdle bool, err error) {
	if s.held != nil {
		return false, s.take(ctx, *s.held)
	}
	delivery, err := s.consumer.Next(waiting, patience)
	switch {
	case err == nil:
		if s.unacked == 0 {
			s.batchBegan = time.Now()
			s.isNewQueue = false
		}
		s.unacked++
		return false, s.take(ctx, delivery)
	case ctx.Err() != nil:
		return false, ctx.Err()
	case !errors.Is(err, queue.ErrIdle) && !isStop(waiting, err):
		return false, consumerError(err)
	case s.unacked > 0:
		return false, s.commit(ctx)
	}
	return true, nil
}

func (s *session) take(ctx context.Context, delivery queue.Delivery) (err error) {
	switch {
	case delivery.Piece != nil:
		err = s.takePiece(ctx, delivery)
	case delivery.Raw != nil:
		err = s.aggregator.SetAside(delivery.Raw, delivery.Origin, delivery.Err)
	case delivery.Err != nil: // and otherwise it was parity
		event := report.Event{Kind: report.PieceRefused, Queue: s.queue.String(), Reason: delivery.Err.Error(), ReasonCode: fault.Unreadable}
		s.Fail(event, "%s in %s: %v", delivery.Origin, s.queue, delivery.Err)
	}
	if err != nil || s.held != nil {
		return err
	}
	isBatchFull := delivery.AckNow || s.unackedBytes >= s.batchLimit || time.Since(s.batchBegan) >= longestBatch
	if isBatchFull {
		return s.commit(ctx)
	}
	return nil
}

func (s *session) takePiece(ctx context.Context, delivery queue.Delivery) error {
	fits, err := s.aggregator.Fits(delivery.Piece)
	if err != nil {
		return err
	}
	if !fits {
		return s.putOff(ctx, delivery)
	}
	s.held = nil
	s.lastPieceSize = int64(len(delivery.Piece.Body))
	s.unackedBytes += s.lastPieceSize
	s.Progress.Show(s.aggregator.Opened(delivery.Piece), 0)
	return s.aggregator.Add(delivery.Piece)
}

// commit syncs the batch, and acknowledges it while its files are landing.
func (s *session) commit(ctx context.Context) error {
	if err := s.aggregator.Sync(); err != nil {
		return err
	}
	s.AddBytes(s.unackedBytes)
	s.unacked = 0
	s.unackedBytes = 0
	s.batchLimit = min(2*s.batchLimit, largestBatch)
	s.waiter.Over()

	s.acknowledging.Go(func() error { return s.consumer.Ack(ctx) })
	landErr := s.land(ctx)
	ackErr := s.awaitAck()
	if err := cmp.Or(landErr, ackErr); err != nil {
		return err
	}
	if time.Since(s.lastUpkeep) >= upkeepEvery {
		return s.upkeep(ctx, false)
	}
	return nil
}

// awaitAck must come before any other use of the consumer.
func (s *session) awaitAck() error {
	if err := s.acknowledging.Wait(); err != nil {
		return consumerError(err)
	}
	return nil
}

// land lands the files that are whole, and passes their outcomes on. During a landing it does
// only the latter, since that landing will come to the new files too.
func (s *session) land(ctx context.Context) error {
	if s.isLanding {
		s.notePostponed()
		return s.outbox.update()
	}
	if err := s.aggregator.Land(ctx); err != nil {
		return err
	}
	s.notePostponed()
	if err := s.outbox.update(); err != nil {
		return err
	}
	return s.queueFailure
}

// notePostponed says why a file cannot land. Only a landing that has ended shows that none is waiting.
func (s *session) notePostponed() {
	if cause := s.aggregator.Postponed(); cause != nil {
		if s.postponedSince.IsZero() && s.isDaemon() {
			s.Note(report.Event{Kind: report.FileWaiting, Reason: cause.Error(), ReasonCode: fault.Postponed}, "a file cannot land yet, and is tried again")
		}
		s.postponed.Say(cause)
		s.postponedSince = cmp.Or(s.postponedSince, time.Now())
	} else if !s.isLanding {
		s.postponed.Over()
		s.postponedSince = time.Time{}
	}
}

// idle does what is due while no piece comes. It reports whether the run is over, with its verdict.
func (s *session) idle(ctx context.Context) (isOver bool, err error) {
	if err := s.land(ctx); err != nil {
		return false, err
	}
	mayFinish := s.mayFinish()
	// The wait for a piece lasts upkeepEvery, and may end a moment early.
	isUpkeepDue := time.Since(s.lastUpkeep) >= upkeepEvery*9/10
	if !mayFinish && !isUpkeepDue {
		return false, nil
	}
	isDrained, err := s.isDrained(ctx)
	if err != nil {
		return false, err
	}
	if isDrained {
		s.waiter.Over()
	}
	if isDrained && mayFinish && !s.awaitsLanding() {
		return true, s.finish(ctx)
	}
	return false, s.upkeep(ctx, isDrained)
}

func (s *session) isDrained(ctx context.Context) (bool, error) {
	if s.held != nil {
		return false, nil
	}
	isDrained, err := s.consumer.Drained(ctx)
	if err != nil {
		return false, consumerError(errors.Join(err, ctx.Err()))
	}
	return isDrained, nil
}
