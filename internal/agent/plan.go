package agent

import (
	"cmp"
	"context"
	"time"

	"github.com/piecewise-mft/piecewise/config"
	"github.com/piecewise-mft/piecewise/internal/checksum"
	"github.com/piecewise-mft/piecewise/internal/sendstate"
	"github.com/piecewise-mft/piecewise/internal/source"
	"github.com/piecewise-mft/piecewise/message"
)

// plan returns what there is to do for a file: a transfer for each of its queues
// that it has yet to reach.
func (s *Sender) plan(ctx context.Context, f source.File) (planned []plannedTransfer, err error) {
	if s.selection != nil {
		if f, err = s.selection.Describe(ctx, f); err != nil {
			return nil, err
		}
	}
	routed, err := s.router.route(f, s.info(f))
	if err != nil {
		return nil, err
	}
	slots := s.slots(f, routed)
	isChecked := s.selection == nil
	for i, l := range routed.lanes {
		latest, err := s.latest(ctx, slots[i])
		if err != nil {
			return nil, err
		}
		stands, err := s.standsFor(ctx, latest, f)
		if err != nil {
			return nil, err
		}
		if !stands || latest.Run == s.job.Run && !s.settings.Watch {
			if err := s.router.claims.claim(f, routed.template.TargetName, l); err != nil {
				return nil, err
			}
		}
		// A file that has come again answers to its own control file before it is removed.
		if !isChecked && (!stands || s.removes() && (latest.IsFollowedBy(f) || latest.File.Version != f.Version && latest.File.Control != nil)) {
			if err := s.selection.Check(ctx, &f); err != nil {
				return nil, err
			}
			isChecked = true
		}
		if stands {
			planned = append(planned, s.takeUp(latest, f, slots)...)
			continue
		}
		p := plannedTransfer{Transfer: s.newTransfer(f, routed.template, l, slots[i], slots), isNew: true}
		if latest != nil && latest.Stage == sendstate.Awaiting && latest.Run == s.job.Run {
			p.replaces = latest.ID
		}
		if err := checkTemplate(p.Template); err != nil {
			return nil, err
		}
		planned = append(planned, p)
	}
	return planned, nil
}

// latest returns what was last sent to a slot, if that can matter to this run.
func (s *Sender) latest(ctx context.Context, slot string) (t *sendstate.Transfer, err error) {
	if s.job.IsNew && !s.remembers() {
		return nil, nil
	}
	err = s.state.Do(ctx, func(tx sendstate.Tx) (err error) {
		t, err = tx.Latest(slot)
		return err
	})
	return t, err
}

func (s *Sender) slots(f source.File, routed routing) []string {
	slots := make([]string, len(routed.lanes))
	for i, l := range routed.lanes {
		// A template may give another name each time, so it stands in for its result.
		slots[i] = sendstate.Key(append([]string{s.name(f), l.identity, f.TargetName, s.settings.TargetHost}, s.router.renamings...)...)
	}
	return slots
}

// checkTemplate refuses properties that the user's expressions have made too large.
func checkTemplate(template *message.Piece) error {
	if len(template.Extra) == 0 && template.FileInfo == "" {
		return nil
	}
	probe := *template
	probe.PieceNumber, probe.Checksum = 1, string(make([]byte, 2048)) // room for the rest
	return probe.Validate()
}

// remembers reports whether what other runs have sent counts as sent.
func (s *Sender) remembers() bool { return s.settings.Watch || s.settings.ChangedOnly }

// removes reports whether sources are deleted or archived once they are safe.
func (s *Sender) removes() bool { return s.settings.After != config.Keep }

// trustsTimes never holds where files are removed: that needs to know their content.
func (s *Sender) trustsTimes() bool {
	return s.settings.ChangedOnly && s.settings.ChangedBy == config.ByTime && !s.removes()
}

