package amqp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/piecewise-mft/piecewise/internal/retry"
	"github.com/piecewise-mft/piecewise/internal/text/optionname"
	"github.com/piecewise-mft/piecewise/queue/internal/waits"
)

const (
	maxRejectPause = 500 * time.Millisecond
	// A broker that is alive and confirms nothing is reported after one tick,
	// and after maxQuietTicks another connection is tried.
	quietTick     = 15 * time.Second
	maxQuietTicks = 8
	// headerOverhead covers what shares a frame with the headers.
	headerOverhead = 64
)

var (
	errUnconfirmed = errors.New("the publisher was closed before the broker confirmed the piece")
	errUnroutable  = errors.New("no queue took a piece")
	errRejected    = errors.New("it is full or unavailable, and the broker turns pieces away")
	errQuiet       = errors.New("it confirms nothing; most nodes of a quorum queue must be up")
	tooLargeReply  = regexp.MustCompile(`message size \d+ is larger than (?:configured )?max size (\d+)`)
)

// sendLoop publishes each piece until the broker confirms it or refuses it for good,
// and reconnects as often as that takes. It runs on one goroutine.
type sendLoop struct {
	queue    *remoteQueue
	incoming <-chan *pendingPiece
	finish   func(*pendingPiece)
	link     *publishLink
	waits    *waits.Set

	unfinished []*pendingPiece // in publishing order
	unsent     []*pendingPiece // in publishing order
	sent       []*pendingPiece // in the order of sending

	// allowed bounds sent. Trouble sets it to 1 and each confirmation adds 1, so
	// that a full queue is probed gently and a piece at fault ends up alone.
	allowed    int
	pauses     retry.Backoff
	paused     <-chan time.Time
	alarm      string // why the broker blocks publishers
	quietTicks int
	maxBody    int  // the broker's limit, 0 until it has refused a piece
	redeclared bool // nothing was confirmed since a returned piece led to a new link

	isRejected bool // nothing was confirmed since the broker turned a piece away
	lostLinks  int  // that ended with pieces on their way, since the last confirmation
}

func newSendLoop(q *remoteQueue, incoming <-chan *pendingPiece, finish func(*pendingPiece)) *sendLoop {
	return &sendLoop{
		queue: q, incoming: incoming, finish: finish, waits: q.waits,
		allowed: windowPieces, pauses: newBackoff(maxRejectPause),
	}
}

func (s *sendLoop) connect(ctx context.Context) (err error) {
	s.link, err = s.queue.openPublishLink(ctx)
	s.alarm = ""
	s.quietTicks = 0
	// The broker tells a new link of an alarm only when that publishes.
	if err == nil && len(s.unfinished) == 0 {
		s.waits.GiveUp(forAlarm)
	}
	return err
}

func (s *sendLoop) run(ctx context.Context) {
	defer s.abandon()
	for {
		cause := s.serve(ctx)
		s.link.stop()
		for len(s.link.outcomes) > 0 {
			s.takeLastOutcome(<-s.link.outcomes)
		}
		if ctx.Err() != nil {
			return
		}
		outage := s.handleLinkEnd(cause)
		s.finishSettled()
		if retry.Sleep(ctx, s.pauses.Next()) != nil {
			return
		}
		if s.queue.reconnect(ctx, forBroker, s.connect) != nil {
			return
		}
		if outage {
			s.queue.log().Info("connected to the broker again")
		}
	}
}

// serve publishes on the link until it can no longer be used, and returns why.
func (s *sendLoop) serve(ctx context.Context) error {
	ticker := time.NewTicker(quietTick)
	defer ticker.Stop()
	for {
		s.dispatch()
		s.finishSettled()
		if len(s.unfinished) == 0 && !s.isRejected {
			s.waits.Over(forRoom) // those that were held back have failed for reasons of their own
		}
		var err error
		select {
		case piece := <-s.incoming:
			s.unfinished = append(s.unfinished, piece)
			s.unsent = append(s.unsent, piece)
		case result := <-s.link.outcomes:
			err = s.settle(result)
		case <-s.paused:
			s.paused = nil
		case blocking := <-s.link.blocked:
			s.noteAlarm(blocking)
		case <-ticker.C:
			err = s.checkProgress()
		case reported := <-s.link.closed:
			err = s.link.explain(cmp.Or(reported, amqp091.ErrClosed))
		case <-ctx.Done():
			err = ctx.Err()
		}
		if err != nil {
			return err
		}
	}
}

