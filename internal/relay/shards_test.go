package relay

import (
	"errors"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/piece/pack"
	"github.com/piecewise-mft/piecewise/internal/testing/testparity"
	"github.com/piecewise-mft/piecewise/message"
	"github.com/piecewise-mft/piecewise/queue"
)

func TestShardsGetABundlesPiecesAndNoParity(t *testing.T) {
	a := message.Single(message.Piece{TransferID: "a", TargetName: "a"}, nil)
	b := message.Single(message.Piece{TransferID: "b", TargetName: "b"}, nil)
	group := testparity.Protect(t, 10, pack.Keys{}, []*message.Piece{a, b})
	r := new(Relay)
	r.to.IsSharded = true
	if items := r.itemsOf(queue.Delivery{Piece: group[0]}); len(items) != 2 || items[1].Piece.TransferID != "b" {
		t.Errorf("the bundle gives %v", items)
	}
	if items := r.itemsOf(queue.Delivery{Piece: group[1]}); !errors.Is(items[0].Err, errParityToShards) {
		t.Errorf("the parity gives %v", items)
	}
}
