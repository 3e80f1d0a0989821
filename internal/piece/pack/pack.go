// Package pack makes a piece ready for its queue, and undoes that at the other end.
// A Packer compresses and then seals. An Unpacker validates, opens and expands.
package pack

import (
	"errors"
	"io"

	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/piece/compression"
	"github.com/piecewise-mft/piecewise/message"
	"github.com/piecewise-mft/piecewise/seal"
)

// Options say how a piece is packed. The zero value leaves it as it is.
type Options struct {
	// Compress has an effect only on a body that it makes smaller.
	Compress bool
	// KeyID names the key to seal with.
	KeyID string
}

// Packer is for one goroutine. A body that it sets is valid until its next call.
type Packer struct {
	compressor compression.Compressor
	keys       Keys
	sealer     seal.Sealer
}

// NewPacker returns a packer that can seal with these keys.
func NewPacker(keys Keys) *Packer { return &Packer{keys: keys} }

// Pack replaces a piece's body with its packed form, and keeps its PieceHash right.
// A body that is too large to be sealed is the fault QueueRefused.
func (k *Packer) Pack(p *message.Piece, o Options) error {
	if o.Compress {
		if err := k.compressor.Compress(p); err != nil {
			return err
		}
		if p.Compression != "" {
			p.PieceHash = message.HashBody(p.Body)
		}
	}
	if o.KeyID == "" {
		return nil
	}
	err := k.seal(p, o.KeyID)
	if errors.Is(err, seal.ErrTooLarge) {
		return fault.Mark(fault.QueueRefused, err)
	}
	return err
}

func (k *Packer) seal(p *message.Piece, keyID string) error {
	if pairs := k.keys.pairs; pairs != nil && pairs.identities[0].ID() == keyID {
		return pairs.sealToRecipients(&k.sealer, p)
	}
	key, err := k.keys.sharedKey(keyID)
	if err != nil {
		return err
	}
	return k.sealer.Seal(p, key)
}

// Repack gives a piece a body made from content that was unpacked before, and seals it so that
// this end can open it again. What it compresses it does not hold in memory. It refuses
// nothing, since the content may be a last copy: without a key of its kind, it stays unsealed.
func (k *Packer) Repack(p *message.Piece, content *io.SectionReader, compress bool, origin Origin) error {
	if err := readBody(p, content, compress); err != nil {
		return err
	}
	p.PieceHash = message.HashBody(p.Body)
	if err := k.reseal(p, origin); !errors.Is(err, seal.ErrTooLarge) {
		return err
	}
	return nil
}

func (k *Packer) reseal(p *message.Piece, origin Origin) error {
	keys := k.keys
	switch {
	case origin.Partner != "" && keys.pairs != nil:
		own := keys.pairs.identity(origin.IdentityID)
		return keys.pairs.sealTo(&k.sealer, p, own, own.Public())
	case origin.Partner != "" || origin.KeyID == "" || len(keys.shared) == 0:
		return nil
	case keys.IsShared(origin.KeyID):
		return k.seal(p, origin.KeyID)
	}
	return k.seal(p, keys.First())
}

// SealAnswer seals a receipt for whoever sealed its transfer. It fails with the fault
// WrongKey if this end no longer has that key.
func (k Keys) SealAnswer(p *message.Piece, origin Origin) error {
	var sealer seal.Sealer
	if partner, found := k.partners().byKey[origin.KeyID]; found {
		return k.pairs.sealTo(&sealer, p, k.pairs.identity(origin.IdentityID), partner.Key)
	}
	key, err := k.sharedKey(origin.KeyID)
	if err != nil {
		return err
	}
	return sealer.SealBody(p, key)
}

func readBody(p *message.Piece, content *io.SectionReader, compress bool) error {
	p.Compression = ""
	p.Body = nil
	if content.Size() == 0 {
		return nil
	}
	if compress {
		frame, err := compression.Frame(content)
		if err != nil {
			return err
		}
		if int64(len(frame)) < content.Size() {
			p.Compression = compression.Zstd
			p.Body = frame
			return nil
		}
	}
	p.Body = make([]byte, content.Size())
	_, err := content.ReadAt(p.Body, 0)
	return err
}
