package aggregator

import (
	"fmt"

	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/piece/pack"
	"github.com/piecewise-mft/piecewise/message"
)

// cancel drops all that is here of a transfer, and the pieces that are still to come.
func (a *Aggregator) cancel(id, why string) error {
	t, err := a.find(id)
	if err != nil {
		return err
	}
	if t == nil || t.stage == refused {
		t = a.newStandIn(&message.Piece{TransferID: id}, pack.Origin{})
		if shortage, hasNoRoom := a.room.waiting[id]; hasNoRoom {
			t.Head = shortage.head
		}
	}
	if !t.canBeCancelled() {
		a.options.Logger.Warn(fmt.Sprintf("the transfer %.100s was not cancelled: it has ended, or is landing", id))
		return nil
	}
	if err := a.ledger.Exec("UPDATE refusals SET open = 0 WHERE id = ?", id); err != nil {
		return err
	}
	setAside, err := setAsidePieces(a.rejected.folder, id)
	if err != nil {
		return err
	}
	for _, path := range setAside {
		a.obsolete = append(a.obsolete, path, reasonOf(path))
	}
	return a.markCancelled(t, why)
}

// takeNotice cancels a transfer for its own sender. What was set aside of it stays.
func (a *Aggregator) takeNotice(in *pack.Unpacked) error {
	t, err := a.find(in.TransferID)
	if err != nil {
		return err
	}
	standIn := a.newStandIn(&message.Piece{TransferID: in.TransferID, SourceName: in.SourceName, SourceHost: in.SourceHost}, in.Origin)
	if t == nil || t.stage == refused {
		t = standIn
	}
	if t.sender() != standIn.sender() || !t.canBeCancelled() || a.isBusyWith(in.TransferID) {
		return nil
	}
	return a.markCancelled(t, "it was cancelled at the sender")
}

// newStandIn makes the record of a transfer of which no piece is here.
func (a *Aggregator) newStandIn(head *message.Piece, origin pack.Origin) *transfer {
	head.PieceNumber = 1
	a.ledger.lastKey++
	return &transfer{Head: head, Origin: origin, key: a.ledger.lastKey, stage: incomplete}
}

// canBeCancelled is false for a plan that has met no failure: a crash may have hidden its success.
func (t *transfer) canBeCancelled() bool {
	isLanding := t.hasBegunToLand() || (t.Plan != nil && t.Waiting == "")
	return t.stage == incomplete || (t.stage == complete && !isLanding)
}

func (a *Aggregator) markCancelled(t *transfer, why string) error {
	t.Waiting = why
	t.WaitingCode = fault.Cancelled
	return a.abandon(t)
}

func (t *transfer) isCancelled() bool {
	return t.stage == abandoned && t.WaitingCode == fault.Cancelled
}

// hasBegunToLand reports whether the target may have some of the transfer.
func (t *transfer) hasBegunToLand() bool {
	return t.Begun != nil || (t.Plan != nil && (t.Plan.HasMoved || t.Plan.AppendAt != nil))
}
