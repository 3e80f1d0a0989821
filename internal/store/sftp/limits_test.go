package sftp

import (
	"encoding/binary"
	"testing"
)

func TestPacketsStayWithinAServersLimits(t *testing.T) {
	for limits, want := range map[[3]uint64]int{
		{256 << 10, 255 << 10, 255 << 10}: 255 << 10,
		{0, 0, 0}:                         largestPacket,
		{1 << 40, 1 << 40, 1 << 40}:       largestPacket,
		{34 << 10, 0, 0}:                  33 << 10,
		{0, 64 << 10, 16 << 10}:           16 << 10,
	} {
		reply, err := binary.Append([]byte{extendedReply, 0, 0, 0, 0}, binary.BigEndian, limits)
		if got := packetSizeOf(withLength(reply)); got != want || err != nil {
			t.Errorf("the limits %d give %d, want %d (%v)", limits, got, want, err)
		}
	}
	if got := packetSizeOf(withLength([]byte("a refusal, which is long enough for three limits"))); got != usualPacket {
		t.Errorf("a refusal gives %d", got)
	}
}