// isDelivered reports whether a transfer is as safe as this sender wants it.
func (s *Sender) isDelivered(t *sendstate.Transfer) bool {
	switch t.Stage {
	case sendstate.Landed:
		return true
	case sendstate.Confirmed, sendstate.Awaiting:
		return !s.settings.Wait
	}
	return false
}

// standsFor reports whether a known transfer carries what a file holds now, so that
// no new one is needed.
func (s *Sender) standsFor(ctx context.Context, t *sendstate.Transfer, f source.File) (bool, error) {
	if t == nil || t.Stage == sendstate.Failed || t.Run != s.job.Run && !s.remembers() {
		return false, nil
	}
	isSameVersion := t.File.Version == f.Version
	switch {
	case t.Stage == sendstate.Sending:
		return isSameVersion && t.Cut == s.cut && t.KeyID == s.keyID(), nil
	case t.Stage == sendstate.Confirmed && s.settings.Wait && (t.Run == s.job.Run && !s.settings.Watch || s.removes()):
		return false, nil // it went without asking for the receipt that is needed now
	case s.removes() && !s.settings.ChangedOnly && (t.IsFollowedBy(f) || !isSameVersion && !s.selection.WasMerelyTouched(f, t.File.Object, f.Object)):
		return false, nil // it is another delivery, whatever it holds
	case isSameVersion && (s.selection.VersionIsProof(f) || !s.settings.ChangedOnly && !s.removes()):
		return true, nil
	case !isSameVersion && !s.remembers() || t.File.Size != f.Size:
		return false, nil
	case s.trustsTimes():
		return t.File.ModTime.Equal(f.ModTime), nil
	case !s.settings.ChangedOnly && !t.File.ModTime.Equal(f.ModTime):
		return false, nil
	}
	return s.holdsWhatWasSent(ctx, t, f)
}

func (s *Sender) holdsWhatWasSent(ctx context.Context, t *sendstate.Transfer, f source.File) (bool, error) {
	algorithm, err := checksum.Parse(t.Cut.Checksum)
	if err != nil {
		return false, err
	}
	sum, err := s.selection.Checksum(ctx, f, algorithm)
	return sum == t.Checksum, err
}

// takeUp makes a known transfer this run's, unless nothing is left to do for it.
func (s *Sender) takeUp(t *sendstate.Transfer, f source.File, slots []string) []plannedTransfer {
	if s.trustsTimes() {
		f.Object = t.File.Object // nothing says that the version there now is what was sent
	}
	isOver := s.isDelivered(t) || t.Stage == sendstate.Confirmed
	if isOver && t.File.Version == f.Version && (!s.removes() || f.IsFolder()) {
		return nil
	}
	f.Control = cmp.Or(f.Control, t.File.Control)
	t.File, t.Run, t.Slots, t.Template.ReplyTo = f, s.job.Run, slots, s.replyTo()
	return []plannedTransfer{{Transfer: t}}
}

func (s *Sender) newTransfer(f source.File, template message.Piece, l *lane, slot string, slots []string) *sendstate.Transfer {
	// The start time makes the id, so it must never repeat.
	now := time.Now().Round(0)
	if s.lastStart = s.lastStart.Add(1); now.After(s.lastStart) {
		s.lastStart = now
	}
	template.StartTime, template.ReplyTo = s.lastStart, s.replyTo()
	template.TransferID = template.NewTransferID()
	t := &sendstate.Transfer{ID: template.TransferID, Slot: slot, Run: s.job.Run, Stage: sendstate.Sending}
	t.Record = sendstate.Record{
		File: f, Location: config.Stdin, Queue: l.identity, Slots: slots,
		Cut: s.cut, Template: &template, Compress: s.settings.Compress, KeyID: s.keyID(),
	}
	if s.selection != nil {
		t.Location = s.selection.Source(f).String()
	}
	return t
}

func (s *Sender) replyTo() string {
	if s.settings.Wait {
		return s.job.Token
	}
	return ""
}

func (s *Sender) keyID() string {
	if len(s.keys) == 0 {
		return ""
	}
	return s.keys[0].ID()
}
