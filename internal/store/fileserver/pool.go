package fileserver

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/piecewise-mft/piecewise/internal/store/remote"
)

const (
	mostIdleSessions = 10
	// After a server has refused one more connection, none is asked for during this time.
	refusalLasts = time.Minute
	// longestWait is how long take then waits for a session, since its caller may be the one who holds it.
	longestWait = 3 * time.Second
	// A session that has worked this recently needs no ping.
	justNow = 2 * time.Millisecond
	// After keepFew, a pool that has had no work for this long keeps only one session.
	spareLasts = 2 * time.Second
)

// errDoubtful is the result of work that has succeeded, and yet does not show that its session
// is alive. A stream may have broken, or have outlasted the session's other connection.
var errDoubtful = errors.New("the session needs a ping")

type idleSession struct {
	Session
	worked time.Time // zero if its last work failed
}

// pool lends each caller a session of its own, so that a caller who gives up
// can close the connection, and a long transfer holds up no other.
type pool struct {
	dial Dial

	mu     sync.Mutex
	idle   []idleSession
	closed bool
	// lent counts the sessions that are in use, and refused is when the server last denied one more.
	lent    int
	refused time.Time
	// returned, unless nil, is closed when a session comes back.
	returned chan struct{}
	// trimmer is nil until keepFew.
	trimmer *time.Timer
}

// keepFew has the pool give up its spare sessions from now on: at once if the server is at its
// limit, and else when work ends. A queue on the same server may need the connections.
func (p *pool) keepFew() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.trimmer == nil {
		p.trimmer = time.AfterFunc(spareLasts, func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.closeSpare()
		})
	}
}

// closeSpare keeps the idle session that came back last. The caller holds the lock.
func (p *pool) closeSpare() {
	for len(p.idle) > 1 {
		p.idle[0].Close()
		p.idle = p.idle[1:]
	}
}

// isAtLimit reports whether the server has lately refused one more connection.
func (p *pool) isAtLimit() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.wasRefusedLately()
}

// wasRefusedLately is isAtLimit for a caller that holds the lock.
func (p *pool) wasRefusedLately() bool { return time.Since(p.refused) <= refusalLasts }

// share is use for a caller that holds no other session, and so can wait for one without end.
func (p *pool) share(ctx context.Context, work func(Session) error) error {
	c, release, err := p.takeOrWait(ctx, nil)
	if err != nil {
		return err
	}
	return release(work(c))
}

// take returns a live session that is closed if ctx ends. Call release with the
// result of the work; it returns that result, or the end of ctx that caused it.
func (p *pool) take(ctx context.Context) (c Session, release func(error) error, err error) {
	return p.takeOrWait(ctx, time.After(longestWait))
}

// takeOrWait waits for a session to come back if the server takes no more connections. After the timeout it tries a last time.
func (p *pool) takeOrWait(ctx context.Context, timeout <-chan time.Time) (c Session, release func(error) error, err error) {
	for {
		if returned := p.whenWorthTaking(); returned != nil {
			select {
			case <-returned:
				continue
			case <-timeout:
				return p.takeOrDial(ctx)
			case <-ctx.Done():
				return nil, nil, ctx.Err()
			}
		}
		c, release, err = p.takeOrDial(ctx)
		if !errors.Is(err, remote.ErrConnection) || !p.noteRefusal() {
			return c, release, err
		}
	}
}

// whenWorthTaking returns nil if there is a session to take, or hope of a new one. Otherwise it returns what to wait for.
func (p *pool) whenWorthTaking() <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) > 0 || p.lent == 0 || !p.wasRefusedLately() {
		return nil
	}
	if p.returned == nil {
		p.returned = make(chan struct{})
	}
	return p.returned
}

// noteRefusal reports whether there are sessions to make do with.
func (p *pool) noteRefusal() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.lent+len(p.idle) == 0 {
		p.refused = time.Time{} // it is an outage, and no limit
		return false
	}
	p.refused = time.Now()
	return true
}

func (p *pool) countLent(change int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lent += change
	if change < 0 && p.returned != nil {
		close(p.returned)
		p.returned = nil
	}
}

func (p *pool) use(ctx context.Context, work func(Session) error) error {
	c, release, err := p.take(ctx)
	if err != nil {
		return err
	}
	return release(work(c))
}

func (p *pool) takeOrDial(ctx context.Context) (c Session, release func(error) error, err error) {
	for ctx.Err() == nil {
		var idle idleSession
		idle, err = p.takeIdle()
		c = idle.Session
		reused := c != nil
		if !reused && err == nil {
			c, err = p.dial(ctx)
		}
		if err != nil {
			break
		}
		release = p.lend(ctx, c)
		if !reused || time.Since(idle.worked) < justNow || c.Ping() == nil {
			return c, release, nil
		}
		_ = release(remote.ErrConnection)
		p.closeIdle() // what broke one has most likely broken all, and each could take a timeout to say so
	}
	if ctx.Err() != nil {
		err = ctx.Err()
	}
	return nil, nil, err
}

func (p *pool) lend(ctx context.Context, c Session) func(error) error {
	stop := context.AfterFunc(ctx, c.Close)
	p.countLent(1)
	return func(err error) error {
		defer p.countLent(-1)
		if stop() {
			p.putBack(c, err == nil)
		} else if err != nil {
			return ctx.Err()
		}
		return err
	}
}

func (p *pool) takeIdle() (c idleSession, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return c, errClosed
	}
	if last := len(p.idle) - 1; last >= 0 {
		c = p.idle[last]
		p.idle = p.idle[:last]
	}
	return c, nil
}

func (p *pool) putBack(c Session, hasWorked bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || len(p.idle) == mostIdleSessions {
		c.Close()
		return
	}
	idle := idleSession{Session: c}
	if hasWorked {
		idle.worked = time.Now()
	}
	p.idle = append(p.idle, idle)
	switch {
	case p.trimmer == nil:
	case p.wasRefusedLately():
		p.closeSpare()
	default:
		p.trimmer.Reset(spareLasts)
	}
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
