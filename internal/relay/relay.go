// Package relay moves pieces from one queue to another, and their receipts back.
package relay

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"github.com/piecewise-mft/piecewise/internal/carrier"
	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/option"
	"github.com/piecewise-mft/piecewise/internal/piece/bundle"
	"github.com/piecewise-mft/piecewise/internal/piece/checksum"
	"github.com/piecewise-mft/piecewise/internal/piece/parity"
	"github.com/piecewise-mft/piecewise/internal/piece/targetname"
	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/text/optionname"
	"github.com/piecewise-mft/piecewise/message"
	"github.com/piecewise-mft/piecewise/queue"
)

// Relay moves pieces, as they are, from one queue to another.
type Relay struct {
	*report.Reporter
	from, to carrier.Queue
	once     bool
	// isReplay says that the pieces come from a receiver's rejected folder. Their receipts need
	// no relay, since their senders listen beside the queue that the pieces go to.
	isReplay bool
	state    *state

	consumer  queue.Consumer
	publisher queue.Publisher
	unacked   int64
	moved     int64
	// awaitingReceipts has the transfers of the unacknowledged pieces that ask for a receipt.
	awaitingReceipts map[transfer]bool

	mu    sync.Mutex
	stuck []stuckPiece
}

// stuckPiece cannot be passed on.
type stuckPiece struct {
	origin string
	reason error
}

// New checks the options, and connects nowhere.
func New(options Options, output report.Output) (r *Relay, err error) {
	if err := options.Validate(); err != nil {
		return nil, err
	}
	r = &Relay{once: options.Once, awaitingReceipts: map[transfer]bool{}}
	if r.Reporter, err = report.New(output, ""); err != nil {
		return nil, err
	}
	queueOptions := queue.Options{Logger: r.Log, Patient: !options.Once, State: options.State}
	if r.from, err = carrier.Open(options.From, queueOptions); err != nil {
		return nil, option.Blame("from", "", err)
	}
	if r.to, err = carrier.Open(options.To, queueOptions); err != nil {
		return nil, option.Blame("to", "", err)
	}
	if r.from.Is(r.to) {
		return nil, option.Errorf("to", "", "%s and %s are the same queue, %s", optionname.Of("from"), optionname.Of("to"), r.from)
	}
	r.isReplay = filepath.Base(filepath.Dir(r.from.Folder)) == targetname.StateFolder
	r.state = newState(options.State, checksum.Key(r.from.Identity, r.to.Identity), r.Log)
	return r, nil
}

// Run removes a piece from the first queue only once the second has confirmed it.
func (r *Relay) Run(ctx context.Context) (err error) {
	if _, err := os.Stat(r.from.Folder); r.from.Folder != "" && errors.Is(err, fs.ErrNotExist) {
		r.Log.Warn(fmt.Sprintf("the queue folder %s does not exist yet, so nothing is there to relay. If you expected pieces, check its path", r.from))
	}
	if r.publisher, err = r.to.Publisher(ctx); err != nil {
		return err
	}
	defer r.publisher.Close()
	if r.consumer, err = r.from.Consumer(ctx); err != nil {
		return err
	}
	defer r.consumer.Close()
	defer r.state.close()
	if !r.isReplay {
		if err := r.state.resume(ctx); err != nil {
			return err
		}
	}
	if !r.once {
		stop := r.startReturningReceipts(ctx)
		defer stop()
	}
	defer r.reportMoved()
	if err := r.movePieces(ctx); err != nil {
		return err
	}
	if err := r.returnAllReceipts(ctx); err != nil {
		return err
	}
	return r.Verdict()
}

// movePieces returns nil only in a one-shot run, once the first queue is empty.
func (r *Relay) movePieces(ctx context.Context) error {
	for {
		wait := time.Minute
		if r.unacked > 0 || r.once {
			wait = 10 * time.Millisecond
		}
		delivery, err := r.consumer.Next(ctx, wait)
		isDrained := false
		switch {
		case err == nil:
			err = r.pass(ctx, delivery)
		case !errors.Is(err, queue.ErrIdle):
			return err
		case r.unacked > 0:
			err = r.commit(ctx)
		default:
			isDrained, err = r.consumer.Drained(ctx)
		}
		if err != nil || (isDrained && r.once) {
			return err
		}
	}
}

