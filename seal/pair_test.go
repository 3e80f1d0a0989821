package seal

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
	"github.com/piecewise-mft/piecewise/message"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func fixedIdentity(t testing.TB, fill byte) *Identity {
	identity, err := identityOf(bytes.Repeat([]byte{fill}, secretSize))
	must(t, err)
	return identity
}

func envelopeOf(t testing.TB, from *Identity, to ...*PublicKey) *Envelope {
	envelope, err := NewEnvelope(from, to...)
	must(t, err)
	return envelope
}

func keyringOf(own *Identity, senders ...*PublicKey) *Keyring {
	return NewKeyring([]*Identity{own}, senders)
}

// way is one scheme, with its keys.
type way struct{ seal, open func(*message.Piece) error }

func ways(t testing.TB) map[string]way {
	openShared := func(p *message.Piece) error {
		_, err := new(Sealer).Open(p, []Key{key})
		return err
	}
	branch, office := fixedIdentity(t, 1), fixedIdentity(t, 2)
	envelope, keyring := envelopeOf(t, branch, office.public), keyringOf(office, branch.public)
	return map[string]way{
		Scheme:     {func(p *message.Piece) error { return new(Sealer).Seal(p, key) }, openShared},
		BodyScheme: {func(p *message.Piece) error { return new(Sealer).SealBody(p, key) }, openShared},
		PairScheme: {func(p *message.Piece) error { return new(Sealer).SealIn(p, envelope) }, func(p *message.Piece) error {
			_, err := new(Sealer).OpenWith(p, keyring)
			return err
		}},
	}
}

func TestAnyPieceComesBackAsItWasAndShowsNothingOfItsFile(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	all := ways(t)
	for round := range 100 {
		way := all[[]string{Scheme, PairScheme}[round%2]]
		want := plainPiece("id", 1+random.Int64N(2))
		want.TargetName = strings.Repeat("n\xff", 1+random.IntN(1000))
		want.Owner = "ada"
		want.Extra = map[string]any{"Team": "payroll"}
		want.Body = testtool.RandomBytes(byte(round), []int{0, 1, 1023, 1024, 1025, random.IntN(100_000)}[random.IntN(6)])
		want.FileSize = new(int64(len(want.Body)) + random.Int64N(1<<20))
		p := new(*want)
		must(t, way.seal(p))
		must(t, p.Validate())
		shown := message.Piece{
			TransferID: "id", PieceNumber: want.PieceNumber, TargetName: TargetName, FormatVersion: 2, Sealing: p.Sealing, Body: p.Body, PieceHash: p.PieceHash,
		}
		if !reflect.DeepEqual(*p, shown) {
			t.Fatalf("it shows %v", p.Properties())
		}
		must(t, way.open(p))
		if !reflect.DeepEqual(p.Properties(), want.Properties()) || !bytes.Equal(p.Body, want.Body) {
			t.Fatalf("%v came back as %v", want.Properties(), p.Properties())
		}
	}
}

func TestPaddingBlursSizes(t *testing.T) {
	const mebibyte = 1 << 20
	for _, c := range []struct{ number, total, body, file, want int64 }{
		{1, 1, 0, 0, 1024},
		{1, 1, 1024, 1024, 1024},
		{1, 1, 1025, 1025, 2048},
		{1, 1, 100_000, 100_000, 102_400},
		{1, 3, mebibyte, 2*mebibyte + 1, mebibyte},
		{3, 3, 1, 2*mebibyte + 1, 128 << 10},
		{3, 3, 100_000, 2*mebibyte + 100_000, 128 << 10},
		{1001, 1001, 1, 1000*mebibyte + 1, mebibyte},
		{1001, 1001, 1, 1000*2048 + 1, 2048},
	} {
		p := &message.Piece{PieceNumber: c.number, TotalPieceCount: c.total, FileSize: &c.file, Body: make([]byte, c.body)}
		if got := paddedBodySize(p); got != c.want {
			t.Errorf("%+v is padded to %d", c, got)
		}
	}
	delta := &message.Piece{PieceNumber: 1, TotalPieceCount: 1, FileSize: new(int64(1000 * mebibyte)), Delta: "any", Body: make([]byte, 100_000)}
	if got := paddedBodySize(delta); got != 102_400 {
		t.Errorf("a small delta of a large file is padded to %d", got)
	}
	long := plainPiece("id", 1)
	long.TargetName = strings.Repeat("n", 200)
	must(t, new(Sealer).Seal(long, key))
	if len(long.Body) != len(sealedPiece(t).Body) {
		t.Error("a name's length shows")
	}
}

