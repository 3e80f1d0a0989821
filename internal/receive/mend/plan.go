package mend

import (
	"cmp"
	"slices"

	"github.com/piecewise-mft/piecewise/internal/disk/sqlite"
	"github.com/piecewise-mft/piecewise/internal/piece/notice"
	"github.com/piecewise-mft/piecewise/internal/piece/parity"
	"github.com/piecewise-mft/piecewise/message"
)

// What a lost piece needs. These are stored.
const (
	needsNothing = iota
	needsResend
	needsRebuild
)

// lostMember is an absent member of a group.
type lostMember struct {
	slot parity.Slot
	size int64
	// toCome counts its pieces that have not come again, and lacking has the rows of those of
	// them that the aggregator lacks.
	toCome  int
	lacking []int64
	// isChosen says that its pieces are to be resent.
	isChosen bool
}

// isWorthAsking reports whether the resending of all that it lacks would complete the member.
func (l *lostMember) isWorthAsking() bool { return l.toCome > 0 && len(l.lacking) == l.toCome }

// plan records which of a group's lost pieces to resend. It reports whether any is still wanted.
func (m *Mender) plan(g *group, held parity.Held) (isWanted bool, err error) {
	members, err := m.lostMembers(g)
	if err != nil {
		return false, err
	}
	if !chooseFewest(members, held) {
		for _, member := range members {
			member.isChosen = true
		}
	}
	if err := m.store.Exec("UPDATE lost SET need = ? WHERE grp = ?", needsNothing, g.key); err != nil {
		return false, err
	}
	for _, member := range members {
		need := needsRebuild
		if member.isChosen {
			need = needsResend
		}
		for _, row := range member.lacking {
			isWanted = true
			if err := m.store.Exec("UPDATE lost SET need = ? WHERE rowid = ?", need, row); err != nil {
				return false, err
			}
		}
	}
	return isWanted, nil
}

func (m *Mender) lostMembers(g *group) (members []*lostMember, err error) {
	var lacksErr error
	err = eachLost(m.store.DB, "WHERE grp = ? ORDER BY slot", sqlite.Args{g.key}, func(p lostPiece) {
		if len(members) == 0 || members[len(members)-1].slot != p.slot {
			members = append(members, &lostMember{slot: p.slot, size: parity.SizeLength})
		}
		member := members[len(members)-1]
		member.size += p.Size
		if p.hasCome() {
			return
		}
		member.toCome++
		isLacking, err := m.Aggregator.Lacks(p.TransferID, p.PieceNumber)
		lacksErr = cmp.Or(lacksErr, err)
		if isLacking && !notice.Is(&message.Piece{TargetName: p.TargetName}) {
			member.lacking = append(member.lacking, p.row)
		}
	})
	return members, cmp.Or(err, lacksErr)
}

// chooseFewest chooses the members whose coming lets the parity rebuild the rest. It reports whether there are such.
func chooseFewest(members []*lostMember, held parity.Held) bool {
	if len(members) < held.Absent() {
		return false // copies were dropped since the list was read
	}
	slices.SortStableFunc(members, func(a, b *lostMember) int {
		return cmp.Or(cmp.Compare(a.toCome, b.toCome), cmp.Compare(a.size, b.size))
	})
	// A member that counts for a band counts for those before it too.
	for band := range slices.Backward(held.Shape.Bands) {
		var open []*lostMember
		for _, member := range members {
			if member.size > held.Shape.Start(band) && !member.isChosen {
				open = append(open, member)
			}
		}
		short := len(open) - held.ParityIn(band)
		for _, member := range open {
			if short > 0 && member.isWorthAsking() {
				member.isChosen = true
				short--
			}
		}
		if short > 0 {
			return false
		}
	}
	return true
}
