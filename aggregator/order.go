package aggregator

import (
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/piecewise-mft/piecewise/internal/disk/sqlite"
	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/message"
	"github.com/piecewise-mft/piecewise/seal"
)

// Appends from one host keep the order in which they were sent. The ledger's appends_due
// has each transfer that is yet to be appended: those that have begun, and those that are
// known only because a later one names them.

func (a *Aggregator) ordersAppends() bool {
	return a.options.IfExists == Append && (a.options.Destination == nil || a.options.InOrder)
}

// isOrdered reports whether a transfer says who sent it, and when.
func (t *transfer) isOrdered() bool {
	return t.Head.SourceHost != "" && !t.Head.StartTime.IsZero() && !t.Head.IsFolder()
}

func (t *transfer) sender() string { return t.signer() + " " + strings.ToLower(t.Head.SourceHost) }

func nameHash(name string) string { return message.HashBody([]byte(name)) }

// noteOrder records a new transfer, and the one that it follows if that has not come.
func (a *Aggregator) noteOrder(t *transfer) error {
	if !a.ordersAppends() || !t.isOrdered() {
		return nil
	}
	const insert = "INSERT OR REPLACE INTO appends_due VALUES (?, ?, ?, ?, ?)"
	started := t.Head.StartTime.UnixNano()
	if err := a.ledger.Exec(insert, t.Head.TransferID, t.sender(), nameHash(t.Head.TargetName), started, a.ledger.now()); err != nil {
		return err
	}
	facts := t.source()
	followsEarlier := facts.Follows != "" && facts.FollowsTime < started && a.keys.MayUse(t.Partner, facts.Follows)
	mayBeForgotten := facts.FollowsTime <= a.ledger.forgottenUpTo
	if !followsEarlier || mayBeForgotten {
		return nil
	}
	if earlier, err := a.find(facts.Follows); earlier != nil || err != nil {
		return err
	}
	wasRefused, err := a.wasRefused(facts.Follows)
	if wasRefused || err != nil {
		return err
	}
	return a.ledger.Exec(insert, facts.Follows, t.sender(), facts.FollowsName, facts.FollowsTime, a.ledger.now())
}

// wasRefused reports whether a transfer is not to be waited for.
func (a *Aggregator) wasRefused(id string) (found bool, err error) {
	var kind Kind
	var keyID string
	err = a.ledger.Each("SELECT kind, key_id FROM refusals WHERE id = ?", sqlite.Args{id}, func() error {
		found = found || a.endsTransfer(kind, a.keys.PartnerOf(keyID), id)
		return nil
	}, &kind, &keyID)
	return found, err
}

// endsTransfer reports whether a refusal means that its transfer will not land. Anybody can
// send a bad piece under a partner's id, so only the partner's own count.
func (a *Aggregator) endsTransfer(kind Kind, partner, id string) bool {
	isForeign := a.keys.PartnerOf(seal.OwnerOf(id)) != "" && !a.keys.MayUse(partner, id)
	return kind == Expired || (kind != Damaged && !isForeign)
}

// stopAwaiting lets the appends that were sent after a transfer go on.
func (a *Aggregator) stopAwaiting(id string) error {
	if !a.ordersAppends() {
		return nil
	}
	a.landing.release(id)
	return a.ledger.Exec("DELETE FROM appends_due WHERE id = ?", id)
}

// checkIsNext holds a transfer back for an earlier one that may go to the same file. If
// Prepare has renamed this one, it may rename any other to that name too.
func (a *Aggregator) checkIsNext(t *transfer) error {
	if !a.ordersAppends() || !t.isOrdered() {
		return nil
	}
	if err := a.checkNotWithdrawn(t); err != nil {
		return err
	}
	isRenamed := a.options.InOrder || t.Plan.Wanted != path.Clean(t.sentName())
	var id string
	isLater, err := a.ledger.Get("SELECT id FROM appends_due WHERE host = ? AND started < ? AND (name = ? OR ?) ORDER BY started LIMIT 1",
		sqlite.Args{t.sender(), t.Head.StartTime.UnixNano(), nameHash(t.Head.TargetName), isRenamed}, &id)
	if isLater {
		return heldBack{error: fmt.Errorf("it goes after the transfer %.100s, which was sent before it and has not landed: send that again, or dismiss it", id), behind: id}
	}
	return err
}

// expireAwaited gives up on the transfers of which no piece ever came.
func (a *Aggregator) expireAwaited(before time.Time) error {
	if !a.ordersAppends() {
		return nil
	}
	for {
		var id string
		found, err := a.ledger.Get(`SELECT id FROM appends_due WHERE touched < ?
			AND NOT EXISTS (SELECT 1 FROM transfers WHERE id = appends_due.id AND stage IN (?, ?))`,
			sqlite.Args{before.UnixNano(), string(incomplete), string(complete)}, &id)
		if !found {
			return err
		}
		reason := fmt.Sprintf("it expired: no piece of it came for %v, so the files that were sent after it are appended without it", a.options.Expire)
		outcome := a.withReason(Outcome{Kind: Expired, Properties: &message.Piece{TransferID: id}}, fault.Expired, reason)
		if err := a.recordRefusal(outcome, 0, false); err != nil {
			return err
		}
	}
}