func (s *sendLoop) dispatch() {
	for len(s.unsent) > 0 && len(s.sent) < s.allowed && s.paused == nil {
		piece := shift(&s.unsent)
		if piece.err == nil {
			piece.err = s.checkSize(piece)
		}
		if piece.err != nil {
			piece.settled = true
			continue
		}
		s.sent = append(s.sent, piece)
		s.link.sends <- piece
	}
}

func (s *sendLoop) checkSize(piece *pendingPiece) error {
	if size := len(piece.body); s.maxBody > 0 && size > s.maxBody {
		return fmt.Errorf("a piece of %d bytes exceeds the broker's max_message_size of %d bytes: "+
			"send with a smaller %s, or raise the broker's limit", size, s.maxBody, optionname.Of("count"))
	}
	if limit := s.link.connection.Config.FrameSize - headerOverhead; piece.headerSize > limit {
		return fmt.Errorf("the piece's properties take %d bytes and the broker's frame_max leaves them %d", piece.headerSize, limit)
	}
	return nil
}

// settle applies an outcome to the oldest piece that was sent. An error ends the link.
func (s *sendLoop) settle(result outcome) error {
	piece := shift(&s.sent)
	s.quietTicks = 0
	switch {
	case result == confirmed:
		s.confirm(piece)
		s.allowed = min(s.allowed+1, windowPieces)
		s.pauses.Reset()
	case result == rejected:
		s.isRejected = true
		s.waits.Report(forRoom, errRejected)
		s.sendAgain(piece)
		s.allowed = 1
		if s.paused == nil {
			s.paused = time.After(s.pauses.Next())
		}
	case s.redeclared:
		s.refuse(piece, s.explainReturn(piece.route))
	default:
		s.sendAgain(piece)
		return errUnroutable
	}
	return nil
}

func (s *sendLoop) explainReturn(r route) error {
	denial := s.link.queueLookDenied
	if denial != nil && s.queue.exchange == "" {
		return fmt.Errorf("there is no queue %q, and this account may not create it: %w", r.queue, denial)
	}
	cure := "bind"
	if denial != nil {
		cure = "create and bind"
	}
	return fmt.Errorf("exchange %q routes the key %q to no queue: %s %q to it, or correct routing_key", s.queue.exchange, r.key, cure, r.queue)
}

// confirm settles a piece, and ends the waits that this disproves. The wait for room ends
// only once no piece is held back, since a full queue takes one now and then.
func (s *sendLoop) confirm(piece *pendingPiece) {
	piece.settled = true
	s.redeclared = false
	s.isRejected = false
	s.lostLinks = 0
	s.waits.Over(forConfirm)
	if s.alarm == "" {
		s.waits.Over(forAlarm)
	}
	if len(s.unsent) == 0 {
		s.waits.Over(forRoom)
	}
}

// refuse fails a piece for a reason that the next is likely to meet too. For a daemon,
// which outlives the error, that is a problem until a piece is confirmed.
func (s *sendLoop) refuse(piece *pendingPiece, reason error) {
	piece.settled = true
	piece.err = s.queue.withPublisherRights(reason)
	if s.queue.options.Patient {
		s.waits.Report(forConfirm, piece.err)
	}
}

// takeLastOutcome takes an outcome that came just before the link ended.
func (s *sendLoop) takeLastOutcome(result outcome) {
	piece := shift(&s.sent)
	if result == confirmed {
		s.confirm(piece)
	} else {
		s.sendAgain(piece)
	}
}

func (s *sendLoop) sendAgain(piece *pendingPiece) {
	place, _ := slices.BinarySearchFunc(s.unsent, piece, func(a, b *pendingPiece) int { return cmp.Compare(a.serial, b.serial) })
	s.unsent = slices.Insert(s.unsent, place, piece)
}

func (s *sendLoop) finishSettled() {
	for len(s.unfinished) > 0 && s.unfinished[0].settled {
		s.finish(shift(&s.unfinished))
	}
}

// abandon fails every piece that is not confirmed.
func (s *sendLoop) abandon() {
	for len(s.incoming) > 0 {
		s.unfinished = append(s.unfinished, <-s.incoming)
	}
	for _, piece := range s.unfinished {
		if !piece.settled {
			piece.settled = true
			piece.err = cmp.Or(piece.err, errUnconfirmed)
		}
	}
	s.finishSettled()
}

// shift removes and returns the first of a list.
func shift(list *[]*pendingPiece) *pendingPiece {
	first := (*list)[0]
	(*list)[0] = nil
	*list = (*list)[1:]
	return first
}
