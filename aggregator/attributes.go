package aggregator

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"runtime"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/disk/durable"
	"github.com/piecewise-mft/piecewise/internal/piece/provenance"
	"github.com/piecewise-mft/piecewise/internal/store/local"
)

// limit is the widest mode that a planned file may have, unless one was asked for.
func (t *transfer) limit() fs.FileMode {
	limit := t.source().Limit(t.Head)
	if old := t.Plan.Replaces; old != nil && old.Mode.Perm() != 0 {
		limit &= old.Mode.Perm() | 0o700
	}
	if base := t.Plan.BaseMode; base != 0 { // a delta must not open up what its base held
		limit &= base | 0o700
	}
	return limit
}

// stagedMode is the mode that a file which may land is created with, so that the umask applies.
func (t *transfer) stagedMode() fs.FileMode { return t.source().Limit(t.Head)&0o666 | 0o600 }

// folderLimits returns the source's modes for the last folders that a transfer lands
// in. Folders that Prepare made up have none.
func (t *transfer) folderLimits() []fs.FileMode {
	limits := t.source().FolderModes()
	sent := path.Dir(t.Head.TargetName)
	if t.Head.IsFolder() {
		limits = append(limits, provenance.Limit(t.Head))
	}
	if folder := t.folder(); folder != sent && !strings.HasSuffix(folder, "/"+sent) {
		return nil
	}
	depth := strings.Count(sent, "/") + 1
	return limits[max(len(limits)-depth, 0):]
}

// setAttributes gives files their times, modes and owners before they get their names, and places the
// marker. It syncs all of that.
func (a *Aggregator) setAttributes(planned []*transfer) error {
	var paths []string
	var hasNewFiles, renames bool
	for _, t := range planned {
		hasNewFiles = hasNewFiles || t.Plan.Rewritten
		if !a.isRenamed(t) || t.Plan.HasMoved {
			continue
		}
		renames = true
		if t.hasAttributes() {
			continue
		}
		if info, err := a.checkContent(t); err == nil { // else the rename meets the same error
			paths = append(paths, a.setFileAttributes(t, info))
		}
	}
	if renames && !a.marker.isOurs {
		if err := a.placeMarker(); err != nil {
			return err
		}
		paths = append(paths, a.markerPath())
		hasNewFiles = true
	}
	// The content is synced already, so a mode that shuts us out costs little.
	if err := ignore(durable.SyncFiles(durable.Paths{}, paths), fs.ErrPermission); err != nil || !hasNewFiles {
		return err
	}
	return durable.SyncFolder(a.stagingFolder())
}

// hasAttributes reports whether the stager has left a file with the time and the mode that it lands with.
func (t *transfer) hasAttributes() bool {
	p := t.Plan
	left := t.staged
	if left.modTime.IsZero() || left.version != t.contentVersion() {
		return false
	}
	hasTime := t.Head.ModTime.IsZero() || left.modTime.Equal(t.Head.ModTime)
	hasMode := p.Mode == nil && p.Owner == nil && p.Group == nil && left.mode.Perm()&^t.limit() == 0
	return hasTime && hasMode
}

// setFileAttributes returns the file's path.
func (a *Aggregator) setFileAttributes(t *transfer, info fs.FileInfo) string {
	path := a.file(t).path()
	chmod := func(mode fs.FileMode) error { return os.Chmod(path, mode) }
	_ = durable.SetModTime(path, t.Head.ModTime) // shares refuse times
	a.narrow(t, info.Mode(), chmod)
	a.setAccess(t, func(owner, group int) error { return os.Chown(path, owner, group) }, chmod)
	if after, err := os.Lstat(path); err == nil && os.SameFile(after, info) {
		t.checkedVersion = local.Version(after)
	}
	return path
}

// narrow takes from a file's mode what its limit lacks, unless a mode was asked for.
func (a *Aggregator) narrow(t *transfer, mode fs.FileMode, chmod func(fs.FileMode) error) {
	narrowed := mode.Perm() & t.limit()
	if t.Plan.Mode != nil || narrowed == mode.Perm() || runtime.GOOS == "windows" {
		return
	}
	if err := chmod(narrowed); err != nil && !a.hasWarnedOfModes {
		a.hasWarnedOfModes = true
		a.options.Logger.Warn(fmt.Sprintf("%q lands more open than its source, and others may too, since this disk refuses modes: %v", t.Plan.Name, err))
	}
}

func (a *Aggregator) setAccess(t *transfer, chown func(owner, group int) error, chmod func(fs.FileMode) error) {
	warn := func(what string, err error) {
		if err != nil {
			a.options.Logger.Warn(fmt.Sprintf("%q lands without the %s asked for: %v", t.Plan.Name, what, err))
		}
	}
	id := func(given *int) int {
		if given == nil {
			return -1
		}
		return *given
	}
	if t.Plan.Mode != nil {
		warn("permissions", chmod(*t.Plan.Mode))
	}
	if t.Plan.Owner != nil || t.Plan.Group != nil {
		warn("owner and group", chown(id(t.Plan.Owner), id(t.Plan.Group)))
	}
}
