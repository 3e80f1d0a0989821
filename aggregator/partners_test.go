package aggregator_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/internal/piece/notice"
	"github.com/piecewise-mft/piecewise/internal/piece/pack"
	"github.com/piecewise-mft/piecewise/internal/piece/provenance"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
	"github.com/piecewise-mft/piecewise/message"
	"github.com/piecewise-mft/piecewise/seal"
)

// office is a receiver with the partners two and three, and a shared key.
type office struct {
	*rig
	own, two, three *seal.Identity
	shared          seal.Key
}

func newOffice(t *testing.T, policy aggregator.Policy) *office {
	o := &office{rig: newRig(t, aggregator.Options{IfExists: policy}), shared: seal.NewKey()}
	o.own = o.identity()
	o.two = o.addKey("two")
	o.three = o.addKey("three")
	o.options.Identities = []*seal.Identity{o.own}
	o.options.Keys = []seal.Key{o.shared}
	return o
}

func (o *office) identity() *seal.Identity {
	identity, err := seal.NewIdentity()
	o.check(err)
	return identity
}

func (o *office) addKey(partner string) *seal.Identity {
	identity := o.identity()
	o.options.Partners = append(o.options.Partners, seal.Partner{Name: partner, Key: identity.Public()})
	return identity
}

func (o *office) revoke(identity *seal.Identity) {
	o.options.Partners = slices.DeleteFunc(o.options.Partners, func(p seal.Partner) bool { return p.Key == identity.Public() })
}

// keptFile describes a transfer of a source that stays. All senders have the same host and path.
func keptFile(id, name string, facts provenance.Facts) message.Piece {
	head := message.Piece{TransferID: id, TargetName: name, SourceName: "/outbox/file", SourceHost: "localhost", StartTime: time.Now()}
	facts.Kept = true
	facts.AddTo(&head)
	return head
}

// send returns a piece for each byte of the content. Without an identity, it uses the shared key.
func (o *office) send(from *seal.Identity, head message.Piece, content string, afterSigning ...func(*message.Piece)) (pieces []*message.Piece) {
	head.TotalPieceCount = int64(len(content))
	head.FileSize = new(int64(len(content)))
	head.Checksum = fmt.Sprintf("%x", sha256.Sum256([]byte(content)))
	for i := range len(content) {
		p := new(head)
		p.PieceNumber = int64(i + 1)
		p.Body = []byte{content[i]}
		pieces = append(pieces, p)
		if from == nil {
			o.check(new(seal.Sealer).Seal(p, o.shared))
			continue
		}
		if p.IsLast() {
			o.check(from.Sign(p))
		}
		for _, change := range afterSigning {
			change(p)
		}
		envelope, err := seal.NewEnvelope(from, o.own.Public())
		o.check(err)
		o.check(new(seal.Sealer).SealIn(p, envelope))
	}
	return pieces
}

func (o *office) sendNew(from *seal.Identity, name, content string) []*message.Piece {
	return o.send(from, keptFile(from.NewTransferID(), name, provenance.Facts{}), content)
}

func (o *office) takeSetAside() (pieces []*message.Piece) {
	for _, path := range o.state("rejected/*.piece") {
		stored, err := os.ReadFile(path)
		p := new(message.Piece)
		o.check(errors.Join(err, p.UnmarshalBinary(stored), os.Remove(path)))
		pieces = append(pieces, p)
	}
	return pieces
}

func TestNobodyElseCanTakeOrAbandonAPartnersTransfer(t *testing.T) {
	o := newOffice(t, aggregator.Update)
	pieces := o.sendNew(o.two, "pay", "AB")
	id := pieces[0].TransferID
	meddle := func() {
		for _, other := range []*seal.Identity{o.three, nil} {
			o.expect(o.run(o.send(other, keptFile(id, "pay", provenance.Facts{}), "XY")[1]), "its TransferId belongs to a key")
		}
		o.expect(o.run(o.send(o.three, keptFile(o.three.NewTransferID(), "pay", provenance.Facts{Abandons: id}), "Z")...), "landed three/pay")
	}
	meddle()
	o.expect(o.run(pieces[0]))
	meddle()
	o.expect(o.run(pieces[1]), "landed two/pay")
	o.holds("two/pay", "AB")
	if landed := o.outcomes[0]; landed.Partner != "two" || landed.KeyID != o.two.ID() || landed.Proof == "" {
		t.Errorf("the outcome is %+v", landed)
	}
	meddle()
	o.holds("two/pay", "AB")
}

