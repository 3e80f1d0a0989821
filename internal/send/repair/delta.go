package repair

import (
	"context"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/piece/receipt"
	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/send/sendstate"
	"github.com/piecewise-mft/piecewise/internal/source"
)

// wholeFile is stored as what is missing of a delta that its receiver cannot use.
const wholeFile = "whole"

// applyToDeltas forgets the signature of a file that its receiver cannot build on. It turns the
// answer to a delta that cannot be used into a request for the whole file.
func (r *Repairer) applyToDeltas(ctx context.Context, answer *receipt.Receipt) error {
	j := r.job
	if j.Options.Delta && answer.Outcome == aggregator.Landed && !answer.IsBase {
		j.State.Deltas().Forget(answer.TransferID)
	}
	// A release that knows no deltas refuses them as unsupported, or without a code.
	mayBeUnknown := answer.ReasonCode == fault.Unsupported || (answer.ReasonCode == "" && answer.Outcome == aggregator.Refused)
	if answer.ReasonCode != fault.BaseMissing && !mayBeUnknown {
		return nil
	}
	t, err := sendstate.Get(ctx, j.State, func(tx sendstate.Tx) (*sendstate.Transfer, error) { return tx.ByID(answer.TransferID) })
	if t != nil && t.Delta != nil {
		answer.Outcome = aggregator.Gaps
		answer.Missing = wholeFile
	}
	return err
}

// replaceDelta sends a delta's file whole, if the source is still that version.
func (r *Repairer) replaceDelta(ctx context.Context, t *sendstate.Transfer) error {
	j := r.job
	j.State.Deltas().Forget(t.ID)
	isLatest, err := sendstate.Get(ctx, j.State, func(tx sendstate.Tx) (bool, error) { return tx.IsLatest(t) })
	if err != nil {
		return err
	}
	if !isLatest && !j.Policy.Removes { // the receiver drops it once the newer version has landed
		return j.State.Do(ctx, func(tx sendstate.Tx) error { return tx.SetStage(t.ID, sendstate.Failed) })
	}
	if f, is := j.Input.Retouched(ctx, t); is {
		t.File = f
	}
	if source.IsGoneOrChanged(j.Input.Origin(t.File).CheckUnchanged(ctx, t)) {
		return r.giveUp(ctx, t, fault.Errorf(fault.BaseMissing, "the receiver cannot use its delta, and the source is no longer what was sent"))
	}
	event := j.TransferEvent(report.PiecesResent, t, nil)
	event.ReasonCode = fault.BaseMissing
	j.Note(event, "sending %s whole: the receiver cannot use its delta", j.Input.URL(t.File))
	t.Template.ReplyTo = j.Stored.Token
	return r.sender.SendWhole(ctx, t)
}
