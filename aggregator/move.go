package aggregator

import (
	"cmp"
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
	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/store/local"
)

// moveIn lands planned transfers in the root. It gives each one's result to takeResult while
// it goes on with the next, so a result is durable only once it has returned.
func (a *Aggregator) moveIn(ctx context.Context, planned []*transfer, takeResult func(*transfer, error) error) error {
	clear(a.target.resolved)
	folderErrors := make([]error, len(planned))
	if err := a.target.makeFolders(planned, folderErrors); err != nil {
		return err
	}
	staging, err := os.Open(a.stagingFolder())
	if err != nil {
		return err
	}
	defer staging.Close()
	// Replacing a file may read the ledger, which takeResult writes, so then the two take turns.
	needsLedger := slices.ContainsFunc(planned, func(t *transfer) bool { return t.Plan.Replaces != nil })
	results := make(chan error, len(planned))
	var moving errgroup.Group
	moving.Go(func() error {
		return (&mover{Aggregator: a, staging: staging}).moveAll(ctx, planned, folderErrors, results)
	})
	if needsLedger {
		err = moving.Wait()
	}
	// Every result is taken, even after an error, so that a stop leaves no moved file unrecorded.
	for _, t := range planned {
		resultErr := takeResult(t, <-results)
		err = cmp.Or(err, resultErr)
	}
	if syncErr := moving.Wait(); syncErr != nil {
		return a.ledger.Spoil(syncErr)
	}
	return err
}

// moveAll moves the files, and then syncs their folders. It leaves a transfer alone once it has sent its result.
func (m *mover) moveAll(ctx context.Context, planned []*transfer, folderErrors []error, results chan<- error) error {
	defer func() { _ = m.folder.Close() }() // it is only read, and may be nil
	folders := map[string]bool{}
	var identical []string
	for i, t := range planned {
		result := folderErrors[i]
		changesFolder := result == nil && !t.Plan.Skipped && !t.Head.IsFolder()
		switch {
		case !changesFolder:
		case t.Plan.IsIdentical:
			identical = append(identical, t.Plan.Name)
		case t.Plan.AppendAt != nil:
			result = m.appendTo(ctx, t)
		case !t.Plan.HasMoved:
			result = m.rename(ctx, t)
		}
		// Whoever made a file that was there may not have synced its name.
		if changesFolder && result == nil {
			folders[t.folder()] = true
		}
		results <- result
	}
	if len(folders) == 0 {
		return nil
	}
	if err := durable.SyncFiles(m.target.syncer(), identical); err != nil {
		return err
	}
	if err := durable.SyncFolders(m.target.syncer(), slices.Collect(maps.Keys(folders))...); err != nil {
		return err
	}
	return durable.SyncFolder(m.stagingFolder())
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

// makeFolders makes the folders that the files land in. It also syncs those above them that
// exist already, since a killed run may have made them.
func (t *target) makeFolders(planned []*transfer, results []error) error {
	made := map[string]error{".": nil}
	above := map[string]bool{}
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
	parent, err := t.root.Stat(path.Dir(name))
	isInSharedFolder := err == nil && parent.Mode()&shared == shared
	groupMayRead := mode&0o050 == 0o050
	if isInSharedFolder && groupMayRead {
		mode |= 0o020
	}
	return t.markCreateFault(t.root.MkdirAll(name, mode), path.Dir(name))
}

// markCreateFault is markNameFault for an error in making a name in a folder. If the folder exists, "does
// not exist" is a fault too: some disks say that of a name which they cannot hold.
func (t *target) markCreateFault(err error, folder string) error {
	if errors.Is(err, fs.ErrNotExist) {
		if _, missing := t.root.Stat(folder); missing == nil {
			return fault.Errorf(fault.BadName, "it cannot land under its name, which this disk does not allow: %w", err)
		}
	}
	return markNameFault(err)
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
			return markNameFault(err)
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
		// A consumer may have taken or replaced the file already.
		if version := versionOf(filepath.Join(m.target.path, t.Plan.Name)); local.IsSameFile(version, t.contentVersion()) {
			t.landedVersion = version
		}
		return nil
	case versionOf(content) == "":
		return errDataLost
	case errors.Is(err, fs.ErrExist) && t.Plan.Exclusive:
		return err
	}
	return m.target.markCreateFault(err, t.folder())
}
