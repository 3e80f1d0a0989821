package folder

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/piecewise-mft/piecewise/internal/disk/durable"
	"github.com/piecewise-mft/piecewise/internal/piece/checksum"
)

// disk remembers where a queue's disk was mounted. While none is mounted there, the queue's
// path leads to the disk beneath, and must not be used. A queue and its replies share one.
type disk struct {
	// state is the folder that keeps the mount point for later runs. It may be empty.
	state string

	mu         sync.Mutex
	mountPoint string

	// isReadOnly says that the consumer may not change the folder that it saw last.
	isReadOnly    atomic.Bool
	sayNoReceipts sync.Once
}

// site is where a queue's path leads now.
type site struct {
	// path is absolute and has no symlinks. Its end may be missing.
	path       string
	mountPoint string
	// isKnown says that the queue was used at this mount point before.
	isKnown bool
	// pin keeps the disk from being unmounted. It is nil if the folder may not be read.
	pin *os.File
}

// isAtTop reports whether the queue is a mounted disk or lies directly in one, so that a
// blank disk can take its place.
func (s site) isAtTop() bool {
	return !isTop(s.mountPoint) && (s.path == s.mountPoint || filepath.Dir(s.path) == s.mountPoint)
}

func (s site) unpin() {
	if s.pin != nil {
		_ = s.pin.Close() // it was only opened
	}
}

// locate returns the site of a queue, which the caller must unpin. It fails if its disk is away.
func (d *disk) locate(path string) (site, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return site{}, err
	}
	now, err := siteOf(absolute)
	if err != nil {
		return site{}, err
	}
	record := filepath.Join(d.state, "mount-"+checksum.Key(absolute))

	d.mu.Lock()
	defer d.mu.Unlock()
	if d.mountPoint == "" && d.state != "" {
		stored, _ := os.ReadFile(record) // most queues have none
		d.mountPoint = string(stored)
	}
	now.isKnown = now.mountPoint == d.mountPoint
	switch {
	case now.isKnown:
	case d.mountPoint != "" && isWithin(d.mountPoint, now.path) && isWithin(now.mountPoint, d.mountPoint):
		now.unpin()
		return site{}, d.errAway(record)
	default:
		d.mountPoint = now.mountPoint
		d.store(record)
	}
	return now, nil
}

func (d *disk) errAway(record string) error {
	cure := "start again"
	if _, err := os.Stat(record); err == nil {
		cure = "delete " + record + " and start again"
	}
	return fmt.Errorf("the queue folder has vanished, since no disk is mounted at %s: mount one there. If none belongs there any more, %s", d.mountPoint, cure)
}

// store keeps the mount point for later runs, unless the state would go away with it.
func (d *disk) store(record string) {
	if d.state == "" || isTop(d.mountPoint) {
		return
	}
	state, err := siteOf(d.state)
	state.unpin()
	if err != nil || state.mountPoint == d.mountPoint {
		return
	}
	options := durable.FileOptions{Mode: new(durable.PrivateMode(d.state))}
	_ = durable.WriteFile(record, options, func(w io.Writer) error { // else the next run stores it
		_, err := io.WriteString(w, d.mountPoint)
		return err
	})
}

func siteOf(path string) (site, error) {
	folder, err := filepath.Abs(path)
	if err != nil {
		return site{}, err
	}
	missing := ""
	for !isFolder(folder) && !isTop(folder) {
		missing = filepath.Join(filepath.Base(folder), missing)
		folder = filepath.Dir(folder)
	}
	if resolved, err := filepath.EvalSymlinks(folder); err == nil {
		folder = resolved
	}
	pin, _ := os.Open(folder)
	return site{path: filepath.Join(folder, missing), mountPoint: mountPointOf(folder), pin: pin}, nil
}

// mountPointOf returns the highest folder on a path that is on the same disk as its end.
func mountPointOf(folder string) string {
	device := deviceOf(folder)
	for !isTop(folder) && deviceOf(filepath.Dir(folder)) == device {
		folder = filepath.Dir(folder)
	}
	return folder
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func isTop(path string) bool { return filepath.Dir(path) == path }

// isWithin reports whether a path is a folder or lies under it. Both are clean.
func isWithin(folder, path string) bool {
	rest, found := strings.CutPrefix(path, folder)
	return found && (rest == "" || isTop(folder) || os.IsPathSeparator(rest[0]))
}
