package table

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/piecewise-mft/piecewise/internal/table/ledger"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

// Load puts all of a source's good rows in the table, or none. After a crash or
// an error it can be called again with the same source, and adds no row twice.
func (t *Table) Load(ctx context.Context, source Source) (result Result, err error) {
	if !utf8.ValidString(source.FileName) || strings.ContainsRune(source.FileName, 0) {
		return result, rows.Refusef("its name %q is not UTF-8 text, so no table can hold it; rename it", source.FileName)
	}
	err = t.transact(ctx, func(book ledger.Ledger) error {
		l := &load{plan: t.plan, target: t.target, book: book, source: source, result: &result}
		if source.TransferID != "" {
			return l.received(ctx)
		}
		return l.inPlace(ctx)
	})
	return result, err
}

// load is one call of Load.
type load struct {
	plan   *Plan
	target target
	book   ledger.Ledger
	source Source
	result *Result
}

// loadID is a function of its input, so that a second try finds what the first left.
func loadID(identity string) string { return fmt.Sprintf("%.12x", sha256.Sum256([]byte(identity))) }

func (l *load) repeat(earlier ledger.Entry) {
	*l.result = Result{Repeated: true, Good: earlier.Good, Bad: earlier.Bad, Rejects: earlier.Rejects}
}

func (l *load) received(ctx context.Context) error {
	id := loadID("transfer " + l.source.TransferID)
	earlier, found, err := l.book.ByID(id)
	if err != nil || found {
		l.repeat(earlier)
		return err
	}
	return l.add(ctx, ledger.Entry{ID: id, State: ledger.Received})
}

func (l *load) inPlace(ctx context.Context) error {
	source := l.source
	last, found, err := l.book.Latest(source.FileName)
	if err != nil {
		return err
	}
	entry := ledger.Entry{Turn: last.Turn + 1, State: ledger.Kept, Stamp: source.Stamp, Modified: source.ModTime.UnixNano()}
	entry.ID = loadID(fmt.Sprintf("file %d %s", entry.Turn, source.FileName))
	if source.Leaving {
		entry.State = ledger.Leaving
	}
	// A file that was leaving, and is not the one that is here, left just before a crash.
	if !found || last.State == ledger.Gone || last.State == ledger.Leaving && last.Stamp != source.Stamp {
		if err := l.book.Mark(source.FileName, ledger.Gone); err != nil {
			return err
		}
		return l.add(ctx, entry)
	}
	return l.again(ctx, last, entry)
}

// again takes a file that has stayed in its place since the last load.
func (l *load) again(ctx context.Context, last, entry ledger.Entry) error {
	same, err := l.isUnchanged(last)
	if err != nil {
		return err
	}
	// A file that gave no rows can be tried again, with a better schema or mended, and no row comes twice.
	if last.Good == 0 && (same && last.Bad > 0 || !same && last.Turn == 1) {
		entry.ID, entry.Turn = last.ID, last.Turn
		if err := l.book.Forget(last.ID); err != nil {
			return err
		}
		return l.add(ctx, entry)
	}
	if !same {
		return l.changed(ctx, entry)
	}
	l.repeat(last)
	if last.State == entry.State && last.Stamp == entry.Stamp {
		return nil
	}
	last.State, last.Stamp, last.Modified = entry.State, entry.Stamp, entry.Modified
	return l.book.Put(last)
}

func (l *load) isUnchanged(last ledger.Entry) (bool, error) {
	switch source := l.source; {
	case source.Size != last.Size:
		return false, nil
	case l.plan.changes.ByTime:
		return source.ModTime.UnixNano() == last.Modified, nil
	case source.StampIsProof && source.Stamp == last.Stamp:
		return true, nil
	}
	content, err := openContent(l.source)
	if err != nil {
		return false, err
	}
	defer content.Close()
	digest, err := content.digest()
	return digest == last.Digest, err
}

func (l *load) changed(ctx context.Context, entry ledger.Entry) error {
	switch l.plan.changes.Action {
	case "":
		return rows.Refusef("it has changed since its rows were loaded; say --on-change add to keep those and add these, or --on-change replace to have these in their place")
	case "replace":
		l.result.Replaced = true
		if err := l.target.Drop(l.source.FileName); err != nil {
			return err
		}
		if err := l.book.Mark(l.source.FileName, ledger.Replaced); err != nil {
			return err
		}
	}
	return l.add(ctx, entry)
}

func (l *load) add(ctx context.Context, entry ledger.Entry) (err error) {
	content, err := openContent(l.source)
	if err != nil {
		return err
	}
	defer content.Close()
	err = l.copyRows(ctx, entry.ID, content)
	// A reader takes a source that broke off for one that is damaged.
	if content.failure != nil {
		return content.failure
	}
	if err != nil {
		return err
	}
	if entry.Digest, err = content.digest(); err != nil {
		return err
	}
	entry.FileName, entry.Size = l.source.FileName, content.size
	entry.Good, entry.Bad, entry.Rejects = l.result.Good, l.result.Bad, l.result.Rejects
	return l.book.Put(entry)
}
