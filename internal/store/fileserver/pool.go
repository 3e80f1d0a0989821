package fileserver

import (
	"context"
	"sync"
)

const mostIdleSessions = 4

type dialFunc func(context.Context) (session, error)

// pool lends each caller a session of its own, so that a caller who gives up
// can cut the connection, and a long transfer holds up no other.
type pool struct {
	dial dialFunc

	mu     sync.Mutex
	idle   []session
	closed bool
}

func (p *pool) use(ctx context.Context, work func(session) error) error {
	c, release, err := p.take(ctx)
	if err != nil {
		return err
	}
	return release(work(c))
}

// take returns a live session that is cut if ctx ends. Call release with the
// result of the work; it returns that result, or the end of ctx that caused it.
func (p *pool) take(ctx context.Context) (c session, release func(error) error, err error) {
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
		if !reused || c.ping() == nil {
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

func (p *pool) lend(ctx context.Context, c session) func(error) error {
	stop := context.AfterFunc(ctx, c.close)
	return func(err error) error {
		if stop() {
			p.putBack(c)
		} else if err != nil {
			return ctx.Err()
		}
		return err
	}
}

func (p *pool) takeIdle() (c session, err error) {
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

func (p *pool) putBack(c session) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || len(p.idle) == mostIdleSessions {
		c.close()
		return
	}
	p.idle = append(p.idle, c)
}

func (p *pool) closeIdle() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range p.idle {
		c.close()
	}
	p.idle = nil
}

func (p *pool) close() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.closeIdle()
}
