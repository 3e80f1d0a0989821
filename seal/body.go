package seal

import (
	"crypto/cipher"
	"encoding/hex"

	"github.com/piecewise-mft/piecewise/message"
)

var checksumLabel = []byte("Checksum")

// SealBody hides a piece's Body and Checksum. Its other properties can be read but not changed.
// It is for receipts, whose properties say nothing, since senders of every release open it.
func (s *Sealer) SealBody(p *message.Piece, key Key) error {
	switch {
	case key == Key{}:
		return errZeroKey
	case p.Sealing != "":
		return errSealed
	}
	gcm, err := transferCipher(key, p.TransferID)
	if err != nil {
		return err
	}
	p.Sealing = BodyScheme
	if p.Checksum != "" {
		p.Checksum = hex.EncodeToString(gcm.Seal(nil, nil, []byte(p.Checksum), checksumLabel))
	}
	associated, err := associatedData(p)
	if err != nil {
		return err
	}
	s.sealed = gcm.Seal(append(s.sealed[:0], key.id()...), nil, p.Body, associated)
	p.Body = s.sealed
	p.PieceHash = message.HashBody(s.sealed)
	return nil
}

func (s *Sealer) openBody(p *message.Piece, key Key) error {
	gcm, err := transferCipher(key, p.TransferID)
	if err != nil {
		return err
	}
	associated, err := associatedData(p)
	if err != nil {
		return err
	}
	body, err := gcm.Open(s.opened[:0], nil, p.Body[idSize:], associated)
	if err != nil {
		return errForged
	}
	checksum, err := hex.DecodeString(p.Checksum)
	if err == nil && len(checksum) > 0 {
		checksum, err = gcm.Open(nil, nil, checksum, checksumLabel)
	}
	if err != nil {
		return errForged
	}
	s.opened = body
	p.Body = body
	p.Checksum = string(checksum)
	p.Sealing = ""
	p.PieceHash = ""
	return nil
}

func transferCipher(key Key, transferID string) (cipher.AEAD, error) {
	return cipher.NewGCMWithRandomNonce(blockCipher(key[:], []byte(transferID), BodyScheme+" transfer"))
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
