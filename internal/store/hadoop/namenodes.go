package hadoop

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/piecewise-mft/piecewise/internal/retry"
	"github.com/piecewise-mft/piecewise/internal/store/remote"
)

// NameNodes are those of one cluster, of which at most one is active.
type NameNodes struct {
	servers  []string
	patience time.Duration
	active   atomic.Int64 // the index of the last one that answered
}

// NewNameNodes returns the name nodes in a URL.
func NewNameNodes(address remote.Address) *NameNodes {
	return &NameNodes{servers: address.Servers(), patience: address.Timeout}
}

// Try calls try with each name node, until its result is no remote.ErrConnection. If
// one of several is on standby, a fail-over may be under way, so it goes on for the timeout.
func (n *NameNodes) Try(ctx context.Context, try func(server string) error) error {
	deadline := time.Now().Add(n.patience)
	var backoff retry.Backoff
	for {
		err := n.tryEach(try)
		mayBecomeActive := errors.Is(err, ErrStandby) && len(n.servers) > 1
		if !mayBecomeActive || time.Now().After(deadline) {
			return err
		}
		if err := retry.Sleep(ctx, backoff.Next()); err != nil {
			return err
		}
	}
}

func (n *NameNodes) tryEach(try func(server string) error) error {
	var failures []error
	var reasons []string
	first := int(n.active.Load())
	for step := range n.servers {
		index := (first + step) % len(n.servers)
		err := try(n.servers[index])
		if !errors.Is(err, remote.ErrConnection) {
			n.active.Store(int64(index))
			return err
		}
		failures = append(failures, err)
		reasons = append(reasons, fmt.Sprintf("%s: %v", n.servers[index], err))
	}
	switch {
	case len(failures) > 1:
		return remote.Mark(errors.Join(failures...), "no name node answers as the active one: %s", strings.Join(reasons, "; "))
	case errors.Is(failures[0], ErrStandby):
		return fmt.Errorf("%w: name all of them in the URL, with commas between them", failures[0])
	}
	return failures[0]
}
