package amqp

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"testing"
	"testing/iotest"

	"github.com/piecewise-mft/piecewise/message"
)

func frame(kind, channel byte, payload string) []byte {
	prefix := binary.BigEndian.AppendUint32([]byte{kind, 0, channel}, uint32(len(payload)))
	return append(append(prefix, payload...), frameEnd)
}

var (
	deliverFrame   = frame(frameMethod, 1, basicDeliver+"\x01c\x00\x00\x00\x00\x00\x00\x00\x07\x00\x00\x01q")
	headerFrame    = frame(frameHeader, 1, "\x00\x3c\x00\x00\x00\x00\x00\x00\x00\x00\x00\x04\x00\x00") // a body of 4 bytes
	heartbeatFrame = frame(8, 0, "")
)

func readFrames(t *testing.T, frames ...[]byte) (passed []byte, in *inbox, err error) {
	in = newInbox()
	source := bufio.NewReader(iotest.OneByteReader(bytes.NewReader(slices.Concat(frames...))))
	passed, err = io.ReadAll(&deliveryReader{source: source, inbox: in, alive: t.Context()})
	return passed, in, err
}

func TestDeliveryIsTakenFromBetweenOtherFrames(t *testing.T) {
	otherChannel := frame(frameBody, 2, "zz")
	passed, in, err := readFrames(t, heartbeatFrame, deliverFrame, heartbeatFrame, headerFrame,
		frame(frameBody, 1, "ab"), otherChannel, frame(frameBody, 1, "cd"), heartbeatFrame)
	if want := slices.Concat(heartbeatFrame, heartbeatFrame, otherChannel, heartbeatFrame); err != nil || !bytes.Equal(passed, want) {
		t.Fatalf("passed %q with %v, want %q", passed, err, want)
	}
	if a := <-in.arrivals; a.tag != 7 || string(a.body) != "abcd" {
		t.Fatalf("got tag %d and body %q", a.tag, a.body)
	}
}

func TestNothingIsDeliveredFromABrokenStream(t *testing.T) {
	for name, frames := range map[string][][]byte{
		"body too long":      {deliverFrame, headerFrame, frame(frameBody, 1, "abcde")},
		"body before header": {deliverFrame, frame(frameBody, 1, "abcd")},
		"two starts":         {deliverFrame, deliverFrame},
		"two headers":        {deliverFrame, headerFrame, headerFrame},
		"no frame end":       {deliverFrame, headerFrame, frame(frameBody, 1, "abcd")[:11], {0}},
		"false body size":    {deliverFrame, frame(frameHeader, 1, "\x00\x3c\x00\x00\xff\x00\x00\x00\x00\x00\x00\x00\x00\x00")},
		"another protocol":   {[]byte("HTTP/1.1 400 Bad Request\r\n")},
	} {
		if _, in, err := readFrames(t, frames...); !errors.Is(err, errBadFrame) || len(in.arrivals) > 0 {
			t.Errorf("%s: got %d deliveries and %v", name, len(in.arrivals), err)
		}
	}
}

// FuzzHeaders checks that whatever is read can be set aside, read again and published.
func FuzzHeaders(f *testing.F) {
	f.Add([]byte("\x01aS\x00\x00\x00\x01b\x01nl\x00\x00\x00\x00\x00\x00\x00\x01"))
	f.Add([]byte("\x02CCA\x00\x00\x00\x07F\x00\x00\x00\x00t\x01\x01dD\x02\x00\x00\x00\x09\x01tT\xff\x00\x00\x00\x00\x00\x00\x00"))
	f.Fuzz(func(t *testing.T, table []byte) {
		properties := append(binary.BigEndian.AppendUint32([]byte{hasHeaders >> 8, 0}, uint32(len(table))), table...)
		headers, err := decodeHeaders(properties)
		if err != nil || len(table) > message.MaxPropertiesSize/4 {
			return
		}
		piece := message.FromProperties(headers, nil)
		file, marshalErr := piece.MarshalBinary()
		fields, _, encodeErr := encodeHeaders(piece)
		if err := errors.Join(marshalErr, new(message.Piece).UnmarshalBinary(file), encodeErr, fields.Validate()); err != nil {
			t.Fatal(err)
		}
	})
}
