package table

import "github.com/piecewise-mft/piecewise/internal/table/ledger"

// findName returns the name under which the ledger knows a source: its real path. But a new
// file behind a link that was repointed succeeds the one before it, as if that had changed in place.
func (l *load) findName() (string, error) {
	for _, path := range l.source.paths() {
		name, err := resolveAlias(l.ledger, path)
		if err != nil {
			return "", err
		}
		if versions, err := l.versionsOf(ledger.File{FileName: name}); err != nil || len(versions) > 0 {
			return name, err
		}
	}
	return l.source.realName(), nil
}

// keepAliases has each of the source's paths lead to its name.
func (l *load) keepAliases() error {
	for _, path := range l.source.paths() {
		name, err := resolveAlias(l.ledger, path)
		if err == nil && name != l.file.FileName {
			err = l.ledger.Put(ledger.Entry{ID: aliasID(path), File: ledger.File{FileName: path}, State: ledger.Alias, Stamp: l.file.FileName})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// isAliased reports whether the source was found under another file's name.
func (l *load) isAliased() bool { return l.file.FileName != l.source.realName() }

func (s Source) isBehindLink() bool { return s.realName() != s.FileName }

// paths has the real one first.
func (s Source) paths() []string {
	if !s.isBehindLink() {
		return []string{s.FileName}
	}
	return []string{s.RealName, s.FileName}
}

func aliasID(path string) string { return loadID("alias " + path) }

// resolveAlias returns the name that a path last led to, or else the path.
func resolveAlias(book ledger.Ledger, path string) (string, error) {
	alias, found, err := book.ByID(aliasID(path))
	if !found {
		return path, err
	}
	return alias.Stamp, err
}
