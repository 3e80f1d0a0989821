package mend

import (
	"io"
	"slices"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/disk/sqlite"
	"github.com/piecewise-mft/piecewise/internal/piece/parity"
	"github.com/piecewise-mft/piecewise/message"
	"github.com/piecewise-mft/piecewise/queue"
)

// No more groups or writers are followed, since a daemon meets ever more. The damage of others is not excused.
const maxFollowed = 4096

// damage counts the queue's items that had some, and their damaged parts.
type damage struct{ items, parts int }

// damageLog says whose the damaged pieces were. One whose mark is unreadable is known only by its
// writer: the run of a sender or relay, whose id ends the names of its piece files.
type damageLog struct {
	byGroup, byWriter map[string]damage
	// groupsOf has the groups that each writer's pieces were marked with.
	groupsOf map[string][]string
}

func newDamageLog() damageLog {
	return damageLog{byGroup: map[string]damage{}, byWriter: map[string]damage{}, groupsOf: map[string][]string{}}
}

func writerOf(delivery queue.Delivery) string {
	_, writer, _ := strings.Cut(delivery.Origin, "-")
	return writer
}

func (l *damageLog) noteMark(delivery queue.Delivery, mark parity.Mark) {
	writer := writerOf(delivery)
	groups, isFollowed := l.groupsOf[writer]
	isBeyondLimit := len(groups) >= maxFollowed || (!isFollowed && len(l.groupsOf) >= maxFollowed)
	switch {
	case writer == "" || slices.Contains(groups, mark.Group):
	case isBeyondLimit:
		delete(l.groupsOf, writer)
	default:
		l.groupsOf[writer] = append(groups, mark.Group)
	}
}

func (l *damageLog) add(mark parity.Mark, parts int) { addDamage(l.byGroup, mark.Group, parts) }

// addUndecoded takes a delivery that is no piece. Its properties may still be sound.
func (l *damageLog) addUndecoded(delivery queue.Delivery, parts int) {
	front := frontOf(delivery.Raw)
	if front == nil {
		addDamage(l.byWriter, writerOf(delivery), parts)
	} else if mark, _, isMarked := parity.Unmark(front); isMarked {
		l.add(mark, parts)
	}
}

// frontOf returns a piece with the properties of a piece file, or nil. It uses nothing up.
func frontOf(stored io.Reader) *message.Piece {
	file, can := stored.(io.ReaderAt)
	if !can {
		return nil
	}
	head, _ := io.ReadAll(io.NewSectionReader(file, 0, message.MaxHeaderSize)) // what was read may do
	front, _, _ := message.DecodeFront(head)                                   // it is nil after an error
	return front
}

func addDamage(all map[string]damage, key string, parts int) {
	d, isFollowed := all[key]
	if parts > 0 && (isFollowed || len(all) < maxFollowed) {
		all[key] = damage{items: d.items + 1, parts: d.parts + parts}
	}
}

// MendedDamage counts the damaged pieces since Open that have done no harm: those of groups that
// were completed. Those without a mark count if their writer's groups were, and have missed as many.
func (m *Mender) MendedDamage() (mended int, err error) {
	if m.store == nil {
		return 0, nil
	}
	for id, d := range m.damage.byGroup {
		absent, err := m.absentFromCompleted(id)
		if err != nil {
			return 0, err
		}
		if absent != notCompleted {
			mended += d.parts
		}
	}
	for writer, d := range m.damage.byWriter {
		unexplained, err := m.unexplainedLosses(m.damage.groupsOf[writer])
		if err != nil {
			return 0, err
		}
		if unexplained >= d.items {
			mended += d.parts
		}
	}
	return mended, nil
}

// unexplainedLosses counts what some groups have missed beside their own damaged pieces. It is 0 unless all were completed.
func (m *Mender) unexplainedLosses(ids []string) (count int, err error) {
	for _, id := range ids {
		absent, err := m.absentFromCompleted(id)
		if err != nil || absent == notCompleted {
			return 0, err
		}
		count += absent - m.damage.byGroup[id].items
	}
	return count, nil
}

// absentFromCompleted counts the pieces of a group that never came sound, or returns notCompleted.
func (m *Mender) absentFromCompleted(id string) (absent int, err error) {
	const query = "SELECT coalesce(min(iif(has_ended, absent, ?1)), ?1) FROM groups WHERE id = ?2"
	_, err = m.store.Get(query, sqlite.Args{notCompleted, id}, &absent)
	return absent, err
}
