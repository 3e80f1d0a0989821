package resend

import (
	"context"
	"fmt"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/piece/delta"
	"github.com/piecewise-mft/piecewise/internal/piece/notice"
	"github.com/piecewise-mft/piecewise/internal/piece/provenance"
	"github.com/piecewise-mft/piecewise/internal/piece/ranges"
	"github.com/piecewise-mft/piecewise/internal/piece/serial"
	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/send/sendstate"
	"github.com/piecewise-mft/piecewise/internal/send/transmit"
	"github.com/piecewise-mft/piecewise/queue"
)

// loss is the work on one counter's transfers that never came.
type loss struct {
	Lost
	// found are on record.
	found ranges.Set
	// isNeedless has the ids of those that are not worth sending. Of untold, the receiver has yet to hear that.
	isNeedless map[string]bool
	untold     []*owned
}

// sendLost sends whole transfers again. They keep their ids, so a disk that turns up later lands nothing twice.
func (r *resender) sendLost(ctx context.Context, lost Lost) error {
	for _, s := range r.senders {
		isOwn, err := sendstate.Get(ctx, s.state, func(tx sendstate.Tx) (bool, error) { return tx.HasCounter(lost.Counter) })
		if err != nil {
			return err
		}
		if isOwn {
			return r.sendLostOf(ctx, s.state, &loss{Lost: lost, isNeedless: map[string]bool{}})
		}
	}
	r.passedOver += lost.Numbers.Count()
	return nil
}

func (r *resender) sendLostOf(ctx context.Context, state *sendstate.State, l *loss) error {
	for after := int64(0); ; {
		page, err := sendstate.Get(ctx, state, func(tx sendstate.Tx) ([]*sendstate.Transfer, error) { return tx.OfCounter(l.Counter, after) })
		if err != nil {
			return err
		}
		if len(page) == 0 {
			break
		}
		for _, t := range page {
			after = t.Sequence
			if err := r.sendIfLost(ctx, t, l); err != nil {
				return err
			}
		}
	}
	if unknown := l.Numbers.Without(ranges.Union(l.found)); len(unknown) > 0 {
		r.Fail(report.Event{Kind: report.FileRefused, ReasonCode: fault.MissingPieces},
			"the transfers with the numbers %.200s were not resent, since they are no longer on record: find them in the history and send them again, then dismiss %s at the receiver", unknown, l.Counter)
	}
	return r.withdraw(ctx, l.untold...)
}

func (r *resender) sendIfLost(ctx context.Context, candidate *sendstate.Transfer, l *loss) error {
	stamp, _ := serial.Of(candidate.Template)
	if stamp.Counter != l.Counter || !l.Numbers.Has(stamp.Number) {
		return nil
	}
	l.found = append(l.found, ranges.Of(stamp.Number)...)
	t, err := r.findOwner(ctx, candidate.ID)
	if t == nil {
		return err
	}
	latest, err := sendstate.Get(ctx, t.by.state, func(tx sendstate.Tx) (*sendstate.Transfer, error) { return tx.Latest(t.Series) })
	if err != nil {
		return err
	}
	if latest != nil && latest.ID != t.ID && isSameVersion(latest, t.Transfer) {
		return nil // it is a delta whose file went whole since, with the same number
	}
	why := whyNeedless(t.Transfer, latest)
	if why == "" {
		return r.sendAgain(ctx, t, l)
	}
	r.Log.Warn(fmt.Sprintf("%s (TransferId %s) is not resent: %s", t.Template.SourceName, t.ID, why))
	l.isNeedless[t.ID] = true
	l.untold = append(l.untold, t)
	if len(l.untold) < provenance.MaxAbandons {
		return nil
	}
	err = r.withdraw(ctx, l.untold...)
	l.untold = nil
	return err
}

// sendAgain sends a lost transfer as it was, or its file whole if it builds on a version that will never come.
func (r *resender) sendAgain(ctx context.Context, t *owned, l *loss) error {
	if t.Delta != nil {
		base, _ := delta.ParseBase(t.Delta.Base) // we wrote it
		if l.isNeedless[base.TransferID] {
			return r.sendWhole(ctx, t)
		}
	}
	count, err := r.publishGap(ctx, t, transmit.From(1))
	switch {
	case count > 0 || err != nil:
	case !provenance.Of(t.Template).Kept:
		r.Log.Warn(fmt.Sprintf("if %s cannot be resent, a new transfer will not end the wait for it: dismiss %s at the receiver", t.Template.SourceName, l.Counter))
	case t.Stage == sendstate.Failed:
		// Its number stays missing until the next version comes, but that must not wait to be appended after it.
		return r.publishTally(ctx, t, serial.Stamp{Counter: l.Counter}, t.ID)
	}
	return err
}

// whyNeedless returns "" for a transfer that is to go again. latest is the last of its series.
func whyNeedless(t, latest *sendstate.Transfer) string {
	isOutdated := latest != nil && latest.ID != t.ID
	switch {
	case t.Stage == sendstate.Landed:
		return "a receipt says that it has landed"
	case t.Stage == sendstate.Cancelled:
		return "it was cancelled"
	case isOutdated && provenance.Of(t.Template).Kept:
		return "the file has been sent again since"
	}
	return ""
}

// withdraw tells the receiver to stop waiting for some transfers of one counter, at most provenance.MaxAbandons.
func (r *resender) withdraw(ctx context.Context, needless ...*owned) error {
	if len(needless) == 0 {
		return nil
	}
	var givenUp serial.Stamp
	var ids []string
	for _, t := range needless {
		stamp, _ := serial.Of(t.Template)
		givenUp.Counter = stamp.Counter
		givenUp.GivenUp = ranges.Union(givenUp.GivenUp, ranges.Of(stamp.Number))
		ids = append(ids, t.ID)
	}
	return r.publishTally(ctx, needless[0], givenUp, ids...)
}

// publishTally sends a tally the way that a transfer went.
func (r *resender) publishTally(ctx context.Context, like *owned, stamp serial.Stamp, withdrawn ...string) error {
	publisher, _, err := r.publisherFor(ctx, like)
	if err != nil {
		return err
	}
	tally := notice.Tally(like.Template, stamp)
	provenance.Facts{Abandons: strings.Join(withdrawn, " ")}.AddTo(tally)
	if err := like.by.keys.PackTally(tally); err != nil {
		return err
	}
	return queue.PublishAll(ctx, publisher, tally)
}
