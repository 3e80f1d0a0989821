package relay

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/piecewise-mft/piecewise/internal/disk/durable"
	"github.com/piecewise-mft/piecewise/internal/disk/sqlite"
	"github.com/piecewise-mft/piecewise/internal/retry"
	"github.com/piecewise-mft/piecewise/internal/text/optionname"
	"github.com/piecewise-mft/piecewise/queue"
)

const databaseName = "relay.db"

// touched is when the transfer's latest piece passed, in Unix milliseconds.
var migrations = []string{`
CREATE TABLE relayed (route TEXT, token TEXT, id TEXT, touched INTEGER NOT NULL, PRIMARY KEY (route, token, id)) WITHOUT ROWID`}

// transfer has passed the relay, and its sender wants a receipt. The token names the sender's reply queue.
type transfer struct{ token, id string }

// state remembers the transfers whose receipts are still to come, maybe in a later run. All
// relays of a state folder share its database, which is made only when a sender first wants
// a receipt. A state is safe for concurrent use.
type state struct {
	folder string
	// route stands for the relay's two queues.
	route string

	mu     sync.Mutex
	db     *sqlite.DB // nil until it is needed
	waiter retry.Waiter
}

func newState(folder, route string, log *slog.Logger) *state {
	return &state{folder: folder, route: route, waiter: retry.Waiter{Log: log, For: "room for the state in " + folder}}
}

func (s *state) path() string { return filepath.Join(s.folder, databaseName) }

// resume opens the database if there is one, and forgets the transfers whose receipts have expired.
func (s *state) resume(ctx context.Context) error {
	_, err := os.Stat(s.path())
	if exists := err == nil; !exists {
		return nil
	}
	return s.change(ctx, func() error { return s.db.Exec("DELETE FROM relayed WHERE touched < ?", oldestWanted()) })
}

func oldestWanted() int64 { return time.Now().Add(-queue.ReplyLifetime).UnixMilli() }

// change makes all of work's changes durably, or none. On a full disk it waits, and calls work again.
func (s *state) change(ctx context.Context, work func() error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.waiter.While(ctx, durable.IsFull, func() error {
		if err := s.open(); err != nil {
			return fmt.Errorf("opening the relay's state (see %s): %w", optionname.Of("state"), err)
		}
		defer s.db.Rollback()
		if err := work(); err != nil {
			return err
		}
		return s.db.Commit()
	})
}

func (s *state) open() (err error) {
	if s.db != nil {
		return nil
	}
	if err := durable.MkdirAll(s.folder, 0o700); err != nil {
		return err
	}
	s.db, err = sqlite.Open(s.path(), migrations...)
	return err
}

// add notes that pieces of these transfers have just passed.
func (s *state) add(ctx context.Context, transfers map[transfer]bool) error {
	return s.change(ctx, func() error {
		for t := range transfers {
			if err := s.db.Exec("INSERT OR REPLACE INTO relayed VALUES (?, ?, ?, ?)", s.route, t.token, t.id, time.Now().UnixMilli()); err != nil {
				return err
			}
		}
		return nil
	})
}

// remove forgets transfers, except those of which a piece has passed since a time.
func (s *state) remove(ctx context.Context, transfers []transfer, since time.Time) error {
	return s.change(ctx, func() error {
		for _, t := range transfers {
			err := s.db.Exec("DELETE FROM relayed WHERE route = ? AND token = ? AND id = ? AND touched <= ?", s.route, t.token, t.id, since.UnixMilli())
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// tokens returns the tokens that receipts are to come for, and when a piece of each last passed.
func (s *state) tokens() (map[string]time.Time, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	tokens := map[string]time.Time{}
	if s.db == nil {
		return tokens, nil
	}
	var token string
	var touched int64
	collect := func() error {
		tokens[token] = time.UnixMilli(touched)
		return nil
	}
	const query = "SELECT token, max(touched) FROM relayed WHERE route = ? AND touched > ? GROUP BY token"
	return tokens, s.db.Each(query, sqlite.Args{s.route, oldestWanted()}, collect, &token, &touched)
}

func (s *state) close() {
	if s.db != nil {
		_ = s.db.Close() // all is committed
		s.db = nil
	}
}
