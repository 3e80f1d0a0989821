package view

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/internal/report/history"
)

// Story is what became of one transfer.
type Story struct {
	ID      string          `json:"transferId"`
	Name    string          `json:"name"`
	Outcome history.Outcome `json:"outcome"`
	Time    time.Time       `json:"time"`
	Reason  string          `json:"reason,omitempty"`

	Started           time.Time `json:"startTime,omitzero"`
	Host              string    `json:"sourceHost,omitempty"`
	Partner           string    `json:"partner,omitempty"`
	KeyID             string    `json:"keyId,omitempty"`
	Source            string    `json:"source,omitempty"`
	Queue             string    `json:"queue,omitempty"`
	Target            string    `json:"target,omitempty"`
	Size              *int64    `json:"size"`
	Checksum          string    `json:"checksum,omitempty"`
	ChecksumAlgorithm string    `json:"checksumAlgorithm,omitempty"`
	Receipt           string    `json:"receipt,omitempty"`

	// Attempts are the tries at the same version of its file, its own among them.
	Attempts []Attempt `json:"attempts"`
	Actions  []Action  `json:"actions"`
}

// Attempt has no ID if it was refused before a transfer could begin.
type Attempt struct {
	ID      string  `json:"transferId,omitempty"`
	Entries []Entry `json:"entries"`
}

// Story reads that of a transfer from all the histories.
func (r *Reader) Story(ctx context.Context, id string) (*Story, error) {
	var told history.Story
	err := r.withLogs(func(logs []*history.Log) (err error) {
		told, err = history.Tell(ctx, logs, id)
		return err
	})
	if errors.Is(err, history.ErrUnknownTransfer) {
		return nil, ErrNotFound
	} else if err != nil {
		return nil, err
	}
	own := told.Attempts[told.Own]
	verdict := own.Verdict()
	story := &Story{ID: id, Outcome: verdict.Outcome(), Time: verdict.Time, Reason: verdict.Reason, Actions: r.retriesOf(ctx, verdict)}
	for _, e := range slices.Concat([]history.Entry{verdict}, own.Entries) {
		story.learn(e)
	}
	for _, attempt := range told.Attempts {
		shown := Attempt{ID: attempt.TransferID}
		for _, e := range attempt.Entries {
			shown.Entries = append(shown.Entries, Entry{Entry: e, Outcome: e.Outcome()})
		}
		story.Attempts = append(story.Attempts, shown)
	}
	return story, nil
}

// learn takes from an entry what is not known yet.
func (s *Story) learn(e history.Entry) {
	s.Name = cmp.Or(s.Name, e.TargetName)
	s.Started = cmp.Or(s.Started, e.StartTime)
	s.Host = cmp.Or(s.Host, e.SourceHost)
	s.Partner = cmp.Or(s.Partner, e.Partner)
	s.KeyID = cmp.Or(s.KeyID, e.KeyID)
	s.Source = cmp.Or(s.Source, e.Source())
	s.Queue = cmp.Or(s.Queue, e.Queue)
	s.Receipt = cmp.Or(s.Receipt, e.Receipt)
	if e.Outcome() == history.Landed {
		s.Target = cmp.Or(s.Target, e.Target())
	}
	if size, isKnown := e.Size(); isKnown && s.Size == nil {
		s.Size = &size
	}
	if s.Checksum == "" {
		s.Checksum = e.Checksum
		s.ChecksumAlgorithm = e.ChecksumAlgorithm
	}
}

// retriesOf offers to retry a transfer that has failed: at the receiver that still has it, or else at its sender.
func (r *Reader) retriesOf(ctx context.Context, verdict history.Entry) []Action {
	actions := []Action{}
	if outcome := verdict.Outcome(); outcome != history.Failed && outcome != history.Cancelled {
		return actions
	}
	id := verdict.TransferID
	for _, s := range r.sites {
		if s.isReceiver() {
			if standing, err := aggregator.ReadStanding(s.root, id); err == nil && standing.CanRetry {
				return s.actionsOn(id, Retry)
			}
			continue
		}
		ended := history.Query{TransferID: id, Outcomes: []history.Outcome{history.Failed, history.Cancelled}, Limit: 1}
		if found, _ := search(ctx, []*site{s}, ended, ""); len(found.Entries) > 0 { // it was read a moment ago
			actions = s.actionsOn(id, Retry)
		}
	}
	return actions
}
