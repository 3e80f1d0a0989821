package sftp

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
)

// Every server takes requests of usualPacket bytes. One that states its limits mostly takes eight
// times as much, which halves the work. The SFTP library cannot ask, so a session greets the
// server and asks before it starts the library.
const (
	usualPacket = 32 << 10
	// largestPacket leaves room for a header within the 256 KiB that the library reads at most.
	largestPacket = 255 << 10

	limitsExtension = "limits@openssh.com"
	initRequest     = 1
	extendedRequest = 200
	extendedReply   = 201
	protocolVersion = 3
)

// greeting is what a server says of itself.
type greeting struct {
	version    []byte // its first packet
	packetSize int
}

func greet(requests io.Writer, replies io.Reader) (greeting, error) {
	version, err := exchange(requests, replies, binary.BigEndian.AppendUint32([]byte{initRequest}, protocolVersion))
	if err != nil || !bytes.Contains(version, withLength([]byte(limitsExtension))) {
		return greeting{version, usualPacket}, err
	}
	const id = 0
	request := binary.BigEndian.AppendUint32([]byte{extendedRequest}, id)
	limits, err := exchange(requests, replies, append(request, withLength([]byte(limitsExtension))...))
	return greeting{version, packetSizeOf(limits)}, err
}

// packetSizeOf reads the reply about limits, in which 0 stands for none.
func packetSizeOf(packet []byte) int {
	var reply struct {
		Length              uint32
		Type                uint8
		ID                  uint32
		Packet, Read, Write uint64
	}
	if _, err := binary.Decode(packet, binary.BigEndian, &reply); err != nil || reply.Type != extendedReply {
		return usualPacket
	}
	const header = 1 << 10
	size := uint64(largestPacket)
	for _, limit := range []uint64{reply.Read, reply.Write, max(reply.Packet, header) - header} {
		if limit > 0 {
			size = min(size, limit)
		}
	}
	return int(size)
}

func withLength(data []byte) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(data))), data...)
}

// exchange sends a request, and returns the reply with its length before it.
func exchange(requests io.Writer, replies io.Reader, request []byte) ([]byte, error) {
	if _, err := requests.Write(withLength(request)); err != nil {
		return nil, err
	}
	var length uint32
	if err := binary.Read(replies, binary.BigEndian, &length); err != nil {
		return nil, err
	}
	if length > largestPacket {
		return nil, fmt.Errorf("its answer starts with %q", binary.BigEndian.AppendUint32(nil, length))
	}
	reply := make([]byte, length)
	_, err := io.ReadFull(replies, reply)
	return withLength(reply), err
}

// greetedWriter drops the library's own greeting, which is its first write.
type greetedWriter struct {
	io.WriteCloser
	hasDropped bool
}

func (w *greetedWriter) Write(request []byte) (int, error) {
	if !w.hasDropped {
		w.hasDropped = true
		return len(request), nil
	}
	return w.WriteCloser.Write(request)
}
