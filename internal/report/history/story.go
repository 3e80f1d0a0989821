package history

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sort"

	"github.com/piecewise-mft/piecewise/internal/report"
)

// Other attempts are looked for among this many entries of the same name, on either side of a transfer's.
const attemptsWithin = 500

// ErrUnknownTransfer says that no entry has a transfer's id.
var ErrUnknownTransfer = errors.New("the history has no such transfer")

// Story is what became of one transfer.
type Story struct {
	// Attempts are the tries at the same version of its file, in order, up to one that succeeded.
	Attempts []Attempt
	// Own is the index of the transfer among them.
	Own int
}

// Attempt is a transfer, or a refusal that came before one could begin.
type Attempt struct {
	TransferID string
	// Entries are in the order of their times. There is at least one.
	Entries []Entry
}

// verdicts rank the outcomes that say where a transfer stands. Of equal ones, the later holds.
var verdicts = map[Outcome]int{Sent: 1, Stalled: 2, Failed: 2, Skipped: 2, Cancelled: 2, Landed: 3}

// Verdict returns the entry that says where the attempt stands. A landing stands whatever follows.
func (a Attempt) Verdict() Entry {
	verdict := a.Entries[0]
	for _, e := range a.Entries {
		isAftermath := e.Kind == report.FileKept || e.Kind == report.CommandFailed
		rank := verdicts[e.Outcome()]
		best := verdicts[verdict.Outcome()]
		knowsLess := rank == verdicts[Landed] && best == rank && e.Role == Sender // than its receiver
		if rank >= best && !isAftermath && !knowsLess {
			verdict = e
		}
	}
	return verdict
}

func (a Attempt) hasSucceeded() bool {
	outcome := a.Verdict().Outcome()
	return outcome == Landed || outcome == Sent
}

// Tell returns a transfer's story from all that several histories have of it.
func Tell(ctx context.Context, logs []*Log, transferID string) (Story, error) {
	if transferID == "" {
		return Story{}, ErrUnknownTransfer
	}
	entries, err := entriesAround(ctx, logs, transferID)
	if err != nil {
		return Story{}, err
	}
	// The deletion of a source, which is told of under its transfer to another queue, is no attempt.
	attempts := slices.DeleteFunc(groupAttempts(entries), func(a Attempt) bool {
		return a.TransferID != transferID && verdicts[a.Verdict().Outcome()] == 0
	})
	own := slices.IndexFunc(attempts, func(a Attempt) bool { return a.TransferID == transferID })
	if own < 0 {
		return Story{}, ErrUnknownTransfer
	}
	first := own
	for first > 0 && !attempts[first-1].hasSucceeded() {
		first--
	}
	last := own
	for last < len(attempts)-1 && !attempts[last].hasSucceeded() {
		last++
	}
	return Story{Attempts: attempts[first : last+1], Own: own - first}, nil
}

// entriesAround returns a transfer's entries, and those of other tries at its file.
func entriesAround(ctx context.Context, logs []*Log, transferID string) (entries []Entry, err error) {
	_, err = List(ctx, logs, Query{TransferID: transferID}, func(e Entry) error {
		if e.TransferID == transferID { // in letter case too
			entries = append(entries, e)
		}
		return nil
	})
	at := slices.IndexFunc(entries, func(e Entry) bool { return e.SourceFileInfo != nil && e.SourceFileInfo.Filename != "" })
	if err != nil || at < 0 {
		return entries, err
	}
	model := entries[at]
	for _, log := range logs {
		near, err := log.namesakesOf(ctx, model)
		if err != nil {
			return nil, err
		}
		for _, e := range slices.Backward(near) {
			if e.TransferID != transferID && isSameSending(model, e) {
				entries = append(entries, e)
			}
		}
	}
	return entries, nil
}

// namesakesOf returns the entries with the same host and file name that are nearest in time, the last added first.
func (l *Log) namesakesOf(ctx context.Context, model Entry) ([]Entry, error) {
	all, err := l.Find(ctx, Query{Name: exactly(model.SourceFileInfo.Filename), Host: model.SourceHost})
	if err != nil {
		return nil, err
	}
	middle := sort.Search(len(all), func(i int) bool {
		entries, _ := l.Get(ctx, all[i]) // the Get below reports a failure
		return len(entries) == 0 || entries[0].Time.Before(model.Time)
	})
	return l.Get(ctx, all[max(middle-attemptsWithin, 0):min(middle+attemptsWithin, len(all))]...)
}

// isSameSending reports whether two entries are about one version of one file, on its way to one queue.
func isSameSending(a, b Entry) bool {
	x := a.SourceFileInfo
	y := b.SourceFileInfo
	isSameFile := y != nil && x.File == y.File && x.Size == y.Size && x.LastModifiedTime.Equal(y.LastModifiedTime)
	mayBeSameQueue := a.Queue == b.Queue || a.Role != b.Role || a.Queue == "" || b.Queue == ""
	mayBeSamePartner := a.Partner == b.Partner || a.Role != b.Role // only a receiver knows the partner
	return isSameFile && mayBeSameQueue && mayBeSamePartner
}

func groupAttempts(entries []Entry) (attempts []Attempt) {
	slices.SortStableFunc(entries, func(a, b Entry) int { return a.Time.Compare(b.Time) })
	indexOf := map[string]int{}
	for _, e := range entries {
		key := cmp.Or(e.TransferID, e.ID)
		if _, isKnown := indexOf[key]; !isKnown {
			indexOf[key] = len(attempts)
			attempts = append(attempts, Attempt{TransferID: e.TransferID})
		}
		attempt := &attempts[indexOf[key]]
		attempt.Entries = append(attempt.Entries, e)
	}
	return attempts
}
