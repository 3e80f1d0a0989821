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

// mount is the queue's folder, held open. Every write goes through root, so none
// can reach the disk beneath a mount that has vanished.
type mount struct {
	address
	root     *os.Root
	identity fs.FileInfo
	waits    *waits.Set
}

// open creates what is missing, and waits for it if the queue is patient.
func (a address) open(ctx context.Context, role string) (*mount, error) {
	if a.invalid != nil {
		return nil, a.invalid
	}
	m := &mount{address: a, waits: a.newWaits(role)}
	isWorthWaiting := func(err error) bool { return a.options.Patient || durable.IsFull(err) }
	if err := m.waits.While(ctx, a.forFolder(), isWorthWaiting, m.create); err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	return m, nil
}

// detach lets go of the folder for good, and ends every wait.
func (m *mount) detach() error {
	m.waits.Close()
	return m.root.Close()
}

func (m *mount) create() error {
	if m.token != "" {
		// The main queue was opened first, so a folder without its marker has vanished.
		if err := m.checkMarker(); err != nil {
			return err
		}
		return m.attach()
	}
	err := os.Mkdir(m.path, 0o777)
	switch {
	case err == nil:
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("the queue folder %s cannot be created, since its parent is missing: check the path, or mount or create the parent", m.path)
	case !errors.Is(err, fs.ErrExist):
		return fmt.Errorf("creating the queue folder: %w", err)
	}
	if m.checkMarker() != nil {
		if err := m.mark(); err != nil {
			return fmt.Errorf("%s cannot be used as a queue folder: %w", m.path, err)
		}
	}
	return m.attach()
}

// mark creates the marker. It syncs the folder's parent first, so that a marker proves
// the folder durable.
func (m *mount) mark() error {
	err := durable.SyncFolder(filepath.Join(m.path, ".."))
	if err != nil && !errors.Is(err, fs.ErrPermission) {
		return err
	}
	folder, err := os.Stat(m.path)
	if err != nil {
		return err
	}
	marker, err := os.OpenFile(m.markerPath(), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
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

func (m *mount) markerPath() string { return filepath.Join(m.path, Marker) }

func (m *mount) checkMarker() error {
	_, err := os.Stat(m.markerPath())
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("the folder has vanished, as when its mount goes away: mount it again, or create %s to use what is there now", m.markerPath())
	}
	return err
}

func (m *mount) attach() error {
	root, err := os.OpenRoot(m.path)
	if err != nil {
		return err
	}
	identity, err := root.Stat(".")
	if err != nil {
		return errors.Join(err, root.Close())
	}
	if m.root != nil {
		_ = m.root.Close() // it was only read
	}
	m.root = root
	m.identity = identity
	return nil
}

var errMoved = errors.New("the path leads to another folder than it did")

// check fails unless the path still leads to the folder that is held open.
func (m *mount) check() error {
	_, err := m.look()
	return err
}

// look is check that also returns the folder as it is now.
func (m *mount) look() (fs.FileInfo, error) {
	now, err := os.Stat(m.path)
	if err == nil && !os.SameFile(now, m.identity) {
		return nil, errMoved
	}
	return now, err
}

// reattach opens the folder anew, as a share that was mounted again needs. Nothing
// else may be using the root.
func (m *mount) reattach() error {
	if m.check() == nil {
		if _, err := m.root.Stat("."); err == nil {
			return nil
		}
	}
	if err := m.checkMarker(); err != nil {
		return err
	}
	return m.attach()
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