func TestOneRecipientCannotForgeAPieceForAnother(t *testing.T) {
	branch, office, auditor := fixedIdentity(t, 1), fixedIdentity(t, 2), fixedIdentity(t, 3)
	sent := plainPiece("id", 1)
	must(t, new(Sealer).SealIn(sent, envelopeOf(t, branch, auditor.public, office.public)))
	for _, recipient := range []*Identity{office, auditor} {
		if parties, err := new(Sealer).OpenWith(new(*sent), keyringOf(recipient, branch.public)); err != nil || parties != (Parties{branch.public, recipient}) {
			t.Fatalf("got %v, %v", parties, err)
		}
	}

	// The auditor seals another piece with all that it knows.
	front, _, _ := split(sent.Body)
	known, err := keyringOf(auditor, branch.public).open(front)
	must(t, err)
	for _, tagSecrets := range [][][]byte{{known.tagSecret, known.tagSecret}, {known.tagSecret, known.secret}, nil} {
		forged := plainPiece("id", 1)
		forged.TargetName = "forged"
		must(t, new(Sealer).wrap(forged, wrapping{scheme: PairScheme, front: front, secret: known.secret, tagSecrets: tagSecrets}))
		if _, err := new(Sealer).OpenWith(forged, keyringOf(office, branch.public)); !errors.Is(err, errForged) {
			t.Errorf("with %d tags, got %v", len(tagSecrets), err)
		}
	}
}

func TestOnlyAListedSignerAndARecipientOpenAnEnvelope(t *testing.T) {
	branch, office, other := fixedIdentity(t, 1), fixedIdentity(t, 2), fixedIdentity(t, 3)
	envelope := envelopeOf(t, branch, office.public)
	p := plainPiece("id", 1)
	must(t, new(Sealer).SealIn(p, envelope))
	for _, keyring := range []*Keyring{keyringOf(office, other.public), keyringOf(other, branch.public), keyringOf(branch, branch.public)} {
		if _, err := new(Sealer).OpenWith(p, keyring); !errors.Is(err, ErrUnknownKey) {
			t.Errorf("got %v", err)
		}
	}

	// Another partner signs the envelope as its own.
	unsigned := slices.Concat(other.public.id[:], envelope.wrapping.front[idSize:slotsStart+slotSize])
	copy(p.Body, slices.Concat(unsigned, other.sign(string(signedPart(unsigned))).signature))
	if _, err := new(Sealer).OpenWith(p, keyringOf(office, branch.public, other.public)); !errors.Is(err, errForged) {
		t.Errorf("got %v", err)
	}
}

func TestKeyPairFiles(t *testing.T) {
	path := filepath.Join(t.TempDir(), "branch")
	made, err := GenerateIdentity(path)
	must(t, err)
	private, privateErr := LoadIdentities(path)
	public, publicErr := LoadPublicKeys(path + PublicSuffix)
	must(t, errors.Join(privateErr, publicErr))
	if private[0].ID() != made.ID() || public[0].String() != made.Public().String() {
		t.Errorf("made %v, and read %v and %s", made, private, public[0].ID())
	}
	must(t, os.Chmod(path, 0o640))
	if _, err := LoadIdentities(path); err == nil || !strings.Contains(err.Error(), "chmod 600") {
		t.Errorf("a key that its group can read gave %v", err)
	}
	must(t, os.Remove(path))
	if _, err := GenerateIdentity(path); err == nil || testtool.Exists(path) {
		t.Error("a public key was replaced, or a private one was left without its own")
	}

	var log strings.Builder
	slog.New(slog.NewJSONHandler(&log, nil)).Info("starting", "key", made, "copy", *made)
	said := fmt.Sprintf("%s %#v %x", &log, made, *made)
	if strings.Count(said, made.ID()) != 4 || len(said) > 400 {
		t.Errorf("said %s", said)
	}
}

func signedPiece(t testing.TB, sender *Identity) *message.Piece {
	p := plainPiece("id", 2)
	p.TargetName = "caf\xe9 &=.csv"
	must(t, sender.Sign(p))
	return p
}

