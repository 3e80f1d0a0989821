package seal

import (
	"crypto/cipher"
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"math/bits"
	"slices"

	"github.com/piecewise-mft/piecewise/internal/piece/targetname"
	"github.com/piecewise-mft/piecewise/message"
)

// TargetName is what a sealed piece shows in place of its name. No receiver would land it.
const TargetName = targetname.StateFolder + "/sealed"

const (
	saltSize   = 32
	tagSize    = 16
	lengthSize = 4
	// Properties and bodies are each padded to a multiple of this, at least.
	paddingUnit = 1024
)

// Every piece has a key of its own, so the nonce need not vary.
var zeroNonce [12]byte

// wrapping says how a piece is put into the body of another. That body is the front, a
// random salt, the ciphertext of the padded piece file, and a tag for each of tagSecrets.
type wrapping struct {
	scheme     string
	front      []byte
	secret     []byte
	tagSecrets [][]byte
}

func (s *Sealer) wrap(p *message.Piece, w wrapping) error {
	if p.Sealing != "" {
		return errSealed
	}
	inner := *p
	inner.PieceHash = ""
	header, err := inner.EncodeHeader()
	if err != nil {
		return err
	}
	fileSize := len(header) + len(p.Body)
	overhead := len(w.front) + saltSize + tagSize*(1+len(w.tagSecrets))
	if overhead+lengthSize+fileSize > message.MaxBodySize {
		return ErrTooLarge
	}
	paddedSize := roundUp(int64(lengthSize+len(header)), paddingUnit) + paddedBodySize(p)
	plainSize := int(min(paddedSize, int64(message.MaxBodySize-overhead)))

	var salt [saltSize]byte
	_, _ = rand.Read(salt[:]) // it never fails
	gcm, err := pieceCipher(w.secret, salt[:], w.scheme)
	if err != nil {
		return err
	}
	outer := outerPiece(p, w.scheme)
	associated, err := associatedData(&outer)
	if err != nil {
		return err
	}
	body := slices.Grow(s.sealed[:0], overhead+plainSize)
	body = append(body, w.front...)
	body = append(body, salt[:]...)
	start := len(body)
	body = binary.BigEndian.AppendUint32(body, uint32(fileSize))
	body = append(body, header...)
	body = append(body, p.Body...)
	body = append(body, make([]byte, plainSize-lengthSize-fileSize)...)
	body = gcm.Seal(body[:start], zeroNonce[:], body[start:], associated)
	ciphertext := body[start:]
	for _, secret := range w.tagSecrets {
		tagger, err := tagCipher(secret, salt[:])
		if err != nil {
			return err
		}
		body = append(body, tagger.Seal(nil, zeroNonce[:], nil, ciphertext)...)
	}
	s.sealed = body
	outer.Body = body
	outer.PieceHash = message.HashBody(body)
	*p = outer
	return nil
}

// outerPiece has what queues and relays need. The size of a full piece lets a consumer
// bound its memory, and says nothing of the file.
func outerPiece(inner *message.Piece, scheme string) message.Piece {
	outer := message.Piece{
		TransferID: inner.TransferID, PieceNumber: inner.PieceNumber, ReplyTo: inner.ReplyTo, TargetName: TargetName,
		FormatVersion: message.SealedFormatVersion, Sealing: scheme,
	}
	if inner.TransferUnitType == message.UnitBytes {
		outer.TransferUnitType = message.UnitBytes
		outer.TransferUnitCount = inner.TransferUnitCount
	}
	return outer
}

// unwrap replaces a piece with the one that a salt and a ciphertext hold.
func (s *Sealer) unwrap(p *message.Piece, secret, salted []byte) error {
	if len(salted) < saltSize+lengthSize+tagSize {
		return errForged
	}
	gcm, err := pieceCipher(secret, salted[:saltSize], p.Sealing)
	if err != nil {
		return err
	}
	associated, err := associatedData(p)
	if err != nil {
		return err
	}
	plain, err := gcm.Open(s.opened[:0], zeroNonce[:], salted[saltSize:], associated)
	if err != nil {
		return errForged
	}
	s.opened = plain
	inner, err := decodePadded(plain)
	if err != nil {
		return fmt.Errorf("what is sealed in the piece is no piece: %w", err)
	}
	*p = *inner
	return nil
}

func decodePadded(plain []byte) (*message.Piece, error) {
	size := int64(binary.BigEndian.Uint32(plain))
	file := plain[lengthSize:]
	if size > int64(len(file)) {
		return nil, message.ErrTruncated
	}
	p, bodyStart, err := message.DecodeHeader(file[:size], size)
	if err != nil {
		return nil, err
	}
	if p.Sealing != "" {
		return nil, errSealed
	}
	p.Body = file[bodyStart:size:size]
	p.PieceHash = ""
	return p, nil
}

func pieceCipher(secret, salt []byte, scheme string) (cipher.AEAD, error) {
	return cipher.NewGCM(blockCipher(secret, salt, scheme+" piece"))
}

func tagCipher(secret, salt []byte) (cipher.AEAD, error) {
	return cipher.NewGCM(blockCipher(secret, salt, PairScheme+" tag"))
}

// paddedBodySize blurs the size of a body. The last one would give away the rest of its
// file's size, so it is blurred as that is, up to the size of a piece before it.
// A delta's size says nothing of its file's.
func paddedBodySize(p *message.Piece) int64 {
	size := int64(len(p.Body))
	padded := blur(size, size)
	if !p.IsLast() || p.FileSize == nil || p.Delta != "" {
		return padded
	}
	limit := *p.FileSize
	if p.PieceNumber > 1 {
		limit = (*p.FileSize - size) / (p.PieceNumber - 1)
	}
	return max(padded, min(blur(size, *p.FileSize), blur(limit, limit)))
}

// blur rounds a size up to a multiple of the largest power of two that is at most a sixteenth of a whole.
func blur(size, whole int64) int64 {
	step := int64(1) << max(bits.Len64(uint64(max(whole, 0)))-5, 0)
	return roundUp(max(size, 1), max(step, paddingUnit))
}

func roundUp(size, step int64) int64 { return (size + step - 1) / step * step }
