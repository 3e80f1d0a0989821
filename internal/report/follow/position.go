package follow

import (
	"context"
	"time"

	"github.com/piecewise-mft/piecewise/internal/report/history"
)

const pageSize = 500

// Position is the last entry of a history that a reader has dealt with. Its JSON form is stored.
type Position struct {
	Sequence int64 `json:"sequence"`
	// ID tells the entry from one with the same number in a history that was begun anew.
	ID string `json:"id,omitempty"`
}

// Before returns the position ahead of the first entry since a time, or else the history's end.
func Before(ctx context.Context, log *history.Log, since time.Time) (Position, error) {
	last, err := log.Last(ctx)
	if err != nil {
		return Position{}, err
	}
	newer, err := log.Find(ctx, history.Query{Since: since})
	if len(newer) > 0 {
		last = min(last, newer[len(newer)-1]-1)
	}
	return Position{Sequence: last}, err
}

// Read visits the entries that follow, and moves past each for which visit returns nil.
func (p *Position) Read(ctx context.Context, log *history.Log, visit func(history.Entry) error) error {
	if err := p.restartIfReplaced(ctx, log); err != nil {
		return err
	}
	for {
		entries, err := log.After(ctx, p.Sequence, pageSize)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			if err := visit(entry); err != nil {
				return err
			}
			*p = Position{Sequence: entry.Sequence, ID: entry.ID}
		}
		if len(entries) < pageSize {
			return nil
		}
	}
}

func (p *Position) restartIfReplaced(ctx context.Context, log *history.Log) error {
	last, err := log.Last(ctx)
	if err != nil {
		return err
	}
	own, err := log.Get(ctx, p.Sequence)
	if err != nil {
		return err
	}
	isAnother := len(own) == 1 && p.ID != "" && own[0].ID != p.ID
	if last < p.Sequence || isAnother {
		*p = Position{}
	}
	return nil
}
