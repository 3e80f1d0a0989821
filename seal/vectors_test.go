package seal_test

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/hpke"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/message"
	"github.com/piecewise-mft/piecewise/seal"
)

// These tests follow docs/sealing-format.md step by step, without this package, and expect the
// values that it lists. Then they have this package open the same vectors.

const (
	shared = "aes256gcm-hkdf-v2"
	pair   = "mlkem768x25519-ed25519-v1"
)

func ok[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func vector(name string) []byte { return ok(os.ReadFile(filepath.Join("testdata", name))) }

func vectorPiece(t *testing.T, name string) *message.Piece {
	p := new(message.Piece)
	if err := p.UnmarshalBinary(vector(name)); err != nil {
		t.Fatal(err)
	}
	return p
}

func documented(t *testing.T, what string, value []byte) {
	t.Helper()
	row := "| " + what + " | `" + hex.EncodeToString(value) + "` |"
	if !bytes.Contains(ok(os.ReadFile("../docs/sealing-format.md")), []byte(row)) {
		t.Errorf("the docs lack the row\n%s", row)
	}
}

func derive(secret, salt []byte, info string) []byte {
	return ok(hkdf.Key(sha256.New, secret, salt, info, 32))
}

func gcm(key []byte) cipher.AEAD { return ok(cipher.NewGCM(ok(aes.NewCipher(key)))) }

var nonce = make([]byte, 12)

// wantPlain decrypts what follows the salt, and expects plain.piece.
func wantPlain(t *testing.T, outer *message.Piece, pieceKey, ciphertext []byte) {
	bare := *outer
	bare.Body, bare.PieceHash = nil, ""
	plain := ok(gcm(pieceKey).Open(nil, nonce, ciphertext, ok(bare.MarshalBinary())))
	file := vector("plain.piece")
	want := slices.Concat(binary.BigEndian.AppendUint32(nil, uint32(len(file))), file, make([]byte, 2048-4-len(file)))
	if !bytes.Equal(plain, want) {
		t.Errorf("it holds %q", plain)
	}
}

func wantOpened(t *testing.T, p *message.Piece) {
	if !bytes.Equal(ok(p.MarshalBinary()), vector("plain.piece")) {
		t.Errorf("it was opened to %+v", p)
	}
}

func TestTheVectorOfASharedKey(t *testing.T) {
	key := bytes.Repeat([]byte{0x5a}, 32)
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte("aes256gcm-hkdf-v1 key id"))
	p := vectorPiece(t, "shared.piece")
	if !bytes.Equal(p.Body[:8], mac.Sum(nil)[:8]) || p.Sealing != shared {
		t.Errorf("it is sealed by %s with the key %x", p.Sealing, p.Body[:8])
	}
	documented(t, "The shared key's id", p.Body[:8])
	pieceKey := derive(key, p.Body[8:40], shared+" piece")
	documented(t, "The piece key of `shared.piece`", pieceKey)
	wantPlain(t, p, pieceKey, p.Body[40:])

	ok(new(seal.Sealer).Open(p, []seal.Key{seal.Key(key)}))
	wantOpened(t, p)
}

type keyPair struct {
	seed, public, id []byte
	opening          hpke.PrivateKey
}

func keyPairOf(fill byte) keyPair {
	k := keyPair{seed: bytes.Repeat([]byte{fill}, 32)}
	k.opening = ok(hpke.MLKEM768X25519().NewPrivateKey(derive(k.seed, nil, pair+" opening key")))
	signing := ed25519.NewKeyFromSeed(derive(k.seed, nil, pair+" signing key"))
	k.public = slices.Concat(signing.Public().(ed25519.PublicKey), k.opening.PublicKey().Bytes())
	digest := sha256.Sum256(k.public)
	k.id = digest[:8]
	return k
}

func (k keyPair) identity() *seal.Identity {
	return ok(seal.ParseIdentities("piecewise-private-v1:" + hex.EncodeToString(k.seed)))[0]
}

func (k keyPair) publicKey() *seal.PublicKey {
	return ok(seal.ParsePublicKeys("piecewise-public-v1:" + hex.EncodeToString(k.public)))[0]
}

func TestTheVectorsOfKeyPairs(t *testing.T) {
	branch, office := keyPairOf(1), keyPairOf(2)
	documented(t, "The branch's id", branch.id)
	documented(t, "The office's id", office.id)
	for name, count := range map[string]int{"one.piece": 1, "two.piece": 2} {
		p := vectorPiece(t, name)
		end := 9 + count*1176
		slot, signature, salt, ciphertext := p.Body[9:][:1176], p.Body[end:][:64], p.Body[end+64:][:32], p.Body[end+96:]
		isSigned := ed25519.Verify(branch.public[:32], slices.Concat([]byte(pair+" envelope "), p.Body[:end]), signature)
		if !isSigned || p.Sealing != pair || !bytes.HasPrefix(p.Body, slices.Concat(branch.id, []byte{byte(count)}, office.id)) {
			t.Fatalf("%s is not from the branch to the office", name)
		}
		context := ok(hpke.NewRecipient(slot[8:1128], office.opening, hpke.HKDFSHA256(), hpke.AES256GCM(), slices.Concat([]byte(pair+" from "), branch.public)))
		secret := ok(context.Open(nil, slot[1128:]))
		documented(t, "The secret of `"+name+"`", secret)
		if count > 1 {
			tags := ciphertext[len(ciphertext)-16*count:]
			ciphertext = ciphertext[:len(ciphertext)-len(tags)]
			tagKey := derive(ok(context.Export(pair+" tag secret", 32)), salt, pair+" tag")
			documented(t, "The office's tag key in `"+name+"`", tagKey)
			ok(gcm(tagKey).Open(nil, nonce, tags[:16], ciphertext))
		}
		wantPlain(t, p, derive(secret, salt, pair+" piece"), ciphertext)

		ok(new(seal.Sealer).OpenWith(p, seal.NewKeyring([]*seal.Identity{office.identity()}, []*seal.PublicKey{branch.publicKey()})))
		wantOpened(t, p)
	}
}

func TestTheVectorOfAProof(t *testing.T) {
	branch, office := keyPairOf(1), keyPairOf(2)
	text := strings.TrimSpace(string(vector("proof.txt")))
	parts := strings.Split(text, ".")
	decode := func(i int) []byte { return ok(base64.RawURLEncoding.DecodeString(parts[i])) }
	for i, signer := range map[int]keyPair{2: branch, 4: office} {
		if !ed25519.Verify(signer.public[:32], []byte(strings.Join(parts[:i], ".")), decode(i)) {
			t.Errorf("part %d is not the signature", i)
		}
		if !bytes.Contains(ok(os.ReadFile("../docs/sealing-format.md")), decode(i-1)) {
			t.Errorf("the docs lack %s", decode(i-1))
		}
	}

	proof := ok(seal.ParseProof(text))
	if again := ok(office.identity().Confirm(vectorPiece(t, "plain.piece"), proof.LandedAs, proof.LandedAt)); again != text {
		t.Errorf("it is now made as %s", again)
	}
}
