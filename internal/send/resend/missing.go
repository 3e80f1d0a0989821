package resend

import (
	"context"
	"fmt"

	"github.com/piecewise-mft/piecewise/internal/fault"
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
	// found are on record. Of those, needless are not worth sending, and about is one of these.
	found, needless ranges.Set
	about           *owned
}

// sendLost sends whole transfers again. They keep their ids, so a disk that turns up later lands nothing twice.
func (r *resender) sendLost(ctx context.Context, lost Lost) error {
	for _, s := range r.senders {
		isOwn, err := sendstate.Get(ctx, s.state, func(tx sendstate.Tx) (bool, error) { return tx.HasCounter(lost.Counter) })
		if err != nil {
			return err
		}
		if isOwn {
			return r.sendLostOf(ctx, s.state, &loss{Lost: lost})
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
	return r.withdraw(ctx, l)
}

func (r *resender) sendIfLost(ctx context.Context, candidate *sendstate.Transfer, l *loss) error {
	stamp, _ := serial.Read(provenance.Of(candidate.Template))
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
	why := whyNeedless(t.Transfer, latest)
	if why == "" {
		_, err := r.publishGap(ctx, t, transmit.From(1))
		return err
	}
	r.Log.Warn(fmt.Sprintf("%s (TransferId %s) is not resent: %s", t.Template.SourceName, t.ID, why))
	l.needless = append(l.needless, ranges.Of(stamp.Number)...)
	l.about = t
	return nil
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

// withdraw tells the receiver to stop waiting for the needless transfers.
func (r *resender) withdraw(ctx context.Context, l *loss) error {
	if l.about == nil {
		return nil
	}
	publisher, _, err := r.publisherFor(ctx, l.about)
	if err != nil {
		return err
	}
	stamp := serial.Stamp{Counter: l.Counter, GivenUp: ranges.Union(l.needless).Latest(serial.MaxInTally)}
	tally := notice.Tally(l.about.Template, stamp)
	if err := l.about.by.keys.PackTally(tally); err != nil {
		return err
	}
	return queue.PublishAll(ctx, publisher, tally)
}
