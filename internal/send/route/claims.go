package route

import (
	"hash/maphash"

	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/source"
	"github.com/piecewise-mft/piecewise/internal/text/optionname"
)

// Claims keeps two files that are renamed alike from replacing each other. It holds only
// hashes, since it has an entry for every file of a pass. A nil Claims allows everything.
type Claims struct {
	seed   maphash.Seed
	owners map[uint64]uint64
}

// NewClaims returns claims for one goroutine.
func NewClaims() *Claims { return &Claims{seed: maphash.MakeSeed(), owners: map[uint64]uint64{}} }

// Claim fails if another file has taken the name in one of these queues.
func (c *Claims) Claim(f source.File, name string, queues ...string) error {
	if c == nil || f.IsFolder() {
		return nil
	}
	file := maphash.Comparable(c.seed, f.ID())
	for _, queue := range queues {
		place := maphash.Comparable(c.seed, [2]string{queue, name})
		if owner, isTaken := c.owners[place]; isTaken && owner != file {
			return fault.Errorf(fault.NameTaken, "another file of this run has the same target name, %q: make %s filename give each its own", name, optionname.Of("set"))
		}
		c.owners[place] = file
	}
	return nil
}
