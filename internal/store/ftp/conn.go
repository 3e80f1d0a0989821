package ftp

import (
	"crypto/tls"
	"io"
	"net"
)

// readingFrom is a connection whose reads go through another reader.
type readingFrom struct {
	net.Conn
	reader io.Reader
}

func (c readingFrom) Read(buffer []byte) (int, error) { return c.reader.Read(buffer) }

// sessionConn is a connection that is also closed when its session ends.
type sessionConn struct {
	net.Conn
	stopWatching func() bool
}

func (c *sessionConn) Close() error {
	c.stopWatching()
	return c.Conn.Close()
}

// secureDataConn ends an upload in good order. Closing with the server's TLS
// tickets unread would reset the connection, and the end of the file with it.
type secureDataConn struct {
	*tls.Conn
	download bool
}

func (c *secureDataConn) Read(buffer []byte) (int, error) {
	c.download = true
	return c.Conn.Read(buffer)
}

func (c *secureDataConn) Close() error {
	if !c.download && c.CloseWrite() == nil {
		_, _ = io.Copy(io.Discard, c.Conn)
	}
	_ = c.Conn.Close() // the server's reply tells how the transfer went
	return nil
}
