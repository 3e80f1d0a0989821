package protect

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/piecewise-mft/piecewise/internal/disk/durable"
	"github.com/piecewise-mft/piecewise/internal/piece/parity"
	"github.com/piecewise-mft/piecewise/internal/piece/provenance"
)

// A spool takes at most this much, and a quarter of the free disk.
const largestSpool = 8 << 30

// group has the members that await their parity. Its spool holds their shards, one after the other.
type group struct {
	record
	spool   parity.Workspace
	members []parity.Extent
	list    parity.List
	limit   provenance.JointLimit
	// room is the size at which the spool is full.
	room int64
}

func openGroup(path string, r record, flag int) (*group, error) {
	file, err := os.OpenFile(path+spoolSuffix, os.O_RDWR|os.O_CREATE|flag, 0o600)
	if err != nil {
		return nil, err
	}
	g := &group{record: r, spool: parity.Workspace{File: file}, room: largestSpool}
	if free, total := durable.Space(filepath.Dir(path)); total > 0 {
		g.room = min(g.room, free/4)
	}
	return g, nil
}

func (g *group) isFull() bool {
	isTooLarge := len(g.members) > 0 && g.spool.End >= g.room
	return isTooLarge || len(g.members) >= parity.MaxMembers || len(g.Counts) >= parity.MaxAttempts || g.list.IsFull()
}

func (g *group) nextSlot() parity.Slot {
	attempt := len(g.Counts) - 1
	return parity.SlotOf(attempt, g.Counts[attempt])
}

// reload reads the members that earlier attempts have recorded. If the spool lacks one, the error is
// parity.ErrMismatch.
func (g *group) reload() error {
	var shard parity.Shard
	var buffer []byte
	for range (parity.Shape{Counts: g.Counts}).Members() {
		extent, err := g.extentAt(g.spool.End)
		if err != nil {
			return err
		}
		if buffer, err = g.spool.Read(buffer[:0], extent); err != nil {
			return err
		}
		pieces, err := parity.Pieces(buffer)
		if err != nil {
			return err
		}
		shard.Reset()
		for _, piece := range pieces {
			g.limit.Add(piece)
			if err := shard.Add(*piece); err != nil {
				return err
			}
		}
		g.list.Add(shard.Entries)
		g.members = append(g.members, extent)
		g.spool.End += extent.Size
	}
	if !g.IsClosed {
		g.Strays += g.countRest()
	}
	g.room = min(g.room+g.spool.End/4, largestSpool)
	return g.spool.File.Truncate(g.spool.End)
}

// extentAt returns the shard that starts at an offset.
func (g *group) extentAt(offset int64) (parity.Extent, error) {
	front, err := g.spool.Read(nil, parity.Extent{Offset: offset, Size: parity.SizeLength})
	info, statErr := g.spool.File.Stat()
	if err := errors.Join(err, statErr); err != nil {
		return parity.Extent{}, err
	}
	size := parity.SizeOf(front)
	if size <= parity.SizeLength || offset+size > info.Size() {
		return parity.Extent{}, parity.ErrMismatch
	}
	return parity.Extent{Offset: offset, Size: size}, nil
}

// countRest counts the shards after the members. They may be in the queue, and share in its losses.
func (g *group) countRest() (count int) {
	for offset := g.spool.End; ; count++ {
		extent, err := g.extentAt(offset)
		if err != nil {
			return count
		}
		offset += extent.Size
	}
}

func (g *group) shape(listSize int) parity.Shape {
	sizes := make([]int64, len(g.members))
	for i, member := range g.members {
		sizes[i] = member.Size
	}
	count := parity.ParityFor(min(len(sizes)+g.Strays, parity.MaxMembers), g.Percent, g.HasMargin)
	return parity.NewShape(g.Counts, sizes, count, g.Percent, int64(listSize))
}