func TestAProofHoldsOnlyAsItWasSigned(t *testing.T) {
	branch, office := fixedIdentity(t, 1), fixedIdentity(t, 2)
	keys := []*PublicKey{branch.public, office.public}
	last := signedPiece(t, branch)
	text, err := office.Confirm(last, "branch/pay.csv", time.Unix(2e9, 0))
	must(t, err)
	proof, err := ParseProof(text)
	must(t, err)
	must(t, proof.Check(keys))
	if proof.TargetName != last.TargetName || proof.Size != 12 || proof.Checksum != last.Checksum || proof.LandedAs != "branch/pay.csv" {
		t.Errorf("it says %+v", proof)
	}
	for _, alone := range keys {
		if err := proof.Check([]*PublicKey{alone}); !errors.Is(err, ErrUnknownKey) {
			t.Errorf("one key gave %v", err)
		}
	}
	for i := range len(text) {
		changed := []byte(text)
		changed[i] ^= 1
		if proof, err := ParseProof(string(changed)); err == nil && proof.Check(keys) == nil {
			t.Errorf("a change of byte %d went unnoticed", i)
		}
	}

	// A receiver cannot make the sender say something else.
	for _, change := range []func(*message.Piece){
		func(p *message.Piece) { p.TargetName = "other" }, func(p *message.Piece) { p.Checksum = "11" },
		func(p *message.Piece) { p.FileSize = new(int64) }, func(p *message.Piece) { p.SourceHost = "b" },
		func(p *message.Piece) { p.TransferID = "other" }, func(p *message.Piece) { p.Extra = nil },
	} {
		changed := new(*last)
		change(changed)
		if err := CheckSignature(changed, keys); !errors.Is(err, ErrBadProof) {
			t.Errorf("%+v gave %v", changed, err)
		}
	}
	last.ChecksumAlgorithm = "MD5"
	if branch.Sign(last) == nil {
		t.Error("a weak checksum was signed")
	}
}

// FuzzOpenWith replaces a stretch of a sound body, since whole ones are too long to search.
func FuzzOpenWith(f *testing.F) {
	keyring := keyringOf(fixedIdentity(f, 2), fixedIdentity(f, 1).public)
	sound := map[bool]*message.Piece{}
	for hasTags, name := range map[bool]string{false: "one.piece", true: "two.piece"} {
		sound[hasTags] = new(message.Piece)
		must(f, sound[hasTags].UnmarshalBinary([]byte(testtool.ReadFile(f, filepath.Join("testdata", name)))))
		f.Add(hasTags, uint16(0), uint16(0), []byte(nil))
		f.Add(hasTags, uint16(idSize), uint16(1), []byte{0})
	}
	f.Fuzz(func(t *testing.T, hasTags bool, at, length uint16, patch []byte) {
		p := new(*sound[hasTags])
		start := min(int(at), len(p.Body))
		body := slices.Concat(p.Body[:start], patch, p.Body[min(start+int(length), len(p.Body)):])
		p.Body = bytes.Clone(body)
		_, err := new(Sealer).OpenWith(p, keyring)
		if err == nil && (string(p.Body) != "Ada,4200\n" || p.TargetName != "pay.csv") {
			t.Errorf("a forgery passed: %+v", p)
		}
		if err != nil && (p.TargetName != TargetName || !bytes.Equal(p.Body, body)) {
			t.Errorf("a refused piece was changed: %+v", p)
		}
	})
}

// FuzzWhatIsSealed stands for a sender that has a key, and seals something that is no piece.
func FuzzWhatIsSealed(f *testing.F) {
	file, err := plainPiece("id", 1).MarshalBinary()
	must(f, err)
	f.Add(slices.Concat([]byte{0, 0, byte(len(file) >> 8), byte(len(file))}, file, make([]byte, 9)))
	f.Fuzz(func(t *testing.T, plain []byte) {
		if len(plain) < lengthSize {
			return
		}
		if p, err := decodePadded(plain); err == nil && (p.Sealing != "" || len(p.Body) >= len(plain)) {
			t.Errorf("got %+v", p)
		}
	})
}

func FuzzParseProof(f *testing.F) {
	branch, office := fixedIdentity(f, 1), fixedIdentity(f, 2)
	signed, err := office.Confirm(signedPiece(f, branch), "branch/pay.csv", time.Unix(2e9, 0))
	must(f, err)
	f.Add(signed)
	f.Fuzz(func(t *testing.T, text string) {
		if proof, err := ParseProof(text); err == nil && proof.Check([]*PublicKey{branch.public, office.public}) == nil && text != signed {
			t.Errorf("a forgery passed: %s", text)
		}
	})
}
