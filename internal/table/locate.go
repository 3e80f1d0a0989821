package table

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/piecewise-mft/piecewise/internal/store/locate"
	"github.com/piecewise-mft/piecewise/internal/table/files"
	"github.com/piecewise-mft/piecewise/internal/table/merge"
	"github.com/piecewise-mft/piecewise/internal/table/merge/postgres"
	"github.com/piecewise-mft/piecewise/internal/table/merge/sqlite"
)

// Locate finds a table, which is enough to look after it. Only Undo needs the column of the
// files' names. A table that is not on this machine has its bookkeeping in the state folder.
func Locate(settings Options, state string) (p *Plan, err error) {
	p = &Plan{settings: settings, merge: merge.Settings{
		Table: settings.Table, Key: settings.Key, OrderBy: settings.OrderBy, DeleteMarker: settings.DeleteMarker,
		FilenameColumn: settings.FilenameColumn, FilenameIsOptional: settings.FilenameColumn == DefaultFilenameColumn,
	}}
	if settings.Into == "" {
		return nil, errors.New("into: name a folder, an SQLite file or a PostgreSQL URL")
	}
	if postgres.IsURL(settings.Into) {
		if p.database, err = postgres.New(settings.Into); err != nil {
			return nil, err
		}
		if settings.Table == "" {
			return nil, errors.New("table: name the table in the PostgreSQL database")
		}
	} else {
		if p.location, err = locate.Parse(settings.Into); err != nil {
			return nil, err
		}
		if p.location.Features().Paths {
			return p, p.locateOnDisk(filepath.FromSlash(p.location.Key))
		}
	}
	p.home = filepath.Join(state, "table", fmt.Sprintf("%016x", xxhash.Sum64String(p.identity())))
	return p, nil
}

// identity tells the table from all others. Of a URL's options it has only those that pick
// a server, so that changing another does not make a table forget its sources.
func (p *Plan) identity() string {
	address, query, _ := strings.Cut(p.String(), "?")
	options, _ := url.ParseQuery(query) // a path's question mark gives none
	return address + " " + options.Get("endpoint") + " " + options.Get("account")
}

func (p *Plan) locateOnDisk(path string) error {
	info, err := os.Stat(path)
	isFolder := err == nil && info.IsDir()
	isFile := err == nil && !info.IsDir()
	extension := filepath.Ext(path)
	isNamedAsDatabase := slices.Contains([]string{".db", ".sqlite", ".sqlite3"}, strings.ToLower(extension))
	forMerge := len(p.settings.Key) > 0 || p.settings.Table != ""
	switch {
	case !isFolder && (isNamedAsDatabase || forMerge):
		p.database = sqlite.New(path)
		p.merge.Table = cmp.Or(p.merge.Table, strings.TrimSuffix(filepath.Base(path), extension))
		path = filepath.Dir(path)
	case isFile:
		return fmt.Errorf("into: %s is a file; name a folder, or add --table NAME if it is an SQLite file", path)
	}
	p.home = filepath.Join(path, ".piecewise", "table")
	return nil
}

// String names the table without credentials.
func (p *Plan) String() string {
	if p.database != nil {
		return fmt.Sprintf("table %s in %s", p.merge.Table, p.database)
	}
	return p.location.String()
}

// scratch is the folder that a table of files empties whenever it is taken.
func (p *Plan) scratch() string { return filepath.Join(p.home, files.StageName) }

// ownRejects is the folder for bad rows, unless the settings name another.
func (p *Plan) ownRejects() string { return filepath.Join(p.home, "rejects") }

// isMissingFile reports whether the table's SQLite file is missing.
// Only a load may make it, since the first source gives it its mode.
func (p *Plan) isMissingFile() bool {
	if !p.IsFile() {
		return false
	}
	_, err := os.Stat(p.location.Key)
	return errors.Is(err, fs.ErrNotExist)
}

// IsMerge reports whether a file's rows may overwrite those of another.
func (p *Plan) IsMerge() bool {
	return len(p.merge.Key) > 0 || slices.ContainsFunc(p.parts, (*Plan).IsMerge)
}

// IsFile reports whether the table is in an SQLite file.
func (p *Plan) IsFile() bool { return p.database != nil && p.location.Key != "" }

// IsAt reports whether a location is the table's folder or its SQLite file.
func (p *Plan) IsAt(place locate.Location) bool {
	return place.SameStore(p.location) && place.RealKey() == p.location.RealKey()
}

// Holds reports whether a file is one of the table's own, and so no source.
func (p *Plan) Holds(file locate.Location) bool {
	if p.location.Key == "" || !file.SameStore(p.location) {
		return false
	}
	rest, found := strings.CutPrefix(file.RealKey(), p.location.RealKey())
	if p.database != nil {
		return found && slices.Contains([]string{"", "-journal", "-wal", "-shm"}, rest)
	}
	isWholeName := rest == "" || rest[0] == '/' || p.location.Key == "/"
	return found && isWholeName
}

// InRealFolder resolves the symlinks among a path's folders, if they exist.
func InRealFolder(path string) string {
	folder, err := filepath.EvalSymlinks(filepath.Dir(path))
	if err != nil {
		return path
	}
	return filepath.Join(folder, filepath.Base(path))
}
