// Package testparity makes pieces with parity, as a sender does, for the tests of those who take them.
package testparity

import (
	"context"
	"log/slog"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/piece/pack"
	"github.com/piecewise-mft/piecewise/internal/send/bundler"
	"github.com/piecewise-mft/piecewise/internal/send/protect"
	"github.com/piecewise-mft/piecewise/message"
	"github.com/piecewise-mft/piecewise/queue"
)

// Collector is a publisher that keeps its pieces in memory, and confirms them at once.
type Collector struct {
	queue.Publisher
	mu     sync.Mutex
	Pieces []*message.Piece
}

// Publish keeps a copy of the piece.
func (c *Collector) Publish(_ context.Context, p *message.Piece, done func(error)) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	kept := *p
	kept.Body = slices.Clone(p.Body)
	c.Pieces = append(c.Pieces, &kept)
	done(nil)
	return nil
}

// Flush has nothing to wait for.
func (*Collector) Flush(context.Context) error { return nil }

// Close leaves the pieces.
func (*Collector) Close() error { return nil }

// Options returns those of a sender that can be resumed, and fails the test if parity is refused.
func Options(t testing.TB, percent float64, keys pack.Keys) protect.Options {
	return protect.Options{
		Percent: percent, Path: filepath.Join(t.TempDir(), "job"), IsResumable: true, Keys: keys, Log: slog.New(slog.DiscardHandler),
		Excuse:    func() func() { return func() {} },
		OnRefused: func(err error) { t.Error(err) },
	}
}

// Protect returns one group: its members, and then its parity. With several pieces in a member, that is a bundle.
func Protect(t testing.TB, percent float64, keys pack.Keys, members ...[]*message.Piece) []*message.Piece {
	t.Helper()
	collector := new(Collector)
	options := Options(t, percent, keys)
	options.IsResumable = false
	publisher, err := protect.New(collector, options)
	must(t, err)
	defer publisher.Close()
	for _, pieces := range members {
		must(t, publisher.Publish(t.Context(), member(t, keys, pieces), func(error) {}))
	}
	must(t, publisher.Flush(t.Context()))
	return collector.Pieces
}

func member(t testing.TB, keys pack.Keys, pieces []*message.Piece) *message.Piece {
	collector := new(Collector)
	publisher := bundler.New(collector)
	defer publisher.Close()
	for _, piece := range pieces {
		must(t, publisher.Publish(t.Context(), Seal(t, keys, piece), func(error) {}))
	}
	must(t, publisher.Flush(t.Context()))
	return collector.Pieces[0]
}

// Seal returns a piece as it travels.
func Seal(t testing.TB, keys pack.Keys, piece *message.Piece) *message.Piece {
	sealed := *piece
	must(t, pack.NewPacker(keys).Pack(&sealed, pack.Options{KeyID: keys.First()}))
	return &sealed
}

// Each makes a member of each piece.
func Each(pieces ...*message.Piece) [][]*message.Piece {
	return slices.Collect(slices.Chunk(pieces, 1))
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
