package aggregator

import (
	"cmp"
	"context"
	"io"
	"io/fs"
	"maps"
	"time"
)

// Destination takes files in place of the root, which then holds only the state.
// An error that is no refusal postpones the file, and under Append those after it.
type Destination interface {
	// Exists reports whether a name is taken. Append never asks.
	Exists(ctx context.Context, name string) (bool, error)
	// Deliver stores a file durably, and may add to its Details. It is called again
	// for a file if a crash comes between its return and the record of that. If
	// exclusive, it fails with fs.ErrExist where the name holds other content.
	Deliver(ctx context.Context, file *File, exclusive bool) error
}

// Inspector is a Destination that shows what a name holds. Without that, Update never
// replaces a file, and takes none for identical.
type Inspector interface {
	// Inspect fails with fs.ErrNotExist for a free name.
	Inspect(ctx context.Context, name string) (Stored, error)
	// Open reads what Inspect described.
	Open(ctx context.Context, name string) (io.ReadCloser, error)
}

// Stored describes a file at a destination.
type Stored struct {
	Size    int64
	ModTime time.Time
	// Mode is 0 where files have none.
	Mode fs.FileMode
	// Version changes whenever the content may have.
	Version string
}

// deliver gives a planned file to the Destination.
func (a *Aggregator) deliver(ctx context.Context, t *transfer) error {
	if _, err := a.checkContent(t); err != nil {
		return err
	}
	if err := a.checkReplaceable(ctx, t); err != nil {
		return err
	}
	file := a.file(t)
	file.KeyID = t.signer()
	file.IsKept = t.source().Kept
	file.Limit = t.limit()
	file.FolderLimits = t.folderLimits()
	file.Details = map[string]string{}
	maps.Copy(file.Details, t.Plan.Details)
	exclusive := t.Plan.Exclusive
	err := a.callDestination(ctx, t, func() error { return a.options.Destination.Deliver(ctx, file, exclusive) })
	// If somebody altered the file during the call, wrong bytes may have been delivered. If
	// somebody only removed it, the Destination had it open and has read it to its end.
	if err != nil || versionOf(file.path()) != "" {
		_, lost := a.checkContent(t)
		err = cmp.Or(lost, err)
	}
	if err == nil {
		t.Plan.Details = file.Details
		t.Plan.Shortfall = file.Shortfall
	}
	return err
}

// inspector returns nil for a destination that cannot show its files.
func (a *Aggregator) inspector() Inspector {
	if a.options.Destination == nil {
		return a.target
	}
	inspector, _ := a.options.Destination.(Inspector)
	return inspector
}

// inspect returns what a name holds, or nil if it is free. A file that cannot be inspected has no Version.
func (a *Aggregator) inspect(ctx context.Context, t *transfer, name string) (*Stored, error) {
	var found Stored
	var exists bool
	err := a.callDestination(ctx, t, func() (err error) {
		inspector := a.inspector()
		if inspector == nil {
			exists, err = a.options.Destination.Exists(ctx, name)
			return err
		}
		found, err = inspector.Inspect(ctx, name)
		exists = err == nil
		return ignore(err, fs.ErrNotExist)
	})
	if err != nil || !exists {
		return nil, err
	}
	return &found, nil
}

// compareStored reads what a name holds. A file that cannot be read is taken for somebody else's.
func (a *Aggregator) compareStored(ctx context.Context, t *transfer, name string, compare func(io.Reader) (bool, error)) (bool, error) {
	var isSame bool
	err := a.callDestination(ctx, t, func() error {
		stored, err := a.inspector().Open(ctx, name)
		if err != nil {
			return ignore(ignore(err, fs.ErrPermission), fs.ErrNotExist)
		}
		defer stored.Close()
		isSame, err = compare(stored)
		return err
	})
	return isSame && err == nil, err
}
