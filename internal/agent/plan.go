package agent

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/piecewise-mft/piecewise/config"
	"github.com/piecewise-mft/piecewise/internal/piece/checksum"
	"github.com/piecewise-mft/piecewise/internal/piece/provenance"
	"github.com/piecewise-mft/piecewise/internal/send/sendstate"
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
		if !stands || (latest.Run == s.job.Run && !s.settings.Watch) {
			if err := s.router.claims.claim(f, routed.template.TargetName, l); err != nil {
				return nil, err
			}
		}
		if !isChecked && (!stands || s.hasComeAgain(latest, f)) {
			if err := s.selection.Check(ctx, &f); err != nil {
				return nil, err
			}
			isChecked = true
		}
		if stands {
			planned = append(planned, s.takeUp(latest, f, slots)...)
			continue
		}
		p, err := s.planNew(ctx, f, routed, l, latest)
		if err != nil {
			return nil, err
		}
		p.Slot = slots[i]
		p.Slots = slots
		planned = append(append(planned, s.adoptAwaiting(latest, f)...), p)
	}
	return planned, nil
}

// planNew makes a transfer that tells its receiver how it stands to those before it.
func (s *Sender) planNew(ctx context.Context, f source.File, routed routing, l *lane, latest *sendstate.Transfer) (plannedTransfer, error) {
	abandoned, err := s.takeAbandoned(ctx, l)
	if s.abandons(latest, f) {
		abandoned = append([]*sendstate.Transfer{latest}, abandoned...)
	}
	p := plannedTransfer{isNew: true}
	facts := s.provenanceOf(ctx, f, latest)
	var earlier []string
	for _, t := range abandoned {
		p.replaces = append(p.replaces, t.ID)
		// None of its own pieces may have gone to name those that it abandons in turn.
		earlier = append(earlier, strings.Fields(provenance.Of(t.Template).Abandons)...)
	}
	ids := slices.Concat(p.replaces, earlier)
	facts.Abandons = strings.Join(ids[:min(len(ids), provenance.MaxAbandons)], " ")
	facts.AddTo(&routed.template)
	p.hasGrown = facts.Grown
	p.Transfer = s.newTransfer(f, routed.template, l)
	return p, cmp.Or(err, checkTemplate(p.Template))
}

// takeAbandoned returns some transfers that a lane's receiver has yet to be told to drop.
func (s *Sender) takeAbandoned(ctx context.Context, l *lane) (abandoned []*sendstate.Transfer, err error) {
	if !l.mayHaveAbandoned.Swap(false) {
		return nil, nil
	}
	err = s.state.Do(ctx, func(tx sendstate.Tx) (err error) {
		abandoned, err = tx.Abandoned()
		return err
	})
	abandoned = slices.DeleteFunc(abandoned, func(t *sendstate.Transfer) bool {
		head := t.Template
		own := s.router.base
		return t.Queue != l.identity || t.KeyID != s.keyID() || head.SourceHost != own.SourceHost || head.TargetHostSystem != own.TargetHostSystem
	})
	return abandoned[:min(len(abandoned), provenance.MaxAbandons-1)], err
}

// adoptAwaiting takes over another job's transfer of an older version, whose receipt nobody else may come for.
func (s *Sender) adoptAwaiting(t *sendstate.Transfer, f source.File) []plannedTransfer {
	if t == nil || t.Stage != sendstate.Awaiting || t.Run == s.job.Run || !s.removes() || !s.settings.NeedsReceipts() {
		return nil
	}
	t.Run = s.job.Run
	t.File.Root = f.Root
	s.noteToken(t)
	return []plannedTransfer{{Transfer: t}}
}

// hasComeAgain reports whether a file that needs no sending must answer to its own
// control file before it is removed.
func (s *Sender) hasComeAgain(t *sendstate.Transfer, f source.File) bool {
	isOtherVersion := t.File.Version != f.Version && t.File.Control != nil
	return s.removes() && (t.IsFollowedBy(f) || isOtherVersion)
}

func (s *Sender) provenanceOf(ctx context.Context, f source.File, latest *sendstate.Transfer) (facts provenance.Facts) {
	if s.selection == nil {
		return facts
	}
	facts.Kept = !s.removes()
	if latest != nil && latest.Source != sendstate.Gone && latest.Source != sendstate.Leaving {
		earlier := provenance.Of(latest.Template)
		wasWhole := latest.Checksum != ""
		facts.Grown = s.removes() && (wasWhole || earlier.Grown) && s.selection.MayHaveGrown(f, latest.File.Object)
		if facts.Kept && latest.Source == sendstate.Present && !earlier.Kept && latest.Archive == "" {
			facts.Earlier = latest.Checksum
		}
	}
	if s.router.setsPermissions {
		return facts
	}
	for i, mode := range s.selection.FolderModes(ctx, f) {
		if i > 0 {
			facts.Folders += "/"
		}
		facts.Folders += "0" + strconv.FormatUint(uint64(mode), 8)
	}
	return facts
}

// abandons reports whether a new transfer of a file ends the hope of finishing one that was under way.
func (s *Sender) abandons(t *sendstate.Transfer, f source.File) bool {
	if t == nil || t.Stage != sendstate.Sending {
		return false
	}
	// Another job may be sending that stream, or this very version, right now.
	return s.stdin == nil && (t.Run == s.job.Run || t.File.Version != f.Version)
}

