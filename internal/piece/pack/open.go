package pack

import (
	"github.com/piecewise-mft/piecewise/message"
	"github.com/piecewise-mft/piecewise/seal"
)

// Open is Unpack for those who need the piece as it was before it was sealed, compressed or not.
// The result is valid until the unpacker's next call.
func (u *Unpacker) Open(p *message.Piece) (message.Piece, Origin, error) {
	if p.Sealing == "" && u.keys.IsEmpty() {
		return *p, Origin{}, validate(p)
	}
	in := Unpacked{Piece: *p}
	err := u.open(&in, p)
	return in.Piece, in.Origin, err
}

// Reopen takes off the seal, if any, that a packer with the same keys has put on a piece. The
// result is valid until the packer's next call.
func (k *Packer) Reopen(sealed *message.Piece) (message.Piece, error) {
	p := *sealed
	err := k.reopen(&p)
	return p, err
}

func (k *Packer) reopen(p *message.Piece) error {
	if p.Sealing == "" {
		return nil
	}
	if p.Sealing != seal.PairScheme {
		_, err := k.sealer.Open(p, k.keys.shared)
		return err
	}
	pairs := k.keys.pairs
	envelope, err := pairs.envelope(pairs.identities[0], "", pairs.recipients...)
	if err != nil {
		return err
	}
	return k.sealer.Reopen(p, envelope)
}

// Reseal seals a piece so that this end opens it as one from an origin. The caller answers for that.
func (k *Packer) Reseal(p *message.Piece, origin Origin) error { return k.reseal(p, origin) }
