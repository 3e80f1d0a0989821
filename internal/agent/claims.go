package agent

import (
	"fmt"
	"hash/maphash"

	"github.com/piecewise-mft/piecewise/internal/source"
)

// claims keeps two files that are renamed alike from replacing each other. It holds
// only hashes, since it has an entry for every file of a pass.
type claims struct {
	seed   maphash.Seed
	owners map[uint64]uint64
}

func newClaims() *claims { return &claims{seed: maphash.MakeSeed(), owners: map[uint64]uint64{}} }

// claim fails if another file has taken the name on one of these queues.
func (c *claims) claim(f source.File, name string, lanes ...*lane) error {
	if c == nil || f.IsFolder() {
		return nil
	}
	file := maphash.Comparable(c.seed, fileKey{f.Root, f.Key})
	for _, l := range lanes {
		place := maphash.Comparable(c.seed, [2]string{l.identity, name})
		if owner, isTaken := c.owners[place]; isTaken && owner != file {
			return fmt.Errorf("another file of this run has the same target name, %q: make --set filename give each its own", name)
		}
		c.owners[place] = file
	}
	return nil
}
