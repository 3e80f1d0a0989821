package dest

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/internal/piece/checksum"
	"github.com/piecewise-mft/piecewise/internal/store"
)

// sameContent tells whether a file is still what was staged.
const sameContent = checksum.XXH64

// headStart is what is done for a file before its turn: a look at its name and, where the store
// can, an upload under a hidden one. If any of it fails, the file goes the usual way.
type headStart struct {
	file *aggregator.File
	// isSpent says that it was used, or that another file may have taken its name since the look.
	isSpent bool
	// done is closed once the fields below are set.
	done   chan struct{}
	isFree bool
	staged store.Staged
	digest string
}

// Expect implements aggregator.Expecter. It starts only on files for the folder that has just
// taken one. That shows that the login works, and whether the folder allows renaming.
func (d *storeDestination) Expect(ctx context.Context, files []*aggregator.File) {
	d.turn = nil
	for file, start := range d.starts {
		if !slices.Contains(files, file) {
			delete(d.starts, file)
			d.background.Go(func() { start.discard(ctx) })
		}
	}
	if len(files) == 0 {
		d.lastFolder = ""
		return
	}
	for i, file := range files {
		isSecond := slices.ContainsFunc(files[:i], func(earlier *aggregator.File) bool { return clash(earlier.Name, file.Name) })
		if d.starts[file] == nil && path.Dir(file.Name) == d.lastFolder && !isSecond {
			start := &headStart{file: file, done: make(chan struct{})}
			d.starts[file] = start
			d.background.Go(func() { start.run(ctx, d.store, d.key(file.Name)) })
		}
	}
	d.turn = d.starts[files[0]]
}

func (h *headStart) run(ctx context.Context, in store.Store, key string) {
	defer close(h.done)
	_, err := in.Stat(ctx, key)
	h.isFree = errors.Is(err, fs.ErrNotExist)
	stager, canStage := in.(store.Stager)
	if !h.isFree || !canStage {
		return
	}
	content, size, err := open(h.file)
	if err != nil {
		return
	}
	defer content.Close()
	digest := sameContent.New()
	h.staged, _ = stager.Stage(ctx, key, io.TeeReader(content, digest), size, putOptions(h.file))
	h.digest = checksum.Hex(digest)
}

func (h *headStart) discard(ctx context.Context) {
	<-h.done
	if h.staged != nil {
		h.staged.Discard(ctx)
	}
}

// isFor reports whether there is a head start for this name that can still be used, and waits for it.
func (h *headStart) isFor(name string) bool {
	if h == nil || h.isSpent || h.file.Name != name {
		return false
	}
	<-h.done
	return true
}

// publish reports whether it has delivered a file by what was staged for it.
func (h *headStart) publish(ctx context.Context, file *aggregator.File, content *io.SectionReader) bool {
	if !h.isFor(file.Name) || h.staged == nil || file.Limit != h.file.Limit {
		return false
	}
	if digest, err := sameContent.Of(content); err != nil || digest != h.digest {
		return false
	}
	staged := h.staged
	h.staged = nil
	return staged.Publish(ctx) == nil
}

// noteDelivery spends the head starts that a delivery under this name has made stale.
func (d *storeDestination) noteDelivery(name string, result error) {
	d.lastFolder = ""
	if result == nil {
		d.lastFolder = path.Dir(name)
	}
	for file, start := range d.starts {
		start.isSpent = start.isSpent || result != nil || clash(name, file.Name)
	}
}

// clash reports whether two files cannot both have their names.
func clash(name, other string) bool { return isWithin(name, other) || isWithin(other, name) }

// isWithin reports whether a name is another or lies under it, in any letter case.
func isWithin(name, other string) bool {
	_, is := store.Under(strings.ToLower(other), strings.ToLower(name))
	return is
}
