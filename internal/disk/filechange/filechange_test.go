//go:build linux || darwin

package filechange_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/piecewise-mft/piecewise/internal/disk/filechange"
)

func TestEachKindOfChange(t *testing.T) {
	for want, change := range map[filechange.Kind]func(path string) error{
		filechange.None:    func(string) error { return nil },
		filechange.Touched: func(path string) error { return os.Chmod(path, 0o400) },
		filechange.Written: func(path string) error { return os.Chtimes(path, time.Time{}, time.Unix(1, 0)) },
		filechange.Resized: func(path string) error { return os.Truncate(path, 1) },
		filechange.Replaced: func(path string) error {
			return errors.Join(os.WriteFile(path+".new", nil, 0o600), os.Rename(path+".new", path))
		},
	} {
		path := filepath.Join(t.TempDir(), "file")
		writeErr := os.WriteFile(path, nil, 0o600)
		before, beforeErr := os.Stat(path)
		time.Sleep(20 * time.Millisecond) // the kernel stamps files by a coarse clock
		changeErr := change(path)
		now, nowErr := os.Stat(path)
		if err := errors.Join(writeErr, beforeErr, changeErr, nowErr); err != nil {
			t.Fatal(err)
		}
		if got := filechange.Between(before, now); got != want {
			t.Errorf("got kind %d, want %d", got, want)
		}
	}
}
