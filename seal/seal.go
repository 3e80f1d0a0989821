// Package seal encrypts and authenticates pieces, so that whoever carries them can neither
// read nor change one unnoticed. There are two kinds of key.
//
// A [Key] is a secret that both ends hold. Make one with [NewKey], or with [Generate] to have it
// in a file, which is what "piecewise keygen" does. [Load] reads such files, and [Parse] their text.
//
// With key pairs no secret is shared. Each end has an [Identity], from [NewIdentity] or
// [GenerateIdentity], and the [PublicKey] of the other. Both sign a [Proof] of each delivery.
//
// Most programs need no more: they give their keys to piecewise.Send, piecewise.Receive or
// aggregator.Open. One that publishes or consumes pieces itself uses a [Sealer]:
//
//	var sealer seal.Sealer
//	err := sealer.Seal(piece, key)        // last, before the piece is published
//	used, err := sealer.Open(piece, keys) // first, after the piece was validated
//
// [Sealer.SealIn] and [Sealer.OpenWith] do the same with key pairs.
//
// Sealing puts the whole piece, padded, into the body of another. That one shows only its
// TransferID, PieceNumber and ReplyTo, and the size of piece that the sender cuts. So give a
// sealed transfer an id from [NewTransferID] or [Identity.NewTransferID].
// docs/sealing-format.md describes the schemes.
package seal

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/piecewise-mft/piecewise/message"
)

// The values of the Sealing property.
const (
	// Scheme is that of Seal.
	Scheme = "aes256gcm-hkdf-v2"
	// PairScheme is that of SealIn.
	PairScheme = "mlkem768x25519-ed25519-v1"
	// BodyScheme is that of SealBody.
	BodyScheme = "aes256gcm-hkdf-v1"
)

// The errors of opening, besides message.ErrCorrupt for a piece that is damaged or forged.
var (
	// ErrNotSealed says that a piece has no seal, so anybody may have made it.
	ErrNotSealed = errors.New("the piece is not sealed")
	// ErrUnknownKey says that a piece is sealed or signed with none of the given keys.
	ErrUnknownKey = errors.New("the key is missing")
	// ErrUnknownScheme says that a later release has sealed the piece.
	ErrUnknownScheme = errors.New("the piece is sealed in a way that this release does not know")
)

// ErrTooLarge says that a piece would exceed message.MaxBodySize once it is sealed.
var ErrTooLarge = fmt.Errorf("a sealed piece would exceed %d MiB", message.MaxBodySize>>20)

// errForged marks a piece that names a known key and fails its check.
var errForged = fmt.Errorf("%w or forged: its seal does not hold", message.ErrCorrupt)

var (
	errZeroKey = errors.New("the key is all zeros, which is no secret: make one with NewKey")
	errSealed  = errors.New("the piece is sealed already")
)

// Sealer seals and opens pieces. Its zero value is ready, for one goroutine.
//
// It reuses its memory, so a body that it sets is valid only until its next call. To keep
// several pieces, copy their bodies, or use a new Sealer for each.
type Sealer struct{ sealed, opened []byte }

// Seal replaces a piece with its sealed form. No property of that may change afterwards.
func (s *Sealer) Seal(p *message.Piece, key Key) error {
	if key == (Key{}) {
		return errZeroKey
	}
	return s.wrap(p, wrapping{scheme: Scheme, front: key.id(), secret: key[:]})
}

// Open undoes Seal or SealBody, and returns the key that fitted. The piece then has no PieceHash,
// and if it has a Compression, its body is still compressed. After an error it is as it was.
func (s *Sealer) Open(p *message.Piece, keys []Key) (Key, error) {
	key, err := keyOf(p, keys)
	switch {
	case err != nil:
	case p.Sealing == BodyScheme:
		err = s.openBody(p, key)
	default:
		err = s.unwrap(p, key[:], p.Body[idSize:])
	}
	if err != nil {
		return Key{}, err
	}
	return key, nil
}

// keyOf returns the key that a piece names.
func keyOf(p *message.Piece, keys []Key) (Key, error) {
	switch err := checkScheme(p); {
	case err != nil:
		return Key{}, err
	case p.Sealing == PairScheme:
		return Key{}, fmt.Errorf("%w: the piece is sealed to a key pair, and this end has none; give it its private key, then retry the transfer", ErrUnknownKey)
	case len(keys) == 0:
		return Key{}, errNoSharedKey
	case len(p.Body) < idSize:
		return Key{}, errForged
	}
	for _, key := range keys {
		if bytes.HasPrefix(p.Body, key.id()) {
			return key, nil
		}
	}
	return Key{}, fmt.Errorf("%w: the piece is sealed with the key %x, which this end lacks; add that key, then retry the transfer", ErrUnknownKey, p.Body[:idSize])
}

var errNoSharedKey = fmt.Errorf("%w: the piece is sealed, and this end has no key that is shared; give it the sender's, then retry the transfer", ErrUnknownKey)

func checkScheme(p *message.Piece) error {
	switch p.Sealing {
	case Scheme, PairScheme, BodyScheme:
		return nil
	case "":
		return fmt.Errorf("%w, and this end takes only sealed ones: give the other end the key too", ErrNotSealed)
	}
	return fmt.Errorf("%w (Sealing %.40q): upgrade Piecewise, then retry the transfer", ErrUnknownScheme, p.Sealing)
}

// derive returns a key of 32 bytes, by HKDF-SHA-256.
func derive(secret, salt []byte, info string) []byte {
	key, err := hkdf.Key(sha256.New, secret, salt, info, secretSize)
	if err != nil {
		panic(err) // it fails only for a short secret or a huge key
	}
	return key
}

// blockCipher returns AES-256 under a derived key.
func blockCipher(secret, salt []byte, info string) cipher.Block {
	block, _ := aes.NewCipher(derive(secret, salt, info)) // the key has a valid length
	return block
}
