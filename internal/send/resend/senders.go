package resend

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/piecewise-mft/piecewise/internal/carrier"
	"github.com/piecewise-mft/piecewise/internal/piece/pack"
	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/report/history"
	"github.com/piecewise-mft/piecewise/internal/send/sendstate"
	"github.com/piecewise-mft/piecewise/internal/send/transmit"
	"github.com/piecewise-mft/piecewise/queue"
	"github.com/piecewise-mft/piecewise/seal"
)

// Sender is one whose transfers may be in a report.
type Sender struct {
	Label, State string
	Keys         pack.SenderKeys
	// Queues are the addresses that it sends to. Without any, it has sent all that its state holds.
	Queues []string
}

// sender is a Sender at work.
type sender struct {
	*report.Reporter
	state       *sendstate.State
	stateFolder string
	keys        pack.Keys
	queues      []carrier.Queue
	transmitter *transmit.Transmitter
}

// openSender needs a close, even if it fails.
func openSender(ctx context.Context, options Sender, output report.Output) (s *sender, err error) {
	s = &sender{stateFolder: options.State}
	s.Reporter, _ = report.New(output, "") // only an event log can be refused
	s.KeepHistory(history.Of(options.State, history.Sender, options.Label))
	if s.keys, err = options.Keys.Load(); err != nil {
		return s, err
	}
	s.transmitter = transmit.New(s.Reporter, s.keys, 0)
	for _, address := range options.Queues {
		q, err := s.openQueue(address)
		if err != nil {
			return s, err
		}
		s.queues = append(s.queues, q)
	}
	if s.state, err = sendstate.Open(ctx, options.State, s.Log); err != nil {
		return s, err
	}
	s.transmitter.Deltas = s.state.Deltas()
	return s, nil
}

// openQueue knows, as the sender does, where a queue's disk is to be mounted.
func (s *sender) openQueue(address string) (carrier.Queue, error) {
	return carrier.Open(address, queue.Options{Logger: s.Log, State: s.stateFolder})
}

// close has nothing left to save.
func (s *sender) close() {
	if s.state != nil {
		_ = s.state.Close()
	}
	_ = s.Close()
}

// queueOf returns the queue that a transfer went to, if it is one of the sender's.
func (s *sender) queueOf(t *sendstate.Transfer) (q carrier.Queue, found bool) {
	at := slices.IndexFunc(s.queues, func(q carrier.Queue) bool { return q.Identity == t.Queue })
	if at < 0 {
		return q, false
	}
	return s.queues[at], true
}

// mayHaveSent tells apart the senders that share a state.
func (s *sender) mayHaveSent(t *sendstate.Transfer) bool {
	_, hasQueue := s.queueOf(t)
	identities := s.keys.Identities()
	isSigner := slices.ContainsFunc(identities, func(identity *seal.Identity) bool { return identity.ID() == t.KeyID })
	return (hasQueue || len(s.queues) == 0) && (isSigner || len(identities) == 0)
}

func (s *sender) hasKeysOf(t *sendstate.Transfer) bool {
	return s.keys.First() == t.KeyID && s.keys.Recipients() == t.Recipients
}

// owned is a transfer, with the sender that has made it.
type owned struct {
	*sendstate.Transfer
	by *sender
}

var errSeveralSenders = errors.New("several senders use its queue, and none has the keys that it was sent with: give the keys as flags, in place of the config file")

// findOwner returns nil for a transfer that none of the senders has made.
func findOwner(ctx context.Context, senders []*sender, id string) (*owned, error) {
	var candidates []*owned
	for _, s := range senders {
		t, err := sendstate.Get(ctx, s.state, func(tx sendstate.Tx) (*sendstate.Transfer, error) { return tx.ByID(id) })
		if err != nil {
			return nil, err
		}
		if t == nil || !s.mayHaveSent(t) {
			continue
		}
		if s.hasKeysOf(t) {
			return &owned{t, s}, nil
		}
		candidates = append(candidates, &owned{t, s})
	}
	switch len(candidates) {
	case 0:
		return nil, nil
	case 1: // its keys have changed since
		return candidates[0], nil
	}
	return nil, fmt.Errorf("%s was not resent: %w", candidates[0].Template.SourceName, errSeveralSenders)
}
