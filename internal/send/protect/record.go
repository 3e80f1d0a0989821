package protect

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/piecewise-mft/piecewise/internal/disk/durable"
	"github.com/piecewise-mft/piecewise/internal/disk/sqlite"
)

const (
	recordVersion = 1
	recordSuffix  = ".json"
	spoolSuffix   = ".spool"
	// The files of a job that has not run for this long are removed.
	lifetime = 30 * 24 * time.Hour
)

// record is what a later attempt needs to go on with a group, beside its spool.
type record struct {
	Version int     `json:"version"`
	Group   string  `json:"group"`
	Percent float64 `json:"percent"`
	// Keys stands for those that the members were sealed with.
	Keys string `json:"keys"`
	// Counts has the number of members, for each attempt, that the spool is sure to hold.
	Counts []int `json:"counts"`
	// Strays counts the pieces that earlier attempts may have put in the queue beyond those.
	Strays    int  `json:"strays"`
	HasMargin bool `json:"margin"`
	// IsClosed says that parity may have gone out, so that no member can be added.
	IsClosed bool `json:"closed"`
}

// IsPending reports whether an earlier attempt has left a group without its parity.
func IsPending(path string) bool {
	_, err := os.Stat(path + recordSuffix)
	return err == nil
}

func readRecord(path string) (r record, err error) {
	text, err := os.ReadFile(path + recordSuffix)
	if err != nil {
		return r, err
	}
	if err := json.Unmarshal(text, &r); err != nil || len(r.Counts) == 0 {
		return r, fmt.Errorf("%s is damaged: remove it", path+recordSuffix)
	}
	if r.Version > recordVersion {
		return r, fmt.Errorf("%s: %w", path+recordSuffix, sqlite.ErrNewer)
	}
	return r, nil
}

func (r record) write(path string) error {
	return durable.WriteFile(path+recordSuffix, durable.FileOptions{Mode: new(fs.FileMode(0o600))}, func(w io.Writer) error {
		return json.NewEncoder(w).Encode(r)
	})
}

// remove needs no sync: a group that comes back has its parity sent again, or is dropped.
func remove(path string) error {
	for _, suffix := range []string{recordSuffix, spoolSuffix} {
		if err := os.Remove(path + suffix); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// sweep is only tidying, so it ignores failures.
func sweep(folder string) {
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > lifetime {
			_ = os.Remove(filepath.Join(folder, entry.Name()))
		}
	}
}
