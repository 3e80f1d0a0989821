package aggregator

import (
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/piecewise-mft/piecewise/internal/piece/checksum"
	"github.com/piecewise-mft/piecewise/internal/piece/compression"
	"github.com/piecewise-mft/piecewise/internal/piece/targetname"
	"github.com/piecewise-mft/piecewise/message"
)

const maxIDLength = 1024

// arrival is a piece that is sound in itself.
type arrival struct {
	message.Piece // unsealed
	keyID         string
	// size and hash are those of the piece's content: its share of the file.
	size int64
	hash string
	// content is nil for a body that is too large to be expanded in memory.
	content []byte
}

// unpack checks all that can be checked without the ledger. Its result is never
// nil: after an error it holds what is known.
func (a *Aggregator) unpack(p *message.Piece) (*arrival, error) {
	in := &arrival{Piece: *p}
	if err := p.Validate(); err != nil {
		return in, err
	}
	if p.Sealing != "" || len(a.keys) > 0 {
		key, err := a.sealer.Unseal(&in.Piece, a.keys)
		if err != nil {
			return in, err
		}
		in.keyID = key.ID()
	}
	if p.TargetHostSystem != "" && !strings.EqualFold(p.TargetHostSystem, a.options.Host) {
		return in, fmt.Errorf("it is for the host %.260q, and this is %q: send it to that host's queue, or set --host", p.TargetHostSystem, a.options.Host)
	}
	if len(p.TransferID) > maxIDLength {
		return in, fmt.Errorf("TransferId is longer than %d bytes", maxIDLength)
	}
	if _, err := targetname.Clean(p.TargetName); err != nil {
		return in, err
	}
	if err := in.settleChecksum(); err != nil {
		return in, err
	}
	if err := a.measure(in); err != nil {
		return in, err
	}
	if p.IsFolder() && (in.size > 0 || p.TotalPieceCount != 1) {
		return in, errors.New("TargetName ends in a slash, which marks an empty folder, but the transfer has content")
	}
	return in, nil
}

// settleChecksum spells the checksum and its algorithm the one way.
func (in *arrival) settleChecksum() error {
	if in.ChecksumAlgorithm != "" {
		algorithm, err := checksum.Parse(in.ChecksumAlgorithm)
		if err != nil {
			return err
		}
		in.ChecksumAlgorithm = string(algorithm)
	}
	if _, err := hex.DecodeString(in.Checksum); err != nil || len(in.Checksum) > 128 {
		return fmt.Errorf("Checksum must be a digest in hex, not %.140q", in.Checksum)
	}
	in.Checksum = strings.ToLower(in.Checksum)
	return nil
}

func (a *Aggregator) measure(in *arrival) error {
	plain := in.Body
	isHeld := true
	switch in.Compression {
	case "":
	case compression.Zstd:
		plain, isHeld = a.expander.Small(in.Body)
	default:
		return fmt.Errorf("the Compression %.40q is unknown: upgrade Piecewise, then replay the piece", in.Compression)
	}
	size := int64(len(plain))
	digest := xxhash.New()
	if !isHeld {
		var err error
		if size, err = a.expander.Stream(&skipper{digest, in.RepeatedHeaderSize}, in.Body); err != nil {
			return err
		}
	}
	in.size = size - in.RepeatedHeaderSize
	if in.size < 0 {
		return fmt.Errorf("RepeatedHeaderSize is %d, but the body has %d bytes", in.RepeatedHeaderSize, size)
	}
	if in.FileSize != nil && in.size > *in.FileSize {
		return fmt.Errorf("the piece holds %d bytes, but its FileSize is %d", in.size, *in.FileSize)
	}
	if !isHeld {
		in.hash = checksum.Hex(digest)
		return nil
	}
	in.content = plain[in.RepeatedHeaderSize:]
	in.hash = strings.ToLower(in.PieceHash)
	if in.hash == "" || in.Compression != "" || in.RepeatedHeaderSize > 0 {
		in.hash = message.HashBody(in.content)
	}
	return nil
}

func (a *Aggregator) writeContent(w io.Writer, in *arrival) (err error) {
	if int64(len(in.content)) == in.size {
		_, err = w.Write(in.content)
	} else {
		_, err = a.expander.Stream(&skipper{w, in.RepeatedHeaderSize}, in.Body)
	}
	return err
}

// skipper drops the first bytes that are written to it.
type skipper struct {
	io.Writer
	left int64
}

func (s *skipper) Write(data []byte) (int, error) {
	skipped := min(s.left, int64(len(data)))
	s.left -= skipped
	_, err := s.Writer.Write(data[skipped:])
	return len(data), err
}
