// Package seal encrypts and authenticates pieces, so that whoever carries them
// can neither read a body nor change a piece unnoticed.
//
// A sealed body is the key's id, a random nonce, the ciphertext and the tag of
// AES-256-GCM. docs/security.md describes the scheme.
package seal

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"

	"github.com/piecewise-mft/piecewise/message"
)

// Scheme is the value of the Sealing property.
const Scheme = "aes256gcm-hkdf-v1"

// Overhead is how many bytes sealing adds to a body.
const Overhead = idSize + 12 + 16

var checksumLabel = []byte("Checksum")

// Sealer seals and unseals pieces. Its zero value is ready, for one goroutine.
// A body that it sets is valid until its next call.
type Sealer struct {
	buffer []byte
	// The last transfer's cipher is kept, as its pieces mostly come in a row.
	key        Key
	transferID string
	cipher     cipher.AEAD
}

func (s *Sealer) cipherFor(key Key, transferID string) (cipher.AEAD, error) {
	if s.cipher != nil && s.key == key && s.transferID == transferID {
		return s.cipher, nil
	}
	derived, err := hkdf.Key(sha256.New, key[:], []byte(transferID), Scheme+" transfer", len(key))
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(derived)
	if err != nil {
		return nil, err
	}
	s.key = key
	s.transferID = transferID
	s.cipher, err = cipher.NewGCMWithRandomNonce(block)
	return s.cipher, err
}

// associatedData is the header of a piece file that has only the format's own
// properties, no PieceHash and no body.
func associatedData(p *message.Piece) ([]byte, error) {
	bare := *p
	bare.Body = nil
	bare.PieceHash = ""
	bare.Extra = nil
	return bare.EncodeHeader()
}

// Seal replaces the piece's Body and Checksum with their sealed forms, and sets
// Sealing and PieceHash. No property of the format may change afterwards.
func (s *Sealer) Seal(p *message.Piece, key Key) error {
	gcm, err := s.cipherFor(key, p.TransferID)
	if err != nil {
		return err
	}
	p.Sealing = Scheme
	if p.Checksum != "" {
		p.Checksum = hex.EncodeToString(gcm.Seal(nil, nil, []byte(p.Checksum), checksumLabel))
	}
	associated, err := associatedData(p)
	if err != nil {
		return err
	}
	s.buffer = gcm.Seal(append(s.buffer[:0], key.id()...), nil, p.Body, associated)
	p.Body = s.buffer
	p.PieceHash = message.HashBody(s.buffer)
	return nil
}

// errForged marks a piece that names a known key and fails its check.
var errForged = fmt.Errorf("%w or forged: its seal does not hold", message.ErrCorrupt)

// Unseal undoes Seal on a valid piece, clears its PieceHash, and returns the key
// that fitted. After an error the piece is as it was.
func (s *Sealer) Unseal(p *message.Piece, keys []Key) (Key, error) {
	key, err := keyOf(p, keys)
	if err != nil {
		return Key{}, err
	}
	gcm, err := s.cipherFor(key, p.TransferID)
	if err != nil {
		return Key{}, err
	}
	associated, err := associatedData(p)
	if err != nil {
		return Key{}, err
	}
	body, err := gcm.Open(s.buffer[:0], nil, p.Body[idSize:], associated)
	if err != nil {
		return Key{}, errForged
	}
	checksum, err := hex.DecodeString(p.Checksum)
	if err == nil && len(checksum) > 0 {
		checksum, err = gcm.Open(nil, nil, checksum, checksumLabel)
	}
	if err != nil {
		return Key{}, errForged
	}
	s.buffer = body
	p.Body = body
	p.Checksum = string(checksum)
	p.Sealing = ""
	p.PieceHash = ""
	return key, nil
}

func keyOf(p *message.Piece, keys []Key) (Key, error) {
	switch {
	case p.Sealing == "":
		return Key{}, errors.New("the piece is not sealed, and this end takes only sealed ones: give the other end --key-file too")
	case p.Sealing != Scheme:
		return Key{}, fmt.Errorf("the Sealing %.40q is unknown: upgrade Piecewise, then replay the piece", p.Sealing)
	case len(keys) == 0:
		return Key{}, errors.New("the piece is sealed, and this end has no key: give it --key-file, then replay the piece")
	case len(p.Body) < Overhead:
		return Key{}, errForged
	}
	for _, key := range keys {
		if bytes.HasPrefix(p.Body, key.id()) {
			return key, nil
		}
	}
	return Key{}, fmt.Errorf("the piece is sealed with the key %x, which this end lacks: add that key with --key-file, then replay the piece", p.Body[:idSize])
}
