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

// delivery is a planned file on its way to the Destination.
type delivery struct {
	*transfer
	// file is nil if there is nothing to deliver.
	file   *File
	result error
	// needsVersion asks for a look at what has landed, which gives the version.
	needsVersion bool
	version      string
}

// deliverAll gives planned files to the Destination.
func (a *Aggregator) deliverAll(ctx context.Context, planned []*transfer) []*delivery {
	var all, due []*delivery
	for _, t := range planned {
		d := &delivery{transfer: t}
		if t.Plan.writes() {
			d.file, d.result = a.fileToDeliver(ctx, t)
		}
		if d.file != nil {
			d.needsVersion = len(planned) > 1 && a.needsLandedVersion(t)
			due = append(due, d)
		}
		all = append(all, d)
	}
	if len(due) == 0 {
		return all
	}
	failure := a.together(ctx, due[0].transfer, len(due), func(i int) { a.deliver(ctx, due[i]) })
	for _, d := range due {
		d.result = a.checkDelivered(d, cmp.Or(failure, d.result))
	}
	return all
}

func (a *Aggregator) fileToDeliver(ctx context.Context, t *transfer) (*File, error) {
	if _, err := a.checkContent(t); err != nil {
		return nil, err
	}
	if err := a.checkReplaceable(ctx, t); err != nil {
		return nil, err
	}
	file := a.file(t)
	file.KeyID = t.signer()
	file.IsKept = t.source().Kept
	file.Limit = t.limit()
	file.FolderLimits = t.folderLimits()
	file.Details = map[string]string{}
	maps.Copy(file.Details, t.Plan.Details)
	return file, nil
}

// deliver runs beside Options.Meanwhile, so it changes nothing but the delivery.
func (a *Aggregator) deliver(ctx context.Context, d *delivery) {
	d.result = a.options.Destination.Deliver(ctx, d.file, d.Plan.Exclusive)
	if d.result == nil && d.needsVersion {
		found, _ := a.inspector().Inspect(ctx, d.Plan.Name) // finish looks again
		d.version = found.Version
	}
}

func (a *Aggregator) checkDelivered(d *delivery, err error) error {
	// If somebody altered the file during the call, wrong bytes may have been delivered. If
	// somebody only removed it, the Destination had it open and has read it to its end.
	if err != nil || versionOf(d.file.path()) != "" {
		_, lost := a.checkContent(d.transfer)
		err = cmp.Or(lost, err)
	}
	if err == nil {
		d.Plan.Details = d.file.Details
		d.Plan.Shortfall = d.file.Shortfall
		d.landedVersion = d.version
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
	if a.freeNames[name] {
		delete(a.freeNames, name)
		return nil, nil
	}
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
