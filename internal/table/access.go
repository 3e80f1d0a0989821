package table

import (
	"io/fs"
	"os"
	"path/filepath"

	"github.com/piecewise-mft/piecewise/internal/disk/durable"
	"github.com/piecewise-mft/piecewise/internal/table/files"
)

// noLimit is the Limit of a source that shuts nobody out.
const noLimit = fs.ModePerm

// limit returns the widest mode for a file with the source's rows. The table's owner has to write it.
func (s Source) limit() fs.FileMode {
	if s.Limit == 0 {
		return noLimit
	}
	return s.Limit | 0o600
}

// makeHomeFolder makes a folder of the bookkeeping, whose files are all private. Among
// data files it can be listed, since pyarrow fails at a folder that cannot.
func (p *Plan) makeHomeFolder(folder string) error {
	outside := filepath.Dir(filepath.Dir(p.home))
	mode := durable.PrivateFolderMode(outside)
	if p.database == nil && p.location.Features().Paths {
		mode |= 0o055
	}
	return durable.MkdirAll(folder, mode, mode, mode)
}

// restrictOldBookkeeping keeps others from reading the bad rows of a table whose bookkeeping is open to them,
// as an earlier release left it.
func (p *Plan) restrictOldBookkeeping() {
	const withoutOthers = 0o770
	// Shares refuse modes, and only the owner may set them, so errors are passed over.
	if p.database != nil || !p.location.Features().Paths {
		_ = durable.Narrow(p.home, withoutOthers)
		return
	}
	info, err := os.Stat(filepath.Join(p.home, files.LedgerName))
	if err != nil || info.Mode().Perm()&^withoutOthers == 0 {
		return
	}
	entries, _ := os.ReadDir(p.ownRejects())
	for _, entry := range entries {
		_ = durable.Narrow(filepath.Join(p.ownRejects(), entry.Name()), withoutOthers)
	}
}