func TestNobodyElseCanReorderOrHoldUpAPartnersAppends(t *testing.T) {
	o := newOffice(t, aggregator.Append)
	first := keptFile(o.two.NewTransferID(), "log", provenance.Facts{})
	after := provenance.Facts{Follows: first.TransferID, FollowsName: message.HashBody([]byte("log")), FollowsTime: first.StartTime.UnixNano()}
	spoil := func() { o.expect(o.run(o.send(o.three, first, "X")...), "refused") }
	spoil()
	o.expect(o.run(o.send(o.two, keptFile(o.two.NewTransferID(), "log", after), "2")...))
	spoil()
	o.expect(o.run(o.send(o.three, keptFile(o.three.NewTransferID(), "log", after), "3")...), "landed three/log")
	o.expect(o.run(o.send(o.two, first, "1")...), "landed two/log", "landed two/log")
	o.holds("two/log", "12")
}

func TestOnlyAPartnersOwnPieceCanMakeItsTransferWaitForRoom(t *testing.T) {
	o := newOffice(t, aggregator.Update)
	head := keptFile(o.two.NewTransferID(), "pay", provenance.Facts{})
	huge := func(p *message.Piece) { p.FileSize, p.TotalPieceCount = new(int64(1<<60)), 1<<40 }
	a := o.open()
	defer a.Close()
	for _, c := range []struct {
		piece *message.Piece
		fits  bool
	}{{o.send(o.three, head, "A", huge)[0], true}, {o.send(o.two, head, "A")[0], true}, {o.send(o.two, head, "A", huge)[0], false}} {
		if fits, err := a.Fits(c.piece); fits != c.fits || err != nil {
			t.Errorf("got %v, %v, want %v", fits, err, c.fits)
		}
	}
}

func TestNoNameLeadsIntoAnotherPartnersFolder(t *testing.T) {
	o := newOffice(t, aggregator.Replace)
	testtool.WriteFile(t, filepath.Join(o.root, "two", "pay"), "theirs")
	o.check(os.Mkdir(filepath.Join(o.root, "three"), 0o777))
	o.check(os.Symlink("../two", filepath.Join(o.root, "three", "link")))
	o.expect(o.run(o.sendNew(o.three, "../two/pay", "X")...), `holds ".."`)
	o.expect(o.run(o.sendNew(o.three, "link/pay", "X")...), "outside the folder of the partner three")
	for _, name := range []string{"two/pay", "TWO/pay", "./two./pay", "three/link/pay"} {
		o.expect(o.run(o.send(nil, keptFile(seal.NewTransferID(), name, provenance.Facts{}), "X")...), "in the folder of a partner")
	}
	for name, want := range map[string]string{"../two/pay": `holds ".."`, "/two/pay": "absolute", ".": "names no file", "two/pay": "landed three/two/pay"} {
		o.options.Prepare = func(_ context.Context, f *aggregator.File) error {
			f.Name = name
			f.Partner = "two"
			return nil
		}
		o.expect(o.run(o.sendNew(o.three, "pay", "X")...), want)
	}
	o.holds("two/pay", "theirs")
}

func TestAFileLandsOnlyAsItsPartnerSignedIt(t *testing.T) {
	o := newOffice(t, aggregator.Update)
	for want, change := range map[string]func(*message.Piece){
		"has no piecewise.signature": func(p *message.Piece) { p.Extra = nil },
		"did not sign this":          func(p *message.Piece) { p.TargetName = "other" },
		"which is not that of two":   func(p *message.Piece) { o.check(o.three.Sign(p)) },
		"would prove nothing":        func(p *message.Piece) { p.ChecksumAlgorithm = "XXH64" },
		"name of another partner":    func(p *message.Piece) { p.SourceHost = "Three" },
	} {
		o.expect(o.run(o.send(o.two, keptFile(o.two.NewTransferID(), "pay", provenance.Facts{}), "A", change)...), want)
	}
	o.lacks("two")
}

