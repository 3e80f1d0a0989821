package merge

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/piecewise-mft/piecewise/internal/table/ledger"
	"github.com/piecewise-mft/piecewise/internal/table/merge/database"
	"github.com/piecewise-mft/piecewise/internal/table/order"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

// history has the places of a table's loads, so that each new one need not read them all again.
type history struct {
	front  order.Front
	byFile map[string][]*pastLoad // by the name that their rows have; anyFile has all
	// These loads have deleted keys, or may have: version 1 of the ledger did not count that.
	withDeletes, withUnknownDeletes []*pastLoad
	last                            ledger.Entry
}

type pastLoad struct {
	order.Place
	number int64
}

func placeOf(load ledger.Entry) order.Place {
	return order.Of(load.Host, cmp.Or(load.GivenName, load.FileName), load.Written)
}

// update reads the loads that have come since the last call, or all if the table was cleared meanwhile.
func (h *history) update(book ledger.Ledger) error {
	loads, err := book.From(h.last.Number)
	if err != nil {
		return err
	}
	if h.last.Number > 0 {
		if len(loads) == 0 || loads[0].ID != h.last.ID || loads[0].Written != h.last.Written {
			*h = history{}
			return h.update(book)
		}
		loads = loads[1:]
	}
	for _, load := range loads {
		h.add(load)
	}
	return nil
}

func (h *history) add(load ledger.Entry) {
	h.last = load
	if load.Good == 0 {
		return
	}
	if h.byFile == nil {
		h.byFile = map[string][]*pastLoad{}
	}
	past := &pastLoad{Place: placeOf(load), number: load.Number}
	h.front.Add(past.Place)
	h.byFile[load.GivenName] = append(h.byFile[load.GivenName], past)
	h.byFile[anyFile] = append(h.byFile[anyFile], past)
	if load.Deleted > 0 {
		h.withDeletes = append(h.withDeletes, past)
	} else if load.Deleted == ledger.Unknown {
		h.withUnknownDeletes = append(h.withUnknownDeletes, past)
	}
}

// followsAll reports whether the file is newer than every one that the table has.
func (s *sink) followsAll() (bool, error) {
	err := s.history.update(s.ledger)
	return s.history.front.Precedes(placeOf(*s.load)), err
}

// checkIsNewest refuses a file that could undo the changes of one that may be newer.
func (s *sink) checkIsNewest() error {
	if followsAll, err := s.followsAll(); followsAll || err != nil {
		return err
	}
	h := &s.history
	place := placeOf(*s.load)
	names, err := s.filesOfKeys()
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := s.checkFollows(place, h.byFile[name]); err != nil {
			return err
		}
	}
	addsKeys, err := s.tx.Get(fmt.Sprintf(`SELECT 1 FROM %s AS c WHERE NOT c.deleted AND NOT EXISTS (SELECT 1 FROM %s AS t WHERE %s) LIMIT 1`,
		s.Changes, s.table(), s.sameKey()), nil, new(int))
	if !addsKeys {
		return err
	}
	if err := s.checkFollows(place, h.withDeletes); err != nil || s.Marker < 0 {
		return err
	}
	return s.checkFollows(place, h.withUnknownDeletes)
}

// checkFollows refuses a file unless it is newer than all of some loads that the table still holds.
func (s *sink) checkFollows(place order.Place, loads []*pastLoad) error {
	for _, past := range slices.Backward(loads) {
		if past.Precedes(place) {
			continue
		}
		rival, found, err := s.ledger.ByNumber(past.number)
		if err != nil {
			return err
		}
		if found && rival.State.IsHeld() {
			return rows.Refusef("it could undo changes of %s (load %d), and their names and times do not show that it is newer; "+
				"name the column that orders the changes with --order-by", rival.GivenName, rival.Number)
		}
	}
	return nil
}

// anyFile stands for the file of a row that does not name it.
const anyFile = ""

// filesOfKeys returns the files whose rows the changes would overwrite or delete.
func (s *sink) filesOfKeys() (names []string, err error) {
	name := "''"
	if at := s.find(s.existing, s.settings.FilenameColumn); at >= 0 {
		name = "coalesce(" + database.AsText("t."+database.Quote(s.existing[at].Name)) + ", '')"
	}
	var file string
	collect := func() error {
		names = append(names, file)
		return nil
	}
	err = s.tx.Each(fmt.Sprintf(`SELECT DISTINCT %s FROM %s AS c JOIN %s AS t ON %s`, name, s.Changes, s.table(), s.sameKey()), nil, collect, &file)
	return names, err
}
