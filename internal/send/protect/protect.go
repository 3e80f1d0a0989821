// Package protect is a publisher that follows its pieces with their parity.
//
// Each piece joins the open group: a copy goes to a spool on disk, and the piece goes on with a
// mark. A group is closed by Flush, or when it is full. Its parity is then computed from the spool
// and published. A sender that is resumed goes on with the group that it had open.
package protect

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/piecewise-mft/piecewise/internal/disk/durable"
	"github.com/piecewise-mft/piecewise/internal/piece/bundle"
	"github.com/piecewise-mft/piecewise/internal/piece/checksum"
	"github.com/piecewise-mft/piecewise/internal/piece/pack"
	"github.com/piecewise-mft/piecewise/internal/piece/parity"
	"github.com/piecewise-mft/piecewise/internal/send/pace"
	"github.com/piecewise-mft/piecewise/message"
	"github.com/piecewise-mft/piecewise/queue"
)

var errClosed = errors.New("the publisher was closed before the piece was confirmed")

// Options are all required.
type Options struct {
	// Percent is 0 for a sender that only finishes what an earlier attempt has left.
	Percent float64
	// Path starts the names of the publisher's files. No other may use it at the same time.
	Path        string
	IsResumable bool
	Keys        pack.Keys
	Rates       pace.Rates
	Log         *slog.Logger
	// Excuse is called as a wait begins that is not the queue's doing.
	Excuse func() (end func())
	// OnRefused is told why a group has to do without some of its parity.
	OnRefused func(error)
}

// Publisher is for one goroutine at a time, but for IsDue.
type Publisher struct {
	queue.Publisher
	options Options
	packer  *pack.Packer
	pacer   pace.Pacer
	shard   parity.Shard

	group *group // nil between groups
	// followsCut says that the last group was closed while pieces were still coming.
	followsCut bool
	confirms   confirms
	times      times
	// isCutByTime says that IsDue has asked for a Flush while pieces were still coming.
	isCutByTime atomic.Bool

	stopCheckpoints func()
}

// New takes over a publisher, and the group that an earlier attempt has left.
func New(next queue.Publisher, options Options) (*Publisher, error) {
	p := &Publisher{Publisher: next, options: options, packer: pack.NewPacker(options.Keys), pacer: pace.Pacer{Rates: options.Rates}}
	if options.IsResumable {
		p.confirms.path = options.Path
	}
	folder := filepath.Dir(options.Path)
	if err := durable.MkdirAll(folder, 0o700); err != nil {
		return nil, err
	}
	sweep(folder)
	if err := p.resume(); err != nil {
		return nil, errors.Join(err, p.release())
	}
	p.startCheckpoints()
	return p, nil
}

func (p *Publisher) startCheckpoints() {
	stop := make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() {
		ticker := time.NewTicker(checkpointEvery)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				p.confirms.checkpoint()
			case <-stop:
				return
			}
		}
	})
	p.stopCheckpoints = sync.OnceFunc(func() {
		close(stop)
		running.Wait()
	})
}

func (p *Publisher) keys() string {
	return checksum.Key(p.options.Keys.First(), p.options.Keys.Recipients())
}

func (p *Publisher) resume() error {
	r, err := readRecord(p.options.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if r.Keys != p.keys() { // its parity would show the earlier pieces to whoever has the new keys
		p.options.Log.Warn("the pieces of the last attempt get no parity, since the keys have changed")
		return remove(p.options.Path)
	}
	if p.group, err = openGroup(p.options.Path, r, 0); err != nil {
		return err
	}
	err = p.group.reload()
	if errors.Is(err, parity.ErrMismatch) {
		p.options.Log.Warn("the pieces of the last attempt may lack their parity, since their copies in the state folder are lost")
		return p.drop()
	} else if err != nil {
		return err
	}
	if !r.IsClosed && len(r.Counts) < parity.MaxAttempts {
		p.group.Counts = append(p.group.Counts, 0)
	}
	p.times.begin()
	return p.confirms.begin(p.group)
}

func (p *Publisher) begin() (err error) {
	r := record{Version: recordVersion, Group: parity.NewGroupID(), Percent: p.options.Percent, Keys: p.keys(), Counts: []int{0}, HasMargin: p.followsCut}
	if p.group, err = openGroup(p.options.Path, r, os.O_TRUNC); err != nil {
		return err
	}
	if !p.options.IsResumable {
		_ = remove(p.options.Path) // so that a kill leaves nothing, where an open file can be removed
	}
	p.times.begin()
	return p.confirms.begin(p.group)
}

// Publish may first close a group, which takes as long as its parity does.
func (p *Publisher) Publish(ctx context.Context, piece *message.Piece, done func(error)) error {
	if g := p.group; g != nil && (g.IsClosed || g.isFull() || g.Percent != p.options.Percent) {
		if err := p.closeGroup(ctx, g.isFull()); err != nil {
			return err
		}
	}
	if p.options.Percent == 0 {
		return p.Publisher.Publish(ctx, piece, done)
	}
	if p.group == nil {
		if err := p.begin(); err != nil {
			return spoolError(err)
		}
	}
	return p.add(ctx, piece, done)
}

func spoolError(err error) error {
	return fmt.Errorf("keeping copies of the pieces in the state folder, for their parity: %w", err)
}

func (p *Publisher) add(ctx context.Context, piece *message.Piece, done func(error)) error {
	g := p.group
	p.shard.Reset()
	for _, item := range bundle.Open(piece) {
		open, err := p.packer.Reopen(item.Piece)
		if err == nil {
			err = p.shard.Add(open)
		}
		if err != nil {
			return err
		}
		g.limit.Add(&open)
	}
	extent, err := g.spool.Append(p.shard.Bytes())
	if err != nil {
		return spoolError(err)
	}
	mark := parity.Mark{Group: g.Group, Slot: g.nextSlot(), Check: p.shard.Check()}
	if err := p.Publisher.Publish(ctx, mark.On(piece), func(err error) { p.confirms.add(answer{done, err}) }); err != nil {
		g.spool.End = extent.Offset
		return err
	}
	g.members = append(g.members, extent)
	g.Counts[len(g.Counts)-1]++
	g.list.Add(p.shard.Entries)
	p.times.add()
	return nil
}

// Flush returns once every piece so far, and its parity, is confirmed or refused.
func (p *Publisher) Flush(ctx context.Context) error {
	if p.group == nil {
		return p.Publisher.Flush(ctx)
	}
	return p.closeGroup(ctx, p.isCutByTime.Load())
}

// drop forgets the group.
func (p *Publisher) drop() error {
	p.confirms.end()
	p.times.end()
	return errors.Join(p.release(), remove(p.options.Path))
}

func (p *Publisher) release() error {
	g := p.group
	if g == nil {
		return nil
	}
	p.group = nil
	return g.spool.File.Close()
}

// Close leaves an open group for the next attempt.
func (p *Publisher) Close() error {
	p.stopCheckpoints()
	err := p.Publisher.Close()
	p.confirms.stop()
	if !p.options.IsResumable {
		return errors.Join(err, p.drop())
	}
	return errors.Join(err, p.release())
}
