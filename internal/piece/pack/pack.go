// Package pack makes a piece ready for its queue, and undoes that at the other end.
// A Packer compresses and then seals. An Unpacker validates, opens and expands.
package pack

import (
	"io"

	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/piece/compression"
	"github.com/piecewise-mft/piecewise/message"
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
	sealer     sealer
}

// NewPacker returns a packer that can seal with these keys.
func NewPacker(keys Keys) *Packer { return &Packer{sealer: keys.sealer()} }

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
	if len(p.Body)+k.sealer.Overhead() > message.MaxBodySize {
		return fault.Errorf(fault.QueueRefused, "a sealed piece would exceed %d MiB", message.MaxBodySize>>20)
	}
	return k.sealer.Seal(p, o.KeyID)
}

// Repack gives a piece a body made from content that was unpacked before. What it compresses
// it does not hold in memory. It refuses no size, since the content may be a last copy.
func (k *Packer) Repack(p *message.Piece, content *io.SectionReader, o Options) error {
	if err := readBody(p, content, o.Compress); err != nil {
		return err
	}
	p.PieceHash = message.HashBody(p.Body)
	if o.KeyID == "" {
		return nil
	}
	return k.sealer.Seal(p, o.KeyID)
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
