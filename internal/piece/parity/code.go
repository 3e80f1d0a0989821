package parity

import (
	"context"
	"errors"
	"slices"
)

// ErrTooFew says that more is lost than the parity that has come can rebuild.
var ErrTooFew = errors.New("too many pieces are lost")

// Encode returns the body of each parity piece, as the extents that make it up.
func (w *Workspace) Encode(ctx context.Context, shape Shape, members []Extent, list []byte) ([][]Extent, error) {
	share := shape.ListShare()
	padded := make([]byte, share*int64(shape.ListParts))
	copy(padded, list)
	stored, err := w.Append(padded)
	if err != nil {
		return nil, err
	}
	shares := word{shards: make([]Extent, shape.Parity()), data: shape.ListParts, width: share}
	for i := range int64(shape.ListParts) {
		shares.shards[i] = stored.slice(i*share, (i+1)*share)
	}
	if err := w.encode(ctx, shares); err != nil {
		return nil, err
	}
	bodies := make([][]Extent, shape.Parity())
	for i := range bodies {
		bodies[i] = []Extent{shares.shards[i]}
	}
	for index, band := range shape.Bands {
		start := shape.Start(index)
		c := word{width: band.End - start}
		for _, member := range members {
			if member.Size > start {
				c.shards = append(c.shards, member.slice(start, band.End))
			}
		}
		c.data = len(c.shards)
		c.shards = append(c.shards, make([]Extent, band.Parity)...)
		if err := w.encode(ctx, c); err != nil {
			return nil, err
		}
		for i, computed := range c.shards[c.data:] {
			number := len(bodies) - band.Parity + i
			bodies[number] = append(bodies[number], computed)
		}
	}
	return bodies, nil
}

// Held is what a receiver has of a group: the shard of each member, and the body of each parity piece.
type Held struct {
	Shape           Shape
	Members, Parity []Extent
}

func countPresent(extents []Extent) (count int) {
	for _, e := range extents {
		if !e.IsAbsent() {
			count++
		}
	}
	return count
}

func totalSize(extents []Extent) (size int64) {
	for _, e := range extents {
		size += e.Size
	}
	return size
}

// Absent counts the members that are not held.
func (h Held) Absent() int { return len(h.Members) - countPresent(h.Members) }

// ParityIn counts the parity pieces that are held and have a part in a band.
func (h Held) ParityIn(band int) int { return countPresent(h.parityOf(band)) }

// ParitySize returns the bytes of the parity pieces that are held. No more than that is rebuilt.
func (h Held) ParitySize() int64 { return totalSize(h.Parity) }

func (h Held) parityOf(band int) []Extent { return h.Parity[len(h.Parity)-h.Shape.Bands[band].Parity:] }

// List returns the extents of the group's list, or ErrTooFew.
func (w *Workspace) List(ctx context.Context, h Held) ([]Extent, error) {
	if countPresent(h.Parity) < h.Shape.ListParts {
		return nil, ErrTooFew
	}
	shares := word{data: h.Shape.ListParts, width: h.Shape.ListShare()}
	for _, body := range h.Parity {
		shares.shards = append(shares.shards, body.slice(0, shares.width))
	}
	return shares.shards[:shares.data], w.decode(ctx, shares)
}

// Rebuild returns each absent member's shard, as the extents that make it up. Check them with Pieces.
// Its own errors are ErrTooFew and ErrMismatch.
func (w *Workspace) Rebuild(ctx context.Context, h Held) ([][]Extent, error) {
	rebuilt := make([][]Extent, len(h.Members))
	// An absent member's size is known once the first band is rebuilt.
	sizes := make([]int64, len(h.Members))
	for i, member := range h.Members {
		sizes[i] = member.Size
	}
	for index, band := range h.Shape.Bands {
		start := h.Shape.Start(index)
		c, places := h.wordOf(index, sizes)
		if err := h.checkWord(c); err != nil {
			return nil, err
		}
		if err := w.decode(ctx, c); err != nil {
			return nil, err
		}
		for i, place := range places {
			if !h.Members[place].IsAbsent() {
				continue
			}
			if index == 0 {
				front, err := w.Read(nil, c.shards[i].slice(0, SizeLength))
				if err != nil {
					return nil, err
				}
				sizes[place] = SizeOf(front)
			}
			rebuilt[place] = append(rebuilt[place], c.shards[i].slice(0, min(sizes[place], band.End)-start))
		}
	}
	return slices.DeleteFunc(rebuilt, func(extents []Extent) bool { return extents == nil }), nil
}

// wordOf returns a band's code word, and which member each of its data shards is.
func (h Held) wordOf(band int, sizes []int64) (c word, places []int) {
	start := h.Shape.Start(band)
	end := h.Shape.Bands[band].End
	for place, member := range h.Members {
		if band == 0 || sizes[place] > start {
			c.shards = append(c.shards, member.slice(start, end))
			places = append(places, place)
		}
	}
	c.data = len(c.shards)
	c.width = end - start
	share := h.Shape.ListShare()
	for _, body := range h.parityOf(band) {
		c.shards = append(c.shards, body.slice(share+start, share+end))
	}
	return c, places
}

// checkWord also refuses one that is mostly padding, which no sender makes, and which could take hours.
func (h Held) checkWord(c word) error {
	if countPresent(c.shards) < c.data {
		return ErrTooFew
	}
	if int64(c.data)*c.width > cheapPadding+cheapFactor*(totalSize(h.Members)+h.ParitySize()) {
		return ErrMismatch
	}
	return nil
}
