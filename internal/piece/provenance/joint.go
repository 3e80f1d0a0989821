package provenance

import (
	"fmt"
	"io/fs"

	"github.com/piecewise-mft/piecewise/message"
)

// JointLimit is the Limit of a piece that is made from others. Its zero value sets none.
type JointLimit struct {
	// Denied has the permissions that any of the sources lacks.
	Denied fs.FileMode
}

// Add takes in one more piece.
func (j *JointLimit) Add(p *message.Piece) { j.Denied |= fs.ModePerm &^ Limit(p) }

// Permissions returns the property that gives a piece this limit.
func (j JointLimit) Permissions() string {
	if j.Denied == 0 {
		return ""
	}
	return fmt.Sprintf("%04o", uint32(fs.ModePerm&^j.Denied))
}
