package files

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/piecewise-mft/piecewise/internal/disk/durable"
	"github.com/piecewise-mft/piecewise/internal/table/modes"
)

const parallelUploads = 4

// step moves a staged file to its path, or removes the path if staged is empty.
type step struct {
	path, staged string
	limit        fs.FileMode
}

func (t *Table) addStep(s step) error {
	return t.db.Exec(`INSERT INTO steps VALUES (?, ?, ?)`, s.path, s.staged, uint32(s.limit))
}

func (t *Table) key(relative string) string { return path.Join(t.location.Key, relative) }

// name is that of the table's folder, which flat files start with.
func (t *Table) name() string {
	if name := path.Base(t.location.Key); name != "/" {
		return name
	}
	return "table"
}

// publish takes the committed steps, and empties the stage. Removals come
// first, so that a replaced row and its successor never show together.
func (t *Table) publish(ctx context.Context) error {
	var removals, moves []step
	var next step
	err := t.db.Each(`SELECT path, staged, mode_limit FROM steps`, nil, func() error {
		if next.staged == "" {
			removals = append(removals, next)
		} else {
			moves = append(moves, next)
		}
		return nil
	}, &next.path, &next.staged, &next.limit)
	if err != nil {
		return err
	}
	if len(removals)+len(moves) > 0 {
		take := t.upload
		if t.location.Features().Paths {
			take = t.rename
		}
		if err := take(ctx, removals, moves); err != nil {
			return err
		}
		if err := errors.Join(t.db.Exec(`DELETE FROM steps`), t.db.Commit()); err != nil {
			return err
		}
	}
	left, err := os.ReadDir(t.stage(""))
	for _, entry := range left {
		_ = os.Remove(t.stage(entry.Name())) // Windows keeps an open scratch file until End
	}
	return err
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func (t *Table) onDisk(relative string) string { return filepath.FromSlash(t.key(relative)) }

// rename takes the steps on a disk. It does not stop for a signal: it is quick, and
// half a source should show as briefly as can be.
func (t *Table) rename(_ context.Context, removals, moves []step) error {
	if err := t.arrangeFolders(removals, moves); err != nil {
		return err
	}
	filled := map[string]bool{}
	for _, move := range moves {
		filled[t.onDisk(path.Dir(move.path))] = true
		if err := durable.Rename(t.stage(move.staged), t.onDisk(move.path), false); err != nil {
			if _, left := os.Lstat(t.stage(move.staged)); !errors.Is(left, fs.ErrNotExist) {
				return err
			}
		}
	}
	return durable.SyncFolders(durable.Paths{}, slices.Collect(maps.Keys(filled))...)
}

// arrangeFolders takes the removals and makes the folders of the moves, durably. A file that
// was moved into a folder whose own name is not synced yet could be lost with it.
func (t *Table) arrangeFolders(removals, moves []step) error {
	touched := map[string]bool{}
	for _, removal := range removals {
		if err := ignoreMissing(os.Remove(t.onDisk(removal.path))); err != nil {
			return err
		}
		folder := path.Dir(removal.path)
		for ; folder != "." && ignoreMissing(os.Remove(t.onDisk(folder))) == nil; folder = path.Dir(folder) {
			delete(touched, t.onDisk(folder))
		}
		touched[t.onDisk(folder)] = true
	}
	t.narrowFolder(moves)
	for _, move := range moves {
		for folder := path.Dir(move.path); folder != "."; folder = path.Dir(folder) {
			touched[t.onDisk(path.Dir(folder))] = true
		}
		if err := os.MkdirAll(t.onDisk(path.Dir(move.path)), modes.ForReaders(move.limit)); err != nil {
			return err
		}
	}
	return durable.SyncFolders(durable.Paths{}, slices.Collect(maps.Keys(touched))...)
}

func (t *Table) upload(ctx context.Context, removals, moves []step) error {
	for _, steps := range [][]step{removals, moves} {
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(parallelUploads)
		for _, step := range steps {
			group.Go(func() error {
				if step.staged == "" {
					return t.removeObject(ctx, step.path)
				}
				return t.putObject(ctx, step)
			})
		}
		if err := group.Wait(); err != nil {
			return err
		}
	}
	return nil
}

func (t *Table) removeObject(ctx context.Context, relative string) error {
	object, err := t.store.Stat(ctx, t.key(relative))
	if err == nil {
		err = t.store.Remove(ctx, object)
	}
	return ignoreMissing(err)
}

func (t *Table) putObject(ctx context.Context, move step) error {
	file, err := os.Open(t.stage(move.staged))
	if err != nil {
		return ignoreMissing(err) // an earlier try put it there
	}
	info, err := file.Stat()
	if err == nil {
		err = t.store.Put(ctx, t.key(move.path), file, info.Size(), move.putOptions())
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	return os.Remove(file.Name())
}
