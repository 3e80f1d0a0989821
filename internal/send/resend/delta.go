package resend

import (
	"context"
	"fmt"
	"slices"

	"github.com/piecewise-mft/piecewise/internal/option"
	"github.com/piecewise-mft/piecewise/internal/piece/provenance"
	"github.com/piecewise-mft/piecewise/internal/send/sendstate"
	"github.com/piecewise-mft/piecewise/internal/send/transmit"
)

// sendWhole sends the file of a delta whose base the receiver lacks. Whatever comes of that, no later delta builds on this one.
func (r *resender) sendWhole(ctx context.Context, t *owned) error {
	state := t.by.state
	state.Deltas().Forget(t.ID)
	recent, err := sendstate.Get(ctx, state, func(tx sendstate.Tx) ([]*sendstate.Transfer, error) { return tx.Recent(t.Series) })
	if err != nil {
		return err
	}
	if provenance.Of(t.Template).Kept && !isSameVersion(recent[0], t.Transfer) {
		r.Log.Warn(fmt.Sprintf("%s (TransferId %s) is not resent: the file has been sent again since", t.Template.SourceName, t.ID))
		return r.withdraw(ctx, t)
	}
	lacksKeys := t.KeyID != "" && t.by.keys.IsEmpty()
	if t.Location == option.Stdin || lacksKeys { // that fails, and says why
		_, err := r.publishGap(ctx, t, transmit.From(1))
		return err
	}
	// If it went whole before, that was lost too. It keeps its id, so it lands once.
	at := slices.IndexFunc(recent, func(other *sendstate.Transfer) bool { return isSameVersion(other, t.Transfer) && other.Delta == nil })
	if at >= 0 {
		return r.publishWhole(ctx, &owned{recent[at], t.by})
	}
	whole := t.by.transmitter.Whole(t.Transfer)
	if err := state.Do(ctx, func(tx sendstate.Tx) error { return tx.ReplaceDelta(t.Transfer, whole) }); err != nil {
		return err
	}
	return r.publishWhole(ctx, &owned{whole, t.by})
}

// isSameVersion is true of a delta and the transfer that carries its file whole.
func isSameVersion(a, b *sendstate.Transfer) bool {
	return a.Template.StartTime.Equal(b.Template.StartTime)
}

// publishWhole records a transfer that takes a delta's place as sent, once it is, so that the next delta builds on it.
func (r *resender) publishWhole(ctx context.Context, t *owned) error {
	count, err := r.publishGap(ctx, t, transmit.From(1))
	if count == 0 || err != nil {
		return err
	}
	t.Total = count
	t.Confirmed = count
	t.Stage = sendstate.Confirmed
	if t.Template.ReplyTo != "" {
		t.Stage = sendstate.Awaiting
	}
	return t.by.state.Do(ctx, func(tx sendstate.Tx) error {
		_, err := tx.Advance(t.Transfer)
		return err
	})
}
