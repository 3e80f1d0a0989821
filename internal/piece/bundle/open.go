package bundle

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/piecewise-mft/piecewise/message"
)

// ErrDamaged marks a part of a bundle that is no piece.
var ErrDamaged = errors.New("a part of the bundle is damaged")

// Item is one part of a bundle. It shares the bundle's memory.
type Item struct {
	// Piece is decoded but not validated. It is nil if Err is set.
	Piece *message.Piece
	Err   error
	// Raw is the part as it was stored.
	Raw []byte
}

// Open returns what a bundle holds, in order. Any other piece is its own only item.
func Open(p *message.Piece) []Item {
	if !Is(p) {
		return []Item{{Piece: p}}
	}
	items := split(p.Body, markerOf(p))
	if len(items) == 0 {
		return []Item{damaged(p.Body, "it holds no piece")}
	}
	return items
}

// Salvage returns what is left in a piece file that could not be decoded, or nil if that is
// no bundle. At least one item tells of the damage. It uses nothing up: the file must be
// an io.ReaderAt, as the Raw of a delivery is.
func Salvage(stored io.Reader) []Item {
	readerAt, can := stored.(io.ReaderAt)
	if !can {
		return nil
	}
	file, err := io.ReadAll(io.NewSectionReader(readerAt, 0, message.MaxHeaderSize+MaxSize))
	if err != nil {
		return nil
	}
	p, size, err := message.DecodeFront(file)
	switch {
	case err != nil:
		return salvageFromEnd(file)
	case !Is(p):
		return nil
	}
	items := Open(p)
	if items[len(items)-1].Err != nil {
		return items
	}
	return append(items, damaged(file[min(size, len(file)):], fmt.Sprintf("its file has %d bytes, not %d", len(file), size)))
}

// salvageFromEnd finds the marker of a bundle that has lost its properties. The size in the
// trailer tells it from a user's file that is a bundle, and travels in a piece of its own.
func salvageFromEnd(file []byte) []Item {
	if len(file) < trailerSize {
		return nil
	}
	trailer := file[len(file)-trailerSize:]
	if int(binary.BigEndian.Uint32(trailer[markerSize:])) != len(file) {
		return nil
	}
	marker := trailer[:markerSize]
	start := bytes.Index(file, marker)
	return append([]Item{damaged(file[:start], "its front cannot be read")}, split(file[start:], marker)...)
}

// split goes from piece to piece by their sizes, and needs a marker only to get past damage.
func split(body, marker []byte) (items []Item) {
	for len(body) > trailerSize {
		body = body[markerSize:]
		if len(items) == MaxPieces {
			return append(items, damaged(body, fmt.Sprintf("it holds more than %d pieces", MaxPieces)))
		}
		item := first(body, marker)
		items = append(items, item)
		body = body[len(item.Raw):]
	}
	return items
}

func first(body, marker []byte) Item {
	p, size, err := message.DecodeFront(body)
	if err == nil && size <= len(body) && !bytes.Contains(body[:size], marker) {
		return Item{Piece: p, Raw: body[:size]}
	}
	part, _, _ := bytes.Cut(body, marker)
	if err != nil {
		return damaged(part, err.Error())
	}
	return damaged(part, fmt.Sprintf("piece %d of the transfer %.100q is cut short", p.PieceNumber, p.TransferID))
}

func damaged(part []byte, why string) Item {
	return Item{Err: fmt.Errorf("%w: %s", ErrDamaged, why), Raw: part}
}
