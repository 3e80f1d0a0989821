package faultfs

import (
	"maps"
	"math/rand/v2"
	"slices"
)

const sectorSize = 512

// Outage describes a power loss.
type Outage struct {
	// Spared volumes are on another machine, and lose nothing.
	Spared []string
	// Seed, unless it is 0, keeps a random part of what was not synced: a rename
	// without the data, a size without the bytes, half of a write.
	Seed uint64
	// KeepsNames keeps every change to a folder, as a journal that has just been written does.
	KeepsNames bool
}

// After returns the disk as it is found after a power loss at this moment.
func (s *Snapshot) After(outage Outage) *Snapshot {
	random := rand.New(rand.NewPCG(outage.Seed, 0))
	isSpared := func(id inode) bool { return slices.Contains(outage.Spared, s.records[id].synced.volume) }
	after := s.clone()
	share := random.Float64()
	after.saveMoves(func(m move) bool {
		return outage.KeepsNames || isSpared(m.savedWith()) || (outage.Seed != 0 && random.Float64() < share)
	})
	after.moves = nil
	for _, id := range slices.Sorted(maps.Keys(after.records)) {
		r := after.records[id]
		switch {
		case len(r.edits) == 0:
			continue
		case isSpared(id):
		case outage.Seed == 0:
			r.edits = nil
		default:
			r.edits = survivors(r.edits, random)
		}
		after.records[id] = record{synced: r.current()}
	}
	return after
}

// survivors picks, at random, which of a file's unsynced edits reached the disk.
func survivors(edits []edit, random *rand.Rand) (kept []edit) {
	switch random.IntN(4) {
	case 0:
		return nil
	case 1:
		return edits
	}
	for _, e := range edits {
		switch random.IntN(4) {
		case 0:
		case 1:
			kept = append(kept, e)
		case 2:
			kept = append(kept, e.part(len(e.data), len(e.data))) // the size alone
		case 3:
			end := (e.offset + random.IntN(len(e.data)+1)) / sectorSize * sectorSize
			kept = append(kept, e.part(0, max(end-e.offset, 0)))
		}
	}
	return kept
}

func (e edit) part(from, to int) edit {
	e.offset += from
	e.data = e.data[from:to]
	return e
}
