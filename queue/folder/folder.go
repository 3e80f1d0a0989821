// Package folder is the queue that needs no server: each piece is a file
// NAME.piece in one folder, which may be a share or a disk that is carried by hand.
//
// Pieces are read in the order of their names. Files that start with a dot or
// end otherwise are left alone, but for the queue's own: a marker that the
// consumer locks, pieces that are still being written, and .receipts/.
//
// A piece file is no more open than its source, except that the group of a folder
// that is group-writable may read it. That is how two users share a queue.
//
// A publisher holds the folder open only while it writes, so that disks can be changed
// under it. So does the consumer of replies, or of a folder that can only be read.
package folder

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/piece/spool"
	"github.com/piecewise-mft/piecewise/message"
	"github.com/piecewise-mft/piecewise/queue"
	"github.com/piecewise-mft/piecewise/queue/internal/waits"
)

const (
	repliesFolder = ".receipts"
	// A listing holds at most twice this many names, the first in order.
	listedAtOnce = 50_000
)

type address struct {
	path    string
	token   string // set for a reply queue
	invalid error
	options queue.Options
	// isDaemon says that the main queue is patient.
	isDaemon bool
	disk     *disk
}

// New returns the queue in a folder. A missing folder is created on first use,
// if its parent exists.
func New(path string, options queue.Options) queue.Queue {
	return address{path: path, options: options, isDaemon: options.Patient, disk: &disk{state: options.State}}
}

func (a address) String() string { return a.path }

func (a address) Describe() queue.Description {
	absolute, err := filepath.Abs(a.path)
	if err != nil { // the working directory has gone, so the queue cannot be opened either
		absolute = a.path
	}
	return queue.Description{Identity: absolute, Folder: absolute}
}

func (a address) Replies(token string) queue.Queue {
	replies := a
	replies.token = token
	replies.options = queue.Options{Logger: a.options.Logger}
	if !message.IsReplyToken(token) {
		replies.invalid = fmt.Errorf("%.60q is not a reply token", token)
	}
	return replies
}

func (a address) newWaits(role string) *waits.Set {
	if a.token != "" {
		role = "reply " + role
	}
	return waits.New(a.options.Log(), role, a.path)
}

// The things that publishers and consumers wait for.
func (a address) forFolder() string  { return "the queue " + filepath.Join(a.path, a.folder()) }
func (a address) forTurn() string    { return a.forFolder() + " to be free" }
func (a address) forRemoval() string { return a.forFolder() + " to let go of pieces" }
func (a address) forRoom() string    { return a.forFolder() + " to have room" }
func (a address) forSpace() string   { return a.forFolder() + " to have room on its disk" }

// folder is where the pieces lie, relative to the queue's path.
func (a address) folder() string {
	if a.token != "" {
		return repliesFolder
	}
	return "."
}

// file returns a name in the folder of pieces, relative to the queue's path.
func (a address) file(name string) string { return filepath.Join(a.folder(), name) }

func (a address) isPiece(name string) bool {
	return strings.HasSuffix(name, spool.Suffix) && name[0] != '.' && strings.HasPrefix(name, a.token)
}

// explainReplies adds the cure to the error of a missing right on a reply queue.
func (a address) explainReplies(err error) error {
	if a.token == "" || !errors.Is(err, fs.ErrPermission) {
		return err
	}
	return fmt.Errorf("%w: both ends need the rights to read and write in %s", err, filepath.Join(a.path, repliesFolder))
}

func eachName(root *os.Root, folder string, visit func(name string)) error {
	listing, err := root.Open(folder)
	if errors.Is(err, fs.ErrNotExist) && folder == repliesFolder {
		return nil
	}
	if err != nil {
		return err
	}
	defer listing.Close()
	return spool.EachName(listing, func(name string) error {
		visit(name)
		return nil
	})
}

// list returns the first of the wanted pieces, in order.
func (a address) list(root *os.Root, wanted func(name string) bool) ([]string, error) {
	var names []string
	keepFirst := func() {
		slices.Sort(names)
		names = slices.Compact(names) // a folder that changes while it is read can repeat a name
		names = names[:min(len(names), listedAtOnce)]
	}
	err := eachName(root, a.folder(), func(name string) {
		if a.isPiece(name) && wanted(name) {
			names = append(names, name)
			if len(names) == 2*listedAtOnce {
				keepFirst()
			}
		}
	})
	keepFirst()
	return names, err
}

func (a address) Peek(ctx context.Context, visit func(queue.Delivery) bool) error {
	if a.invalid != nil {
		return a.invalid
	}
	root, err := os.OpenRoot(a.path)
	if errors.Is(err, fs.ErrNotExist) && a.token != "" {
		return nil
	}
	if err != nil {
		return err
	}
	defer root.Close()
	last := ""
	for {
		names, err := a.list(root, func(name string) bool { return name > last })
		if err != nil || len(names) == 0 {
			return a.explainReplies(err)
		}
		for _, name := range names {
			last = name
			item := load(root, a.file(name), largePiece)
			more := item.gone() || visit(item.finish())
			item.release()
			if !more || ctx.Err() != nil {
				return ctx.Err()
			}
		}
	}
}

// PeekFile shows one piece file, whatever its name. The delivery is valid during the visit.
func PeekFile(path string, visit func(queue.Delivery) bool) error {
	root, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer root.Close()
	item := load(root, filepath.Base(path), largePiece)
	defer item.release()
	visit(item.finish())
	return nil
}
