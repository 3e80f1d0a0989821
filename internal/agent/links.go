package agent

import (
	"context"
	"sync"

	"github.com/piecewise-mft/piecewise/internal/send/sendstate"
	"github.com/piecewise-mft/piecewise/internal/source"
)

// pendingLinks has the symlinks to folders behind which a file was delivered, with such a
// file for each. It is safe for concurrent use.
type pendingLinks struct {
	mu     sync.Mutex
	behind map[string]source.File
}

func (p *pendingLinks) add(link string, f source.File) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.behind == nil {
		p.behind = map[string]source.File{}
	}
	p.behind[link] = f
}

func (p *pendingLinks) takeAll() map[string]source.File {
	p.mu.Lock()
	defer p.mu.Unlock()
	behind := p.behind
	p.behind = nil
	return behind
}

// removeLinks removes each pending link behind which every file is delivered. Another
// is looked at again when its next file is.
func (s *Sender) removeLinks(ctx context.Context) error {
	for link, behind := range s.links.takeAll() {
		var ids []string
		isSafe := func(f source.File) (bool, error) {
			own, err := s.transfersThatDelivered(ctx, f)
			ids = append(ids, own...)
			return len(own) > 0, err
		}
		// The event comes first, since no later run could tell that the link was there.
		announce := func(link source.File) error { return s.emit(ctx, s.event(eventDeleted, link, "")) }
		removed, err := s.selection.RemoveLink(ctx, behind, isSafe, announce)
		if err != nil {
			s.fail("the files behind %s were sent, but --after %s failed: %v", link, s.settings.After, err)
		}
		if removed == nil {
			continue
		}
		s.result("deleted the symlink %s; the files that it led to stay", s.name(*removed))
		if err := s.state.Do(ctx, func(tx sendstate.Tx) error { return tx.SetSources(ids, sendstate.Gone) }); err != nil {
			return err
		}
	}
	return nil
}

// transfersThatDelivered returns none unless this version of a file has reached all its queues.
func (s *Sender) transfersThatDelivered(ctx context.Context, f source.File) ([]string, error) {
	routed, err := s.router.route(f, s.info(f))
	if err != nil {
		return nil, nil //nolint:nilerr // that was reported when it was to be sent
	}
	t, err := s.latest(ctx, s.slots(f, routed)[0])
	if err != nil || t == nil || t.File.Version != f.Version || !s.isDelivered(t) {
		return nil, err
	}
	return s.deliveredEverywhere(ctx, t)
}
