package seal

import (
	"crypto/ed25519"
	"crypto/hpke"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
)

// PublicSuffix follows the name of a private key's file in that of its public key.
const PublicSuffix = ".pub"

const (
	kemPublicKeySize = 1216
	publicKeySize    = ed25519.PublicKeySize + kemPublicKeySize
)

// Identity is the private half of a key pair. It signs, and opens what is sealed to its PublicKey.
type Identity struct {
	signing ed25519.PrivateKey
	opening hpke.PrivateKey
	public  *PublicKey
}

// PublicKey is the half of a key pair that anybody may have.
type PublicKey struct {
	verifying ed25519.PublicKey
	sealing   hpke.PublicKey
	encoded   []byte
	id        [idSize]byte
}

// Partner is a sender that a receiver knows by name. One with several keys is listed once for each.
type Partner struct {
	// Name is also the folder that its files land in.
	Name string
	Key  *PublicKey
}

// NewIdentity returns a random key pair, which exists only in memory.
func NewIdentity() (*Identity, error) {
	seed := NewKey()
	return identityOf(seed[:])
}

func identityOf(seed []byte) (*Identity, error) {
	opening, err := hpke.MLKEM768X25519().NewPrivateKey(derive(seed, nil, PairScheme+" opening key"))
	if err != nil {
		return nil, err
	}
	signing := ed25519.NewKeyFromSeed(derive(seed, nil, PairScheme+" signing key"))
	public, err := decodePublicKey(slices.Concat(signing.Public().(ed25519.PublicKey), opening.PublicKey().Bytes()))
	if err != nil {
		return nil, err
	}
	return &Identity{signing: signing, opening: opening, public: public}, nil
}

func decodePublicKey(encoded []byte) (*PublicKey, error) {
	sealing, err := hpke.MLKEM768X25519().NewPublicKey(encoded[ed25519.PublicKeySize:])
	if err != nil {
		return nil, err
	}
	digest := sha256.Sum256(encoded)
	return &PublicKey{verifying: encoded[:ed25519.PublicKeySize], sealing: sealing, encoded: encoded, id: [idSize]byte(digest[:])}, nil
}

// GenerateIdentity writes a new private key to a file that only its owner can read, and its
// public key beside it, with PublicSuffix. It never replaces a file.
func GenerateIdentity(path string) (*Identity, error) {
	seed := NewKey()
	identity, err := identityOf(seed[:])
	if err != nil {
		return nil, err
	}
	if err := privateKeys.write(path, identity.ID(), seed[:]); err != nil {
		return nil, err
	}
	if err := publicKeys.write(path+PublicSuffix, identity.ID(), identity.public.encoded); err != nil {
		return nil, errors.Join(err, os.Remove(path))
	}
	return identity, nil
}

// LoadIdentities reads the private keys in the files, in order. It refuses a file that others can read.
func LoadIdentities(paths ...string) ([]*Identity, error) { return privateKeys.load(paths...) }

// ParseIdentities reads the text of a file of private keys, as Parse does that of shared ones.
func ParseIdentities(text string) ([]*Identity, error) { return privateKeys.parse(textOrigin, text) }

// LoadPublicKeys reads the public keys in the files, in order.
func LoadPublicKeys(paths ...string) ([]*PublicKey, error) { return publicKeys.load(paths...) }

// ParsePublicKeys reads the text of a file of public keys, as Parse does that of shared ones.
func ParsePublicKeys(text string) ([]*PublicKey, error) { return publicKeys.parse(textOrigin, text) }

// Public returns the half to give to the other end.
func (i *Identity) Public() *PublicKey { return i.public }

// ID is that of the public key.
func (i *Identity) ID() string { return i.public.ID() }

// Format prints the key's id for every verb, so that no log can show the key.
func (i Identity) Format(f fmt.State, _ rune) { fmt.Fprint(f, i.ID()) }

// MarshalJSON fails, so that no JSON log or dump of a program's options can show the key.
func (i Identity) MarshalJSON() ([]byte, error) { return nil, noJSON(i.ID()) }

// ID is a short name of the key, in hex.
func (k *PublicKey) ID() string { return hex.EncodeToString(k.id[:]) }

// String returns the key's line in a file.
func (k *PublicKey) String() string { return publicPrefix + hex.EncodeToString(k.encoded) }

// NewTransferID returns an id for a transfer that is to be sealed. The id stays visible,
// so it is random, where the one that a piece derives would confirm a guess at its name.
func NewTransferID() string {
	var id [8]byte
	_, _ = rand.Read(id[:]) // it never fails
	return hex.EncodeToString(id[:])
}

// NewTransferID returns an id for a transfer that this key signs. It starts with the key's id,
// which a receiver demands, so that no partner can use the ids of another.
func (i *Identity) NewTransferID() string { return i.ID() + "-" + NewTransferID() }

// OwnerOf returns the id of the key that a TransferId starts with, or "" if it has no such form.
func OwnerOf(transferID string) string {
	owner, _, found := strings.Cut(transferID, "-")
	if !found || len(owner) != 2*idSize {
		return ""
	}
	return owner
}
