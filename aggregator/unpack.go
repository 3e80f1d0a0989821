package aggregator

import (
	"encoding/hex"
	"errors"
	"fmt"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/piece/checksum"
	"github.com/piecewise-mft/piecewise/internal/piece/notice"
	"github.com/piecewise-mft/piecewise/internal/piece/pack"
	"github.com/piecewise-mft/piecewise/internal/piece/targetname"
	"github.com/piecewise-mft/piecewise/message"
)

const maxIDLength = 1024

// unpacked is the result of unpack for a piece.
type unpacked struct {
	piece  *message.Piece
	in     *pack.Unpacked
	reason error
}

// Opened returns a piece that Fits has just taken, without its seal if that could be opened.
// The result is valid until Add.
func (a *Aggregator) Opened(p *message.Piece) *message.Piece {
	if a.latest.piece != p {
		return p
	}
	return &a.latest.in.Piece
}

// unpackOnce spares Add the work that Fits has done for the same piece.
func (a *Aggregator) unpackOnce(p *message.Piece) (*pack.Unpacked, error) {
	if a.latest.piece != p {
		in, reason := a.unpack(p)
		a.latest = unpacked{piece: p, in: in, reason: reason}
	}
	return a.latest.in, a.latest.reason
}

// unpack opens a piece, and checks all that can be checked without the ledger. Its result
// is never nil: after an error it holds what is known.
func (a *Aggregator) unpack(sealed *message.Piece) (*pack.Unpacked, error) {
	in, err := a.unpacker.Unpack(sealed)
	if err != nil {
		return in, err
	}
	p := &in.Piece
	if err := a.keys.CheckClaims(in.Origin, p); err != nil {
		return in, err
	}
	if p.TargetHostSystem != "" && !strings.EqualFold(p.TargetHostSystem, a.options.Host) {
		return in, fault.Errorf(fault.WrongHost, "it is for the host %.260q, and this is %q: send it to that host's queue, or give this receiver that name",
			p.TargetHostSystem, a.options.Host)
	}
	if len(p.TransferID) > maxIDLength {
		return in, fmt.Errorf("TransferId is longer than %d bytes", maxIDLength)
	}
	if _, err := targetname.Clean(p.TargetName); err != nil && !notice.Is(p) {
		return in, fault.Mark(fault.BadName, err)
	}
	if p.IsFolder() && (in.Size > 0 || p.TotalPieceCount != 1) {
		return in, errors.New("TargetName ends in a slash, which marks an empty folder, but the transfer has content")
	}
	return in, normalizeChecksum(p)
}

// normalizeChecksum gives a piece's checksum and its algorithm their usual spellings.
func normalizeChecksum(p *message.Piece) error {
	if p.ChecksumAlgorithm != "" {
		algorithm, err := checksum.Parse(p.ChecksumAlgorithm)
		if err != nil {
			return err
		}
		p.ChecksumAlgorithm = string(algorithm)
	}
	if _, err := hex.DecodeString(p.Checksum); err != nil || len(p.Checksum) > 128 {
		return fmt.Errorf("Checksum must be a digest in hex, not %.140q", p.Checksum)
	}
	p.Checksum = strings.ToLower(p.Checksum)
	return nil
}
