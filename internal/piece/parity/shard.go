package parity

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/cespare/xxhash/v2"

	"github.com/piecewise-mft/piecewise/internal/piece/checksum"
	"github.com/piecewise-mft/piecewise/message"
)

// SizeLength is the length of the size that starts a shard, and counts itself.
const SizeLength = 4

// ErrMismatch says that shards and parity do not belong together, or that one is not as it was stored.
var ErrMismatch = errors.New("the parity does not fit the pieces that came")

// Shard collects the open pieces of a member. It is its size, and their piece files.
type Shard struct {
	bytes   []byte
	check   *xxhash.Digest
	Entries []Entry
}

// Reset begins a shard, and keeps the memory of the last.
func (s *Shard) Reset() {
	s.bytes = append(s.bytes[:0], make([]byte, SizeLength)...)
	s.check = xxhash.New()
	s.Entries = s.Entries[:0]
}

// Add copies a piece that has no seal. Its PieceHash must be right, or absent.
func (s *Shard) Add(open message.Piece) error {
	if open.PieceHash == "" {
		open.PieceHash = message.HashBody(open.Body)
	}
	header, err := open.EncodeHeader()
	if err != nil {
		return err
	}
	s.bytes = append(s.bytes, header...)
	s.bytes = append(s.bytes, open.Body...)
	_, _ = s.check.Write(header) // it never fails
	s.Entries = append(s.Entries, Entry{
		TransferID: open.TransferID, PieceNumber: open.PieceNumber, TotalPieceCount: open.TotalPieceCount,
		TargetName: open.TargetName, SourceHost: open.SourceHost, FileInfo: open.FileInfo, ReplyTo: open.ReplyTo,
		Size: int64(len(header) + len(open.Body)), Hash: xxhash.Sum64(header),
	})
	return nil
}

// Bytes is valid until Reset.
func (s *Shard) Bytes() []byte { return WithSize(s.bytes) }

// WithSize fills in the first SizeLength bytes of a shard, and returns it.
func WithSize(shard []byte) []byte {
	binary.BigEndian.PutUint32(shard, uint32(len(shard)))
	return shard
}

// Check stands for the shard's content, since each piece's header has the hash of its body.
func (s *Shard) Check() string { return checksum.Hex(s.check) }

// SizeOf returns the size that the first SizeLength bytes of a shard give.
func SizeOf(front []byte) int64 { return int64(binary.BigEndian.Uint32(front)) }

// Pieces returns those in a shard, which share its memory. It checks each against its hashes.
func Pieces(shard []byte) (pieces []*message.Piece, err error) {
	if len(shard) <= SizeLength || SizeOf(shard) != int64(len(shard)) {
		return nil, ErrMismatch
	}
	for rest := shard[SizeLength:]; len(rest) > 0; {
		p, size, err := message.DecodeFront(rest)
		if err != nil {
			return nil, fmt.Errorf("%w: %w", ErrMismatch, err)
		}
		if size > len(rest) || p.PieceHash != message.HashBody(p.Body) {
			return nil, ErrMismatch
		}
		pieces = append(pieces, p)
		rest = rest[size:]
	}
	return pieces, nil
}
