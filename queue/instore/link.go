package instore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/piecewise-mft/piecewise/internal/piece/spool"
	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/store/locate"
	"github.com/piecewise-mft/piecewise/internal/store/remote"
	"github.com/piecewise-mft/piecewise/queue/internal/waits"
)

// shared is what a queue has in common with its reply queues. They use one store, which is open
// while anybody uses it, so that a receipt needs no login of its own.
type shared struct {
	location   locate.Location
	isOfDaemon bool
	// filesSent counts the last pieces that were published. A receipt is likely soon after each.
	filesSent atomic.Int64

	mu    sync.Mutex
	users int
	store store.Spooler
}

// link is one publisher's or consumer's use of the store.
type link struct {
	address
	files store.Spooler
	waits *waits.Set
	// isShared says that the folder's group may use the queue: see isSharedFolder.
	isShared bool
	// isNew says that the queue was created just now.
	isNew bool
}

// attach opens the store, and connects nowhere.
func (a address) attach(ctx context.Context, role string) (*link, error) {
	if a.invalid != nil {
		return nil, a.invalid
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.users == 0 {
		opened, err := a.location.Open(ctx)
		if err != nil {
			return nil, err
		}
		a.store = opened.(store.Spooler)
	}
	a.users++
	if a.token != "" {
		role = "reply " + role
	}
	return &link{address: a, files: a.store, waits: waits.New(a.options.Log(), role, a.String())}, nil
}

// detach lets go of the store, and ends every wait.
func (l *link) detach() {
	l.waits.Close()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.users--
	if l.users == 0 {
		_ = l.files.Close() // nothing is unsaved
	}
}

// open creates what is missing, and waits for the store if the queue is patient.
func (a address) open(ctx context.Context, role string) (*link, error) {
	var l *link
	opening := waits.New(a.options.Log(), role, a.String())
	isWorthWaiting := func(err error) bool { return a.options.Patient && !a.isFinal(err) }
	err := opening.While(ctx, a.forStore(), isWorthWaiting, func() (err error) {
		if l, err = a.attach(ctx, role); err != nil {
			return err
		}
		if err = l.create(ctx); err != nil {
			l.detach()
		}
		return err
	})
	if err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	return l, nil
}

func (l *link) create(ctx context.Context) error {
	if !l.files.Features().NoFolders {
		if err := l.createFolder(ctx); err != nil {
			return err
		}
	}
	if l.token != "" {
		return l.addSubfolder(ctx, repliesFolder)
	}
	return l.mark(ctx)
}

// createFolder closes a new folder to other accounts. On FTP nothing else protects a piece while it is written.
func (l *link) createFolder(ctx context.Context) error {
	folder, err := l.files.Stat(ctx, l.location.Key)
	switch {
	case errors.Is(err, fs.ErrNotExist) && l.token == "":
		return l.files.Put(ctx, l.location.Key+"/", nil, 0, store.PutOptions{FolderModes: []fs.FileMode{ownFolder}})
	case err != nil:
		return err
	case !folder.Mode.IsDir():
		return remote.Mark(fs.ErrInvalid, "%s is a file, and a queue needs a folder", l)
	}
	l.isShared = isSharedFolder(folder.Mode, l.files.Features())
	return nil
}

// mark keeps senders of files out of the queue. It also shows early that the store can be reached.
func (l *link) mark(ctx context.Context) error {
	marker := l.key(spool.Marker)
	_, err := l.files.Stat(ctx, marker)
	mayOnlyWrite := errors.Is(err, fs.ErrPermission) && !isOutage(err)
	if !errors.Is(err, fs.ErrNotExist) && !mayOnlyWrite {
		return err
	}
	l.isNew = !mayOnlyWrite
	if err := l.files.Add(ctx, marker, nil, l.markerMode()); err != nil {
		if isMarked, _ := store.Exists(ctx, l.files, marker); !isMarked { // else the other end was quicker
			return fmt.Errorf("marking the queue: %w", err)
		}
	}
	return nil
}

func (l *link) addSubfolder(ctx context.Context, name string) error {
	return l.files.AddFolder(ctx, l.key(name), l.folderMode())
}

// eachPiece visits the pieces, and returns how many files it has met.
func (l *link) eachPiece(ctx context.Context, visit func(store.Object)) (files int, err error) {
	err = l.files.List(ctx, l.folder(), l.token, func(object store.Object) {
		files++
		if isPiece(object.Key) {
			visit(object)
		}
	})
	if l.token != "" && errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	return files, err
}

// list returns the first of the wanted pieces in order, and how many files it has met.
func (l *link) list(ctx context.Context, isWanted func(store.Object) bool) (listed []store.Object, files int, err error) {
	keepFirst := func() {
		slices.SortFunc(listed, func(a, b store.Object) int { return strings.Compare(a.Key, b.Key) })
		listed = slices.CompactFunc(listed, func(a, b store.Object) bool { return a.Key == b.Key })
		listed = listed[:min(len(listed), listedAtOnce)]
	}
	files, err = l.eachPiece(ctx, func(object store.Object) {
		if isWanted(object) {
			listed = append(listed, object)
		}
		if len(listed) == 2*listedAtOnce {
			keepFirst()
		}
	})
	keepFirst()
	return listed, files, err
}

// isOutage reports whether an error says nothing of the file that met it.
func isOutage(err error) bool { return errors.Is(err, remote.ErrConnection) }
