package mend

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/piece/bundle"
	"github.com/piecewise-mft/piecewise/internal/piece/pack"
	"github.com/piecewise-mft/piecewise/internal/piece/parity"
	"github.com/piecewise-mft/piecewise/message"
	"github.com/piecewise-mft/piecewise/queue"
)

var errNoRoom = errors.New("there is no room for a parity piece")

// Retry takes a piece that an operator has taken back from those that were set aside. It returns
// what the aggregator is to add, or nil. What it keeps is on stable storage.
func (m *Mender) Retry(p *message.Piece) (*message.Piece, error) {
	delivery, err := m.take(queue.Delivery{Piece: p})
	if errors.Is(err, errNoRoom) || delivery.Err != nil {
		return p, nil //nolint:nilerr // it is set aside again
	} else if err != nil {
		return nil, err
	}
	return delivery.Piece, m.sync()
}

// take returns what to pass on for a delivery. That is empty for a sound parity piece. A piece that
// cannot be opened keeps its mark, so that it still counts if it is retried.
func (m *Mender) take(delivery queue.Delivery) (queue.Delivery, error) {
	if delivery.Piece == nil {
		if delivery.Raw != nil {
			m.damage.addUndecoded(delivery, max(m.countDamaged(bundle.Salvage(delivery.Raw)), 1))
		}
		return delivery, nil
	}
	mark, piece, isMarked := parity.Unmark(delivery.Piece)
	if isMarked {
		m.damage.noteMark(delivery, mark)
	}
	if isMarked && mark.IsParity() {
		return m.takeParity(delivery, mark, piece)
	}
	if isMarked {
		isSound, err := m.takeMember(mark, piece)
		if err != nil {
			return delivery, err
		}
		if isSound {
			delivery.Piece = piece
		}
	}
	return delivery, m.matchLost(piece)
}

func (m *Mender) countDamaged(items []bundle.Item) (count int) {
	for _, item := range items {
		if item.Err != nil {
			count++
		} else if _, _, err := m.unpacker.Open(item.Piece); fault.CodeOf(err) == fault.DamagedPiece {
			count++
		}
	}
	return count
}

func (m *Mender) takeMember(mark parity.Mark, piece *message.Piece) (isSound bool, err error) {
	items := bundle.Open(piece)
	origin, isSound := m.fillShard(items)
	if !isSound {
		m.damage.add(mark, m.countDamaged(items))
		return false, nil
	}
	g, err := m.groupOf(mark, origin)
	if g == nil {
		return true, err
	}
	held, _, err := m.store.extent(g, mark.Slot)
	if err != nil || !held.IsAbsent() {
		return true, err
	}
	m.noteChange(g)
	shard := m.shard.Bytes()
	// The room that is left is for the parity, and for what that rebuilds.
	isWorthKeeping := m.shard.Check() == mark.Check && m.Aggregator.TakeRoom(int64(len(shard)), g.copies.End/2)
	if !isWorthKeeping {
		shard = nil
	}
	return true, m.store.put(g, mark.Slot, shard)
}

// fillShard reports whether all of a member's pieces can be opened, and are from one sender.
func (m *Mender) fillShard(items []bundle.Item) (origin pack.Origin, isSound bool) {
	m.shard.Reset()
	for i, item := range items {
		if item.Err != nil {
			return origin, false
		}
		open, from, err := m.unpacker.Open(item.Piece)
		if err != nil || (i > 0 && from.Partner != origin.Partner) || m.shard.Add(open) != nil {
			return origin, false
		}
		origin = from
	}
	return origin, true
}

// groupOf returns nil for a group that has ended, and counts the piece as come.
func (m *Mender) groupOf(mark parity.Mark, origin pack.Origin) (*group, error) {
	if err := m.openStore(); err != nil {
		return nil, err
	}
	g, err := m.store.find(mark.Group, origin)
	if err != nil || !g.hasEnded {
		return g, err
	}
	if g.absent > 0 {
		g.absent--
	}
	return nil, nil
}

func (m *Mender) noteChange(g *group) {
	if g.shape != "" {
		m.changed[g.key] = true
	}
}

func (m *Mender) takeParity(delivery queue.Delivery, mark parity.Mark, piece *message.Piece) (queue.Delivery, error) {
	open, origin, err := m.unpacker.Open(piece)
	if fault.CodeOf(err) == fault.DamagedPiece {
		m.damage.add(mark, 1)
	}
	if err != nil || open.TargetName != message.ParityName || open.TransferID != mark.Group {
		return delivery, nil //nolint:nilerr // the aggregator says what is wrong with it
	}
	shape, err := parity.ShapeOf(&open)
	if err != nil {
		return m.refuse(delivery, mark, err)
	}
	taken := queue.Delivery{Origin: delivery.Origin, AckNow: delivery.AckNow}
	g, err := m.groupOf(mark, origin)
	if g == nil {
		return taken, err
	}
	if g.shape == "" {
		g.shape = shape.String()
		g.origin = origin
		if err := m.endIfWhole(g); err != nil || g.hasEnded {
			g.absent--
			return taken, err
		}
	} else if g.shape != shape.String() {
		return m.refuse(delivery, mark, errors.New("its shape is not that of its group's others"))
	}
	m.noteChange(g)
	slot := parity.Slot(-open.PieceNumber)
	if _, isHeld, err := m.store.extent(g, slot); err != nil || isHeld {
		return taken, err
	}
	if !m.Aggregator.TakeRoom(int64(len(open.Body)), 0) {
		return taken, errNoRoom
	}
	return taken, m.store.put(g, slot, open.Body)
}

// refuse has a parity piece set aside as damaged.
func (m *Mender) refuse(delivery queue.Delivery, mark parity.Mark, reason error) (queue.Delivery, error) {
	stored, err := delivery.Piece.MarshalBinary()
	m.damage.add(mark, 1)
	delivery.Piece = nil
	delivery.Raw = bytes.NewReader(stored)
	delivery.Err = fmt.Errorf("the parity piece is of no use: %w", reason)
	return delivery, err
}
