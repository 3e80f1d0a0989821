package fileserver

import (
	"context"
	"sync"
)

const mostIdleSessions = 4

// pool lends each caller a session of its own, so that a caller who gives up
// can close the connection, and a long transfer holds up no other.
type pool struct {
	dial Dial

	mu     sync.Mutex
	idle   []Session
	closed bool
}

func (p *pool) use(ctx context.Context, work func(Session) error) error {
	c, release, err := p.take(ctx)
	if err != nil {
		return err
	}
	return release(work(c))
}

// take returns a live session that is closed if ctx ends. Call release with the
// result of the work; it returns that result, or the end of ctx that caused it.
func (p *pool) take(ctx context.Context) (c Session, release func(error) error, err error) {
	for ctx.Err() == nil {
		c, err = p.takeIdle()
		reused := c != nil
		if !reused && err == nil {
			c, err = p.dial(ctx)
		}
		if err != nil {
			break
		}
		release = p.lend(ctx, c)
		if !reused || c.Ping() == nil {
			return c, release, nil
		}
		_ = release(nil)
		p.closeIdle() // what broke one has most likely broken all, and each could take a timeout to say so
	}
	if ctx.Err() != nil {
		err = ctx.Err()
	}
	return nil, nil, err
}

func (p *pool) lend(ctx context.Context, c Session) func(error) error {
	stop := context.AfterFunc(ctx, c.Close)
	return func(err error) error {
		if stop() {
			p.putBack(c)
		} else if err != nil {
			return ctx.Err()
		}
		return err
	}
}

func (p *pool) takeIdle() (c Session, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, errClosed
	}
	if last := len(p.idle) - 1; last >= 0 {
		c = p.idle[last]
		p.idle = p.idle[:last]
	}
	return c, nil
}

func (p *pool) putBack(c Session) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || len(p.idle) == mostIdleSessions {
		c.Close()
		return
	}
	p.idle = append(p.idle, c)
}

func (p *pool) closeIdle() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range p.idle {
		c.Close()
	}
	p.idle = nil
}

func (p *pool) close() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.closeIdle()
}