func TestWhatARevokedKeyHasStagedDoesNotLandUntilItIsTrustedAgain(t *testing.T) {
	o := newOffice(t, aggregator.Update)
	o.options.Prepare = func(context.Context, *aggregator.File) error { return errors.New("not yet") }
	half := o.sendNew(o.two, "half", "CD")
	o.expect(o.run(append(o.sendNew(o.two, "pay", "AB"), half[0])...))
	o.options.Prepare = nil
	o.revoke(o.two)
	o.expect(o.run(half[1]), "revoked", "revoked")
	o.expect(o.run(o.takeSetAside()...), "revoked", "revoked", "revoked")
	o.lacks("two")

	o.options.Partners = append(o.options.Partners, seal.Partner{Name: "two", Key: o.two.Public()})
	o.expect(o.run(o.takeSetAside()...), "landed two/", "landed two/")
	o.holds("two/pay", "AB")
	o.holds("two/half", "CD")
}

func TestAPartnersNewKeyGoesOnWhereItsOldOneEnded(t *testing.T) {
	o := newOffice(t, aggregator.Update)
	renewed := o.addKey("two")
	head := keptFile(o.two.NewTransferID(), "pay", provenance.Facts{})
	o.expect(o.run(o.send(o.two, head, "AB")[0], o.send(renewed, head, "AB")[1]), "landed two/pay:")
	o.revoke(o.two)
	o.expect(o.run(o.sendNew(renewed, "pay", "CD")...), "landed two/pay:")
	o.holds("two/pay", "CD")
}

func TestALandingEndsOnlyItsOwnPartnersRefusals(t *testing.T) {
	o := newOffice(t, aggregator.Fail)
	testtool.WriteFile(t, filepath.Join(o.root, "two", "pay"), "in the way")
	o.expect(o.run(o.sendNew(o.two, "pay", "A")...), "exists")
	o.expect(o.run(o.sendNew(o.three, "pay", "A")...), "landed three/pay")
	a := o.open()
	defer a.Close()
	if problems, err := a.Problems(); len(problems) != 1 || err != nil {
		t.Errorf("the problems are %v, %v", problems, err)
	}
}

func TestOnlyAPartnerCanCancelItsTransfer(t *testing.T) {
	o := newOffice(t, aggregator.Update)
	head := keptFile(o.two.NewTransferID(), "pay", provenance.Facts{})
	cancelBy := func(from *seal.Identity) *message.Piece {
		keys, err := pack.SenderKeys{Identity: from, Recipients: []*seal.PublicKey{o.own.Public()}}.Load()
		o.check(err)
		p := notice.Cancel(&head)
		o.check(pack.NewPacker(keys).Pack(p, pack.Options{KeyID: keys.First()}))
		return p
	}
	pieces := o.send(o.two, head, "AB")
	o.expect(o.run(pieces[0], cancelBy(o.three)), "its TransferId belongs to a key")
	o.expect(o.run(cancelBy(o.two), pieces[1]), "cancelled at the sender")
	o.lacks("two/pay")
}

// deliveries is a Destination that notes each file's name and sender.
type deliveries []string

func (*deliveries) Exists(context.Context, string) (bool, error) { return false, nil }

func (d *deliveries) Deliver(_ context.Context, f *aggregator.File, _ bool) error {
	*d = append(*d, f.Name+" "+f.KeyID)
	return nil
}

func TestADestinationSeesOneSenderInAllOfAPartnersKeys(t *testing.T) {
	o := newOffice(t, aggregator.Replace)
	var got deliveries
	o.options.Destination = &got
	renewed := o.addKey("two")
	o.expect(o.run(slices.Concat(o.sendNew(o.two, "pay", "A"), o.sendNew(renewed, "pay", "B"))...), "landed", "landed")
	if fmt.Sprint(got) != "[two/pay partner:two two/pay partner:two]" {
		t.Errorf("it got %q", got)
	}
}
