package seal

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/piecewise-mft/piecewise/internal/disk/durable"
)

const (
	keyPrefix      = "piecewise-key-v1:"
	idSize         = 8
	maxKeyFileSize = 1 << 20
)

// Key is a secret that both ends hold.
type Key [32]byte

// NewKey returns a random key, which exists only in memory.
func NewKey() Key {
	var key Key
	_, _ = rand.Read(key[:]) // it never fails
	return key
}

// Format prints the key's id for every verb, so that no log can show the key.
func (k Key) Format(f fmt.State, _ rune) { fmt.Fprint(f, k.ID()) }

// MarshalJSON fails, so that no JSON log or dump of a program's options can show the key.
func (k Key) MarshalJSON() ([]byte, error) {
	return nil, fmt.Errorf("the key %s is a secret, and has no JSON form", k.ID())
}

// ID names the key in public.
func (k Key) ID() string { return hex.EncodeToString(k.id()) }

func (k Key) id() []byte {
	mac := hmac.New(sha256.New, k[:])
	mac.Write([]byte(Scheme + " key id"))
	return mac.Sum(nil)[:idSize]
}

// Generate writes a new key to a file that only its owner can read. It never
// replaces a file.
func Generate(path string) (Key, error) {
	key := NewKey()
	options := durable.FileOptions{Exclusive: true, Mode: new(fs.FileMode(0o600))}
	err := durable.WriteFile(path, options, func(w io.Writer) error {
		_, err := fmt.Fprintf(w, "# Piecewise key %s. Keep this file secret.\n%s%x\n", key.ID(), keyPrefix, key[:])
		return err
	})
	if errors.Is(err, fs.ErrExist) {
		return Key{}, fmt.Errorf("%s exists, and pieces that were sealed with it would be lost: choose another name", path)
	}
	return key, err
}

// Load reads the keys in the files, in order. See Parse for what a file holds.
func Load(paths ...string) ([]Key, error) {
	var keys []Key
	for _, path := range paths {
		found, err := loadFile(path)
		if err != nil {
			return nil, err
		}
		keys = append(keys, found...)
	}
	return keys, nil
}

func loadFile(path string) ([]Key, error) {
	if strings.Contains(strings.ToLower(path), keyPrefix) {
		return nil, errors.New("this is a key, not the path of its file: give the file that keygen wrote")
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(transform.NewReader(io.LimitReader(file, maxKeyFileSize), unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return nil, err
	}
	return parse(path, string(text))
}

// Parse reads the text of a key file, such as one that a vault or an environment variable
// holds. It has one key a line, and at least one. A comment starts with #.
func Parse(text string) ([]Key, error) { return parse("the text", text) }

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// parse names the origin in its errors, and never a part of the text.
func parse(origin, text string) ([]Key, error) {
	var keys []Key
	for number, line := range strings.Split(lineEnds.Replace(text), "\n") {
		line, _, _ = strings.Cut(line, "#")
		line = strings.ToLower(strings.Join(strings.Fields(line), ""))
		if line == "" {
			continue
		}
		digits, isKey := strings.CutPrefix(line, keyPrefix)
		secret, err := hex.DecodeString(digits)
		if !isKey || err != nil || len(secret) != len(Key{}) {
			return nil, fmt.Errorf("%s, line %d is not a key (%s and 64 hex digits): make one with piecewise keygen", origin, number+1, keyPrefix)
		}
		keys = append(keys, Key(secret))
	}
	if len(keys) == 0 {
		return nil, fmt.Errorf("%s holds no key: make one with piecewise keygen", origin)
	}
	return keys, nil
}
