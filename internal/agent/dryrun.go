package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"os"
	"slices"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/piece/ranges"
	"github.com/piecewise-mft/piecewise/internal/send/sendstate"
	"github.com/piecewise-mft/piecewise/internal/source"
)

// dryRun shows what a run would send. It reads the state, if there is one, and
// changes nothing.
func (s *Sender) dryRun(ctx context.Context) (err error) {
	if s.stdin != nil {
		s.preview(ctx, s.stdinFile())
		return s.verdict(false)
	}
	if _, missing := os.Stat(s.settings.State); missing == nil && s.remembers() {
		if s.state, err = sendstate.Open(ctx, s.settings.State, s.waits); err != nil {
			return err
		}
		defer s.state.Close()
		s.mayFindEarlier = true
	}
	err = s.selection.Walk(ctx, func(f source.File, problem error) error {
		if problem == nil {
			f, problem = s.selection.Describe(ctx, f)
		}
		if problem == nil {
			s.preview(ctx, f)
		} else {
			s.leave(f, problem)
		}
		return ctx.Err()
	})
	if err != nil {
		return err
	}
	return s.verdict(s.hasLeftFiles)
}

func (s *Sender) preview(ctx context.Context, f source.File) {
	if err := s.describePlan(ctx, f); err != nil && ctx.Err() == nil {
		s.leave(f, err)
	}
}

func (s *Sender) describePlan(ctx context.Context, f source.File) error {
	routed, err := s.router.route(f, s.info(f))
	if err != nil {
		return err
	}
	if s.state != nil {
		planned, err := s.plan(ctx, f)
		if err != nil || !slices.ContainsFunc(planned, func(p plannedTransfer) bool { return p.Stage == sendstate.Sending }) {
			return err
		}
	} else if s.selection != nil {
		if err := cmp.Or(s.router.claims.claim(f, routed.template.TargetName, routed.lanes...), s.selection.Check(ctx, &f)); err != nil {
			return err
		}
	}
	total, err := s.countPieces(ctx, s.newTransfer(f, routed.template, routed.lanes[0]))
	if err != nil {
		return err
	}
	var queues []string
	for _, l := range routed.lanes {
		queues = append(queues, l.queue.String())
	}
	info, err := json.Marshal(routed.info)
	s.result("would send %s to %s as %s (%s)", s.name(f), strings.Join(queues, " and "), routed.template.TargetName, counted(total, "piece"))
	s.result("  fileInfo %s", info)
	return err
}

func (s *Sender) countPieces(ctx context.Context, t *sendstate.Transfer) (int64, error) {
	if t.File.IsFolder() {
		return 1, nil
	}
	pieces, closeSource, err := s.open(ctx, pass{transfer: t, origin: s.originOf(t.File), wanted: ranges.Set{{First: 1, Last: ranges.Open}}})
	if err != nil {
		return 0, err
	}
	defer closeSource()
	defer pieces.Close()
	defer context.AfterFunc(ctx, func() { _ = pieces.Close() })()
	total := pieces.Total()
	for total == 0 {
		piece, err := pieces.Next()
		if err != nil {
			return 0, err
		}
		total = piece.TotalPieceCount
	}
	return total, nil
}
