package aggregator

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/piecewise-mft/piecewise/internal/disk/freename"
	"github.com/piecewise-mft/piecewise/internal/disk/sqlite"
	"github.com/piecewise-mft/piecewise/internal/fault"
)

// heldBack is the error of a transfer that must let something else go first. It is no failure.
type heldBack struct {
	error
	// behind is the folded name that is being read, the id of the transfer that comes first, or a delta's series.
	behind string
	// code is empty for the usual one, fault.HeldBack.
	code fault.Code
}

// ensurePlace gives a plan its place. One that has a place from an earlier try keeps it,
// unless a newer transfer has landed there since.
func (a *Aggregator) ensurePlace(ctx context.Context, t *transfer) error {
	p := t.Plan
	switch {
	case p.HasMoved:
		return nil
	case p.Name == "" || !p.writes():
		p.unplace()
		err := a.place(ctx, t)
		if err == nil {
			err = a.checkNotBeingRead(t)
		}
		if err != nil {
			p.unplace()
		}
		return err
	case a.options.IfExists == Replace && !t.Head.IsFolder() && p.AppendAt == nil:
		return a.checkNotSuperseded(t)
	}
	return nil
}

// place chooses the name that a plan lands under, by the policy.
func (a *Aggregator) place(ctx context.Context, t *transfer) error {
	p := t.Plan
	policy := a.options.IfExists
	p.Name = p.Wanted
	p.Policy = policy
	switch {
	case t.Head.IsFolder():
		return nil
	case a.options.Destination != nil && policy == Append:
		return a.checkIsNext(t)
	}
	found, err := a.inspect(ctx, t, p.Wanted)
	mayNotLook := a.options.Destination != nil && errors.Is(err, fs.ErrPermission)
	switch {
	case mayNotLook && policy == Replace:
		t.isUnreadable = true
		return a.checkNotSuperseded(t)
	case err != nil:
		return err
	case policy == Update:
		return a.placeVersion(ctx, t, found)
	case policy == Append:
		return a.placeAppend(t, found)
	case found == nil:
		p.Exclusive = policy != Replace
	case policy == Replace:
		return a.placeOver(t, found)
	case policy == Fail:
		return fault.Errorf(fault.NameTaken, "the target %q exists: move it away, then retry the transfer", p.Wanted)
	case policy == Skip:
		p.Skipped = true
	case policy == Rename:
		return a.placeBeside(ctx, t)
	}
	return nil
}

// placeOver replaces whatever has the name, and notes what that was.
func (a *Aggregator) placeOver(t *transfer, found *Stored) error {
	description := "a file"
	if found.Version != "" {
		description = fmt.Sprintf("a file of %d bytes, modified %s", found.Size, found.ModTime.UTC().Format(time.RFC3339))
	}
	last, err := a.ledger.landingAt(t.Plan.Name, found.Version)
	if err != nil {
		return err
	}
	if last != nil && last.version == found.Version && last.host != "" {
		description += ", from " + last.host
	}
	t.Plan.Replaces = &replaced{Version: found.Version, Mode: found.Mode, Description: description}
	return a.checkNotSuperseded(t)
}

// placeBeside gives the plan a numbered name that is free.
func (a *Aggregator) placeBeside(ctx context.Context, t *transfer) (err error) {
	p := t.Plan
	p.Exclusive = true
	p.Name, err = freename.Find(p.Wanted, func(name string) (bool, error) {
		found, err := a.inspect(ctx, t, name)
		return found != nil || errors.Is(err, errNotAFile), ignore(err, errNotAFile)
	})
	return err
}

func (a *Aggregator) checkNotSuperseded(t *transfer) error {
	isOld, err := a.ledger.hasNewer(t, t.Plan.Wanted)
	if isOld {
		return supersededBy(t.Plan.Wanted)
	}
	return err
}

func supersededBy(name string) error {
	return fault.Errorf(fault.Superseded, "it is superseded: a newer transfer from the same host has landed as %q", name)
}

// checkNotBeingRead holds a file back while Options.Reader has yet to read the one
// that had its name before.
func (a *Aggregator) checkNotBeingRead(t *transfer) error {
	takesName := a.options.IfExists != Append && !t.Plan.Skipped && !t.Head.IsFolder()
	if a.options.Reader == "" || !takesName {
		return nil
	}
	isRead, err := a.ledger.Get("SELECT 1 FROM outbox WHERE holds = ? AND subscriber = ?", sqlite.Args{fold(t.Plan.Name), a.options.Reader}, new(int))
	if isRead {
		return heldBack{error: fmt.Errorf("the arrival command has yet to succeed for the file that landed as %q before it", t.Plan.Name), behind: fold(t.Plan.Name)}
	}
	return err
}

// fold gives one spelling to the names that some disks take for the same.
func fold(name string) string { return strings.ToLower(name) }
