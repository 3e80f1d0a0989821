// Package table lands record files as typed tables: data files in a folder, or
// rows merged into a database. One call of Load takes one source, whole and once.
//
// Rows run in batches from a format's reader to package files, which has a format's writer
// encode them, or to package merge.
package table

import (
	"cmp"
	"context"
	"io"
	"io/fs"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/table/files"
	"github.com/piecewise-mft/piecewise/internal/table/ledger"
	"github.com/piecewise-mft/piecewise/internal/table/merge"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

// target is where rows go. All but Begin and Close are called between Begin and End.
type target interface {
	// Begin waits until nobody else has the table, and opens a transaction.
	// Whatever gets rows in it is no more open than limit.
	Begin(ctx context.Context, limit fs.FileMode) (ledger.Ledger, error)
	// Lacks reports whether the table has columns, but none of a name.
	Lacks(column string) (bool, error)
	// Arrange puts columns in the order that the table needs.
	Arrange(rows.Fields) (rows.Fields, error)
	// NewSink is told whether the source itself gave its columns their types. The sink
	// adds what it counts to the load's entry.
	NewSink(ctx context.Context, load *ledger.Entry, fields rows.Fields, constants rows.Constants, typed bool) (rows.Sink, error)
	// Drop removes the rows of some loads, or refuses if it cannot tell them from others.
	Drop([]ledger.Entry) error
	Clear(context.Context) error
	Commit(context.Context) error
	// End drops what was not committed.
	End()
	Close() error
}

// Table is an open table. It is safe for concurrent use, and takes one source at a time.
type Table struct {
	plan   *Plan
	mu     sync.Mutex
	target target
}

// Source is a file to load.
type Source struct {
	// FileName is its absolute path on the host that it came from, or its URL.
	FileName string
	// RealName is a local file's path without the symlinks among its folders.
	RealName string
	// Open may be called twice. Its reader should fail if the file changes.
	Open func() (io.ReadCloser, error)
	// Limit is the widest mode that lets nobody read its rows who cannot read it. 0 sets none.
	Limit fs.FileMode
	// Announce, if set, returns the notices to commit together with the load.
	Announce func(Result) []Notice

	// TransferID identifies a received file. Host and KeyID are those of its sender.
	TransferID  string
	Host, KeyID string
	Sent        time.Time
	// How the sender read it, for what the schema leaves out.
	Encoding, RecordSeparator string
	RecordLength              int
	Binary                    bool // the length and the separator are in bytes

	// The rest tells whether the file was loaded before.
	Stamp        string // the store's version of it
	StampIsProof bool   // the same stamp means the same content
	Size         int64
	ModTime      time.Time
	// Leaving says that the caller will archive or delete the file and then call Left,
	// unless there is a Shortfall. Of a received file, it says that its sender does not keep it.
	Leaving bool
	// HasGrown says that a received file is its last delivery and more, since that was not removed in time.
	HasGrown bool
}

func (s Source) realName() string { return cmp.Or(s.RealName, s.FileName) }

func (s Source) isReceived() bool { return s.TransferID != "" }

// unnamedHost stands for a sender that does not say who it is.
const unnamedHost = "?"

func (s Source) file() ledger.File {
	if !s.isReceived() {
		return ledger.File{FileName: s.FileName}
	}
	host := strings.ToLower(strings.ReplaceAll(s.Host, "\x00", ""))
	return ledger.File{FileName: s.FileName, Host: cmp.Or(host, unnamedHost), KeyID: s.KeyID}
}

// Result says what became of a source. The counts are also set if it was refused.
type Result struct {
	Load int64 // the number of the load that has its rows
	// Repeated says that the table had its name and content already, and the counts are from then.
	// IsSameFile adds that it has not arrived again, but stayed in its place.
	Repeated, IsSameFile bool
	// Shortfall tells of bad rows that no error-threshold allows. The good ones are loaded.
	Shortfall string
	Guarded   int64 // values that got an apostrophe, since a spreadsheet would run them
	Replaced  bool  // its rows took the place of those from its earlier content
	Good, Bad int64
	Rejects   string // the path of the file with the bad rows
	FirstBad  string // what was wrong with the first of them
	Notes     []string
	Digest    string // of its content: xxh64, a colon and the sum
}

// Details are what an event says of a source's rows.
func (r Result) Details() map[string]string {
	details := map[string]string{"goodRows": strconv.FormatInt(r.Good, 10), "badRows": strconv.FormatInt(r.Bad, 10)}
	if r.Rejects != "" {
		details["rejects"] = r.Rejects
	}
	if r.Guarded > 0 {
		details["guardedValues"] = strconv.FormatInt(r.Guarded, 10)
	}
	if r.Load > 0 {
		details["load"] = strconv.FormatInt(r.Load, 10)
	}
	if r.Repeated {
		details["loadedBefore"] = "true"
	}
	return details
}

// IsRefusal reports whether an error is the fault of the source or the settings,
// so that trying again is of no use.
func IsRefusal(err error) bool {
	return fault.CodeOf(err) == fault.TableRefused
}

// Open opens the table, and makes its folder if it is missing. It dials no server yet.
func (p *Plan) Open(ctx context.Context) (t *Table, err error) {
	t = &Table{plan: p}
	p.closeOldBookkeeping()
	if p.database != nil {
		t.target, err = merge.Open(p.database, p.merge)
	} else if err = p.makeHomeFolder(p.scratch()); err == nil {
		t.target, err = files.Open(ctx, p.location, p.home, p.files)
	}
	if err != nil {
		return nil, err
	}
	return t, nil
}

// Close releases the table.
func (t *Table) Close() error { return t.target.Close() }

// transact commits what work does, unless it fails.
func (t *Table) transact(ctx context.Context, limit fs.FileMode, work func(ledger.Ledger) error) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	book, err := t.target.Begin(ctx, limit)
	if err != nil {
		return err
	}
	defer t.target.End()
	if err := work(book); err != nil {
		return err
	}
	return t.target.Commit(ctx)
}

// Recover reaches the table, and publishes what an earlier run committed but left unpublished.
func (t *Table) Recover(ctx context.Context) error {
	if t.plan.isUnmade() {
		return nil
	}
	return t.transact(ctx, noLimit, func(ledger.Ledger) error { return nil })
}

// Left says whether a file that was Leaving is gone. If so, the next one of its name adds rows.
func (t *Table) Left(ctx context.Context, source Source, gone bool) error {
	state := ledger.Kept
	if gone {
		state = ledger.Gone
	}
	return t.transact(ctx, noLimit, func(book ledger.Ledger) error {
		name, err := follow(book, source.realName())
		if err != nil {
			return err
		}
		return book.Mark(ledger.File{FileName: name}, state)
	})
}
