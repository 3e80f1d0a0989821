package amqp

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"github.com/piecewise-mft/piecewise/internal/retry"
)

// batchSize is how much is gathered for one system call, in either direction.
// Larger runs of a body go straight between the piece and the kernel.
const batchSize = 32 << 10

// socket is the connection as amqp091 reads and writes it. It keeps the deadlines to
// itself, since amqp091 would count time spent waiting for the receiver as the broker's
// silence: see TestReceiverThatPausesKeepsItsConnection.
type socket struct {
	source io.Reader
	conn   net.Conn
	alive  context.Context // its cause is the first failure
	fail   context.CancelCauseFunc

	writing   sync.Mutex
	isHolding bool
	held      []byte
}

func newSocket(conn net.Conn, silence time.Duration, inbox *inbox) *socket {
	s := &socket{conn: conn}
	s.alive, s.fail = context.WithCancelCause(context.Background())
	source := bufio.NewReaderSize(watchedReader{conn, silence}, batchSize)
	s.source = source
	if inbox != nil {
		s.source = &deliveryReader{source: source, inbox: inbox, alive: s.alive}
	}
	return s
}

func (s *socket) Read(data []byte) (int, error) {
	n, err := s.source.Read(data)
	if err != nil {
		s.abort(err)
	}
	return n, err
}

// abort drops the connection, which frees every read and write that hangs on it.
func (s *socket) abort(cause error) {
	s.fail(cause)
	conn := s.conn
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn() // closing TLS writes, and so could hang
	}
	_ = conn.Close() // it may be closed already
}

func (s *socket) Close() error {
	s.abort(errors.New("the connection ended"))
	return nil
}

// watchedReader fails on a connection on which not even heartbeats arrive.
type watchedReader struct {
	conn    net.Conn
	silence time.Duration
}

func (r watchedReader) Read(data []byte) (n int, err error) {
	err = r.conn.SetReadDeadline(time.Now().Add(r.silence))
	if err == nil {
		n, err = r.conn.Read(data)
	}
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		err = fmt.Errorf("the connection was silent for %v", r.silence)
	case errors.Is(err, io.EOF):
		err = errors.New("the other end hung up")
	}
	return n, err
}

// holdWrites gathers small writes until releaseWrites, so that several pieces share a
// system call. In BenchmarkCPU that saves about a fifth of the processor time to publish
// pieces of 4 KiB.
func (s *socket) holdWrites() {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.isHolding = true
}

func (s *socket) releaseWrites() error {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.isHolding = false
	return s.flush(nil)
}

func (s *socket) Write(data []byte) (int, error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.isHolding && len(s.held)+len(data) <= batchSize {
		s.held = append(s.held, data...)
	} else if err := s.flush(data); err != nil {
		return 0, err
	}
	return len(data), nil
}

func (s *socket) flush(more []byte) error {
	_, err := (&net.Buffers{s.held, more}).WriteTo(s.conn)
	s.held = s.held[:0]
	if err != nil {
		// What the broker said before it hung up tells more than the broken pipe.
		_ = retry.Sleep(s.alive, 100*time.Millisecond)
		s.abort(err)
	}
	return err
}
