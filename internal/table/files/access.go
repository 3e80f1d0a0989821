package files

import (
	"io/fs"
	"os"
	"path/filepath"

	"github.com/piecewise-mft/piecewise/internal/disk/durable"
	"github.com/piecewise-mft/piecewise/internal/piece/targetname"
	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/table/modes"
)

// usualMode stands in for a server's default, which cannot be asked for.
const usualMode = 0o644

// putOptions limit an uploaded file, and the folders that are made for it down from the table's own.
func (s step) putOptions() (options store.PutOptions) {
	if s.limit == fs.ModePerm {
		return options
	}
	options.Mode = new(s.limit & usualMode)
	for folder := filepath.FromSlash(s.path); folder != "."; folder = filepath.Dir(folder) {
		options.FolderModes = append(options.FolderModes, modes.ForReaders(s.limit))
	}
	return options
}

// narrowFolder closes the table's own folder to those whom the new files shut out, since
// the names of partitions are data too. A folder that holds anything else is left alone,
// and so is a group that may write to it.
func (t *Table) narrowFolder(moves []step) {
	folder := filepath.FromSlash(t.location.Key)
	limit := fs.ModePerm
	for _, move := range moves {
		limit &= modes.ForReaders(move.limit)
	}
	limit |= durable.PrivateFolderMode(folder)
	if info, err := os.Stat(folder); err != nil || info.Mode().Perm()&^limit == 0 {
		return
	}
	entries, err := os.ReadDir(folder)
	if err != nil {
		return
	}
	for _, entry := range entries {
		if entry.Name() != targetname.StateFolder && !t.settings.Partition.Names(entry.Name(), t.name()) {
			return
		}
	}
	_ = durable.Narrow(folder, limit) // shares refuse it, and the files are closed in any case
}
