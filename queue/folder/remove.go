package folder

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"sync"
	"time"
)

const (
	// A removal mostly waits for the disk to free the blocks, or for a share to answer.
	removers = 64
	// removeAgainAfter is the least pause before a failed removal is tried again.
	removeAgainAfter = time.Second
)

// removal is the removal of a batch of pieces. Its results are for after group.Wait.
type removal struct {
	group sync.WaitGroup

	mu sync.Mutex
	// stuck files may go on another try, and refused ones will not.
	stuck, refused failures
}

// failures are files that are, or may be, still there.
type failures struct {
	files map[string]fs.FileInfo
	cause error // for one of them
}

// removePieces starts to remove files that are still as they were when they were read.
func removePieces(root *os.Root, read map[string]fs.FileInfo) *removal {
	r := &removal{}
	for share := range slices.Chunk(slices.Sorted(maps.Keys(read)), len(read)/removers+1) {
		r.group.Go(func() {
			for _, name := range share {
				if err := removeUnchanged(root, name, read[name]); err != nil && !errors.Is(err, fs.ErrNotExist) {
					r.noteFailure(name, read[name], err)
				}
			}
		})
	}
	return r
}

// removeUnchanged removes a piece, unless somebody has put another under its name since.
func removeUnchanged(root *os.Root, name string, read fs.FileInfo) error {
	now, err := root.Stat(name)
	if err != nil || !sameContent(read, now) {
		return err
	}
	return root.Remove(name)
}

func (r *removal) noteFailure(name string, read fs.FileInfo, cause error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	failed := &r.stuck
	if isRefusal(cause) {
		failed = &r.refused
	}
	if failed.files == nil {
		failed.files = map[string]fs.FileInfo{}
	}
	failed.files[name] = read
	failed.cause = cause
}

// awaitRemoval ends the removal under way. Pieces that it left are passed over from
// now on. Those that are stuck are an open problem until they are gone.
func (c *consumer) awaitRemoval() {
	r := c.removal
	if r == nil {
		return
	}
	c.removal = nil
	r.group.Wait()
	c.keep(r.refused.files, cause(r.refused.cause))
	maps.Copy(c.stuck, r.stuck.files)
	if r.stuck.cause != nil {
		c.waits.Report(c.forRemoval(), fmt.Errorf("pieces that were taken cannot be removed, and are passed over (pieces: %d): %w: check the disk", len(c.stuck), r.stuck.cause))
	} else if len(c.stuck) == 0 {
		c.waits.Over(c.forRemoval())
	}
}

// removeStuck tries the failed removals again. A failing disk is slow, so it spends at most
// a tenth of the time on that.
func (c *consumer) removeStuck() {
	began := time.Now()
	if len(c.stuck) == 0 || began.Before(c.removeAgain) {
		return
	}
	c.removal = removePieces(c.root, c.stuck)
	c.stuck = map[string]fs.FileInfo{}
	c.awaitRemoval()
	c.removeAgain = time.Now().Add(max(removeAgainAfter, 10*time.Since(began)))
}

// finishRemovals waits for the removals. Call it before a listing, which would otherwise
// show what is being removed.
func (c *consumer) finishRemovals() {
	c.awaitRemoval()
	c.removeStuck()
}
