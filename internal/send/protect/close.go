package protect

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/piecewise-mft/piecewise/internal/piece/pack"
	"github.com/piecewise-mft/piecewise/internal/piece/parity"
	"github.com/piecewise-mft/piecewise/message"
)

// A watcher that has nothing to send closes a group once no piece has come for quietFor, or
// the first has waited for longestIdleWait. One that is busy closes it after longestWait.
const (
	quietFor        = time.Second
	longestIdleWait = 10 * time.Second
	longestWait     = 10 * time.Minute
)

// times are those of the open group. They are safe for concurrent use.
type times struct {
	mu          sync.Mutex
	began, last time.Time // zero between groups
}

func (t *times) set(change func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change()
}

func (t *times) begin() { t.set(func() { t.began = time.Now() }) }
func (t *times) add()   { t.set(func() { t.last = time.Now() }) }
func (t *times) end()   { t.set(func() { t.began = time.Time{} }) }

func (t *times) isDue(isIdle bool) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	age := time.Since(t.began)
	hasRested := time.Since(t.last) >= quietFor || age >= longestIdleWait
	return !t.began.IsZero() && (age >= longestWait || (isIdle && hasRested))
}

// IsDue reports whether a sender that keeps running should call Flush now.
func (p *Publisher) IsDue(isIdle bool) bool {
	isDue := p.times.isDue(isIdle)
	p.isCutByTime.Store(isDue && !isIdle)
	return isDue
}

// closeGroup publishes the open group's parity. A group is cut if more pieces follow it at once.
func (p *Publisher) closeGroup(ctx context.Context, isCut bool) error {
	g := p.group
	if err := p.Publisher.Flush(ctx); err != nil {
		return err
	}
	if len(g.members) == 0 {
		return p.drop()
	}
	if !g.IsClosed {
		g.IsClosed = true
		g.HasMargin = g.HasMargin || isCut
		if err := p.confirms.close(g); err != nil {
			return spoolError(err)
		}
	}
	if err := p.publishParity(ctx); err != nil {
		return err
	}
	p.followsCut = isCut
	return p.drop()
}

func (p *Publisher) publishParity(ctx context.Context) error {
	g := p.group
	list := g.list.Bytes()
	shape := g.shape(len(list))
	endExcuse := p.options.Excuse()
	bodies, err := g.spool.Encode(ctx, shape, g.members, list)
	endExcuse()
	if err != nil {
		return spoolError(err)
	}
	var refusal atomic.Pointer[error]
	done := func(err error) {
		if err != nil {
			refusal.CompareAndSwap(nil, &err)
		}
	}
	var body []byte
	for i, extents := range bodies {
		if body, err = g.spool.Read(body[:0], extents...); err != nil {
			return spoolError(err)
		}
		piece := parity.NewPiece(g.Group, shape, i+1, g.limit.Permissions(), body)
		if err := p.pack(piece); err != nil {
			done(err)
		} else if err := p.publishPaced(ctx, parity.Mark{Group: g.Group}.On(piece), done); err != nil {
			return err
		}
	}
	if err := p.Publisher.Flush(ctx); err != nil {
		return err
	}
	if refused := refusal.Load(); refused != nil {
		p.options.OnRefused(*refused)
	}
	return nil
}

func (p *Publisher) pack(piece *message.Piece) error {
	if len(piece.Body) > message.MaxBodySize {
		return fmt.Errorf("it would exceed %d MiB", message.MaxBodySize>>20)
	}
	return p.packer.Pack(piece, pack.Options{KeyID: p.options.Keys.First()})
}

func (p *Publisher) publishPaced(ctx context.Context, piece *message.Piece, done func(error)) error {
	endExcuse := p.options.Excuse()
	err := p.pacer.Wait(ctx, len(piece.Body))
	endExcuse()
	if err != nil {
		return err
	}
	return p.Publisher.Publish(ctx, piece, done)
}
