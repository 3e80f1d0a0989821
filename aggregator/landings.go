package aggregator

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/piecewise-mft/piecewise/internal/disk/sqlite"
	"github.com/piecewise-mft/piecewise/internal/piece/checksum"
)

// fingerprint recognizes some content. It is part of a plan's stored form.
type fingerprint struct {
	Size      int64              `msgpack:"Size,omitempty"`
	Algorithm checksum.Algorithm `msgpack:"Algorithm,omitempty"`
	Checksum  string             `msgpack:"Checksum,omitempty"`
}

// fingerprint is that of the file that is to land.
func (t *transfer) fingerprint() fingerprint {
	algorithm, sum := t.contentChecksum()
	return fingerprint{Size: t.Plan.Size, Algorithm: algorithm, Checksum: sum}
}

// wholeFingerprint is that of the file before an append cut off the part that the target had.
func (t *transfer) wholeFingerprint() fingerprint {
	if t.Plan.Whole != nil {
		return *t.Plan.Whole
	}
	return t.fingerprint()
}

// matches reads as many bytes as the content had.
func (f fingerprint) matches(content io.Reader) (bool, error) {
	found, err := f.Algorithm.Of(io.LimitReader(content, f.Size))
	return err == nil && found == f.Checksum, err
}

// landing is what last landed under a name. It is remembered for as long as the file
// is there, if a later version may replace it.
type landing struct {
	fingerprint
	origin []byte
	// isKept says that the file is no last copy: its sender kept the source, and it stands for no other file.
	isKept  bool
	host    string
	started int64
	version string
}

// landingAt returns nil if nothing landed under a name. On a disk that folds case, the
// file may have landed under another spelling, which its version then shows.
func (l *ledger) landingAt(name, version string) (*landing, error) {
	row := new(landing)
	found, err := l.Get(`SELECT origin, kept, host, started, size, version, algorithm, checksum FROM landings
		WHERE folded = ?1 AND (name = ?2 OR version = ?3) ORDER BY version = ?3 DESC, name = ?2 DESC LIMIT 1`, sqlite.Args{fold(name), name, version},
		&row.origin, &row.isKept, &row.host, &row.started, &row.Size, &row.version, &row.Algorithm, &row.Checksum)
	if !found {
		return nil, err
	}
	return row, nil
}

// numberedName returns the numbered name that an origin's file was last given, or "".
func (l *ledger) numberedName(origin []byte) (name string, err error) {
	if l.hasNumbered {
		_, err = l.Get("SELECT name FROM landings WHERE numbered AND origin = ? ORDER BY started DESC LIMIT 1", sqlite.Args{origin}, &name)
	}
	return name, err
}

func (l *ledger) putLanding(name string, isNumbered bool, row *landing) error {
	l.hasNumbered = l.hasNumbered || isNumbered
	return l.Exec("INSERT OR REPLACE INTO landings VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", fold(name), name, row.origin, isNumbered,
		row.isKept, row.host, row.started, l.now(), row.Size, row.version, string(row.Algorithm), row.Checksum)
}

// share notes that a file also stands for a transfer with the same content. Unless that
// is one of its own kept versions, nothing may replace the file any more.
func (l *ledger) share(name, version string, by *landing) error {
	isKnown, err := l.Change(`UPDATE landings SET kept = kept AND origin = ?4 AND ?5, origin = iif(origin = ?4, origin, x'00')
		WHERE folded = ?1 AND (name = ?2 OR version = ?3)`, fold(name), name, version, by.origin, by.isKept)
	if isKnown || err != nil {
		return err
	}
	return l.putLanding(name, false, &landing{origin: []byte{0}, version: version})
}

// remembersLanding reports whether a later version of a planned file may ask for its landing.
func (a *Aggregator) remembersLanding(t *transfer) bool {
	return !t.Plan.Skipped && !t.Head.IsFolder() && a.options.IfExists != Append
}

// findLandedVersion looks at a file that has landed, unless its rename has shown its version.
// If that fails, the file is later recognized by its name and its checksum.
func (a *Aggregator) findLandedVersion(ctx context.Context, t *transfer) {
	isKeptUpload := a.options.Destination != nil && t.source().Kept
	if !a.remembersLanding(t) || (!t.Plan.IsIdentical && !isKeptUpload) {
		return
	}
	if found, _ := a.inspect(ctx, t, t.Plan.Name); found != nil {
		t.landedVersion = found.Version
	}
}

// recordLanding remembers whose file a name holds now.
func (a *Aggregator) recordLanding(t *transfer) error {
	if !a.remembersLanding(t) {
		return nil
	}
	p := t.Plan
	row := &landing{
		fingerprint: t.fingerprint(), origin: t.origin(p.Wanted), isKept: t.source().Kept,
		host: t.Head.SourceHost, started: t.Started, version: t.landedVersion,
	}
	if p.IsIdentical {
		return a.ledger.share(p.Name, row.version, row)
	}
	return a.ledger.putLanding(p.Name, p.Name != p.Wanted, row)
}

// forgetLandings drops the old landings that no version can replace: those whose source
// was not kept, and those that have left the root.
func (a *Aggregator) forgetLandings(before time.Time) error {
	l := a.ledger
	for _, table := range []string{"landings", "appended"} {
		if err := l.Exec("DELETE FROM "+table+" WHERE NOT kept AND touched < ?", before.UnixNano()); err != nil {
			return err
		}
	}
	if a.options.Destination != nil {
		return nil
	}
	var names []string
	var name string
	collect := func() error {
		names = append(names, name)
		return nil
	}
	// The rest have their turn at a later call.
	if err := l.Each("SELECT name FROM landings WHERE touched < ? LIMIT ?", sqlite.Args{before.UnixNano(), 8 * pageSize}, collect, &name); err != nil {
		return err
	}
	for _, name := range names {
		_, err := os.Lstat(filepath.Join(a.target.path, name))
		if errors.Is(err, fs.ErrNotExist) {
			err = l.Exec("DELETE FROM landings WHERE folded = ? AND name = ?", fold(name), name)
		} else {
			err = l.Exec("UPDATE landings SET touched = ? WHERE folded = ? AND name = ?", l.now(), fold(name), name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
