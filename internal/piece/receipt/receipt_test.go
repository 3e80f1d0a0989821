package receipt

import (
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/internal/piece/pack"
	"github.com/piecewise-mft/piecewise/message"
	"github.com/piecewise-mft/piecewise/seal"
)

func TestOnlyTheReceiverCanSayThatASealedFileLanded(t *testing.T) {
	keys, _ := pack.LoadKeys([]seal.Key{{1}})
	otherKeys, _ := pack.LoadKeys([]seal.Key{{2}})
	var none pack.Keys
	made := func(kind aggregator.Kind, sealedWith pack.Keys) *message.Piece {
		outcome := aggregator.Outcome{Kind: kind, Properties: &message.Piece{TransferID: "id"}, Name: "f"}
		outcome.KeyID = sealedWith.First()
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
	reflected := made(aggregator.Landed, none)
	reflected.TargetName = "receipt.json"
	if err := pack.NewPacker(keys).Pack(reflected, pack.Options{KeyID: keys.First()}); err != nil {
		t.Fatal(err)
	}
	for i, forged := range []*message.Piece{made(aggregator.Landed, none), made(aggregator.Gaps, none), made(aggregator.Landed, otherKeys), swapped, reflected} {
		if r, err := Read(forged, keys); err == nil {
			t.Errorf("forgery %d passed as %+v", i, r)
		}
	}
	if r, err := Read(made(aggregator.Refused, none), keys); err != nil || !strings.Contains(r.Reason, "may be forged") {
		t.Errorf("an unsealed refusal gave %+v, %v", r, err)
	}
}