// pass publishes one delivery.
func (r *Relay) pass(ctx context.Context, delivery queue.Delivery) error {
	r.unacked++
	var once sync.Once
	done := func(err error) {
		if err != nil {
			once.Do(func() { r.noteStuck(stuckPiece{delivery.Origin, err}) })
		}
	}
	for _, item := range r.itemsOf(delivery) {
		if item.Err != nil {
			done(item.Err)
			continue
		}
		if err := r.publisher.Publish(ctx, item.Piece, done); err != nil {
			return err
		}
		r.AddBytes(int64(len(item.Piece.Body)))
		r.awaitReceipts(item.Piece)
	}
	if delivery.AckNow {
		return r.commit(ctx)
	}
	return nil
}

func (r *Relay) noteStuck(piece stuckPiece) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stuck = append(r.stuck, piece)
}

// itemsOf returns what to pass on. A bundle goes whole, unless its pieces belong to several
// shards or its file is damaged.
func (r *Relay) itemsOf(delivery queue.Delivery) []bundle.Item {
	if delivery.Piece == nil {
		if items := bundle.Salvage(delivery.Raw); items != nil {
			return items
		}
		return []bundle.Item{{Err: delivery.Err}}
	}
	if !r.to.IsSharded {
		return []bundle.Item{{Piece: delivery.Piece}}
	}
	mark, piece, isMarked := parity.Unmark(delivery.Piece)
	if isMarked && mark.IsParity() {
		return []bundle.Item{{Err: errParityToShards}}
	}
	return bundle.Open(piece)
}

var errParityToShards = errors.New("parity needs a receiver that gets every piece: relay to a queue without shards, or send without parity")

// awaitReceipts notes the transfers in a piece that ask for a receipt.
func (r *Relay) awaitReceipts(passed *message.Piece) {
	if r.isReplay {
		return
	}
	for _, item := range bundle.Open(passed) {
		if p := item.Piece; p != nil && message.IsReplyToken(p.ReplyTo) {
			r.awaitingReceipts[transfer{token: p.ReplyTo, id: p.TransferID}] = true
		}
	}
}

// commit acknowledges the pieces so far, once they are confirmed and their receipts can find the way back.
func (r *Relay) commit(ctx context.Context) error {
	if len(r.awaitingReceipts) > 0 {
		if err := r.state.add(ctx, r.awaitingReceipts); err != nil {
			return err
		}
		clear(r.awaitingReceipts)
	}
	if err := r.publisher.Flush(ctx); err != nil {
		return err
	}
	for _, piece := range r.stuck {
		if err := r.leave(piece); err != nil {
			return err
		}
	}
	r.moved += r.unacked - int64(len(r.stuck))
	r.unacked = 0
	r.stuck = nil
	return r.consumer.Ack(ctx)
}

// leave keeps a piece in the first queue. It fails on a broker, which cannot keep one back and give the next.
func (r *Relay) leave(piece stuckPiece) error {
	leaver, canLeave := r.consumer.(queue.Leaver)
	if !canLeave {
		return fmt.Errorf("%s cannot be relayed, and stays in %s with the pieces after it: %w", piece.origin, r.from, piece.reason)
	}
	leaver.Leave(piece.origin)
	event := report.Event{Kind: report.PieceRefused, Queue: r.from.String(), Reason: piece.reason.Error(), ReasonCode: fault.BadPiece}
	r.Fail(event, "%s cannot be relayed, and stays in %s: %v", piece.origin, r.from, piece.reason)
	return nil
}

func (r *Relay) reportMoved() {
	event := report.Event{Kind: report.PiecesRelayed, Queue: r.to.String()}
	event.Details = map[string]report.Detail{"pieces": report.Detail(strconv.FormatInt(r.moved, 10))}
	r.Done(event, "relayed %s from %s to %s", report.Count(r.moved, "piece"), r.from, r.to)
}

// Moved counts the pieces that were passed on. Call it after Run.
func (r *Relay) Moved() int64 { return r.moved }
