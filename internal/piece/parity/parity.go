// Package parity is the Reed-Solomon code by which a receiver rebuilds lost pieces.
// docs/parity.md has the format.
//
// A group is one code word. Its members are the pieces and bundles that a sender has marked
// with its id. Each gives a shard, which has its pieces without their seals, so that a piece
// that is sealed anew for a resend still fits. The parity pieces follow the members. They have
// the group's [Shape], a share of its [List], and the parity of the shards.
package parity

import (
	"crypto/rand"
	"fmt"
	"maps"
	"strconv"
	"strings"

	"github.com/piecewise-mft/piecewise/message"
)

const (
	markProperty  = "piecewise.parity"
	shapeProperty = "piecewise.shape"
	groupIDLength = 26
)

// NewGroupID returns the id for a new group.
func NewGroupID() string { return rand.Text()[:groupIDLength] }

// Slot is a member's place: which of its sender's attempts sent it, and its index in that.
type Slot int64

const indexBits = 16

// SlotOf counts both the attempt and the index from 0.
func SlotOf(attempt, index int) Slot { return Slot(attempt<<indexBits | index) }

// Mark is what a piece of a group shows outside its seal.
type Mark struct {
	Group string
	// Slot and Check are a member's. Check is that of its Shard.
	Slot  Slot
	Check string
}

// IsParity reports whether the mark is that of a parity piece.
func (m Mark) IsParity() bool { return m.Check == "" }

// On returns a piece with the mark, which shares the given one's body.
func (m Mark) On(p *message.Piece) *message.Piece {
	text := m.Group
	if !m.IsParity() {
		text = fmt.Sprintf("%s:%d:%s", m.Group, m.Slot, m.Check)
	}
	marked := *p
	marked.Extra = map[string]any{markProperty: text}
	maps.Copy(marked.Extra, p.Extra)
	return &marked
}

// Unmark returns a piece's mark, and the piece without it. One that is not well-formed counts as none.
func Unmark(p *message.Piece) (m Mark, unmarked *message.Piece, found bool) {
	text, _ := p.Extra[markProperty].(string)
	group, member, isMember := strings.Cut(text, ":")
	if len(group) != groupIDLength {
		return Mark{}, p, false
	}
	m.Group = group
	if isMember {
		digits, check, _ := strings.Cut(member, ":")
		slot, err := strconv.ParseUint(digits, 10, 31)
		if err != nil || check == "" {
			return Mark{}, p, false
		}
		m.Slot = Slot(slot)
		m.Check = check
	}
	bare := *p
	bare.Extra = maps.Clone(p.Extra)
	delete(bare.Extra, markProperty)
	return m, &bare, true
}

// NewPiece returns a group's parity piece, unsealed and unmarked. Their numbers count from 1.
func NewPiece(group string, shape Shape, number int, permissions string, body []byte) *message.Piece {
	return &message.Piece{
		TransferID: group, PieceNumber: int64(number), TargetName: message.ParityName, FormatVersion: message.ExtendedFormatVersion,
		TransferUnitType: message.UnitBytes, TransferUnitCount: shape.Width(shape.Parity()), BinaryIndicator: true,
		Permissions: permissions, Extra: map[string]any{shapeProperty: shape.String()}, PieceHash: message.HashBody(body), Body: body,
	}
}

// ShapeOf returns the shape in a parity piece that is open and valid, if the piece fits that.
func ShapeOf(p *message.Piece) (Shape, error) {
	text, _ := p.Extra[shapeProperty].(string)
	shape, err := ParseShape(text)
	if err != nil {
		return Shape{}, err
	}
	if p.PieceNumber > int64(shape.Parity()) {
		return Shape{}, fmt.Errorf("it is number %d of %d", p.PieceNumber, shape.Parity())
	}
	if want := shape.ListShare() + shape.Width(int(p.PieceNumber)); int64(len(p.Body)) != want {
		return Shape{}, fmt.Errorf("it has %d bytes, not %d", len(p.Body), want)
	}
	return shape, nil
}
