package folder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/piecewise-mft/piecewise/internal/disk/durable"
	"github.com/piecewise-mft/piecewise/internal/piece/spool"
	"github.com/piecewise-mft/piecewise/queue"
	"github.com/piecewise-mft/piecewise/queue/internal/waits"
)

// Marker is the name of the file that every queue folder has.
const Marker = spool.Marker

// tempLifetime is the age from which a temporary file is swept away. Should its
// publisher still be running, it writes the piece again.
const tempLifetime = time.Hour

// mount is the queue's folder while it is held open. Every write goes through root, so none
// can reach the disk beneath a mount that has vanished.
type mount struct {
	address
	root     *os.Root // nil while it has let go
	identity fs.FileInfo
	waits    *waits.Set
}

// admit decides on a folder that has no marker, or is missing. It may create both.
type admit func(site) error

// open makes the first use of the folder, and waits for it if the queue is patient.
func (a address) open(ctx context.Context, role string, admit admit) (*mount, error) {
	if a.invalid != nil {
		return nil, a.invalid
	}
	if a.token != "" { // the main queue was opened first
		admit = a.refuse
	}
	m := &mount{address: a, waits: a.newWaits(role)}
	isWorthWaiting := func(err error) bool { return a.options.Patient || durable.IsFull(err) }
	if err := m.waits.While(ctx, a.forFolder(), isWorthWaiting, func() error { return m.attach(admit) }); err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	return m, nil
}

// release closes the folder, so that its disk can be unmounted.
func (m *mount) release() {
	if m.root != nil {
		_ = m.root.Close() // it was only read
		m.root = nil
	}
}

// detach lets go of the folder for good, and ends every wait.
func (m *mount) detach() {
	m.waits.Close()
	m.release()
}

// refuse admits no folder without a marker.
func (a address) refuse(site) error {
	return fmt.Errorf("the folder has vanished, as when its mount goes away: mount it again, or create %s to use what is there now", a.markerPath())
}

// makeFolder creates the folder if it is missing.
func (a address) makeFolder(site) error {
	err := os.Mkdir(a.path, 0o777)
	switch {
	case err == nil || errors.Is(err, fs.ErrExist):
		return nil
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("the queue folder %s cannot be created, since its parent is missing: check the path, or mount or create the parent", a.path)
	}
	return fmt.Errorf("creating the queue folder: %w", err)
}

// makeQueue creates the folder and its marker.
func (a address) makeQueue(at site) error {
	err := a.makeFolder(at)
	if err == nil {
		err = a.explainUnusable(a.mark())
	}
	if durable.IsFull(err) {
		return a.explainFull(err, 0)
	}
	return err
}

// makeQueueOnBlankDisk admits a disk that has taken the place of the queue's.
func (a address) makeQueueOnBlankDisk(at site) error {
	if a.token != "" || !at.isAtTop() {
		return a.refuse(at)
	}
	return a.makeQueue(at)
}

func (a address) explainUnusable(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s cannot be used as a queue folder: %w", a.path, err)
}

// mark creates the marker. It syncs the folder's parent first, so that a marker proves
// the folder durable.
func (a address) mark() error {
	err := durable.SyncFolder(filepath.Join(a.path, ".."))
	if err != nil && !errors.Is(err, fs.ErrPermission) {
		return err
	}
	folder, err := os.Stat(a.path)
	if err != nil {
		return err
	}
	marker, err := os.OpenFile(a.markerPath(), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrExist) {
		return nil // the other end was quicker
	}
	if err != nil {
		return err
	}
	giveToFolderOwner(marker, folder)
	shareWithGroup(marker, folder, groupRead|groupWrite) // whoever consumes must lock it
	return marker.Close()
}

func (a address) markerPath() string { return filepath.Join(a.path, Marker) }

func (a address) lacksMarker() bool {
	_, err := os.Stat(a.markerPath())
	return errors.Is(err, fs.ErrNotExist)
}

// enter opens the folder that the path leads to now, unless its disk is away.
func (a address) enter(admit admit) (*os.Root, error) {
	at, err := a.disk.locate(a.path)
	if err != nil {
		return nil, err
	}
	defer at.unpin()
	if a.lacksMarker() {
		if err := admit(at); err != nil {
			return nil, err
		}
	}
	root, err := os.OpenRoot(a.path)
	return root, a.explainUnusable(err)
}

func (m *mount) attach(admit admit) error {
	root, err := m.enter(admit)
	if err != nil {
		return err
	}
	identity, err := root.Stat(".")
	if err != nil {
		return errors.Join(m.explainUnusable(err), root.Close())
	}
	m.release()
	m.root = root
	m.identity = identity
	return nil
}

var errMoved = errors.New("the path leads to another folder than it did")

// look returns the folder as it is now. It fails unless the path still leads to the one that is held open.
func (m *mount) look() (fs.FileInfo, error) {
	now, err := os.Stat(m.path)
	if err == nil && !os.SameFile(now, m.identity) {
		return nil, errMoved
	}
	return now, err
}

// isAttached is false after a release, and for a share that was mounted again.
func (m *mount) isAttached() bool {
	if m.root == nil {
		return false
	}
	if _, err := m.look(); err != nil {
		return false
	}
	_, err := m.root.Stat(".")
	return err == nil
}

// sweep removes what killed publishers left, and replies that nobody collected.
func (m *mount) sweep() {
	for _, folder := range []string{".", repliesFolder} {
		err := eachName(m.root, folder, func(name string) {
			var lifetime time.Duration
			switch {
			case durable.IsTemp(name):
				lifetime = tempLifetime
			case folder == repliesFolder:
				lifetime = queue.ReplyLifetime
			default:
				return
			}
			name = filepath.Join(folder, name)
			if info, err := m.root.Lstat(name); err == nil && time.Since(info.ModTime()) > lifetime {
				_ = m.root.Remove(name) // the next sweep tries again
			}
		})
		if err != nil {
			m.options.Log().Debug("old files were not swept", slog.String("queue", m.path), slog.Any("error", err))
		}
	}
}

// makeRepliesFolder creates the folder of replies with the queue's own rights, as its two
// ends may be two users.
func (m *mount) makeRepliesFolder() error {
	err := m.root.Mkdir(repliesFolder, m.identity.Mode().Perm())
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err != nil {
		return m.explainReplies(err)
	}
	made, err := m.root.OpenFile(repliesFolder, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return m.explainReplies(err)
	}
	copyAccess(made, m.identity)
	return errors.Join(made.Close(), durable.SyncFolders(m.root, "."))
}

// prepareReplies creates the folder of replies for their consumer, who then owns it. It fails
// only if the folder cannot be read. One that cannot be created, as on a full disk, can wait.
func (m *mount) prepareReplies() error {
	_ = m.makeRepliesFolder()
	listing, err := m.root.Open(repliesFolder)
	if errors.Is(err, fs.ErrPermission) {
		return m.explainReplies(err)
	}
	if err == nil {
		_ = listing.Close() // it was only opened
	}
	return nil
}
