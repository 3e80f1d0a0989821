// Package delta describes a file by how it differs from an earlier version, its base.
//
// A sender keeps only the base's signature, which a [Signer] writes. Given that, a [Comparer]
// writes a recipe: the instructions of a delta, without the new bytes. A [Reader] fills those in
// from the source, and at the other end a [Builder] follows the instructions.
// docs/delta.md has the formats.
package delta

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/piece/checksum"
)

// version is that of the Delta property and of the instructions.
const version = "1"

// Base names the version that a delta builds on. Its text is a piece's Delta property.
type Base struct {
	Size       int64
	Algorithm  checksum.Algorithm
	Checksum   string
	TransferID string
}

func (b Base) String() string {
	return fmt.Sprintf("%s %d %s %s %s", version, b.Size, b.Algorithm, b.Checksum, b.TransferID)
}

// ParseBase reads a Delta property. Every error is a fault.
func ParseBase(property string) (Base, error) {
	fields := strings.SplitN(property, " ", 5)
	if fields[0] != version {
		return Base{}, fault.Errorf(fault.Unsupported, "it is a delta of version %.20q, which is unknown: upgrade Piecewise, then retry the transfer", fields[0])
	}
	malformed := fault.Errorf(fault.BadPiece, "Delta must give a version, a size, an algorithm, a checksum and a TransferId, not %.200q", property)
	if len(fields) < 5 || fields[3] == "" {
		return Base{}, malformed
	}
	size, sizeErr := strconv.ParseInt(fields[1], 10, 64)
	algorithm, algorithmErr := checksum.Parse(fields[2])
	if sizeErr != nil || size < 0 || algorithmErr != nil {
		return Base{}, malformed
	}
	return Base{Size: size, Algorithm: algorithm, Checksum: fields[3], TransferID: fields[4]}, nil
}
