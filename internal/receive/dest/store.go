package dest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"sync"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/piece/checksum"
	"github.com/piecewise-mft/piecewise/internal/retry"
	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/store/locate"
	"github.com/piecewise-mft/piecewise/internal/text/optionname"
)

// Store returns the place for a folder in a store. It connects only when it is first used.
func Store(ctx context.Context, into locate.Location) (Place, error) {
	opened, err := into.Open(ctx)
	return newStoreDestination(opened, into.Key), err
}

// storeDestination uploads files to a folder in a store.
type storeDestination struct {
	store  store.Store
	folder string

	// starts has the head starts of the files that are expected, and turn is that of the first, or nil.
	starts     map[*aggregator.File]*headStart
	turn       *headStart
	lastFolder string
	background sync.WaitGroup
}

func newStoreDestination(in store.Store, folder string) *storeDestination {
	return &storeDestination{store: in, folder: folder, starts: map[*aggregator.File]*headStart{}}
}

func (d *storeDestination) key(name string) string { return path.Join(d.folder, name) }

func (d *storeDestination) Destination() aggregator.Destination { return d }

func (d *storeDestination) Locate(name string) string { return d.store.URL(d.key(name)) }

func (d *storeDestination) Close() error {
	d.background.Wait()
	return d.store.Close()
}

func (d *storeDestination) Check(ctx context.Context) error {
	_, err := store.Exists(ctx, d.store, d.folder)
	if errors.Is(err, fs.ErrPermission) { // an account may be allowed to write and nothing else
		return nil
	}
	return err
}

func (d *storeDestination) Exists(ctx context.Context, name string) (bool, error) {
	exists, err := store.Exists(ctx, d.store, d.key(name))
	return exists, refuseInvalid(err)
}

func (d *storeDestination) Inspect(ctx context.Context, name string) (aggregator.Stored, error) {
	if d.turn.isFor(name) && d.turn.isFree {
		return aggregator.Stored{}, fs.ErrNotExist
	}
	object, err := d.store.Stat(ctx, d.key(name))
	if object.Mode.IsDir() {
		return aggregator.Stored{}, err // taken, and no file to compare
	}
	if errors.Is(err, fs.ErrPermission) {
		err = fmt.Errorf("%w (if the account may write and not look, use %s replace)", err, optionname.Of("if-exists"))
	}
	return aggregator.Stored{Size: object.Size, ModTime: object.ModTime, Mode: object.Mode, Version: object.Version}, refuseInvalid(err)
}

func (d *storeDestination) Open(ctx context.Context, name string) (io.ReadCloser, error) {
	object, err := d.store.Stat(ctx, d.key(name))
	if err != nil {
		return nil, err
	}
	return d.store.Open(ctx, object, 0)
}

// usualMode stands in for a server's default, which cannot be asked for.
const usualMode = 0o644

func refuseInvalid(err error) error {
	if errors.Is(err, fs.ErrInvalid) {
		return fault.Mark(fault.BadName, err)
	}
	return err
}

func (d *storeDestination) Deliver(ctx context.Context, f *aggregator.File, exclusive bool) (err error) {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	// A stop between the last request and its answer would have the file uploaded again.
	ctx, cancel := retry.WithGrace(ctx)
	defer cancel()
	if f.Properties.IsFolder() {
		err = d.makeFolder(ctx, f)
	} else {
		err = d.upload(ctx, f, exclusive)
	}
	d.noteDelivery(f.Name, err)
	return err
}

func (d *storeDestination) makeFolder(ctx context.Context, f *aggregator.File) error {
	err := d.store.Put(ctx, d.key(f.Name)+"/", strings.NewReader(""), 0, store.PutOptions{FolderModes: f.FolderLimits})
	if errors.Is(err, fs.ErrExist) {
		return fault.Mark(fault.BadName, err)
	}
	return refuseInvalid(err)
}

func open(f *aggregator.File) (content *os.File, size int64, err error) {
	content, err = f.Open()
	if err != nil {
		return nil, 0, err
	}
	info, err := content.Stat()
	if err != nil {
		return nil, 0, errors.Join(err, content.Close())
	}
	return content, info.Size(), nil
}

func putOptions(f *aggregator.File) store.PutOptions {
	options := store.PutOptions{Mode: f.Mode, ModTime: f.Properties.ModTime, FolderModes: f.FolderLimits}
	if f.Mode == nil && f.Limit != fs.ModePerm {
		options.Mode = new(f.Limit & usualMode)
	}
	return options
}

func (d *storeDestination) upload(ctx context.Context, f *aggregator.File, exclusive bool) error {
	content, size, err := open(f)
	if err != nil {
		return err
	}
	defer content.Close()
	if d.turn.publish(ctx, f, io.NewSectionReader(content, 0, size)) {
		return nil
	}
	key := d.key(f.Name)
	options := putOptions(f)
	options.Exclusive = exclusive
	err = d.store.Put(ctx, key, content, size, options)
	if !errors.Is(err, fs.ErrExist) {
		return refuseInvalid(err)
	}
	if taken, failure := d.Exists(ctx, f.Name); failure != nil {
		return failure
	} else if !exclusive || !taken {
		return fault.Mark(fault.BadName, err) // a folder has the name, or a file that of one of its folders
	}
	// The name was free when it was chosen, so this may be our own upload from before a crash.
	if isOurs, failure := d.holds(ctx, key, io.NewSectionReader(content, 0, size)); isOurs || failure != nil {
		return failure
	}
	return err
}

func (d *storeDestination) holds(ctx context.Context, key string, content *io.SectionReader) (bool, error) {
	object, err := d.store.Stat(ctx, key)
	if err != nil || object.Size != content.Size() || object.Mode.IsDir() {
		return false, err
	}
	stored, err := d.store.Open(ctx, object, 0)
	if err != nil {
		return false, err
	}
	defer stored.Close()
	theirs, theirErr := checksum.Default.Of(stored)
	ours, ourErr := checksum.Default.Of(content)
	err = errors.Join(theirErr, ourErr)
	return err == nil && ours == theirs, err
}
