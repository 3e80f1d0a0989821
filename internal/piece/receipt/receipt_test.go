package receipt

import (
	"strings"
	"testing"
	"time"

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

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestALandingBetweenKeyPairsNeedsItsRecipientsProof(t *testing.T) {
	branch, office, stranger := must(seal.NewIdentity()), must(seal.NewIdentity()), must(seal.NewIdentity())
	senderKeys := must(pack.SenderKeys{Identity: branch, Recipients: []*seal.PublicKey{office.Public()}}.Load())
	proofOf := func(id string, receiver *seal.Identity) string {
		last := &message.Piece{TransferID: id, TargetName: "f", FileSize: new(int64), Checksum: "00"}
		if err := branch.Sign(last); err != nil {
			t.Fatal(err)
		}
		return must(receiver.Confirm(last, "branch/f", time.Now()))
	}
	made := func(receiver *seal.Identity, proof string) *message.Piece {
		// The key that the transfer was sealed to signs, though it is not the first.
		keys := pack.ReceiverKeys{Identities: []*seal.Identity{stranger, receiver}, Partners: []seal.Partner{{Name: "branch", Key: branch.Public()}}}
		outcome := aggregator.Outcome{
			Kind: aggregator.Landed, Properties: &message.Piece{TransferID: "id"}, Checksum: "00", KeyID: branch.ID(), IdentityID: receiver.ID(), Proof: proof,
		}
		return must(Piece(outcome, "", must(keys.Load())))
	}
	proof := proofOf("id", office)
	if r, err := Read(made(office, proof), senderKeys); err != nil || r.Proof != proof || r.TransferID != "id" {
		t.Errorf("a true receipt gave %+v, %v", r, err)
	}
	for i, forged := range []*message.Piece{
		made(office, ""), made(office, proofOf("another", office)), made(office, proofOf("id", stranger)), made(stranger, proof),
	} {
		if r, err := Read(forged, senderKeys); err == nil {
			t.Errorf("forgery %d passed as %+v", i, r)
		}
	}
}

func TestAReceiptTellsItsCarrierNothingOfASealedFile(t *testing.T) {
	keys := must(pack.LoadKeys([]seal.Key{{1}}))
	outcome := aggregator.Outcome{Kind: aggregator.Refused, Properties: &message.Piece{TransferID: "id"}, KeyID: keys.First()}
	short := must(Piece(outcome, "", keys))
	outcome.Reason = "salaries.csv exists"
	if long := must(Piece(outcome, "", keys)); len(long.Body) != len(short.Body) || long.Sealing != seal.BodyScheme {
		t.Errorf("they have %d and %d bytes, sealed by %s", len(short.Body), len(long.Body), long.Sealing)
	}

	// The receiver has dropped the key since.
	if p := must(Piece(outcome, "", pack.Keys{})); strings.Contains(string(p.Body), "salaries") {
		t.Errorf("it says %s", p.Body)
	}
	outcome.Kind = aggregator.Landed
	if p, err := Piece(outcome, "", pack.Keys{}); err == nil {
		t.Errorf("it says %s", p.Body)
	}
}
