package seal

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
)

const (
	idSize     = 8
	secretSize = 32
)

// Key is a secret that both ends hold.
type Key [secretSize]byte

// NewKey returns a random key, which exists only in memory.
func NewKey() Key {
	var key Key
	_, _ = rand.Read(key[:]) // it never fails
	return key
}

// Format prints the key's id for every verb, so that no log can show the key.
func (k Key) Format(f fmt.State, _ rune) { fmt.Fprint(f, k.ID()) }

// MarshalJSON fails, so that no JSON log or dump of a program's options can show the key.
func (k Key) MarshalJSON() ([]byte, error) { return nil, noJSON(k.ID()) }

func noJSON(id string) error { return fmt.Errorf("the key %s is a secret, and has no JSON form", id) }

// ID names the key in public.
func (k Key) ID() string { return hex.EncodeToString(k.id()) }

func (k Key) id() []byte {
	mac := hmac.New(sha256.New, k[:])
	mac.Write([]byte(BodyScheme + " key id"))
	return mac.Sum(nil)[:idSize]
}

// Generate writes a new key to a file that only its owner can read. It never
// replaces a file.
func Generate(path string) (Key, error) {
	key := NewKey()
	if err := sharedKeys.write(path, key.ID(), key[:]); err != nil {
		return Key{}, err
	}
	return key, nil
}

// Load reads the keys in the files, in order. See Parse for what a file holds.
func Load(paths ...string) ([]Key, error) { return sharedKeys.load(paths...) }

// Parse reads the text of a key file, such as one that a vault or an environment variable
// holds. It has one key a line, and at least one. A comment starts with #.
func Parse(text string) ([]Key, error) { return sharedKeys.parse(textOrigin, text) }
