package files

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/piecewise-mft/piecewise/internal/disk/sqlite"
	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/internal/table/format"
	"github.com/piecewise-mft/piecewise/internal/table/partition"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

// output is the next content of one data file. In the flat layout, that starts
// with what earlier loads put there.
type output struct {
	table  *Table
	codec  *format.Codec
	path   string
	staged string
	limit  fs.FileMode

	loads     []string
	spans     []format.Span // one for each of loads
	size      int64         // of the whole file
	isOwnPath bool          // the table wrote the file that is there

	file         *stagedFile
	data         *format.Writer
	newRowsStart int64 // where the new rows start
}

// newOutput looks a path's parts up in the ledger. The output's start and finish leave the
// ledger alone, so they can run in parallel.
func (t *Table) newOutput(path string, codec *format.Codec) (*output, error) {
	o := &output{table: t, codec: codec, path: path, staged: t.stage(rand.Text()), limit: t.limit, isOwnPath: t.shrunk[path]}
	delete(t.shrunk, path)
	t.staged = append(t.staged, o.staged)
	t.cleanUp = append(t.cleanUp, o.close)
	var load string
	var span format.Span
	return o, t.db.Each(`SELECT load, start, end, file_size FROM parts WHERE path = ? ORDER BY start`, sqlite.Args{path}, func() error {
		o.loads = append(o.loads, load)
		o.spans = append(o.spans, span)
		o.isOwnPath = true
		return nil
	}, &load, &span.Start, &span.End, &o.size)
}

func (o *output) start(ctx context.Context) error {
	earlier, err := o.findEarlier(ctx)
	if err != nil {
		return err
	}
	if o.file, err = createStaged(o.staged, o.limit); err != nil {
		return err
	}
	if o.data, err = o.codec.NewWriter(o.file); err != nil {
		return err
	}
	if len(o.spans) > 0 {
		err = o.adopt(ctx, earlier)
	}
	o.newRowsStart = o.data.Size()
	return err
}

// findEarlier looks at the flat file that the output will replace, and takes over its limit.
func (o *output) findEarlier(ctx context.Context) (object store.Object, err error) {
	t := o.table
	if t.settings.Partition.Layout != partition.Flat {
		return object, nil
	}
	object, err = t.store.Stat(ctx, t.key(o.path))
	switch {
	case errors.Is(err, fs.ErrNotExist): // somebody has removed the file, so it starts anew
		o.loads = nil
		o.spans = nil
		return object, nil
	case err != nil:
		return object, err
	case !o.isOwnPath || (len(o.spans) > 0 && object.Size != o.size):
		return object, rows.Refusef("%s was written or changed by something else; move it away", t.store.URL(object.Key))
	}
	if mode := object.Mode.Perm(); mode != 0 {
		o.limit &= mode | 0o600
	}
	return object, nil
}

func (o *output) adopt(ctx context.Context, earlier store.Object) error {
	old, err := o.openEarlier(ctx, earlier)
	if err != nil {
		return err
	}
	defer old.Close()
	o.spans, err = o.data.Adopt(io.NewSectionReader(old, 0, earlier.Size), o.spans)
	return err
}

// openEarlier returns the file itself, or a copy that lasts until the stage is emptied.
func (o *output) openEarlier(ctx context.Context, object store.Object) (*os.File, error) {
	if o.table.location.Features().Paths {
		return os.Open(filepath.FromSlash(object.Key))
	}
	content, err := o.table.store.Open(ctx, object, 0)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	copied, err := os.OpenFile(o.staged+"-earlier", os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	if _, err := io.Copy(copied, content); err != nil {
		return nil, errors.Join(err, copied.Close())
	}
	return copied, nil
}

// finish ends the file. What was added since start came from the load.
func (o *output) finish(load string) error {
	if end := o.data.Size(); end > o.newRowsStart {
		o.loads = append(o.loads, load)
		o.spans = append(o.spans, format.Span{Start: o.newRowsStart, End: end})
	}
	if err := o.data.Finish(); err != nil {
		return err
	}
	o.size = o.data.Size()
	return errors.Join(o.file.flush(), o.close())
}

func (o *output) close() error {
	file := o.file
	o.file = nil
	o.data = nil
	if file == nil {
		return nil
	}
	return file.close()
}

// record notes the file's parts, and the step that publishes it.
func (o *output) record() error {
	db := o.table.db
	err := db.Exec(`DELETE FROM parts WHERE path = ?`, o.path)
	for i := 0; i < len(o.loads) && err == nil; i++ {
		err = db.Exec(`INSERT INTO parts VALUES (?, ?, ?, ?, ?)`, o.path, o.loads[i], o.spans[i].Start, o.spans[i].End, o.size)
	}
	if err != nil {
		return err
	}
	if len(o.loads) == 0 {
		return o.table.addStep(step{path: o.path})
	}
	return o.table.addStep(step{path: o.path, staged: filepath.Base(o.staged), limit: o.limit})
}

// rewriteShrunk writes anew, or removes, the files that lost a part and got no new one.
func (t *Table) rewriteShrunk(ctx context.Context) error {
	for path := range t.shrunk {
		var one int
		shared, err := t.db.Get(`SELECT 1 FROM parts WHERE path = ?`, sqlite.Args{path}, &one)
		if err == nil && shared {
			err = t.rewrite(ctx, path)
		} else if err == nil {
			err = t.addStep(step{path: path})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (t *Table) rewrite(ctx context.Context, path string) error {
	fields, _, err := t.storedColumns()
	if err != nil {
		return err
	}
	codec, err := t.settings.newCodec(fields)
	if err != nil {
		return err
	}
	out, err := t.newOutput(path, codec)
	if err != nil {
		return err
	}
	if err := out.start(ctx); err != nil {
		return err
	}
	if err := out.finish(""); err != nil {
		return err
	}
	return out.record()
}
