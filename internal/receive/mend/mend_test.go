package mend

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/internal/carrier"
	"github.com/piecewise-mft/piecewise/internal/piece/pack"
	"github.com/piecewise-mft/piecewise/internal/piece/ranges"
	"github.com/piecewise-mft/piecewise/internal/receive/unbundle"
	"github.com/piecewise-mft/piecewise/internal/testing/testparity"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
	"github.com/piecewise-mft/piecewise/message"
	"github.com/piecewise-mft/piecewise/queue"
	"github.com/piecewise-mft/piecewise/queue/folder"
	"github.com/piecewise-mft/piecewise/seal"
)

type pieces = []*message.Piece

// rig is a receiver that runs once for each call of receive.
type rig struct {
	*testing.T
	root, queue string
	keys        pack.Keys
	expire      time.Duration
	// asked, if set, stands between the mender and the aggregator.
	asked func(*aggregator.Aggregator) Aggregator
	count int
}

func newRig(t *testing.T) *rig {
	return &rig{T: t, root: t.TempDir(), queue: t.TempDir(), expire: time.Hour}
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// transfer cuts a file whose pieces each hold their own number.
func transfer(name string, count int) (all pieces) {
	for number := range int64(count) {
		body := fmt.Appendf(nil, "%s %d;", name, number+1)
		all = append(all, &message.Piece{
			TransferID: name, TargetName: name, PieceNumber: number + 1, TotalPieceCount: int64(count), StartTime: time.Now(),
			FileInfo: `{"pass":"first"}`, PieceHash: message.HashBody(body), Body: body,
		})
	}
	return all
}

func (r *rig) open() (*aggregator.Aggregator, *Mender) {
	a, err := aggregator.Open(r.root, aggregator.Options{Keys: r.keys.Shared(), Identities: r.keys.Identities(), Partners: r.keys.Partners()})
	r.must(err)
	options := Options{
		State: filepath.Join(r.root, aggregator.StateFolder), Aggregator: a, Keys: r.keys, Expire: r.expire, Retain: time.Hour,
		Log: slog.New(slog.DiscardHandler),
	}
	if r.asked != nil {
		options.Aggregator = r.asked(a)
	}
	m, err := Open(options)
	r.must(err)
	return a, m
}

func (r *rig) receive(arriving ...*message.Piece) {
	for _, piece := range arriving {
		stored, err := piece.MarshalBinary()
		r.must(err)
		r.count++
		testtool.WriteFile(r, filepath.Join(r.queue, fmt.Sprintf("%05d.piece", r.count)), stored)
	}
	a, m := r.open()
	from, err := folder.New(r.queue, queue.Options{}).Consumer(r.Context())
	r.must(err)
	consumer := unbundle.New(m.Consumer(carrier.Deferring(from)))
	for isDrained := false; !isDrained; {
		delivery, err := consumer.Next(r.Context(), 0)
		switch {
		case errors.Is(err, queue.ErrIdle):
			r.must(errors.Join(a.Sync(), consumer.Ack(r.Context()), a.Land(r.Context())))
			isDrained, err = consumer.Drained(r.Context())
		case delivery.Piece != nil:
			err = a.Add(delivery.Piece)
		case delivery.Err != nil:
			err = a.SetAside(delivery.Raw, delivery.Origin, delivery.Err)
		}
		r.must(err)
	}
	r.must(errors.Join(consumer.Close(), m.Close(), a.Close()))
}

// named returns the pieces that status names, as resend would make them.
func (r *rig) named(sent pieces) (again pieces) {
	status, err := aggregator.ReadStatus(r.root, 0)
	r.must(errors.Join(err, Narrow(r.root, status)))
	for _, t := range status.Incomplete {
		missing, err := ranges.Parse(t.Missing)
		r.must(err)
		for _, piece := range sent {
			if piece.TransferID == t.TransferID && missing.Has(piece.PieceNumber) {
				resent := *piece
				resent.FileInfo = `{"pass":"second"}`
				again = append(again, testparity.Seal(r, r.keys, &resent))
			}
		}
	}
	return again
}

func (r *rig) expectLanded(sent pieces) {
	r.Helper()
	want := map[string]string{}
	for _, piece := range sent {
		want[piece.TargetName] += string(piece.Body)
	}
	for name, content := range want {
		if got := testtool.ReadFile(r, filepath.Join(r.root, name)); got != content {
			r.Fatalf("%s has %q", name, got)
		}
	}
}

func (r *rig) expectNothingKept() {
	r.Helper()
	for _, pattern := range []string{"parity/copies/*", "parity/rebuilt/*.piece", "rejected/*"} {
		if kept, _ := filepath.Glob(filepath.Join(r.root, aggregator.StateFolder, pattern)); len(kept) > 0 {
			r.Fatalf("it keeps %v", kept)
		}
	}
}

func (r *rig) useKey() {
	var err error
	r.keys, err = pack.LoadKeys([]seal.Key{seal.NewKey()})
	r.must(err)
}

func (r *rig) identity() *seal.Identity {
	identity, err := seal.NewIdentity()
	r.must(err)
	return identity
}

func without(all pieces, places ...int) (rest pieces) {
	for place, piece := range all {
		if !slices.Contains(places, place) {
			rest = append(rest, piece)
		}
	}
	return rest
}

func TestLossesAreRebuiltOrTheFewestAreResent(t *testing.T) {
	testtool.QuickChecks(t, 10)
	rapid.Check(t, func(draw *rapid.T) {
		r := newRig(t)
		if rapid.Bool().Draw(draw, "sealed") {
			r.useKey()
		}
		var sent pieces
		for i, count := range rapid.SliceOfN(rapid.IntRange(1, 6), 1, 12).Draw(draw, "files") {
			sent = append(sent, transfer(fmt.Sprint("file", i), count)...)
		}
		perMember := rapid.IntRange(1, 2).Draw(draw, "pieces in a member")
		members := slices.Collect(slices.Chunk(sent, perMember))
		group := testparity.Protect(t, 10, r.keys, members...)
		// A third of the parity comes, which gives the list.
		atRisk := len(group) - max((len(group)-len(members))/3, 1)
		lost := rapid.SliceOfNDistinct(rapid.IntRange(0, atRisk-1), 0, atRisk, rapid.ID).Draw(draw, "lost")
		r.receive(rapid.Permutation(without(group, lost...)).Draw(draw, "order")...)

		again := r.named(sent)
		short := max(len(lost)-(len(group)-len(members)), 0)
		if len(again) < short || len(again) > short*perMember {
			draw.Fatalf("%d pieces are named for a shortfall of %d members", len(again), short)
		}
		r.receive(again...)
		r.expectLanded(sent)
		r.expectNothingKept()
	})
}

func TestSpareAndRepeatedPiecesLeaveNothing(t *testing.T) {
	r := newRig(t)
	sent := transfer("a", 20)
	group := testparity.Protect(t, 10, r.keys, testparity.Each(sent...)...)
	r.receive(group...)
	r.receive(group[3], group[21])
	r.expectLanded(sent)
	r.expectNothingKept()
}

func TestParityAloneOfFilesThatHaveLandedLeavesNothing(t *testing.T) {
	r := newRig(t)
	sent := transfer("a", 20)
	r.receive(sent...)
	r.receive(testparity.Protect(t, 10, r.keys, testparity.Each(sent...)...)[20:]...)
	r.expectNothingKept()
}

func TestGroupWithoutParityExpires(t *testing.T) {
	r := newRig(t)
	r.expire = time.Nanosecond
	r.receive(testparity.Protect(t, 10, r.keys, testparity.Each(transfer("a", 2)...)...)[:2]...)
	r.expectNothingKept()
}

func TestForgedParityLandsNothingWrong(t *testing.T) {
	sent := slices.Concat(transfer("a", 1), transfer("b", 1))
	group := testparity.Protect(t, 10, pack.Keys{}, testparity.Each(sent...)...)
	for at := 0; at < len(group[2].Body); at += 61 {
		r := newRig(t)
		forged := *group[2]
		forged.Body = slices.Clone(forged.Body)
		forged.Body[at] ^= 1
		forged.PieceHash = message.HashBody(forged.Body)
		r.receive(group[0], &forged)
		if testtool.Exists(filepath.Join(r.root, "b")) { // the byte was of the list, or of padding
			r.expectLanded(sent)
		}
		r.expectNothingKept()
	}
}

func TestPartnersParityCannotGiveAnothersPiece(t *testing.T) {
	r := newRig(t)
	office, honest, forger := r.identity(), r.identity(), r.identity()
	partners := []seal.Partner{{Name: "honest", Key: honest.Public()}, {Name: "forger", Key: forger.Public()}}
	var err error
	r.keys, err = pack.ReceiverKeys{Identities: []*seal.Identity{office}, Partners: partners}.Load()
	r.must(err)
	forgerKeys, err := pack.SenderKeys{Identity: forger, Recipients: []*seal.PublicKey{office.Public()}}.Load()
	r.must(err)
	piece := transfer("a", 2)[0]
	piece.TransferID = honest.NewTransferID()
	r.receive(testparity.Protect(t, 10, forgerKeys, pieces{piece})[1])
	if status, err := aggregator.ReadStatus(r.root, 0); err != nil || len(status.Incomplete) > 0 {
		t.Errorf("it has begun %v: %v", status.Incomplete, err)
	}
}

// cramped has a file that waits for room.
type cramped struct {
	*aggregator.Aggregator
	hasRoom bool
}

func (c cramped) TakeRoom(int64, int64) bool   { return c.hasRoom }
func (cramped) AwaitsRoom() (all, curable int) { return 1, 1 }

func TestCopiesGiveWayToFiles(t *testing.T) {
	for _, hasRoom := range []bool{false, true} {
		r := newRig(t)
		r.asked = func(a *aggregator.Aggregator) Aggregator { return cramped{a, hasRoom} }
		sent := transfer("a", 4)
		group := testparity.Protect(t, 10, r.keys, testparity.Each(sent...)...)
		r.receive(group[:4]...)
		a, m := r.open()
		sizes, err := m.store.numbers("SELECT size FROM shards")
		r.must(errors.Join(err, m.Close(), a.Close()))
		if !slices.Equal(sizes, []int64{0, 0, 0, 0}) {
			t.Errorf("it keeps copies of %v bytes", sizes)
		}
		r.receive(group[4])
		r.expectLanded(sent)
		r.expectNothingKept()
	}
}

func TestPieceThatCouldNotBeKeptIsNeverAcknowledged(t *testing.T) {
	r := newRig(t)
	q := folder.New(r.queue, queue.Options{})
	r.must(carrier.PublishOnce(t.Context(), q, testparity.Protect(t, 10, r.keys, transfer("a", 1))))
	a, m := r.open()
	testtool.WriteFile(t, m.folder, "a file in the folder's place")
	from, err := q.Consumer(t.Context())
	r.must(err)
	consumer := m.Consumer(carrier.Deferring(from))
	if _, err := consumer.Next(t.Context(), 0); err == nil || consumer.Ack(t.Context()) == nil {
		t.Errorf("Next gives %v, and an Ack goes through", err)
	}
	r.must(errors.Join(consumer.Close(), m.Close(), a.Close()))
}

func TestRetriedParityRebuilds(t *testing.T) {
	r := newRig(t)
	sent := transfer("a", 1)
	a, m := r.open()
	left, err := m.Retry(testparity.Protect(t, 10, r.keys, sent)[1])
	if r.must(errors.Join(err, m.Close(), a.Close())); left != nil {
		t.Error("the parity piece is passed on")
	}
	r.receive()
	r.expectLanded(sent)
}

// The sample root has had a group of "a", in 12 pieces, without the pieces 2 to 4 and with both parity pieces.
// The sample queue has another group, of "b" in 10 pieces, without the pieces 1 and 10.
func TestSamplesOfTheFirstVersion(t *testing.T) {
	r := newRig(t)
	r.must(os.CopyFS(filepath.Join(r.root, aggregator.StateFolder, folderName), os.DirFS("testdata/v1/parity")))
	r.must(os.CopyFS(r.queue, os.DirFS("testdata/v1/queue")))
	r.expire = 100 * 365 * 24 * time.Hour
	a := sample("a", 12)
	r.receive(without(a, 1, 2, 3)...)
	again := r.named(a)
	if len(again) != 1 {
		t.Fatalf("%d pieces are named", len(again))
	}
	r.receive(again...)
	r.expectLanded(slices.Concat(a, sample("b", 10)))
	r.expectNothingKept()
}

func sample(name string, count int) pieces {
	all := transfer(name, count)
	for _, piece := range all {
		piece.StartTime = time.Date(2026, 1, 31, 9, 30, 0, 0, time.UTC)
	}
	return all
}
