package delta

import (
	"encoding/binary"
	"errors"
	"io"
	"math"
)

// instruction adds some bytes to the file: those of the base from an offset, or else new ones.
type instruction struct {
	isCopy         bool
	length, offset int64
}

var errBadInstruction = errors.New("an instruction is cut off or out of range")

func (in instruction) appendTo(encoded []byte) []byte {
	if !in.isCopy {
		return binary.AppendUvarint(encoded, uint64(in.length)<<1)
	}
	encoded = binary.AppendUvarint(encoded, uint64(in.length)<<1|1)
	return binary.AppendUvarint(encoded, uint64(in.offset))
}

// readInstruction returns io.EOF only after a whole instruction.
func readInstruction(from io.ByteReader) (instruction, error) {
	first, err := binary.ReadUvarint(from)
	if errors.Is(err, io.EOF) {
		return instruction{}, io.EOF
	}
	in := instruction{isCopy: first&1 == 1, length: int64(first >> 1)}
	var offset uint64
	if err == nil && in.isCopy {
		offset, err = binary.ReadUvarint(from)
	}
	if err != nil || in.length == 0 || offset > math.MaxInt64 {
		return in, errBadInstruction
	}
	in.offset = int64(offset)
	return in, nil
}
