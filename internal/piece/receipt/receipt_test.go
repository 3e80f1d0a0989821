package receipt

import (
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/message"
	"github.com/piecewise-mft/piecewise/seal"
)

func TestOnlyTheReceiverCanSayThatASealedFileLanded(t *testing.T) {
	keys := []seal.Key{{1}}
	made := func(kind aggregator.Kind, sealedWith []seal.Key) *message.Piece {
		outcome := aggregator.Outcome{Kind: kind, Properties: &message.Piece{TransferID: "id"}, Name: "f"}
		for _, key := range sealedWith {
			outcome.KeyID = key.ID()
		}
		p, err := Piece(outcome, "", sealedWith)
		if err != nil {
			t.Fatal(err)
		}
		return p
	}
	if r, err := Read(made(aggregator.Landed, keys), keys); err != nil || r.TransferID != "id" || r.Outcome != aggregator.Landed {
		t.Errorf("a true receipt gave %+v, %v", r, err)
	}
	swapped := made(aggregator.Landed, keys)
	swapped.TransferID = "another"
	// A file that holds a receipt's text, reflected back at its sender.
	reflected := made(aggregator.Landed, nil)
	reflected.TargetName = "receipt.json"
	if err := new(seal.Sealer).Seal(reflected, keys[0]); err != nil {
		t.Fatal(err)
	}
	for i, forged := range []*message.Piece{made(aggregator.Landed, nil), made(aggregator.Gaps, nil), made(aggregator.Landed, []seal.Key{{2}}), swapped, reflected} {
		if r, err := Read(forged, keys); err == nil {
			t.Errorf("forgery %d passed as %+v", i, r)
		}
	}
	if r, err := Read(made(aggregator.Refused, nil), keys); err != nil || !strings.Contains(r.Reason, "may be forged") {
		t.Errorf("an unsealed refusal gave %+v, %v", r, err)
	}
}
