package delta

import (
	"bufio"
	"encoding/binary"
	"io"

	chunkers "github.com/PlakarKorp/go-cdc-chunkers"
	"github.com/PlakarKorp/go-cdc-chunkers/chunkers/jc"
	"github.com/zeebo/xxh3"
)

// A file is cut into blocks where its content says so, so that an insert moves no cut but the nearest.
// The cuts and the hash are part of a signature's format.
const (
	signatureHeader = "piecewise-signature-v1\n"
	entrySize       = 16
	largestBlock    = 64 << 10
)

var blockSizes = chunkers.ChunkerOpts{MinSize: 2 << 10, NormalSize: 8 << 10, MaxSize: largestBlock}

// block is a stretch of a file. Its hash need not be strong: a false match fails the whole file's checksum.
type block struct {
	start, end int64
	hash       uint64
}

// Signer writes the signature of what is written to it.
type Signer struct {
	signature *bufio.Writer
	cutter    jc.JC
	// pending is too short to say where its next block ends.
	pending []byte
	size    int64
	// onBlock, if set, sees each block, and the file from its start for largestBlock bytes or to the end.
	onBlock func(b block, ahead []byte)
}

// NewSigner needs a Close.
func NewSigner(signature io.Writer) *Signer {
	s := &Signer{signature: bufio.NewWriterSize(signature, 64<<10)}
	_ = s.cutter.Setup(&blockSizes)                 // only a key can make it fail
	_, _ = s.signature.WriteString(signatureHeader) // Close reports all failed writes
	return s
}

// Write never fails. It copies only the bytes around the ends of data.
func (s *Signer) Write(data []byte) (int, error) {
	rest := data
	if held := len(s.pending); held > 0 {
		s.pending = append(s.pending, data[:min(len(data), largestBlock)]...)
		left := s.cutWhile(s.pending, largestBlock)
		if len(data) <= largestBlock {
			s.pending = append(s.pending[:0], left...)
			return len(data), nil
		}
		rest = data[largestBlock-len(left):]
	}
	s.pending = append(s.pending[:0], s.cutWhile(rest, largestBlock)...)
	return len(data), nil
}

// cutWhile cuts blocks off data while it has at least some bytes, and returns the rest.
func (s *Signer) cutWhile(data []byte, atLeast int) []byte {
	for len(data) >= atLeast {
		ahead := data[:min(len(data), largestBlock)]
		length := s.cutter.Algorithm(&blockSizes, ahead, len(ahead))
		b := block{start: s.size, end: s.size + int64(length), hash: xxh3.Hash(ahead[:length])}
		entry := binary.BigEndian.AppendUint64(s.signature.AvailableBuffer(), uint64(b.end))
		_, _ = s.signature.Write(binary.BigEndian.AppendUint64(entry, b.hash))
		if s.onBlock != nil {
			s.onBlock(b, ahead)
		}
		s.size = b.end
		data = data[length:]
	}
	return data
}

// Close writes the rest of the signature.
func (s *Signer) Close() error {
	s.pending = s.cutWhile(s.pending, 1)
	return s.signature.Flush()
}
