package aggregator

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/disk/durable"
	"github.com/piecewise-mft/piecewise/internal/piece/spool"
	"github.com/piecewise-mft/piecewise/message"
)

const (
	rejectedName = "rejected"
	reasonSuffix = ".reason"
)

// rejected writes to the folder queue of what was set aside. Beside each
// NAME.piece lies NAME.reason. A NAME is a time, the tag of its transfer, and maybe a piece number.
type rejected struct {
	folder   string
	unsynced []string
	names    spool.Names // none comes twice, or a relay could remove a piece that it had not read
}

func (r *rejected) temp(name string) string {
	return filepath.Join(r.folder, durable.TempName(name))
}

// tagOf stands for a transfer's id in a file name.
func tagOf(id string) string { return message.HashBody([]byte(id)) }

// tagIn returns "" for a name that has none.
func tagIn(name string) string {
	parts := strings.Split(strings.TrimSuffix(name, filepath.Ext(name)), "-")
	if len(parts) < 2 {
		return ""
	}
	return parts[1]
}

func (r *rejected) newName(id string) string { return r.names.Next() + "-" + tagOf(id) }

// add leaves nothing behind if it fails.
func (r *rejected) add(name string, content io.Reader, reason string) error {
	file, err := os.OpenFile(r.temp(name), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	reasonPath := filepath.Join(r.folder, name+reasonSuffix)
	if err = errors.Join(err, file.Close()); err == nil {
		err = os.WriteFile(reasonPath, []byte(reason+"\n"), 0o600)
	}
	if err != nil {
		_ = os.Remove(r.temp(name)) // a sweep takes what stays
		return err
	}
	r.unsynced = append(r.unsynced, name)
	return nil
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

// sweep removes the pieces with these tags, what a crash left half written, and the
// reasons of pieces that were replayed. Nothing may be unsynced.
func (r *rejected) sweep(tags map[string]bool) error {
	return removeWhere(r.folder, func(name string) bool {
		if durable.IsTemp(name) || tags[tagIn(name)] {
			return true
		}
		stem, isReason := strings.CutSuffix(name, reasonSuffix)
		return isReason && versionOf(filepath.Join(r.folder, stem+spool.Suffix)) == ""
	})
}

// tagsIn returns the tags of the pieces in a folder of rejected ones.
func tagsIn(path string) (map[string]bool, error) {
	folder, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	tags := map[string]bool{}
	return tags, spool.EachName(folder, func(name string) error {
		if strings.HasSuffix(name, spool.Suffix) {
			tags[tagIn(name)] = true
		}
		return nil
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
