package iterator

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/piecewise-mft/piecewise/internal/disk/filechange"
	"github.com/piecewise-mft/piecewise/message"
)

// clockTick is the longest step of the kernel clock that stamps files.
const clockTick = 10 * time.Millisecond

// Open cuts a regular file. Every piece carries the true TotalPieceCount, for
// which a cut by records may read the file once beforehand.
func Open(path string, options Options) (*Iterator, error) {
	rule, err := options.rule()
	if err != nil {
		return nil, err
	}
	file, err := openSource(path)
	if err != nil {
		return nil, err
	}
	options.Template = file.describe(options.Template)
	it := newIterator(rule, options)
	if err := it.readFile(file); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return it, nil
}

func (it *Iterator) readFile(file *sourceFile) (err error) {
	size := file.opened.Size()
	if size > DefaultPieceSize {
		file.awaitClockTick()
	}
	it.progress.Total, it.rule, err = countPieces(it.rule, file, size)
	if err == nil && it.progress.Total == 1 {
		err = checkHasSeparator(it.rule, file, size)
	}
	if err != nil {
		return cmp.Or(file.checkUnchanged(), err)
	}
	it.file = file
	if err := it.readFrom(file); err != nil {
		return err
	}
	it.pipeline.splitter.window.lastPiece = size / it.progress.Total // so that a large piece's buffer need not grow
	it.pipeline.inline = size <= it.rule.pieceSize
	return nil
}

// sourceFile is an open file that remembers how it was found.
type sourceFile struct {
	*os.File
	path   string
	opened fs.FileInfo
}

func openSource(path string) (*sourceFile, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	// Merely opening a FIFO or a device has effects, so look first.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, notRegular(path, info.Mode())
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = notRegular(path, info.Mode())
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &sourceFile{File: file, path: absolute, opened: info}, nil
}

func notRegular(path string, mode fs.FileMode) error {
	switch {
	case mode.IsDir():
		return fmt.Errorf("%q is a folder, not a regular file", path)
	case mode&fs.ModeNamedPipe != 0:
		return fmt.Errorf("%q is a named pipe (FIFO), not a regular file: send it as a stream, through standard input", path)
	default:
		return fmt.Errorf("%q is a device or socket, not a regular file: send it as a stream, through standard input", path)
	}
}

func (f *sourceFile) describe(p message.Piece) message.Piece {
	p.SourceName = cmp.Or(p.SourceName, f.path)
	p.TargetName = cmp.Or(p.TargetName, filepath.Base(f.path))
	p.Permissions = cmp.Or(p.Permissions, fmt.Sprintf("%04o", f.opened.Mode().Perm()))
	p.FileSize = new(f.opened.Size())
	if p.ModTime.IsZero() {
		p.ModTime = f.opened.ModTime().UTC()
	}
	return p
}

// awaitClockTick makes sure that any write from now on gets a new time stamp.
func (f *sourceFile) awaitClockTick() {
	if age := time.Since(filechange.Time(f.opened)); age >= 0 {
		time.Sleep(clockTick - age)
	}
}

func (f *sourceFile) checkUnchanged() error {
	now, err := os.Stat(f.Name())
	if errors.Is(err, fs.ErrNotExist) {
		return sourceChanged("it was moved or deleted")
	}
	if err != nil {
		return err
	}
	switch filechange.Between(f.opened, now) {
	case filechange.Replaced:
		return sourceChanged("another file took its name")
	case filechange.Resized:
		return sourceChanged(fmt.Sprintf("its size went from %d to %d bytes", f.opened.Size(), now.Size()))
	case filechange.Written:
		return sourceChanged("it was written to")
	case filechange.Touched:
		return sourceChanged("its content or attributes were touched")
	}
	return nil
}

func sourceChanged(how string) error {
	return fmt.Errorf("%w: %s; send it again once it is still", ErrSourceChanged, how)
}
