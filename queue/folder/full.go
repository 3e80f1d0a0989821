package folder

import (
	"fmt"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/piecewise-mft/piecewise/internal/disk/durable"
)

const (
	// A disk that shows too little room is still tried this often, since it may have more than it shows.
	tryFullEvery = time.Minute
	// Replies wait this long, in silence, for the room that the removal of pieces makes. Only
	// a daemon's wait longer.
	repliesAwaitRoom = 5 * time.Second
)

// recovery is the writing of a failed batch, a piece at a time. It is for the committer.
type recovery struct {
	*publisher
	// progressed is when it began, or last had a piece confirmed.
	progressed time.Time
	// foundFull is when a write last failed for want of room.
	foundFull time.Time
	// wasRefused says that the last failure was that of a disk that may not be written to.
	wasRefused bool
}

// try commits one piece. If the disk is full, it first has the caller make what room it can.
func (r *recovery) try(item *outgoing) error {
	if r.closing.Err() != nil {
		return errClosed
	}
	err := r.tryIfItMayFit(item)
	if durable.IsFull(err) && r.options.WhenFull != nil {
		r.options.WhenFull(r.closing)
		err = r.tryIfItMayFit(item)
	}
	return err
}

// tryIfItMayFit leaves a full disk alone, which somebody may be unmounting.
func (r *recovery) tryIfItMayFit(item *outgoing) error {
	free, total := durable.Space(r.path)
	if total > 0 && free < item.size && time.Since(r.foundFull) < tryFullEvery {
		return syscall.ENOSPC
	}
	err := r.commitAlone(item)
	if err != nil {
		r.removeTemp(item)
		if durable.IsFull(err) {
			r.foundFull = time.Now()
		}
		return err
	}
	r.progressed = time.Now()
	// A full disk may take a piece now and then. One that is half empty is another, or was emptied.
	if total > 0 && free >= total/2 {
		r.waits.Over(r.forSpace())
	}
	r.waits.Over(r.forFolder())
	return nil
}

// awaits reports whether a failure is worth waiting out. If so it lets go of the disk, and says why.
func (r *recovery) awaits(item *outgoing, err error) bool {
	if r.isFinal(err) {
		return false
	}
	r.letGo()
	r.hasWaited = true
	if isRefusal(err) != r.wasRefused { // that is news, and is said at once
		r.waits.GiveUp(r.forFolder())
	}
	r.wasRefused = isRefusal(err)
	if !durable.IsFull(err) {
		r.waits.GiveUp(r.forSpace())
		r.waits.Report(r.forFolder(), err)
		return true
	}
	r.waits.GiveUp(r.forFolder())
	stalled := time.Since(r.progressed)
	if r.token == "" {
		r.waits.Report(r.forSpace(), r.explainFull(err, item.size))
		return true
	}
	if !r.isDaemon {
		return stalled < repliesAwaitRoom
	}
	if stalled > repliesAwaitRoom {
		r.waits.Report(r.forSpace(), cause(err))
	}
	return true
}

// explainFull says what to do about a disk that has no room for a piece.
func (a address) explainFull(err error, size int64) error {
	if _, total := durable.Space(a.path); total > 0 && size > total {
		return fmt.Errorf("a piece of %s is larger than the whole disk (%w): change to a larger disk, or send smaller pieces", humanize.IBytes(uint64(size)), cause(err))
	}
	return fmt.Errorf("the disk is full (%w): change disks now, or make room on it", cause(err))
}
