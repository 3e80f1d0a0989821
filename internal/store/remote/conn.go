package remote

import (
	"context"
	"net"
	"net/http"
	"slices"
	"time"
)

const (
	// Three tries at a host that never answers still end within half a minute.
	dialTimeout = 8 * time.Second
	// A write is cut to this size, so that a slow link is not taken for a stalled one.
	longestWrite = 128 << 10
)

// Dial connects as net.Dialer does. A read or write fails once nothing has
// moved in either direction for the Timeout.
func (o Options) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	dialer := net.Dialer{Timeout: min(o.Timeout, dialTimeout)}
	conn, err := dialer.DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return &watchedConn{Conn: conn, timeout: o.Timeout}, nil
}

// TuneTransport fits an HTTP transport to carrying files.
func (o Options) TuneTransport(transport *http.Transport) {
	transport.Proxy = http.ProxyFromEnvironment
	transport.DialContext = o.Dial
	transport.MaxIdleConnsPerHost = 40
	transport.IdleConnTimeout = o.Timeout / 2
	// A stall is judged by the connection, so each transfer needs its own.
	transport.ForceAttemptHTTP2 = false
	// An object that is stored compressed travels as it is stored.
	transport.DisableCompression = true
}

type watchedConn struct {
	net.Conn
	timeout time.Duration
}

func (c *watchedConn) Read(buffer []byte) (int, error) {
	c.extend()
	return c.Conn.Read(buffer)
}

func (c *watchedConn) Write(data []byte) (written int, err error) {
	for part := range slices.Chunk(data, longestWrite) {
		c.extend()
		n, err := c.Conn.Write(part)
		written += n
		if err != nil {
			return written, err
		}
	}
	return written, nil
}

func (c *watchedConn) extend() {
	_ = c.SetDeadline(time.Now().Add(c.timeout)) // fails only once closed, as the read or write then does
}
