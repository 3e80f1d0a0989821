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
	for _, name := range []string{source.FileName, source.RealName} {
		if !utf8.ValidString(name) || strings.ContainsRune(name, 0) {
			return result, rows.Refusef("its name %q is not UTF-8 text, so no table can hold it; rename it", name)
		}
	}
	err = t.transact(ctx, source.limit(), func(book ledger.Ledger) error {
		l := &load{plan: t.plan, target: t.target, book: book, source: source, name: source.FileName, result: &result}
		take := l.inPlace
		if source.TransferID != "" {
			take = l.received
		}
		if err := take(ctx); err != nil || source.Announce == nil {
			return err
		}
		return putNotices(book, source.Announce(result))
	})
	return result, err
}

// load is one call of Load.
type load struct {
	plan   *Plan
	target target
	book   ledger.Ledger
	source Source
	name   string // of the source, in the ledger
	result *Result
}

// loadID is a function of its input, so that a second try finds what the first left.
func loadID(identity string) string { return fmt.Sprintf("%.12x", sha256.Sum256([]byte(identity))) }

func (l *load) repeat(earlier ledger.Entry) {
	*l.result = Result{Repeated: true, Good: earlier.Good, Bad: earlier.Bad, Rejects: earlier.Rejects, Digest: earlier.Digest}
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

func (l *load) inPlace(ctx context.Context) (err error) {
	if l.name, err = l.findName(); err != nil {
		return err
	}
	last, entry, stayed, err := l.nextEntry()
	if err != nil {
		return err
	}
	if stayed {
		err = l.again(ctx, last, entry)
	} else {
		err = l.addAsNew(ctx)
	}
	if err != nil {
		return err
	}
	return l.keepAliases()
}

// addAsNew loads a file that has no rows of its own in the table, under its real name.
func (l *load) addAsNew(ctx context.Context) error {
	l.name = l.source.realName()
	_, entry, _, err := l.nextEntry()
	if err != nil {
		return err
	}
	if err := l.book.Mark(l.name, ledger.Gone); err != nil {
		return err
	}
	return l.add(ctx, entry)
}

// nextEntry returns the last load under the source's name, and what would follow it.
func (l *load) nextEntry() (last, next ledger.Entry, stayed bool, err error) {
	last, _, err = l.book.Latest(l.name)
	next = ledger.Entry{Turn: last.Turn + 1, State: ledger.Kept, Stamp: l.source.Stamp, Modified: l.source.ModTime.UnixNano()}
	next.ID = loadID(fmt.Sprintf("file %d %s", next.Turn, l.name))
	if l.source.Leaving {
		next.State = ledger.Leaving
	}
	return last, next, l.hasStayed(last), err
}

// hasStayed knows that a file that was leaving, and is not the one that is here, left just before a crash.
func (l *load) hasStayed(last ledger.Entry) bool {
	return last.State == ledger.Kept || last.State == ledger.Leaving && last.Stamp == l.source.Stamp
}

// again takes a file that has stayed in its place since the last load.
func (l *load) again(ctx context.Context, last, entry ledger.Entry) error {
	same, err := l.isUnchanged(last)
	if err != nil {
		return err
	}
	// A file that gave no rows can be tried again, with a better schema or mended, and no row comes twice.
	if last.Good == 0 && (same && last.Size > 0 || !same && last.Turn == 1) {
		if !same && l.isAliased() {
			return l.addAsNew(ctx)
		}
		entry.ID, entry.Turn = last.ID, last.Turn
		if err := l.book.Forget(last.ID); err != nil {
			return err
		}
		err := l.add(ctx, entry)
		if err == nil && same && last.Bad+l.result.Good+l.result.Bad == 0 {
			l.repeat(last)
		}
		return err
	}
	if !same {
		return l.changed(ctx, entry)
	}
	l.repeat(last)
	if l.trustsTime() { // a later run would take the stamp for proof of content that was never read
		entry.Stamp = last.Stamp
	}
	if last.State == entry.State && last.Stamp == entry.Stamp {
		return nil
	}
	last.State, last.Stamp, last.Modified = entry.State, entry.Stamp, entry.Modified
	return l.book.Put(last)
}

// trustsTime is false for a file that is about to go, whose content must be in the table first.
func (l *load) trustsTime() bool { return l.plan.changes.ByTime && !l.source.Leaving }

func (l *load) isUnchanged(last ledger.Entry) (bool, error) {
	switch source := l.source; {
	case source.Size != last.Size, l.plan.changes.ByTime && source.ModTime.UnixNano() != last.Modified:
		return false, nil
	case l.trustsTime(), source.StampIsProof && source.Stamp == last.Stamp:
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
		cause := "it has changed since its rows were loaded"
		if l.isAliased() {
			cause += " from " + l.name
		}
		return rows.Refusef("%s; say --on-change add to keep those and add these, or --on-change replace to have these in their place", cause)
	case "replace":
		if l.isAliased() && !l.source.isBehindLink() { // only a link makes one file the successor of another
			break
		}
		l.result.Replaced = true
		if err := l.target.Drop(l.name); err != nil {
			return err
		}
		if err := l.book.Mark(l.name, ledger.Replaced); err != nil {
			return err
		}
	}
	if l.isAliased() { // there are two files, and each keeps its own rows
		return l.addAsNew(ctx)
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
	l.result.Digest = entry.Digest
	entry.FileName, entry.Size = l.name, content.size
	entry.Good, entry.Bad, entry.Rejects = l.result.Good, l.result.Bad, l.result.Rejects
	return l.book.Put(entry)
}
