// Package seal encrypts and authenticates pieces, so that whoever carries them can neither
// read a body nor change a piece unnoticed.
//
// Both ends hold the same secret [Key]. Make one with [NewKey], or with [Generate] to have it
// in a file, which is what "piecewise keygen" does. [Load] reads such files, and [Parse] their text.
//
// Most programs need no more: they give their keys to piecewise.Send, piecewise.Receive or
// aggregator.Open. One that publishes or consumes pieces itself uses a [Sealer]:
//
//	var sealer seal.Sealer
//	err := sealer.Seal(piece, key)        // last, before the piece is published
//	used, err := sealer.Open(piece, keys) // first, after the piece was validated
//
// To change keys without a pause, give the receiving end both, and then the sending end the new one.
//
// Sealing hides a piece's Body and Checksum. Its other properties, such as the file's name, can
// be read but not changed. A sealed body is the key's id, a random nonce, and the ciphertext and
// tag of AES-256-GCM. docs/security.md describes the scheme.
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

// The errors of Open, besides message.ErrCorrupt for a piece that is damaged or forged.
var (
	// ErrNotSealed says that a piece has no seal, so anybody may have made it.
	ErrNotSealed = errors.New("the piece is not sealed")
	// ErrUnknownKey says that a piece is sealed with none of the given keys.
	ErrUnknownKey = errors.New("the key is missing")
	// ErrUnknownScheme says that a later release has sealed the piece.
	ErrUnknownScheme = errors.New("the piece is sealed in a way that this release does not know")
)

// errForged marks a piece that names a known key and fails its check.
var errForged = fmt.Errorf("%w or forged: its seal does not hold", message.ErrCorrupt)

var checksumLabel = []byte("Checksum")

// Sealer seals and opens pieces. Its zero value is ready, for one goroutine.
//
// It reuses its memory, so a body that it sets is valid only until its next call. To keep
// several pieces, copy their bodies, or use a new Sealer for each.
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
	if key == (Key{}) {
		return errors.New("the key is all zeros, which is no secret: make one with NewKey")
	}
	if p.Sealing != "" {
		return errors.New("the piece is sealed already")
	}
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

// Open undoes Seal, clears the piece's PieceHash, and returns the key that fitted. After an
// error the piece is as it was. If the piece has a Compression, its body is still compressed.
func (s *Sealer) Open(p *message.Piece, keys []Key) (Key, error) {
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

// keyOf returns the key that a piece names.
func keyOf(p *message.Piece, keys []Key) (Key, error) {
	switch {
	case p.Sealing == "":
		return Key{}, fmt.Errorf("%w, and this end takes only sealed ones: give the other end the key too", ErrNotSealed)
	case p.Sealing != Scheme:
		return Key{}, fmt.Errorf("%w (Sealing %.40q): upgrade Piecewise, then replay the piece", ErrUnknownScheme, p.Sealing)
	case len(keys) == 0:
		return Key{}, fmt.Errorf("%w: the piece is sealed, and this end has no key; give it the sender's, then replay the piece", ErrUnknownKey)
	case len(p.Body) < Overhead:
		return Key{}, errForged
	}
	for _, key := range keys {
		if bytes.HasPrefix(p.Body, key.id()) {
			return key, nil
		}
	}
	return Key{}, fmt.Errorf("%w: the piece is sealed with the key %x, which this end lacks; add that key, then replay the piece", ErrUnknownKey, p.Body[:idSize])
}
