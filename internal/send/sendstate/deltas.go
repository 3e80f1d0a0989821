package sendstate

import (
	"context"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/piecewise-mft/piecewise/internal/disk/durable"
	"github.com/piecewise-mft/piecewise/internal/disk/sqlite"
)

// Delta describes a transfer that carries only what has changed.
type Delta struct {
	// Base is the Delta property of its pieces.
	Base string
	// Size is that of the delta. The rest is what reading the whole file has shown.
	Size     int64
	FileSize int64
	Checksum string
	Encoding string
}

// DeltaFile is one of the files that a transfer may have among the Deltas.
type DeltaFile string

// A transfer's signature is Pending until just before its last piece goes. So while it is, the
// receiver surely still has the version before.
const (
	Pending   DeltaFile = ".pending"
	Signature DeltaFile = ".signature"
	Recipe    DeltaFile = ".recipe"
)

// A file that no transfer owns is purged once it is this old. Until then, one may be about to be recorded.
const orphanAge = 24 * time.Hour

// Deltas is the folder of signatures and recipes. Only its owner may read them, since a
// signature confirms a guess of its file's content.
type Deltas string

// Deltas returns the state's folder, which need not exist.
func (s *State) Deltas() Deltas { return Deltas(filepath.Join(s.folder, "deltas")) }

// Path returns the place of a transfer's file.
func (d Deltas) Path(id string, kind DeltaFile) string {
	return filepath.Join(string(d), url.QueryEscape(id)+string(kind))
}

// Has reports whether a transfer has a file.
func (d Deltas) Has(id string, kind DeltaFile) bool {
	_, err := os.Stat(d.Path(id, kind))
	return err == nil
}

// Create makes a transfer's file anew.
func (d Deltas) Create(id string, kind DeltaFile) (*os.File, error) {
	if err := durable.MkdirAll(string(d), 0o700); err != nil {
		return nil, err
	}
	return os.OpenFile(d.Path(id, kind), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
}

// Save makes some of a transfer's files durable, with their names.
func (d Deltas) Save(id string, kinds ...DeltaFile) error {
	var paths []string
	for _, kind := range kinds {
		paths = append(paths, d.Path(id, kind))
	}
	if err := durable.SyncFiles(durable.Paths{}, paths); err != nil {
		return err
	}
	return durable.SyncFolder(string(d))
}

// Finish turns a Pending signature, if there is one, into a Signature.
func (d Deltas) Finish(id string) error {
	err := os.Rename(d.Path(id, Pending), d.Path(id, Signature))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return d.Save(id)
}

// Forget removes a transfer's signature, so that no delta builds on it.
func (d Deltas) Forget(id string) {
	d.Remove(id, Pending)
	d.Remove(id, Signature)
}

// Remove leaves a file that it cannot remove to a later purge.
func (d Deltas) Remove(id string, kind DeltaFile) { _ = os.Remove(d.Path(id, kind)) }

// Recent returns the last few transfers of a series, the latest first.
func (tx Tx) Recent(series string) ([]*Transfer, error) {
	return tx.list("WHERE slot = ? ORDER BY sequence DESC LIMIT 16", series)
}

// ReplaceDelta ends a delta, and stores the transfer that carries its file whole.
func (tx Tx) ReplaceDelta(old, whole *Transfer) error {
	if err := tx.Insert(whole); err != nil {
		return err
	}
	return errors.Join(tx.SetProgress(whole.ID, whole.Progress), tx.SetSources([]string{whole.ID}, old.Source), tx.SetStage(old.ID, Failed))
}

// purgeDeltas removes the files whose transfers are no longer on record.
func (s *State) purgeDeltas(ctx context.Context) error {
	folder := string(s.Deltas())
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil //nolint:nilerr // there is none, or it is another user's to purge
	}
	return s.Do(ctx, func(tx Tx) error {
		for _, entry := range entries {
			name := entry.Name()
			id, _ := url.QueryUnescape(strings.TrimSuffix(name, filepath.Ext(name)))
			isOnRecord, err := tx.db.Get("SELECT 1 FROM transfers WHERE id = ?", sqlite.Args{id}, new(int))
			if err != nil {
				return err
			}
			if !isOnRecord && isOlder(entry, orphanAge) {
				_ = os.Remove(filepath.Join(folder, name)) // the next purge tries again
			}
		}
		return nil
	})
}

func isOlder(entry fs.DirEntry, age time.Duration) bool {
	info, err := entry.Info()
	return err == nil && time.Since(info.ModTime()) > age
}
