// Package checksum names the whole-file checksum algorithms and prints their
// digests as other tools do.
package checksum

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"fmt"
	"hash"
	"io"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"
	"github.com/twmb/murmur3"
)

// Algorithm is an algorithm's name as it stands in a piece.
type Algorithm string

// The supported algorithms.
const (
	MD5        Algorithm = "MD5"
	SHA1       Algorithm = "SHA1"
	SHA256     Algorithm = "SHA256"
	SHA512     Algorithm = "SHA512"
	BLAKE3     Algorithm = "BLAKE3"
	Murmur32   Algorithm = "MURMUR3_32"
	Murmur128  Algorithm = "MURMUR3_128"
	XXH64      Algorithm = "XXH64"
	Default              = SHA256
	knownNames           = "MD5, SHA1, SHA256, SHA512, BLAKE3, MURMUR3_32, MURMUR3_128 or XXH64"
)

var constructors = map[Algorithm]func() hash.Hash{
	MD5:       md5.New,
	SHA1:      sha1.New,
	SHA256:    sha256.New,
	SHA512:    sha512.New,
	BLAKE3:    newBLAKE3,
	Murmur32:  func() hash.Hash { return littleEndian{murmur3.New32(), 4} },
	Murmur128: func() hash.Hash { return littleEndian{murmur3.New128(), 8} },
	XXH64:     func() hash.Hash { return xxhash.New() },
}

var punctuation = strings.NewReplacer("-", "", "_", "", " ", "")

// Parse resolves a name in any letter case, with or without dashes. An empty
// name is the default.
func Parse(name string) (Algorithm, error) {
	if name == "" {
		return Default, nil
	}
	if _, exact := constructors[Algorithm(name)]; exact {
		return Algorithm(name), nil
	}
	for algorithm := range constructors {
		if strings.EqualFold(punctuation.Replace(name), punctuation.Replace(string(algorithm))) {
			return algorithm, nil
		}
	}
	return "", fmt.Errorf("unknown checksum algorithm %.40q: use %s", name, knownNames)
}

// New starts a digest. The algorithm must be one of the constants.
func (a Algorithm) New() hash.Hash { return constructors[a]() }

// Of returns the digest of all that r holds.
func (a Algorithm) Of(r io.Reader) (string, error) {
	digest := a.New()
	if _, err := io.Copy(digest, r); err != nil {
		return "", err
	}
	return Hex(digest), nil
}

// Hex returns the digest so far in lower-case hex.
func Hex(digest hash.Hash) string { return hex.EncodeToString(digest.Sum(nil)) }

// littleEndian prints MurmurHash3 as Guava, and so StreamSets, does.
type littleEndian struct {
	hash.Hash
	wordSize int
}

func (l littleEndian) Sum(prefix []byte) []byte {
	sum := l.Hash.Sum(nil)
	for word := range slices.Chunk(sum, l.wordSize) {
		slices.Reverse(word)
	}
	return append(prefix, sum...)
}
