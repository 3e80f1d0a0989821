package amqp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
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
	sizeComplaint  = regexp.MustCompile(`message size \d+ is larger than (?:configured )?max size (\d+)`)
)

// courier sees each flight through to a confirmation or a lasting refusal, over
// as many links as that takes. It runs on one goroutine.
type courier struct {
	queue    *remoteQueue
	incoming <-chan *flight
	finish   func(*flight)
	outlet   *outlet
	waits    *waits.Set

	open   []*flight // not yet finished, in publishing order
	unsent []*flight // in publishing order
	sent   []*flight // in the order of sending

	// allowed bounds sent. Trouble sets it to 1 and each confirmation adds 1, so
	// that a full queue is probed gently and a piece at fault ends up alone.
	allowed    int
	pauses     retry.Backoff
	paused     <-chan time.Time
	alarm      string // why the broker blocks publishers
	quietTicks int
	maxBody    int  // the broker's limit, 0 until it complains
	redeclared bool // nothing was confirmed since a returned piece led to a new link

	isRejected bool // nothing was confirmed since the broker turned a piece away
	lostLinks  int  // that ended with pieces on their way, since the last confirmation
}

func newCourier(q *remoteQueue, incoming <-chan *flight, finish func(*flight)) *courier {
	return &courier{
		queue: q, incoming: incoming, finish: finish, waits: q.waits,
		allowed: windowPieces, pauses: newBackoff(maxRejectPause),
	}
}

func (c *courier) connect(ctx context.Context) (err error) {
	c.outlet, err = c.queue.openOutlet(ctx)
	c.alarm = ""
	c.quietTicks = 0
	// The broker tells a new link of an alarm only when that publishes.
	if err == nil && len(c.open) == 0 {
		c.waits.GiveUp(forAlarm)
	}
	return err
}

func (c *courier) run(ctx context.Context) {
	defer c.abandon()
	for {
		cause := c.serve(ctx)
		c.outlet.shut()
		for len(c.outlet.outcomes) > 0 {
			c.salvage(<-c.outlet.outcomes)
		}
		if ctx.Err() != nil {
			return
		}
		outage := c.learn(cause)
		c.finishSettled()
		if retry.Sleep(ctx, c.pauses.Next()) != nil || c.queue.reconnect(ctx, forBroker, c.connect) != nil {
			return
		}
		if outage {
			c.queue.log().Info("connected to the broker again")
		}
	}
}

// serve returns why the link can no longer be used.
func (c *courier) serve(ctx context.Context) error {
	ticker := time.NewTicker(quietTick)
	defer ticker.Stop()
	for {
		c.dispatch()
		c.finishSettled()
		if len(c.open) == 0 && !c.isRejected {
			c.waits.Over(forRoom) // those that were held back have failed for reasons of their own
		}
		var err error
		select {
		case f := <-c.incoming:
			c.open = append(c.open, f)
			c.unsent = append(c.unsent, f)
		case result := <-c.outlet.outcomes:
			err = c.settle(result)
		case <-c.paused:
			c.paused = nil
		case blocking := <-c.outlet.blocked:
			c.noteAlarm(blocking)
		case <-ticker.C:
			err = c.checkProgress()
		case reported := <-c.outlet.closed:
			err = c.outlet.explain(cmp.Or(reported, amqp091.ErrClosed))
		case <-ctx.Done():
			err = ctx.Err()
		}
		if err != nil {
			return err
		}
	}
}

func (c *courier) dispatch() {
	for len(c.unsent) > 0 && len(c.sent) < c.allowed && c.paused == nil {
		f := shift(&c.unsent)
		if f.err = cmp.Or(f.err, c.checkSize(f)); f.err != nil {
			f.settled = true
			continue
		}
		c.sent = append(c.sent, f)
		c.outlet.sends <- f
	}
}

func (c *courier) checkSize(f *flight) error {
	if size := len(f.body); c.maxBody > 0 && size > c.maxBody {
		return fmt.Errorf("a piece of %d bytes exceeds the broker's max_message_size of %d bytes: "+
			"send with a smaller %s, or raise the broker's limit", size, c.maxBody, optionname.Of("count"))
	}
	if limit := c.outlet.connection.Config.FrameSize - headerOverhead; f.headerSize > limit {
		return fmt.Errorf("the piece's properties take %d bytes and the broker's frame_max leaves them %d", f.headerSize, limit)
	}
	return nil
}

func (c *courier) settle(result outcome) error {
	f := shift(&c.sent)
	c.quietTicks = 0
	switch {
	case result == confirmed:
		c.confirm(f)
		c.allowed = min(c.allowed+1, windowPieces)
		c.pauses.Reset()
	case result == rejected:
		c.isRejected = true
		c.waits.Report(forRoom, errRejected)
		c.sendAgain(f)
		c.allowed = 1
		if c.paused == nil {
			c.paused = time.After(c.pauses.Next())
		}
	case c.redeclared:
		c.refuse(f, c.explainReturn(f.route))
	default:
		c.sendAgain(f)
		return errUnroutable
	}
	return nil
}

