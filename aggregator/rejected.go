package aggregator

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/piecewise-mft/piecewise/internal/durable"
	"github.com/piecewise-mft/piecewise/internal/spool"
)

const reasonSuffix = ".reason"

// rejected writes to the folder queue of what was set aside. Beside each
// NAME.piece lies NAME.reason.
type rejected struct {
	folder   string
	unsynced []string
	names    spool.Names // none comes twice, or a relay could remove a piece that it had not read
}

func (r *rejected) temp(name string) string {
	return filepath.Join(r.folder, durable.TempName(name))
}

func (r *rejected) add(content io.Reader, reason string) error {
	name := r.names.Next()
	file, err := os.OpenFile(r.temp(name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	r.unsynced = append(r.unsynced, name)
	_, err = io.Copy(file, content)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(r.folder, name+reasonSuffix), []byte(reason+"\n"), 0o666)
}

func (r *rejected) sync() error {
	if len(r.unsynced) == 0 {
		return nil
	}
	var paths []string
	for _, name := range r.unsynced {
		paths = append(paths, r.temp(name), filepath.Join(r.folder, name+reasonSuffix))
	}
	if err := durable.SyncFiles(durable.Paths{}, paths); err != nil {
		return err
	}
	for _, name := range r.unsynced {
		if err := durable.Rename(r.temp(name), filepath.Join(r.folder, name+spool.Suffix), false); err != nil {
			return err
		}
	}
	r.unsynced = nil
	return durable.SyncFolder(r.folder)
}

// sweep removes pieces that were set aside before a time, what a crash left half
// written, and the reasons of pieces that were replayed. Nothing may be unsynced.
func (r *rejected) sweep(before time.Time) error {
	return removeWhere(r.folder, func(name string) bool {
		if durable.IsTemp(name) {
			return true
		}
		stem, isReason := strings.CutSuffix(name, reasonSuffix)
		if isReason {
			name = stem + spool.Suffix
		}
		info, err := os.Lstat(filepath.Join(r.folder, name))
		return strings.HasSuffix(name, spool.Suffix) && (errors.Is(err, os.ErrNotExist) || err == nil && info.ModTime().Before(before))
	})
}

func removeWhere(path string, isObsolete func(name string) bool) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	defer folder.Close()
	return spool.EachName(folder, func(name string) error {
		if !isObsolete(name) {
			return nil
		}
		return os.RemoveAll(filepath.Join(path, name))
	})
}
