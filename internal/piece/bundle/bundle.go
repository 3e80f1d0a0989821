// Package bundle is the piece whose body holds other pieces. docs/bundles.md has the format.
//
// A random marker stands between the pieces, and each piece has hashes of its own. So damage
// loses only the pieces that it touches.
package bundle

import (
	"crypto/rand"
	"encoding/binary"
	"encoding/hex"
	"slices"

	"github.com/piecewise-mft/piecewise/internal/piece/provenance"
	"github.com/piecewise-mft/piecewise/message"
)

const (
	// MaxPieces is the most that a bundle holds.
	MaxPieces = 1024
	// MaxSize is the most bytes in the body of a bundle that a Builder makes.
	MaxSize = 1 << 20

	markerSize = 16
	// The trailer is the marker, and the size of the bundle's piece file.
	trailerSize = markerSize + 4
)

// Is reports whether a piece is a bundle that this release can open.
func Is(p *message.Piece) bool {
	return p.TargetName == message.BundleName && p.FormatVersion == message.ExtendedFormatVersion && len(markerOf(p)) == markerSize
}

func markerOf(p *message.Piece) []byte {
	marker, _ := hex.DecodeString(p.TransferID) // Is checks the length
	return marker
}

// Builder makes one bundle after another. Its zero value is empty.
type Builder struct {
	marker [markerSize]byte
	body   []byte
	count  int
	limit  provenance.JointLimit
	// pieceSize is that of a full piece of the sender's. A consumer bounds its memory by it.
	pieceSize int64
}

// Add copies a piece into the bundle, given its EncodeHeader. It reports whether there was room.
func (b *Builder) Add(p *message.Piece, header []byte) bool {
	size := markerSize + len(header) + len(p.Body)
	if b.count == MaxPieces || len(b.body)+size+trailerSize > MaxSize {
		return false
	}
	if b.count == 0 {
		_, _ = rand.Read(b.marker[:]) // it never fails
		b.body = slices.Grow(b.body, MaxSize)
	}
	b.body = append(b.body, b.marker[:]...)
	b.body = append(b.body, header...)
	b.body = append(b.body, p.Body...)
	b.count++
	b.limit.Add(p)
	if p.TransferUnitType == message.UnitBytes {
		b.pieceSize = max(b.pieceSize, p.TransferUnitCount)
	}
	return true
}

// Reset empties the builder, and keeps its memory.
func (b *Builder) Reset() { *b = Builder{body: b.body[:0]} }

// Piece returns the bundle, or the piece itself if there is only one. That is valid until the next Add.
func (b *Builder) Piece() (*message.Piece, error) {
	if b.count == 1 {
		p, _, err := message.DecodeFront(b.body[markerSize:])
		return p, err
	}
	var trailer [trailerSize]byte
	copy(trailer[:], b.marker[:])
	p := &message.Piece{
		TransferID: hex.EncodeToString(b.marker[:]), PieceNumber: 1, TotalPieceCount: 1, TargetName: message.BundleName,
		FormatVersion: message.ExtendedFormatVersion, Permissions: b.limit.Permissions(),
		PieceHash: message.HashBody(nil), Body: append(b.body, trailer[:]...), // every hash has the same length
	}
	if b.pieceSize > 0 {
		p.TransferUnitType = message.UnitBytes
		p.TransferUnitCount = b.pieceSize
	}
	header, err := p.EncodeHeader()
	if err != nil {
		return nil, err
	}
	binary.BigEndian.PutUint32(p.Body[len(p.Body)-4:], uint32(len(header)+len(p.Body)))
	p.PieceHash = message.HashBody(p.Body)
	return p, nil
}
