package hdfs

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"

	"github.com/piecewise-mft/piecewise/internal/store/remote"
)

// network makes a session's connections, so that all can be cut at once.
type network struct {
	options remote.Options
	ctx     context.Context
	close   context.CancelFunc

	mu sync.Mutex
	// failure is what the latest name node connection met. The client keeps only its text.
	failure error

	// dataNodeFailure is set when a connection to a data node breaks.
	dataNodeFailure atomic.Pointer[error]
}

func newNetwork(options remote.Options) *network {
	ctx, cancel := context.WithCancel(context.Background())
	return &network{options: options, ctx: ctx, close: cancel}
}

func (n *network) dialNameNode(_ context.Context, kind, server string) (net.Conn, error) {
	conn, err := n.dial(kind, server, n.noteFailure)
	n.noteFailure(err)
	return conn, err
}

func (n *network) noteFailure(err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.failure = err
}

func (n *network) lastFailure() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.failure
}

func (n *network) dialDataNode(_ context.Context, kind, server string) (net.Conn, error) {
	return n.dial(kind, server, func(err error) { n.dataNodeFailure.Store(&err) })
}

func (n *network) dial(kind, server string, onFailure func(error)) (net.Conn, error) {
	conn, err := n.options.Dial(n.ctx, kind, server)
	if err != nil {
		return nil, err
	}
	return &connection{Conn: conn, onFailure: onFailure, forget: context.AfterFunc(n.ctx, func() { _ = conn.Close() })}, nil
}

type connection struct {
	net.Conn
	onFailure func(error)
	forget    func() bool
}

func (c *connection) Read(buffer []byte) (int, error) {
	count, err := c.Conn.Read(buffer)
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF // the client would take io.EOF for the end of a block, and dial again for ever
	}
	if err != nil {
		c.onFailure(err)
	}
	return count, err
}

func (c *connection) Write(data []byte) (int, error) {
	count, err := c.Conn.Write(data)
	if err != nil {
		c.onFailure(err)
	}
	return count, err
}

func (c *connection) Close() error {
	c.forget()
	return c.Conn.Close()
}
