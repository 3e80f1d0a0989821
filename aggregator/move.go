package aggregator

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/piecewise-mft/piecewise/internal/durable"
	"github.com/piecewise-mft/piecewise/internal/store/local"
)

// moveIn lands planned transfers in the root.
func (a *Aggregator) moveIn(ctx context.Context, planned []*transfer) ([]error, error) {
	clear(a.target.resolved)
	results := make([]error, len(planned))
	if err := a.target.makeFolders(planned, results); err != nil {
		return nil, err
	}
	staging, err := os.Open(a.stagingFolder())
	if err != nil {
		return nil, err
	}
	defer staging.Close()
	m := &mover{Aggregator: a, staging: staging}
	defer func() { _ = m.folder.Close() }() // it is only read, and may be nil
	folders := map[string]bool{}
	var identical []string
	for i, t := range planned {
		switch {
		case results[i] != nil || t.Plan.Skipped || t.Head.IsFolder():
			continue
		case t.Plan.IsIdentical:
			identical = append(identical, t.Plan.Name)
		case t.Plan.AppendAt != nil:
			results[i] = a.appendTo(ctx, t)
		case !t.Plan.HasMoved:
			results[i] = m.rename(ctx, t)
		}
		// Whoever made a file that was there may not have synced its name.
		if results[i] == nil {
			folders[t.folder()] = true
		}
	}
	if len(folders) == 0 {
		return results, nil
	}
	if err := durable.SyncFiles(a.target.syncer(), identical); err != nil {
		return nil, err
	}
	if err := durable.SyncFolders(a.target.syncer(), slices.Collect(maps.Keys(folders))...); err != nil {
		return nil, err
	}
	return results, durable.SyncFolder(a.stagingFolder())
}

// syncer opens what is to be synced. What a consumer has taken away meanwhile needs no
// sync, so the root stands in for it.
func (t *target) syncer() durable.Opener { return rootOrNamed{t.root} }

type rootOrNamed struct{ root *os.Root }

func (r rootOrNamed) OpenFile(name string, flag int, perm fs.FileMode) (*os.File, error) {
	file, err := r.root.OpenFile(name, flag, perm)
	if errors.Is(err, fs.ErrNotExist) {
		return r.root.Open(".")
	}
	return file, err
}

// makeFolders syncs every folder on the way, since a killed run may have made it.
func (t *target) makeFolders(planned []*transfer, results []error) error {
	made, above := map[string]error{".": nil}, map[string]bool{}
	for i, planned := range planned {
		if planned.Plan.HasMoved {
			continue
		}
		folder := planned.folder()
		if _, found := made[folder]; !found {
			made[folder] = t.makeFolder(folder, planned.folderLimits())
			for parent := folder; parent != "." && made[folder] == nil; {
				parent = path.Dir(parent)
				above[parent] = true
			}
		}
		results[i] = made[folder]
	}
	return durable.SyncFolders(t.syncer(), slices.Collect(maps.Keys(above))...)
}

// makeFolder makes a folder and those above it. The last limit is for the folder itself.
func (t *target) makeFolder(name string, limits []fs.FileMode) error {
	if info, err := t.root.Stat(name); err == nil && info.IsDir() {
		return nil
	}
	mode := fs.ModePerm
	if last := len(limits) - 1; last >= 0 {
		mode = limits[last] | 0o700
		limits = limits[:last]
	}
	if err := t.makeFolder(path.Dir(name), limits); err != nil {
		return err
	}
	// In a folder that is set up for a group, those who may read files are to collect them too.
	const shared = fs.ModeSetgid | 0o020
	if parent, err := t.root.Stat(path.Dir(name)); err == nil && parent.Mode()&shared == shared && mode&0o050 == 0o050 {
		mode |= 0o020
	}
	return t.blame(t.root.MkdirAll(name, mode), path.Dir(name))
}

// blame is ownFault for an error in making a name in a folder. Some disks answer that a
// name which they cannot hold does not exist.
func (t *target) blame(err error, folder string) error {
	if errors.Is(err, fs.ErrNotExist) {
		if _, missing := t.root.Stat(folder); missing == nil {
			return Refuse(fmt.Errorf("it cannot land under its name, which this disk does not allow: %w", err))
		}
	}
	return ownFault(err)
}

// mover renames staged files, and keeps the last folder that it used open.
type mover struct {
	*Aggregator
	staging    *os.File
	folder     *os.File
	folderName string
}

func (m *mover) rename(ctx context.Context, t *transfer) (err error) {
	if m.folderName != t.folder() {
		_ = m.folder.Close() // it is only read, and may be nil
		m.folderName = ""
		if m.folder, err = m.target.root.Open(t.folder()); err != nil {
			return ownFault(err)
		}
		m.folderName = t.folder()
	}
	if _, err := m.checkContent(t); err != nil {
		return err
	}
	if err := m.checkReplaceable(ctx, t); err != nil {
		return err
	}
	content := m.file(t).path()
	err = durable.RenameAt(m.staging, filepath.Base(content), m.folder, path.Base(t.Plan.Name), t.Plan.Exclusive)
	switch {
	case err == nil:
		// A consumer may have been quicker than this look.
		if version := versionOf(filepath.Join(m.target.path, t.Plan.Name)); local.IsSameFile(version, t.contentVersion()) {
			t.landedVersion = version
		}
		return nil
	case versionOf(content) == "":
		return errDataLost
	case errors.Is(err, fs.ErrExist) && t.Plan.Exclusive:
		return err
	}
	return m.target.blame(err, t.folder())
}