func (c *courier) explainReturn(r route) error {
	unseen := c.outlet.queueUnseen
	if unseen != nil && c.queue.exchange == "" {
		return fmt.Errorf("there is no queue %q, and this account may not create it: %w", r.queue, unseen)
	}
	cure := "bind"
	if unseen != nil {
		cure = "create and bind"
	}
	return fmt.Errorf("exchange %q routes the key %q to no queue: %s %q to it, or correct routing_key", c.queue.exchange, r.key, cure, r.queue)
}

// confirm settles a flight, and ends the waits that it cures. A queue that takes a
// piece now and then is still full for as long as others are held back.
func (c *courier) confirm(f *flight) {
	f.settled = true
	c.redeclared = false
	c.isRejected = false
	c.lostLinks = 0
	c.waits.Over(forConfirm)
	if c.alarm == "" {
		c.waits.Over(forAlarm)
	}
	if len(c.unsent) == 0 {
		c.waits.Over(forRoom)
	}
}

// refuse fails a flight for a reason that the next is likely to meet too. For a daemon,
// which outlives the error, that is a problem until a piece is confirmed.
func (c *courier) refuse(f *flight, reason error) {
	f.settled = true
	f.err = c.queue.namePublishersRights(reason)
	if c.queue.options.Patient {
		c.waits.Report(forConfirm, f.err)
	}
}

// salvage takes an outcome that came just before the link ended.
func (c *courier) salvage(result outcome) {
	if f := shift(&c.sent); result == confirmed {
		c.confirm(f)
	} else {
		c.sendAgain(f)
	}
}

func (c *courier) sendAgain(f *flight) {
	place, _ := slices.BinarySearchFunc(c.unsent, f, func(a, b *flight) int { return cmp.Compare(a.serial, b.serial) })
	c.unsent = slices.Insert(c.unsent, place, f)
}

// learn draws the lesson from the end of a link, and reports whether that was an outage.
func (c *courier) learn(cause error) (outage bool) {
	switch complaint := sizeComplaint.FindStringSubmatch(cause.Error()); {
	case complaint != nil:
		c.maxBody, _ = strconv.Atoi(complaint[1]) // the pattern admits digits only
	case errors.Is(cause, errUnroutable):
		// The queue may have been deleted, and the next link creates it again.
		c.redeclared = true
		c.allowed = 1
	case c.isAboutAPiece(cause) && len(c.sent) > 0:
		c.allowed = 1
		if len(c.sent) == 1 {
			c.refuse(shift(&c.sent), fmt.Errorf("the piece was refused: %w", cause))
			c.pauses.Reset()
		}
	default:
		c.queue.log().Warn("lost the broker; reconnecting", "reason", cause.Error())
		c.maxBody = 0
		outage = true
		c.countLostLink(cause)
	}
	for len(c.sent) > 0 {
		c.sendAgain(shift(&c.sent))
	}
	return outage
}

// isAboutAPiece reports whether the broker ended a link over something that was published,
// and would do so again. A missing exchange counts only if the next link cannot create it.
func (c *courier) isAboutAPiece(cause error) bool {
	if hasCode(cause, amqp091.NotFound) {
		return c.outlet.exchangeUnseen != nil
	}
	return hasCode(cause, amqp091.AccessRefused, amqp091.PreconditionFailed)
}

// countLostLink notices a broker that takes each connection, and drops it over a piece.
func (c *courier) countLostLink(cause error) {
	if len(c.sent) == 0 {
		return
	}
	c.lostLinks++
	if c.lostLinks > 1 {
		c.waits.Report(forConfirm, cause)
	}
}

func (c *courier) noteAlarm(blocking amqp091.Blocking) {
	if !blocking.Active {
		c.alarm = ""
		c.waits.Over(forAlarm)
		return
	}
	c.alarm = cmp.Or(blocking.Reason, "unknown")
	c.sayAlarm()
}

func (c *courier) sayAlarm() {
	c.waits.Report(forAlarm, fmt.Errorf("an alarm blocks publishers (%s)", c.alarm))
}

func (c *courier) checkProgress() error {
	switch {
	case c.alarm != "":
		c.sayAlarm()
	case len(c.sent) == 0 || c.outlet.writing.Load():
		c.quietTicks = 0
	case c.quietTicks == maxQuietTicks:
		return fmt.Errorf("no piece was confirmed for %v", maxQuietTicks*quietTick)
	default:
		c.quietTicks++
		if c.quietTicks > 1 {
			c.waits.Report(forConfirm, errQuiet)
		}
	}
	return nil
}

func (c *courier) finishSettled() {
	for len(c.open) > 0 && c.open[0].settled {
		c.finish(shift(&c.open))
	}
}

func (c *courier) abandon() {
	for len(c.incoming) > 0 {
		c.open = append(c.open, <-c.incoming)
	}
	for _, f := range c.open {
		if !f.settled {
			f.settled = true
			f.err = cmp.Or(f.err, errUnconfirmed)
		}
	}
	c.finishSettled()
}

func shift(flights *[]*flight) *flight {
	first := (*flights)[0]
	(*flights)[0] = nil
	*flights = (*flights)[1:]
	return first
}
