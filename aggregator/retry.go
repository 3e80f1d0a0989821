package aggregator

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/piecewise-mft/piecewise/internal/piece/spool"
	"github.com/piecewise-mft/piecewise/message"
)

// Pieces that are taken back leave the folder of rejected ones each time that this much of them is safe.
const takeBackStep = 32 << 20

// retry gives a transfer another try now: its landing, its arrival command and its pieces that were set aside.
func (a *Aggregator) retry(id string) error {
	a.landing.retryAt = time.Time{}
	if t, err := a.find(id); err != nil {
		return err
	} else if t != nil {
		a.releaseDeltasOf(t)
	}
	failing, err := a.ledger.failingOutcomes(id)
	if err != nil {
		return err
	}
	for _, outcome := range failing {
		if err := a.ledger.Exec("UPDATE outbox SET retry_at = 0 WHERE sequence = ?", outcome.Sequence); err != nil {
			return err
		}
	}
	// If it is refused again, the operator is to hear of that.
	maps.DeleteFunc(a.refused, func(key refusalKey, _ time.Time) bool { return key.id == id })
	return a.takeBack(id)
}

// takeBack adds a transfer's rejected pieces as if they had come from the queue.
func (a *Aggregator) takeBack(id string) error {
	if t, err := a.find(id); err != nil || (t != nil && t.stage == abandoned) {
		return err // they would only be dropped
	}
	paths, err := setAsidePieces(a.rejected.folder, id)
	if err != nil {
		return err
	}
	var taken []string
	var unsynced int
	for i, path := range paths {
		stored, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		var p message.Piece
		if p.UnmarshalBinary(stored) == nil {
			if err := a.addAgain(&p); err != nil {
				return err
			}
			taken = append(taken, path, reasonOf(path))
			unsynced += len(stored)
		}
		if unsynced < takeBackStep && i < len(paths)-1 {
			continue
		}
		a.obsolete = append(a.obsolete, taken...)
		taken = nil
		unsynced = 0
		if err := a.Sync(); err != nil {
			return err
		}
	}
	return nil
}

// setAsidePieces returns the paths of a transfer's rejected pieces, in order.
func setAsidePieces(folder, id string) (paths []string, err error) {
	listing, err := os.Open(folder)
	if err != nil {
		return nil, ignore(err, fs.ErrNotExist)
	}
	defer listing.Close()
	tag := tagOf(id)
	err = spool.EachName(listing, func(name string) error {
		if strings.HasSuffix(name, spool.Suffix) && tagIn(name) == tag {
			paths = append(paths, filepath.Join(folder, name))
		}
		return nil
	})
	slices.Sort(paths)
	return paths, err
}

func reasonOf(piecePath string) string {
	return strings.TrimSuffix(piecePath, spool.Suffix) + reasonSuffix
}
