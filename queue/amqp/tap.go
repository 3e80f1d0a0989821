package amqp

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"io"

	"github.com/piecewise-mft/piecewise/message"
)

// From the AMQP 0-9-1 specification.
const (
	frameMethod = 1
	frameHeader = 2
	frameBody   = 3

	framePrefixSize = 7 // type, channel, size
	frameEnd        = 0xCE
	basicDeliver    = "\x00\x3c\x00\x3c"
)

var errBadFrame = errors.New("the other end does not speak AMQP 0-9-1")

// tap takes deliveries out of the stream of frames and leaves the rest to
// amqp091. That library allocates six times the size of each body, buffers
// without bound, and drops the connection over a header that it cannot read,
// which would let one bad message stop the queue for good.
type tap struct {
	source *bufio.Reader
	inbox  *inbox
	alive  context.Context

	passing int // bytes of the current frame that amqp091 has yet to read

	arriving *arrival
	channel  uint16
	filled   int
}

func (t *tap) Read(data []byte) (int, error) {
	for t.passing == 0 {
		if err := t.nextFrame(); err != nil {
			return 0, err
		}
	}
	n, err := t.source.Read(data[:min(len(data), t.passing)])
	t.passing -= n
	return n, err
}

func (t *tap) nextFrame() error {
	prefix, err := t.source.Peek(framePrefixSize)
	if err != nil {
		return err
	}
	kind := prefix[0]
	channel := binary.BigEndian.Uint16(prefix[1:])
	size := int(binary.BigEndian.Uint32(prefix[3:]))
	// The broker may add its own headers to a frame that was full already.
	if size < 0 || size > 2*frameSize {
		return errBadFrame
	}
	ours := t.arriving != nil && channel == t.channel
	switch {
	case kind == frameMethod && t.startsDelivery(size):
		t.channel = channel
		return t.readDeliver(size)
	case kind == frameHeader && ours:
		return t.readHeader(size)
	case kind == frameBody && ours:
		return t.readBody(size)
	}
	t.passing = framePrefixSize + size + 1
	return nil
}

func (t *tap) startsDelivery(size int) bool {
	if size < len(basicDeliver) {
		return false
	}
	start, err := t.source.Peek(framePrefixSize + len(basicDeliver))
	return err == nil && string(start[framePrefixSize:]) == basicDeliver
}

// readPayload reads the frame whose payload is as long as payload.
func (t *tap) readPayload(payload []byte) error {
	if _, err := t.source.Discard(framePrefixSize); err != nil {
		return err
	}
	if _, err := io.ReadFull(t.source, payload); err != nil {
		return err
	}
	end, err := t.source.ReadByte()
	if err == nil && end != frameEnd {
		return errBadFrame
	}
	return err
}

func (t *tap) readDeliver(size int) error {
	// A second start would lose the first, which a later acknowledgement covers.
	if t.arriving != nil {
		return errBadFrame
	}
	fields := fieldReader{rest: make([]byte, size)}
	if err := t.readPayload(fields.rest); err != nil {
		return err
	}
	fields.take(len(basicDeliver))
	fields.short() // consumer tag
	t.arriving = &arrival{tag: fields.uint(8)}
	t.filled = 0
	return fields.err
}

func (t *tap) readHeader(size int) error {
	fields := fieldReader{rest: make([]byte, size)}
	if err := t.readPayload(fields.rest); err != nil {
		return err
	}
	fields.take(4) // class and weight
	bodySize := fields.uint(8)
	if fields.err != nil || bodySize > message.MaxBodySize || t.arriving.body != nil {
		return errBadFrame
	}
	t.arriving.properties = fields.rest
	t.arriving.body = bodies.Get(int(bodySize))
	if err := t.inbox.reserve(t.alive, t.arriving); err != nil {
		return err
	}
	t.deliverIfWhole()
	return nil
}

func (t *tap) readBody(size int) error {
	body := t.arriving.body
	if body == nil || size > len(body)-t.filled {
		return errBadFrame
	}
	if err := t.readPayload(body[t.filled:][:size]); err != nil {
		return err
	}
	t.filled += size
	t.deliverIfWhole()
	return nil
}

func (t *tap) deliverIfWhole() {
	if t.filled == len(t.arriving.body) {
		t.inbox.arrivals <- t.arriving
		t.arriving = nil
	}
}
