package pack

import (
	"errors"
	"io"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/piece/checksum"
	"github.com/piecewise-mft/piecewise/internal/piece/compression"
	"github.com/piecewise-mft/piecewise/message"
	"github.com/piecewise-mft/piecewise/seal"
)

// Unpacker is for one goroutine.
type Unpacker struct {
	keys     Keys
	sealer   seal.Sealer
	expander compression.Expander
}

// NewUnpacker returns an unpacker that, if it has a key, takes only sealed pieces.
func NewUnpacker(keys Keys) *Unpacker { return &Unpacker{keys: keys} }

// Unpacked is a piece that was opened. Its content is its share of the file: the body,
// expanded and without any repeated header. It is valid until the next Unpack.
type Unpacked struct {
	message.Piece
	Origin
	// Size and Hash are those of the content.
	Size int64
	Hash string
	// Content is nil if it is too large to be expanded in memory. WriteContent serves always.
	Content []byte

	expander *compression.Expander
}

// Unpack leaves the given piece as it is. Every error is a fault, and even then the result
// holds what is known.
func (u *Unpacker) Unpack(p *message.Piece) (*Unpacked, error) {
	in := &Unpacked{Piece: *p, expander: &u.expander}
	var err error
	if p.Sealing == "" && u.keys.IsEmpty() {
		err = validate(p)
	} else {
		err = u.open(in, p)
	}
	if err != nil {
		return in, err
	}
	return in, fault.Mark(fault.BadPiece, in.expand())
}

// open validates a sealed piece only if it cannot be opened, to tell damage from a wrong key.
// A seal that holds has shown more than PieceHash could.
func (u *Unpacker) open(in *Unpacked, sealed *message.Piece) (err error) {
	if in.Origin, err = u.keys.open(&u.sealer, &in.Piece); err == nil {
		return validate(&in.Piece)
	}
	if invalid := validate(sealed); invalid != nil {
		return invalid
	}
	return markUnopened(err)
}

func validate(p *message.Piece) error {
	err := p.Validate()
	if p.IsOfLaterFormat() {
		return fault.Mark(fault.Unsupported, err)
	}
	return markInvalid(err)
}

// markInvalid tells damage, which a second copy of the piece can cure, from a broken rule.
func markInvalid(err error) error {
	if errors.Is(err, message.ErrCorrupt) {
		return fault.Mark(fault.DamagedPiece, err)
	}
	return fault.Mark(fault.BadPiece, err)
}

// expand sets Size, Hash and Content.
func (in *Unpacked) expand() error {
	switch in.Compression {
	case "":
		return in.expandTo(in.Body)
	case compression.Zstd:
		if plain, isSmall := in.expander.Small(in.Body); isSmall {
			return in.expandTo(plain)
		}
		return in.measureLarge()
	}
	return fault.Errorf(fault.Unsupported, "the Compression %.40q is unknown: upgrade Piecewise, then retry the transfer", in.Compression)
}

func (in *Unpacked) expandTo(plain []byte) error {
	if err := in.setSize(int64(len(plain))); err != nil {
		return err
	}
	in.Content = plain[in.RepeatedHeaderSize:]
	isBodyTheContent := in.Compression == "" && in.RepeatedHeaderSize == 0
	if isBodyTheContent && in.PieceHash != "" {
		in.Hash = strings.ToLower(in.PieceHash)
	} else {
		in.Hash = message.HashBody(in.Content)
	}
	return nil
}

// measureLarge expands the body without keeping the result.
func (in *Unpacked) measureLarge() error {
	digest := xxhash.New()
	size, err := in.expander.Stream(&skipper{digest, in.RepeatedHeaderSize}, in.Body)
	if err != nil {
		return err
	}
	in.Hash = checksum.Hex(digest)
	return in.setSize(size)
}

func (in *Unpacked) setSize(plainSize int64) error {
	in.Size = plainSize - in.RepeatedHeaderSize
	if in.Size < 0 {
		return fault.Errorf(fault.BadPiece, "RepeatedHeaderSize is %d, but the body has %d bytes", in.RepeatedHeaderSize, plainSize)
	}
	if in.FileSize != nil && in.Size > *in.FileSize {
		return fault.Errorf(fault.BadPiece, "the piece holds %d bytes, but its FileSize is %d", in.Size, *in.FileSize)
	}
	return nil
}

// WriteContent writes the content to w, which must not fail.
func (in *Unpacked) WriteContent(w io.Writer) (err error) {
	if int64(len(in.Content)) == in.Size {
		_, err = w.Write(in.Content)
	} else {
		_, err = in.expander.Stream(&skipper{w, in.RepeatedHeaderSize}, in.Body)
	}
	return err
}

// skipper drops the first bytes that are written to it.
type skipper struct {
	io.Writer
	left int64
}

func (s *skipper) Write(data []byte) (int, error) {
	skipped := min(s.left, int64(len(data)))
	s.left -= skipped
	_, err := s.Writer.Write(data[skipped:])
	return len(data), err
}
