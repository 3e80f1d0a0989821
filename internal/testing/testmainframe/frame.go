package testmainframe

import (
	"encoding/binary"
	"strings"
)

// File says how to frame records.
type File struct {
	// Kind is a value of the setting record-descriptor. Empty means zos.
	Kind string
	// BlockSize, unless 0, puts records into blocks of up to this size. A larger record gets a block of its own.
	BlockSize int
	// SegmentSize, unless 0, spans each record that is longer. It is for the kind zos.
	SegmentSize int
}

// Frame returns the records as a file.
func (f File) Frame(records ...[]byte) (file []byte) {
	var block []byte
	for _, record := range records {
		for _, segment := range f.segments(record) {
			if len(block) > 0 && 4+len(block)+len(segment) > f.BlockSize {
				file = f.appendBlock(file, block)
				block = nil
			}
			block = append(block, segment...)
		}
	}
	return f.appendBlock(file, block)
}

func (f File) segments(record []byte) (segments [][]byte) {
	const continues, isContinued = 1, 2
	var flags byte
	for f.SegmentSize > 0 && len(record) > f.SegmentSize {
		segments = append(segments, append(f.word(f.SegmentSize, flags|continues), record[:f.SegmentSize]...))
		record = record[f.SegmentSize:]
		flags = isContinued
	}
	return append(segments, append(f.word(len(record), flags), record...))
}

func (f File) appendBlock(file, block []byte) []byte {
	switch {
	case f.BlockSize == 0 || len(block) == 0:
	case len(block)+4 > 32760:
		file = binary.BigEndian.AppendUint32(file, 1<<31|uint32(len(block)+4))
	default:
		file = append(file, f.word(len(block), 0)...)
	}
	return append(file, block...)
}

func (f File) word(length int, flags byte) []byte {
	if !strings.HasSuffix(f.Kind, "non-counting") {
		length += 4
	}
	if strings.HasPrefix(f.Kind, "little-endian") {
		return []byte{byte(length), byte(length >> 8), 0, 0}
	}
	return []byte{byte(length >> 8), byte(length), flags, 0}
}
