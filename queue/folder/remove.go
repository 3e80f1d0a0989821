package folder

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"

	"golang.org/x/sync/errgroup"
)

// A removal mostly waits for the disk to free the blocks, or for a share to answer.
const removers = 16

// removePieces starts to remove files that are still as they were when they were read.
// It fails only where trying again would not help.
func removePieces(root *os.Root, read map[string]fs.FileInfo) *errgroup.Group {
	var removal errgroup.Group
	for share := range slices.Chunk(slices.Collect(maps.Keys(read)), len(read)/removers+1) {
		removal.Go(func() error {
			for _, name := range share {
				// Somebody may have put another piece under the name since.
				if now, err := root.Stat(name); err != nil || !sameContent(read[name], now) {
					continue
				}
				if err := root.Remove(name); errors.Is(err, fs.ErrPermission) || isReadOnly(err) {
					return err
				}
			}
			return nil
		})
	}
	return &removal
}
