// Package rejects writes a source's bad rows to a file, and refuses a source that has too many.
package rejects

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/piecewise-mft/piecewise/internal/disk/durable"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
)

const (
	version = 1
	// From this many bad rows on, a source is refused as soon as they outnumber its good ones.
	mostBeforeGood = 100_000
)

// Row is a bad row.
type Row struct {
	Line   int64  `json:"line"`
	Column string `json:"column"`
	Reason string `json:"reason"`
	Record string `json:"record,omitempty"`
	Bytes  []byte `json:"bytes,omitempty"`
}

func (r Row) String() string {
	if r.Column == "" {
		return fmt.Sprintf("line %d: %s", r.Line, r.Reason)
	}
	return fmt.Sprintf("line %d, column %q: %s", r.Line, r.Column, r.Reason)
}

// line is a Row as the file has it.
type line struct {
	Version int    `json:"version"`
	File    string `json:"file"`
	Row
}

// File has one source's bad rows, as JSON Lines. It is made when the first one comes.
type File struct {
	Path       string
	MakeFolder func() error // makes the folder of Path
	Limit      fs.FileMode  // the widest mode that it may have
	Source     string       // the name of the file that the rows are from
	Threshold  int          // the schema's ErrorThreshold
	// IsPart says that the rows are some of a source's, whose share of bad ones has been judged already.
	IsPart bool

	Count int64  // of the rows so far
	First string // what is wrong with the first of them

	file     *os.File
	buffered *bufio.Writer
}

// create makes the file under its temporary name, closed to others.
func (r *File) create() (err error) {
	if err := r.MakeFolder(); err != nil {
		return err
	}
	temporary := r.Path + durable.TempSuffix
	_ = os.Remove(temporary) // a crash may have left one, with another mode
	mode := durable.PrivateMode(filepath.Dir(r.Path)) & r.Limit
	if r.file, err = os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode); err != nil {
		return err
	}
	r.buffered = bufio.NewWriter(r.file)
	return nil
}

// Add writes a row, and refuses the source once it has too many. Good counts its good rows so far.
func (r *File) Add(row Row, good int64) error {
	if r.file == nil {
		if err := r.create(); err != nil {
			return err
		}
		r.First = row.String()
	}
	encoder := json.NewEncoder(r.buffered)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(line{Version: version, File: r.Source, Row: row}); err != nil {
		return err
	}
	r.Count++
	if r.IsOverThreshold(r.Count) {
		return r.refuse(fmt.Sprintf("it has more bad rows than the error-threshold of %d", r.Threshold))
	}
	if r.Count > mostBeforeGood {
		return r.CheckShare(good)
	}
	return nil
}

// IsOverThreshold reports whether so many bad rows refuse a source, however many are good.
func (r *File) IsOverThreshold(bad int64) bool {
	return r.Threshold != schema.NoThreshold && bad > int64(r.Threshold)
}

// CheckShare refuses a source with more bad rows than good ones, unless a threshold allows them.
func (r *File) CheckShare(good int64) error {
	if r.IsPart || r.Threshold != schema.NoThreshold || r.Count <= good {
		return nil
	}
	return r.refuse(fmt.Sprintf("it has more bad rows than good ones (%d against %d)", r.Count, good))
}

func (r *File) refuse(cause string) error {
	return rows.Refusef("%s, so none of its rows was loaded; the first is %s; see %s", cause, r.First, r.Path)
}

// Close puts the file on stable storage, since the source may be deleted next.
func (r *File) Close() error {
	if r.file == nil {
		_ = os.Remove(r.Path) // a try that was refused may have left one
		return nil
	}
	if err := errors.Join(r.buffered.Flush(), r.file.Sync(), r.file.Close()); err != nil {
		return err
	}
	if err := durable.Rename(r.file.Name(), r.Path, false); err != nil {
		return err
	}
	return durable.SyncFolder(filepath.Dir(r.Path))
}