// latest returns what was last sent to a slot, if that can matter to this run.
func (s *Sender) latest(ctx context.Context, slot string) (t *sendstate.Transfer, err error) {
	if !s.mayFindEarlier {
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
	name := config.Stdin
	if s.stdin == nil {
		name = s.name(f)
	}
	for i, l := range routed.lanes {
		// A template may give another name each time, so it stands in for its result.
		slots[i] = checksum.Key(append([]string{name, l.identity, f.TargetName, s.settings.TargetHost}, s.router.renamings...)...)
	}
	return slots
}

// checkTemplate refuses properties that the user's expressions have made too large.
func checkTemplate(template *message.Piece) error {
	if len(template.Extra) == 0 && len(template.FileInfo) < 1024 {
		return nil
	}
	probe := *template
	probe.PieceNumber = 1
	probe.Checksum = string(make([]byte, 2048)) // room for the rest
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

// awaitsReceiptFor leaves out an empty folder that is never removed anyway.
func (s *Sender) awaitsReceiptFor(f source.File) bool {
	return s.settings.Wait || (s.settings.NeedsReceipts() && !f.IsFolder())
}

// isDelivered reports whether a transfer is as safe as this sender wants it.
func (s *Sender) isDelivered(t *sendstate.Transfer) bool {
	switch t.Stage {
	case sendstate.Landed:
		return true
	case sendstate.Confirmed, sendstate.Awaiting:
		return !s.awaitsReceiptFor(t.File)
	}
	return false
}

// standsFor reports whether a known transfer carries what a file holds now, so that
// no new one is needed.
func (s *Sender) standsFor(ctx context.Context, t *sendstate.Transfer, f source.File) (bool, error) {
	if t == nil || !s.counts(t) {
		return false, nil
	}
	isSameVersion := t.File.Version == f.Version
	if t.Stage == sendstate.Sending {
		return isSameVersion && s.cutsAlike(t.Cut) && t.KeyID == s.keyID(), nil
	}
	wasMerelyTouched := !isSameVersion && s.selection.WasMerelyTouched(f, t.File.Object, f.Object)
	isNewDelivery := t.IsFollowedBy(f) || (!isSameVersion && !wasMerelyTouched)
	needsProof := s.settings.ChangedOnly || s.removes()
	switch {
	case s.removes() && !s.settings.ChangedOnly && isNewDelivery:
		return false, nil
	case isSameVersion && (s.selection.VersionIsProof(f) || !needsProof):
		return true, nil
	case t.File.Size != f.Size:
		return false, nil
	case !isSameVersion && !s.remembers() && !s.removes():
		return false, nil
	case s.trustsTimes() && f.ModTime.Unix() > 0: // some servers give no time
		return t.File.ModTime.Equal(f.ModTime), nil
	case !s.settings.ChangedOnly && !t.File.ModTime.Equal(f.ModTime):
		return false, nil
	}
	return s.holdsWhatWasSent(ctx, t, f)
}

// counts reports whether a known transfer can serve this run, whatever its file holds.
func (s *Sender) counts(t *sendstate.Transfer) bool {
	isOurs := t.Run == s.job.Run
	switch {
	case t.Stage == sendstate.Failed || t.Stage == sendstate.Abandoned || s.stdin != nil:
		return false
	case s.removes() && provenance.Of(t.Template).Kept && !t.File.IsFolder():
		return false // its receiver would let a later file replace what is about to be the last copy
	case (t.Stage == sendstate.Awaiting || t.Stage == sendstate.Landed) && s.removes() && !t.File.IsFolder():
		return true // a command line with other sources may have sent it, or its removal may have failed
	case t.Stage == sendstate.Awaiting && !s.settings.Wait:
		return s.remembers()
	case t.Stage == sendstate.Confirmed && s.awaitsReceiptFor(t.File) && (s.removes() || (isOurs && !s.settings.Watch)):
		return false // it went without asking for the receipt that is needed now
	}
	return isOurs || s.remembers()
}

// cutsAlike lets a transfer go on with its own piece size where the user has asked for none.
func (s *Sender) cutsAlike(cut sendstate.Cut) bool {
	if s.choosesPieceSize() {
		cut.Count = s.cut.Count
	}
	return cut == s.cut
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
	if t.Stage != sendstate.Awaiting {
		t.Template.ReplyTo = s.replyTo(f)
	}
	s.noteToken(t)
	if s.staysForReceipts() {
		t.Probes = 0
	}
	f.Control = cmp.Or(f.Control, t.File.Control)
	t.File = f
	t.Run = s.job.Run
	t.Slots = slots
	s.noteDisposal(&t.Record)
	return []plannedTransfer{{Transfer: t}}
}

// noteDisposal records what resend and a later run need to know of a source's removal.
func (s *Sender) noteDisposal(record *sendstate.Record) {
	if s.removes() {
		record.Archive = s.selection.Archive()
		record.Events = s.eventsKey()
	}
}

func (s *Sender) newTransfer(f source.File, template message.Piece, l *lane) *sendstate.Transfer {
	// The start time makes the id, so it must never repeat.
	now := time.Now().Round(0)
	s.lastStart = s.lastStart.Add(1)
	if now.After(s.lastStart) {
		s.lastStart = now
	}
	template.StartTime = s.lastStart
	template.ReplyTo = s.replyTo(f)
	template.TransferID = template.NewTransferID()
	t := &sendstate.Transfer{ID: template.TransferID, Run: s.job.Run, Stage: sendstate.Sending}
	t.Record = sendstate.Record{
		File: f, Location: config.Stdin, Queue: l.identity,
		Cut: s.cut, Template: &template, Compress: s.settings.Compress, KeyID: s.keyID(),
	}
	if s.selection != nil {
		t.Location = s.selection.Source(f).String()
		s.noteDisposal(&t.Record)
	}
	return t
}

func (s *Sender) replyTo(f source.File) string {
	if s.awaitsReceiptFor(f) {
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
