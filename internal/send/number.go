package send

import (
	"github.com/piecewise-mft/piecewise/internal/piece/ranges"
	"github.com/piecewise-mft/piecewise/internal/piece/serial"
	"github.com/piecewise-mft/piecewise/internal/send/decide"
	"github.com/piecewise-mft/piecewise/internal/send/job"
	"github.com/piecewise-mft/piecewise/internal/send/sendstate"
)

// numbering gives the new transfers of a batch their serial numbers.
type numbering struct {
	*Sender
	tasks []task
	// unnumbered has each task's FileInfo as it was planned, since a transaction may run again.
	unnumbered []string
}

func (s *Sender) newNumbering(tasks []task) numbering {
	n := numbering{Sender: s, tasks: tasks}
	for _, t := range tasks {
		n.unnumbered = append(n.unnumbered, t.Template.FileInfo)
	}
	return n
}

func (n numbering) apply(tx sendstate.Tx) error {
	for _, q := range n.job.Queues {
		if err := n.applyTo(tx, q); err != nil {
			return err
		}
	}
	return nil
}

func (n numbering) applyTo(tx sendstate.Tx, q *job.Queue) error {
	var isNew []int
	for i, t := range n.tasks {
		if t.action == decide.Send && t.Queue == q.Identity {
			isNew = append(isNew, i)
		}
	}
	key := n.job.CounterKey(q)
	if len(isNew) == 0 || key == "" {
		return nil
	}
	counter, err := tx.TakeNumbers(key, int64(len(isNew)))
	if err != nil {
		return err
	}
	n.noteSent(counter.ID, counter.Sent)
	for _, i := range isNew {
		t := n.tasks[i]
		counter.Last++
		stamp := serial.Stamp{Counter: counter.ID, Number: counter.Last}
		if stamp.GivenUp, err = givenUpBy(tx, t, counter.ID); err != nil {
			return err
		}
		t.Template.FileInfo = n.unnumbered[i]
		stamp.Facts().AddTo(t.Template)
	}
	return nil
}

// givenUpBy returns the numbers that a receiver need not miss once it has a new transfer: those
// that it abandons, and the last of its file if that failed or carried the very same version.
func givenUpBy(tx sendstate.Tx, t task, counter serial.Counter) (numbers ranges.Set, err error) {
	var needless []*sendstate.Transfer
	for _, id := range t.abandons {
		abandoned, err := tx.ByID(id)
		if err != nil {
			return nil, err
		}
		needless = append(needless, abandoned)
	}
	if last := t.earlier; last != nil && (last.Stage == sendstate.Failed || last.File.Version == t.File.Version) {
		needless = append(needless, last)
	}
	for _, old := range needless {
		if old == nil {
			continue
		}
		if stamp, found := serial.Of(old.Template); found && stamp.Counter == counter {
			numbers = ranges.Union(numbers, stamp.GivenUp, ranges.Of(stamp.Number))
		}
	}
	return numbers.Latest(serial.MaxInTransfer), nil
}

// noteSent adds to the numbers that the next transfers say were sent before them.
func (s *Sender) noteSent(counter serial.Counter, numbers ranges.Set) {
	s.sent[counter] = ranges.Union(s.sent[counter], numbers).Latest(serial.MaxInTransfer)
}
