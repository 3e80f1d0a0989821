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

// deliveryReader takes deliveries out of the stream of frames, and leaves all other
// frames to amqp091. It reads each body straight into a reused buffer, and stops reading
// while the inbox is full.
//
// amqp091 allocates and copies a body several times. In BenchmarkCPU it takes eight times
// the processor time to consume pieces of 1 MiB, and half as much again for 4 KiB.
type deliveryReader struct {
	source *bufio.Reader
	inbox  *inbox
	alive  context.Context

	passing int // bytes of the current frame that amqp091 has yet to read

	arriving *arrival
	channel  uint16
	filled   int
}

func (r *deliveryReader) Read(data []byte) (int, error) {
	for r.passing == 0 {
		if err := r.nextFrame(); err != nil {
			return 0, err
		}
	}
	n, err := r.source.Read(data[:min(len(data), r.passing)])
	r.passing -= n
	return n, err
}

func (r *deliveryReader) nextFrame() error {
	prefix, err := r.source.Peek(framePrefixSize)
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
	isArriving := r.arriving != nil && channel == r.channel
	switch {
	case kind == frameMethod && r.startsDelivery(size):
		r.channel = channel
		return r.readDeliver(size)
	case kind == frameHeader && isArriving:
		return r.readHeader(size)
	case kind == frameBody && isArriving:
		return r.readBody(size)
	}
	r.passing = framePrefixSize + size + 1
	return nil
}

func (r *deliveryReader) startsDelivery(size int) bool {
	if size < len(basicDeliver) {
		return false
	}
	start, err := r.source.Peek(framePrefixSize + len(basicDeliver))
	return err == nil && string(start[framePrefixSize:]) == basicDeliver
}

// readPayload reads the frame whose payload is as long as payload.
func (r *deliveryReader) readPayload(payload []byte) error {
	if _, err := r.source.Discard(framePrefixSize); err != nil {
		return err
	}
	if _, err := io.ReadFull(r.source, payload); err != nil {
		return err
	}
	end, err := r.source.ReadByte()
	if err == nil && end != frameEnd {
		return errBadFrame
	}
	return err
}

func (r *deliveryReader) readDeliver(size int) error {
	// A second start would lose the first, which a later acknowledgement covers.
	if r.arriving != nil {
		return errBadFrame
	}
	fields := fieldReader{rest: make([]byte, size)}
	if err := r.readPayload(fields.rest); err != nil {
		return err
	}
	fields.take(len(basicDeliver))
	fields.short() // consumer tag
	r.arriving = &arrival{tag: fields.uint(8)}
	r.filled = 0
	return fields.err
}

func (r *deliveryReader) readHeader(size int) error {
	fields := fieldReader{rest: make([]byte, size)}
	if err := r.readPayload(fields.rest); err != nil {
		return err
	}
	fields.take(4) // class and weight
	bodySize := fields.uint(8)
	if fields.err != nil || bodySize > message.MaxBodySize || r.arriving.body != nil {
		return errBadFrame
	}
	r.arriving.properties = fields.rest
	r.arriving.body = bodies.Get(int(bodySize))
	if err := r.inbox.reserve(r.alive, r.arriving); err != nil {
		return err
	}
	r.deliverIfWhole()
	return nil
}

func (r *deliveryReader) readBody(size int) error {
	body := r.arriving.body
	if body == nil || size > len(body)-r.filled {
		return errBadFrame
	}
	if err := r.readPayload(body[r.filled:][:size]); err != nil {
		return err
	}
	r.filled += size
	r.deliverIfWhole()
	return nil
}

func (r *deliveryReader) deliverIfWhole() {
	if r.filled == len(r.arriving.body) {
		r.inbox.arrivals <- r.arriving
		r.arriving = nil
	}
}
