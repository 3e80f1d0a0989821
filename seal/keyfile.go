package seal

import (
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"runtime"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/piecewise-mft/piecewise/internal/disk/durable"
)

const (
	sharedPrefix  = "piecewise-key-v1:"
	privatePrefix = "piecewise-private-v1:"
	publicPrefix  = "piecewise-public-v1:"

	maxKeyFileSize = 1 << 20
	textOrigin     = "the text"
)

// keyNames has what each kind of key is called, by its prefix.
var keyNames = map[string]string{sharedPrefix: "shared key", privatePrefix: "private key", publicPrefix: "public key"}

// keyFormat is one kind of key file. Each line is a prefix, and a key in hex.
type keyFormat[K any] struct {
	prefix string
	size   int
	decode func([]byte) (K, error)
	// command makes such a file.
	command string
}

var (
	sharedKeys  = keyFormat[Key]{sharedPrefix, secretSize, func(secret []byte) (Key, error) { return Key(secret), nil }, "keygen"}
	privateKeys = keyFormat[*Identity]{privatePrefix, secretSize, identityOf, "keygen --pair"}
	publicKeys  = keyFormat[*PublicKey]{publicPrefix, publicKeySize, decodePublicKey, "keygen --pair"}
)

// write never replaces a file.
func (f keyFormat[K]) write(path, id string, key []byte) error {
	mode := fs.FileMode(0o600)
	advice := "Keep this file secret."
	if f.prefix == publicPrefix {
		mode = 0o644
		advice = "Give this file to the other end."
	}
	err := durable.WriteFile(path, durable.FileOptions{Exclusive: true, Mode: &mode}, func(w io.Writer) error {
		_, err := fmt.Fprintf(w, "# Piecewise %s %s. %s\n%s%x\n", keyNames[f.prefix], id, advice, f.prefix, key)
		return err
	})
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists, and pieces that were sealed with it would be lost: choose another name", path)
	}
	return err
}

func (f keyFormat[K]) load(paths ...string) ([]K, error) {
	var keys []K
	for _, path := range paths {
		found, err := f.loadFile(path)
		if err != nil {
			return nil, err
		}
		keys = append(keys, found...)
	}
	return keys, nil
}

func (f keyFormat[K]) loadFile(path string) ([]K, error) {
	if prefixIn(path) != "" {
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
	keys, err := f.parse(path, string(text))
	if err == nil && f.prefix == privatePrefix {
		err = checkPrivate(file)
	}
	if err != nil {
		return nil, err
	}
	return keys, nil
}

// checkPrivate refuses a file that others may read or write. Windows has no such modes.
func checkPrivate(file *os.File) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if mode := info.Mode().Perm(); mode&0o066 != 0 && runtime.GOOS != "windows" {
		return fmt.Errorf("%s is a private key, and its mode %04o opens it to others: chmod 600 it, or make a new pair if they may have read it", file.Name(), mode)
	}
	return nil
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// parse names the origin in its errors, and never a part of the text.
func (f keyFormat[K]) parse(origin, text string) ([]K, error) {
	var keys []K
	for number, line := range strings.Split(lineEnds.Replace(text), "\n") {
		line, _, _ = strings.Cut(line, "#")
		line = strings.ToLower(strings.Join(strings.Fields(line), ""))
		if line == "" {
			continue
		}
		key, err := f.parseLine(line)
		if err != nil {
			return nil, fmt.Errorf("%s, line %d %w", origin, number+1, err)
		}
		keys = append(keys, key)
	}
	if len(keys) == 0 {
		return nil, fmt.Errorf("%s holds no key: make one with piecewise %s", origin, f.command)
	}
	return keys, nil
}

func (f keyFormat[K]) parseLine(line string) (key K, err error) {
	if found := prefixIn(line); found != "" && found != f.prefix {
		return key, fmt.Errorf("is a %s, but a %s is needed here: see piecewise %s", keyNames[found], keyNames[f.prefix], f.command)
	}
	digits, isKey := strings.CutPrefix(line, f.prefix)
	encoded, err := hex.DecodeString(digits)
	if !isKey || err != nil || len(encoded) != f.size {
		return key, fmt.Errorf("is not a key (%s and %d hex digits): make one with piecewise %s", f.prefix, 2*f.size, f.command)
	}
	if key, err = f.decode(encoded); err != nil {
		return key, fmt.Errorf("is a damaged key (%w): copy the file again", err)
	}
	return key, nil
}

// prefixIn returns the prefix of the key that a text holds, or "".
func prefixIn(text string) string {
	for prefix := range keyNames {
		if strings.Contains(strings.ToLower(text), prefix) {
			return prefix
		}
	}
	return ""
}
