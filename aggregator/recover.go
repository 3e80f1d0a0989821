package aggregator

import (
	"context"
	"errors"
	"io/fs"
	"math"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/piecewise-mft/piecewise/internal/disk/durable"
	"github.com/piecewise-mft/piecewise/internal/disk/sqlite"
)

// recover brings the staging folder back to what the ledger says.
func (a *Aggregator) recover() error {
	var failure error
	err := removeWhere(a.stagingFolder(), func(name string) bool {
		if name == markerName {
			a.marker.exists = true
			return false
		}
		digits, suffix, _ := strings.Cut(name, ".")
		key, _ := strconv.ParseInt(digits, 10, 64)
		isUsed, err := a.ledger.Get("SELECT 1 FROM transfers WHERE key = ? AND stage NOT IN (?, ?)",
			sqlite.Args{key, string(finished), string(abandoned)}, new(int))
		failure = errors.Join(failure, err)
		return err == nil && (!isUsed || "."+suffix == rewritingFile)
	})
	// A killed process may have left entries that no sync has covered.
	err = errors.Join(err, failure, a.rejected.sweep(nil), durable.SyncFolders(durable.Paths{}, a.stagingFolder(), a.state, a.target.path))
	if err != nil {
		return err
	}
	a.exportAt = time.Now()
	if err := a.eachAt(incomplete, math.MaxInt64, a.checkStaged); err != nil {
		return err
	}
	return a.eachAt(complete, math.MaxInt64, a.checkStaged)
}

// checkStaged cuts off what was written after the last sync, and notices what somebody has removed.
func (a *Aggregator) checkStaged(t *transfer) error {
	if t.stage == complete {
		a.ledger.lastTouched = max(a.ledger.lastTouched, t.touched)
		a.room.largestWhole = max(a.room.largestWhole, t.StagedSize)
	}
	if t.ParkedSize == 0 {
		a.obsolete = append(a.obsolete, a.path(t, parkedFile))
	}
	if t.Plan != nil {
		a.checkMoved(t)
		return nil
	}
	for suffix, size := range map[string]int64{stagedFile: t.StagedSize, parkedFile: t.ParkedSize} {
		path := a.path(t, suffix)
		info, err := os.Stat(path)
		switch isMissing := errors.Is(err, fs.ErrNotExist); {
		case isMissing && size == 0:
			continue
		case isMissing || (err == nil && info.Size() < size):
			return ignore(a.audit(t), errDataLost)
		case err == nil && info.Size() > size:
			err = os.Truncate(path, size)
		}
		if err != nil {
			return err
		}
	}
	if t.stage != incomplete || t.Held == t.Staged {
		return nil
	}
	// A crash may have come between two of the steps that close a gap.
	staged := t.Staged
	if err := a.unpark(t); err != nil || t.Staged == staged {
		return err
	}
	a.noteIfWhole(t)
	return a.Sync()
}

// checkMoved notes that a planned file got its name just before the crash.
func (a *Aggregator) checkMoved(t *transfer) {
	wasUnderWay := t.Plan.Name != "" && t.Waiting == "" && a.isRenamed(t)
	if !wasUnderWay {
		return
	}
	if versionOf(a.file(t).path()) != "" {
		// A power loss may have undone the rename that a killed run had left.
		a.change(t)
		t.Plan.HasMoved = false
		return
	}
	if a.marker.exists || a.isAtItsName(t) {
		a.change(t)
		t.Plan.HasMoved = true
	}
}

func (a *Aggregator) isAtItsName(t *transfer) bool {
	landed, err := a.target.Open(context.Background(), t.Plan.Name)
	if err != nil {
		return false
	}
	defer landed.Close()
	isSame, _ := t.fingerprint().matches(landed) // if it cannot be read, the file is asked for again
	return isSame
}
