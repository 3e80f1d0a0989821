package aggregator

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/piecewise-mft/piecewise/internal/disk/durable"
	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/report/health"
	"github.com/piecewise-mft/piecewise/message"
)

const (
	// The ledger needs room too: a sixteenth of a small disk, and at most this.
	largestReserve = 16 << 20
	// A stream must leave free half of its size so far, and at most this.
	largestHeadroom = 4 << 30
	// A transfer that has been idle this long no longer has room held for it.
	roomHeldFor = time.Minute
)

// room keeps a transfer that cannot fit from filling the disk for all the others.
type room struct {
	isMeasured bool
	// free is what may be written. Of that, promised is held for the transfers under way.
	free, promised int64
	// total is 0 if the size of the disk is unknown.
	total int64
	// waiting has the transfers that did not fit, by id.
	waiting map[string]shortage
	// hasObsolete says that a transfer which waits is no longer wanted.
	hasObsolete bool
	// forLanding is kept free of the pieces that come while Land is at work. It is 0 at other times.
	forLanding int64
	// largestWhole is the size of the largest transfer that may be waiting to land.
	largestWhole int64
}

// shortage is the room that a transfer needs, and maybe lacks.
type shortage struct {
	head     *message.Piece
	needed   int64
	hasBegun bool
	isTooBig bool  // for the empty disk too
	freeThen int64 // when it did not fit
}

func (r *room) reserve() int64 {
	if r.total == 0 {
		return largestReserve
	}
	return min(r.total/16, largestReserve)
}

// heldSize is the room that a transfer's pieces take.
func (t *transfer) heldSize() int64 { return t.StagedSize + t.ParkedSize - t.Unparked }

func (r *room) isAwaitedBy(id string) bool {
	_, waits := r.waiting[id]
	return waits
}

// forget notes that a transfer is no longer wanted. If it waited, its pieces are recalled to be dropped.
func (r *room) forget(id string) { r.hasObsolete = r.hasObsolete || r.isAwaitedBy(id) }

func (r *room) holds(s shortage) bool {
	available := r.free - r.forLanding
	if !s.hasBegun {
		available -= r.promised
	}
	return s.needed <= available
}

// reserveForLanding keeps half of the room that is free at Land's first turn, so that a slow
// destination does not draw the whole queue onto this disk. A conversion, an append or a
// table may need more, for a copy that is larger than its original.
func (a *Aggregator) reserveForLanding() {
	r := &a.room
	if r.forLanding == 0 {
		a.measureRoom()
		r.forLanding = max(r.free/2, 1)
	}
	mayCopy := a.options.Prepare != nil || a.options.IfExists == Append
	if mayCopy {
		r.forLanding = max(r.forLanding, 2*r.largestWhole)
	}
}

func (a *Aggregator) measureRoom() {
	r := &a.room
	if r.isMeasured {
		return
	}
	r.isMeasured = true
	r.free, r.total = durable.Space(a.state)
	r.free -= r.reserve()
	r.promised = 0
	recently := time.Now().Add(-roomHeldFor).UnixNano()
	for id, t := range a.cached {
		isUnderWay := t.stage == incomplete && t.touched > recently && !r.isAwaitedBy(id)
		if isUnderWay && t.Head.FileSize != nil {
			r.promised += min(*t.Head.FileSize-t.heldSize(), r.total)
		}
	}
}

// Fits reports whether the disk has room for the rest of a piece's transfer. Leave a
// piece that does not fit in its queue, and offer it again after HasRoomAgain.
//
// Called from Options.Meanwhile, it also keeps room for the files that are landing. Keep a
// piece that does not fit then, and offer it again before any other, once Land has returned.
// Do not change a piece between Fits and Add.
func (a *Aggregator) Fits(p *message.Piece) (bool, error) {
	a.latest = unpacked{}
	if a.keys.IsEmpty() {
		return a.fits(p)
	}
	if a.room.isAwaitedBy(p.TransferID) {
		return false, nil
	}
	// Only a piece that is its sender's own may hold up a transfer. Add refuses the others.
	in, reason := a.unpackOnce(p)
	if fault.Is(reason) {
		return true, nil
	}
	fits, err := a.fits(&in.Piece)
	if !fits {
		a.latest = unpacked{}
	}
	return fits, err
}

func (a *Aggregator) fits(p *message.Piece) (bool, error) {
	r := &a.room
	a.measureRoom()
	if r.total == 0 {
		return true, nil
	}
	if r.isAwaitedBy(p.TransferID) {
		return false, nil
	}
	size := int64(len(p.Body))
	s := shortage{needed: roomFor(p), freeThen: max(r.free, 0)}
	isFirst := p.PieceNumber == 1
	if !r.holds(s) {
		t, err := a.find(p.TransferID)
		switch {
		case err != nil:
			return false, err
		case t == nil || t.stage == refused:
		case t.stage != incomplete:
			return true, nil // nothing is written for it
		case p.FileSize != nil:
			s.hasBegun = true
			s.needed = max(s.needed-t.heldSize(), size)
		default:
			s.hasBegun = true
		}
	}
	if r.holds(s) {
		r.free -= size
		if isFirst && !s.hasBegun {
			r.promised += s.needed
		}
		r.promised = max(r.promised-size, 0)
		return true, nil
	}
	if a.isInTurn() {
		return false, nil
	}
	s.head = summary(p)
	s.isTooBig = roomFor(p) > r.total || p.FileSize == nil
	if r.waiting == nil {
		r.waiting = map[string]shortage{}
	}
	r.waiting[p.TransferID] = s
	return false, nil
}

// roomFor returns the bytes that a piece's whole transfer needs. For a stream, that is
// the piece and some headroom.
func roomFor(p *message.Piece) int64 {
	size := int64(len(p.Body))
	if p.FileSize == nil {
		return size + min(min(p.PieceNumber, largestHeadroom)*size/2, largestHeadroom)
	}
	// A size that its pieces cannot have is no reason to wait: Add refuses it.
	if p.TotalPieceCount > 0 && *p.FileSize/message.MaxBodySize > p.TotalPieceCount {
		return size
	}
	return max(*p.FileSize, size)
}

// HasRoomAgain reports whether a transfer that did not fit would now. All of them are then judged anew.
func (a *Aggregator) HasRoomAgain() bool {
	r := &a.room
	if len(r.waiting) == 0 {
		return false
	}
	r.isMeasured = false
	a.measureRoom()
	hasRoom := r.hasObsolete
	for _, s := range r.waiting {
		hasRoom = hasRoom || r.holds(s)
	}
	if hasRoom {
		r.waiting = nil
		r.hasObsolete = false
	}
	return hasRoom
}

// AwaitsRoom counts the transfers that did not fit, and those of them that would fit
// if files were taken off the disk.
func (a *Aggregator) AwaitsRoom() (all, curable int) {
	for _, s := range a.room.waiting {
		if !s.isTooBig {
			curable++
		}
	}
	return len(a.room.waiting), curable
}

func (r *room) problems(folder string) (problems []Problem) {
	for id, s := range r.waiting {
		text := fmt.Sprintf("%.300s (TransferId %.100s) is waiting in the queue: there is no space left for it in %s, where it needs %s and %s are free",
			s.head.TargetName, id, folder, humanize.IBytes(uint64(s.needed)), humanize.IBytes(uint64(s.freeThen)))
		problems = append(problems, Problem{Kind: health.NoRoom, Subject: id, Text: text})
		if len(problems) == health.MaxListed {
			break
		}
	}
	return problems
}
