package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"path/filepath"
	"strings"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/config"
	"github.com/piecewise-mft/piecewise/internal/piece/checksum"
	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/store/locate"
	"github.com/piecewise-mft/piecewise/internal/text/redact"
)

// landing is where and how a receiver's verified files end up.
type landing struct {
	// root holds the aggregator's state, and the files unless there is a destination.
	root        string
	destination aggregator.Destination
	policy      aggregator.Policy
	steps       []step
	// locate returns the absolute path or the URL of what landed under a name.
	locate func(name string) string
	// check fails if the destination cannot be reached.
	check func(context.Context) error
	close func()
}

// StateRoot returns the folder whose .piecewise holds the ledger of a receiver.
func StateRoot(into, state string) string {
	if !locate.IsURL(into) {
		return into
	}
	// A database has no store driver, and neither a password nor an option makes it another.
	identity, _, _ := strings.Cut(redact.URLs(into), "?")
	if location, err := locate.Parse(into); err == nil {
		identity = location.String()
	}
	return filepath.Join(state, "receivers", checksum.Key(identity))
}

func newLanding(ctx context.Context, settings *config.Receiver, r *reporter) (l *landing, err error) {
	l = &landing{policy: settings.IfExists, check: func(context.Context) error { return nil }, close: func() {}}
	if l.steps, err = stepsOf(settings, r); err != nil {
		return nil, err
	}
	l.root = StateRoot(settings.Into, settings.State)
	if settings.Table != nil {
		return l, l.useTable(settings, r)
	}
	into, err := locate.Parse(settings.Into)
	if err != nil {
		return nil, &config.Error{Key: "into", Err: err}
	}
	if into.IsLocal() {
		l.locate = func(name string) string { return filepath.Join(into.Key, name) }
		return l, nil
	}
	return l, l.useStore(ctx, settings, into)
}

func (l *landing) useStore(ctx context.Context, settings *config.Receiver, into locate.Location) error {
	unable := func(key, value, what string) error {
		return &config.Error{Key: key, Value: value, Err: fmt.Errorf("%s cannot %s", into, what)}
	}
	switch {
	case settings.IfExists == aggregator.Append:
		return unable("if-exists", string(settings.IfExists), "append to a file: only a local folder can")
	case settings.Permissions != "" && !into.Features().Modes:
		return unable("permissions", settings.Permissions, "give files a mode")
	case settings.Owner != "":
		return unable("owner", settings.Owner, "give files an owner")
	case settings.Group != "":
		return unable("group", settings.Group, "give files a group")
	}
	opened, err := into.Open(ctx)
	if err != nil {
		return err
	}
	d := storeDestination{opened, into.Key}
	l.destination = d
	l.close = func() { _ = opened.Close() }
	l.locate = func(name string) string { return opened.URL(d.key(name)) }
	l.check = func(ctx context.Context) error {
		// An account may be allowed to write and nothing else.
		if _, err := store.Exists(ctx, opened, into.Key); !errors.Is(err, fs.ErrPermission) {
			return err
		}
		return nil
	}
	return nil
}

func (l *landing) prepare(ctx context.Context, f *aggregator.File) error {
	if f.Properties.IsFolder() {
		return nil
	}
	for _, step := range l.steps {
		if err := step(ctx, f); err != nil {
			return err
		}
	}
	return nil
}

// show names what landed as the user would: by the folder as it was typed.
func (l *landing) show(outcome aggregator.Outcome) string {
	if l.destination == nil {
		return filepath.Join(l.root, outcome.Name)
	}
	return l.locate(outcome.Name)
}

func (l *landing) rejected() string { return filepath.Join(l.root, aggregator.StateFolder, "rejected") }

// storeDestination uploads files to a folder in a store.
type storeDestination struct {
	store  store.Store
	folder string
}

func (d storeDestination) key(name string) string { return path.Join(d.folder, name) }

func (d storeDestination) Exists(ctx context.Context, name string) (bool, error) {
	exists, err := store.Exists(ctx, d.store, d.key(name))
	return exists, refuseInvalid(err)
}

func (d storeDestination) Inspect(ctx context.Context, name string) (aggregator.Stored, error) {
	object, err := d.store.Stat(ctx, d.key(name))
	if object.Mode.IsDir() {
		return aggregator.Stored{}, err // taken, and no file to compare
	}
	return aggregator.Stored{Size: object.Size, ModTime: object.ModTime, Mode: object.Mode, Version: object.Version}, refuseInvalid(err)
}

func (d storeDestination) Open(ctx context.Context, name string) (io.ReadCloser, error) {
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
		return aggregator.Refuse(err)
	}
	return err
}

func (d storeDestination) Deliver(ctx context.Context, f *aggregator.File, exclusive bool) error {
	key := d.key(f.Name)
	if f.Properties.IsFolder() {
		err := d.store.Put(ctx, key+"/", strings.NewReader(""), 0, store.PutOptions{FolderModes: f.FolderLimits})
		if errors.Is(err, fs.ErrExist) {
			return aggregator.Refuse(err)
		}
		return refuseInvalid(err)
	}
	content, err := f.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	info, err := content.Stat()
	if err != nil {
		return err
	}
	options := store.PutOptions{Exclusive: exclusive, Mode: f.Mode, ModTime: f.Properties.ModTime, FolderModes: f.FolderLimits}
	if f.Mode == nil && f.Limit != fs.ModePerm {
		options.Mode = new(f.Limit & usualMode)
	}
	err = d.store.Put(ctx, key, content, info.Size(), options)
	if !errors.Is(err, fs.ErrExist) {
		return refuseInvalid(err)
	}
	if taken, failure := d.Exists(ctx, f.Name); failure != nil {
		return failure
	} else if !exclusive || !taken {
		return aggregator.Refuse(err) // a folder has the name, or a file that of one of its folders
	}
	// The name was free when it was chosen, so this may be our own upload from before a crash.
	if isOurs, failure := d.holds(ctx, key, io.NewSectionReader(content, 0, info.Size())); isOurs || failure != nil {
		return failure
	}
	return err
}

func (d storeDestination) holds(ctx context.Context, key string, content *io.SectionReader) (bool, error) {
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
