package merge

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/piecewise-mft/piecewise/internal/table/ledger"
	"github.com/piecewise-mft/piecewise/internal/table/order"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

// history has the places of a table's loads, so that each new one need not read them all again.
type history struct {
	places []numberedPlace
	last   ledger.Entry
}

type numberedPlace struct {
	order.Place
	number int64
}

func placeOf(load ledger.Entry) order.Place {
	return order.Of(load.Host, cmp.Or(load.GivenName, load.FileName), load.Written)
}

// catchUp reads the loads that have come since the last call, or all if the table was cleared meanwhile.
func (h *history) catchUp(book ledger.Ledger) error {
	loads, err := book.From(h.last.Number)
	if err != nil {
		return err
	}
	if h.last.Number > 0 {
		if len(loads) == 0 || loads[0].ID != h.last.ID || loads[0].Written != h.last.Written {
			*h = history{}
			return h.catchUp(book)
		}
		loads = loads[1:]
	}
	for _, load := range loads {
		h.places = append(h.places, numberedPlace{placeOf(load), load.Number})
		h.last = load
	}
	return nil
}

// rivals returns the loads with rows in the table that may be newer than a file.
func (t *Table) rivals(of ledger.Entry) (rivals []ledger.Entry, err error) {
	if err := t.history.catchUp(t.book); err != nil {
		return nil, err
	}
	place := placeOf(of)
	isRival := map[int64]bool{}
	var first int64
	for _, earlier := range t.history.places {
		if !earlier.Precedes(place) {
			isRival[earlier.number] = true
			first = cmp.Or(first, earlier.number)
		}
	}
	if len(isRival) == 0 {
		return nil, nil
	}
	loads, err := t.book.From(first)
	for _, load := range loads {
		if isRival[load.Number] && load.State.IsHeld() && load.Good > 0 {
			rivals = append(rivals, load)
		}
	}
	return rivals, err
}

// checkIsNewest refuses a file that could undo the changes of one that may be newer.
func (s *sink) checkIsNewest() error {
	rivals, err := s.rivals(*s.load)
	if err != nil || len(rivals) == 0 {
		return err
	}
	writers, err := s.writersOfKeys()
	if err != nil {
		return err
	}
	addsKeys, err := s.tx.Get(fmt.Sprintf(`SELECT 1 FROM %s AS c WHERE NOT c.deleted AND NOT EXISTS (SELECT 1 FROM %s AS t WHERE %s) LIMIT 1`,
		s.latest, s.table(), s.sameKey()), nil, new(int))
	if err != nil {
		return err
	}
	for _, rival := range slices.Backward(rivals) {
		mayHaveDeleted := rival.Deleted > 0 || (rival.Deleted == ledger.Unknown && s.marker >= 0)
		if writers[rival.GivenName] || writers[anyFile] || (addsKeys && mayHaveDeleted) {
			return rows.Refusef("it could undo changes of %s (load %d), and their names and times do not show that it is newer; "+
				"name the column that orders the changes with --order-by", rival.GivenName, rival.Number)
		}
	}
	return nil
}

// anyFile is the writer of a row that does not name its file.
const anyFile = ""

// writersOfKeys returns the files whose rows the changes would overwrite or delete.
func (s *sink) writersOfKeys() (map[string]bool, error) {
	name := "''"
	if at := s.find(s.existing, s.settings.FilenameColumn); at >= 0 {
		name = "coalesce(" + asText("t."+quote(s.existing[at].name)) + ", '')"
	}
	writers := map[string]bool{}
	var writer string
	collect := func() error {
		writers[writer] = true
		return nil
	}
	return writers, s.tx.Each(fmt.Sprintf(`SELECT DISTINCT %s FROM %s AS c JOIN %s AS t ON %s`, name, s.latest, s.table(), s.sameKey()), nil, collect, &writer)
}
