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

	"golang.org/x/sync/errgroup"
)

const (
	// A removal mostly waits for the disk to free the blocks, or for a share to answer.
	removers = 16
	// removeAgainAfter is the least pause before a failed removal is tried again.
	removeAgainAfter = time.Second
)

// removal is the removal of a batch of pieces. Its results are for after group.Wait.
type removal struct {
	group errgroup.Group

	mu    sync.Mutex
	stuck map[string]fs.FileInfo // the files that are, or may be, still there
	cause error                  // for one of them
}

// removePieces starts to remove files that are still as they were when they were read.
// Its group fails only where the rights are missing, so that no piece could go.
func removePieces(root *os.Root, read map[string]fs.FileInfo) *removal {
	r := &removal{stuck: map[string]fs.FileInfo{}}
	for share := range slices.Chunk(slices.Collect(maps.Keys(read)), len(read)/removers+1) {
		r.group.Go(func() error {
			for _, name := range share {
				err := removeUnchanged(root, name, read[name])
				if errors.Is(err, fs.ErrPermission) || isReadOnly(err) {
					return err
				}
				if err != nil && !errors.Is(err, fs.ErrNotExist) {
					r.noteStuck(name, read[name], err)
				}
			}
			return nil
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

func (r *removal) noteStuck(name string, read fs.FileInfo, cause error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stuck[name] = read
	r.cause = cause
}

// awaitRemoval ends the removal under way. Pieces that it left are passed over from
// now on, and are an open problem until they are gone.
func (c *consumer) awaitRemoval() error {
	r := c.removal
	if r == nil {
		return nil
	}
	c.removal = nil
	err := r.group.Wait()
	maps.Copy(c.stuck, r.stuck)
	if r.cause != nil {
		c.waits.Report(c.forRemoval(), fmt.Errorf("pieces that were taken cannot be removed, and are passed over (pieces: %d): %w: check the disk", len(c.stuck), r.cause))
	} else if len(c.stuck) == 0 {
		c.waits.Over(c.forRemoval())
	}
	if err != nil {
		return fmt.Errorf("a piece cannot be removed from the queue %s: %w", c.path, c.explainReplies(err))
	}
	return nil
}

// removeStuck tries the failed removals again. A failing disk is slow, so it spends at most
// a tenth of the time on that.
func (c *consumer) removeStuck() error {
	began := time.Now()
	if len(c.stuck) == 0 || began.Before(c.removeAgain) {
		return nil
	}
	c.removal = removePieces(c.root, c.stuck)
	c.stuck = map[string]fs.FileInfo{}
	err := c.awaitRemoval()
	c.removeAgain = time.Now().Add(max(removeAgainAfter, 10*time.Since(began)))
	return err
}

// finishRemovals waits for the removals. Call it before a listing, which would otherwise
// show what is being removed.
func (c *consumer) finishRemovals() error {
	if err := c.awaitRemoval(); err != nil {
		return err
	}
	return c.removeStuck()
}
