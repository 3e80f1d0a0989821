package aggregator

import (
	"cmp"
	"os"
	"slices"

	"github.com/piecewise-mft/piecewise/internal/disk/durable"
)

// unpark stages the parked pieces that are next in order. It syncs now and then, and frees
// their old space, so that a file needs no room for a second copy.
func (a *Aggregator) unpark(t *transfer) error {
	var parked *os.File
	var buffer []byte
	defer func() { _ = parked.Close() }() // it is only read, and may be nil
	var copied []heldPiece
	var copiedSize int64
	isSound := true
	err := a.ledger.eachPiece(t, t.Staged, func(p heldPiece) (more bool, err error) {
		if copiedSize >= a.room.reserve()/2 {
			if err := a.freeParked(t, parked, copied); err != nil {
				return false, err
			}
			copied = nil
			copiedSize = 0
		}
		if p.number != t.Staged+1 {
			return false, nil
		}
		a.change(t)
		copied = append(copied, p)
		copiedSize += p.size
		t.Unparked += p.size
		if parked == nil {
			if err := a.stager.awaitWrites(); err != nil {
				return false, err
			}
			if parked, err = openStaged(a.path(t, parkedFile)); err != nil {
				return false, err
			}
			buffer = copyBuffer(t.ParkedSize)
		}
		isSound, err = p.isSound(parked, p.parkedAt, a.stageNext(t, p.size), buffer)
		return isSound, err
	})
	if err == nil && !isSound {
		return ignore(a.audit(t), errDataLost)
	}
	return err
}

// freeParked gives back the space of parked pieces, once their staged copies are safe.
func (a *Aggregator) freeParked(t *transfer, parked *os.File, copied []heldPiece) error {
	if err := a.Sync(); err != nil {
		return err
	}
	a.change(t)
	// Neighbours are freed together, since only whole blocks can be.
	slices.SortFunc(copied, func(a, b heldPiece) int { return cmp.Compare(a.parkedAt, b.parkedAt) })
	start := copied[0].parkedAt
	for i, p := range copied {
		end := p.parkedAt + p.size
		hasNeighbour := i+1 < len(copied) && copied[i+1].parkedAt == end
		if !hasNeighbour {
			durable.Free(parked, start, end-start)
			start = copied[min(i+1, len(copied)-1)].parkedAt
		}
	}
	return nil
}
