package table

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/piecewise-mft/piecewise/internal/table/ledger"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/table/unpack"
)

// The actions of Changes.
const (
	add     = "add"
	replace = "replace"
)

// Load puts all of a source's good rows in the table, or none. After a crash or
// an error it can be called again with the same source, and adds no row twice.
func (t *Table) Load(ctx context.Context, source Source) (result Result, err error) {
	for _, name := range []string{source.FileName, source.RealName} {
		if !utf8.ValidString(name) || strings.ContainsRune(name, 0) {
			return result, rows.Refusef("its name %q is not UTF-8 text, so no table can hold it; rename it", name)
		}
	}
	if IsUncommitted(source.FileName) {
		return result, rows.Refusef("it lies in a folder _temporary, where Spark and Hadoop keep what they have not committed")
	}
	err = t.transact(ctx, source.limit(), func(book ledger.Ledger) error {
		l := &load{plan: t.plan, target: t.target, book: book, source: source, file: source.file(), result: &result}
		take := l.takeFile
		if source.isReceived() {
			take = l.takeTransfer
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
	file   ledger.File // the source, as the ledger knows it
	result *Result
	digest string // of the source, once it has been read for that
}

// loadID is a function of its input, so that a second try finds what the first left.
func loadID(identity string) string { return fmt.Sprintf("%.12x", sha256.Sum256([]byte(identity))) }

func (l *load) transferID() string { return loadID("transfer " + l.source.TransferID) }

func (l *load) takeTransfer(ctx context.Context) error {
	earlier, found, err := l.book.ByID(l.transferID())
	if err != nil {
		return err
	}
	if found { // a crash came before the receiver had noted it
		l.report(earlier)
		return nil
	}
	if err := l.keepBeginning(); err != nil {
		return err
	}
	return l.take(ctx)
}

// keepBeginning makes a file that has grown a change of its last load, whose rows it would double.
func (l *load) keepBeginning() error {
	if !l.source.HasGrown {
		return nil
	}
	last, found, err := l.book.Latest(l.file)
	if !found || last.State != ledger.Received || last.Size >= l.source.Size {
		return err
	}
	last.State = ledger.Kept
	return l.book.Put(last)
}

func (l *load) takeFile(ctx context.Context) (err error) {
	if l.file.FileName, err = l.findName(); err != nil {
		return err
	}
	if err := l.take(ctx); err != nil {
		return err
	}
	return l.keepAliases()
}

func (l *load) take(ctx context.Context) error {
	versions, err := l.versionsOf(l.file)
	if err != nil {
		return err
	}
	if len(versions) == 0 {
		return l.takeNew(ctx)
	}
	last := versions[len(versions)-1]
	isSame, err := l.isUnchanged(last)
	switch {
	case err != nil:
		return err
	case last.Good == 0 && isSame && last.Size > 0, last.Good == 0 && !isSame && len(versions) == 1:
		return l.tryAgain(ctx, last, isSame)
	case !isSame:
		return l.takeChanged(ctx, versions)
	case l.addsRepeat(last):
		return l.add(ctx)
	}
	l.result.IsSameFile = !l.source.isReceived()
	return l.skipUnchanged(last)
}

// versionsOf returns the loads of a file that has stayed in its place, the oldest first. A file that
// was leaving has stayed only if it is the source; else it left just before a crash.
func (l *load) versionsOf(file ledger.File) ([]ledger.Entry, error) {
	versions, err := l.book.InPlace(file)
	if len(versions) == 0 {
		return nil, err
	}
	if last := versions[len(versions)-1]; last.State == ledger.Leaving && last.Stamp != l.source.Stamp {
		return nil, err
	}
	return versions, err
}

// takeNew loads a file that has no earlier version in the table, under its real name.
func (l *load) takeNew(ctx context.Context) error {
	l.file.FileName = l.source.realName()
	if err := l.book.Mark(l.file, ledger.Gone); err != nil {
		return err
	}
	if isSkipped, err := l.skipIfRepeat(); isSkipped || err != nil {
		return err
	}
	if l.source.isReceived() && !l.source.Leaving && l.plan.changes.Action != add {
		other, found, err := l.book.WithoutHost(l.file.FileName)
		if err != nil {
			return err
		}
		if found {
			return rows.Refusef("it may be a new version of load %d, which has its name and no known host; "+
				"back that out with piecewise table undo, or say on-change: add to keep both", other.Number)
		}
	}
	return l.add(ctx)
}

// tryAgain reads a file that gave no rows once more, since it or the schema may have been mended.
func (l *load) tryAgain(ctx context.Context, last ledger.Entry, isSame bool) error {
	if !isSame && l.isAliased() {
		return l.takeNew(ctx)
	}
	if err := l.book.Forget(last.ID); err != nil {
		return err
	}
	if err := l.add(ctx); err != nil {
		return err
	}
	if isSame && last.Bad+l.result.Good+l.result.Bad == 0 {
		l.result.Repeated = true
		l.result.IsSameFile = !l.source.isReceived()
	}
	return nil
}

func (l *load) takeChanged(ctx context.Context, versions []ledger.Entry) error {
	action := l.plan.changes.Action
	// Only a link makes one file the successor of another.
	replaces := action == replace && (!l.isAliased() || l.source.isBehindLink())
	if !replaces {
		if isSkipped, err := l.skipIfRepeat(); isSkipped || err != nil {
			return err
		}
	}
	if action == "" {
		return l.refuseChanged(versions[len(versions)-1])
	}
	if replaces {
		if err := l.dropVersions(versions); err != nil {
			return err
		}
	}
	if l.isAliased() { // there are two files, and each keeps its own rows
		return l.takeNew(ctx)
	}
	return l.add(ctx)
}

func (l *load) refuseChanged(last ledger.Entry) error {
	cause := fmt.Sprintf("it has changed since its rows were loaded, in load %d", last.Number)
	if l.isAliased() {
		cause += " from " + l.file.FileName
	}
	flag := "--on-change"
	if l.source.isReceived() {
		flag = "on-change:"
	}
	return rows.Refusef("%s; say %s add to keep those and add these, or %[2]s replace to have these in their place", cause, flag)
}

func (l *load) dropVersions(versions []ledger.Entry) error {
	isLater := func(version ledger.Entry) bool { return version.Sent > nanoseconds(l.source.Sent) }
	if at := slices.IndexFunc(versions, isLater); at >= 0 {
		return rows.Refusef("load %d is a version of it that was sent later, and an older one never replaces that", versions[at].Number)
	}
	l.result.Replaced = true
	if err := l.target.Drop(versions); err != nil {
		return err
	}
	return l.book.Mark(l.file, ledger.Replaced)
}

// nanoseconds returns 0 for a time that is not known.
func nanoseconds(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return int64(t.Sub(time.Unix(0, 0))) // unlike UnixNano, it keeps far times in order
}

// add loads the source's rows, and records that.
func (l *load) add(ctx context.Context) (err error) {
	entry := &ledger.Entry{
		File: l.file, GivenName: l.source.FileName, Stamp: l.source.Stamp,
		Modified: nanoseconds(l.source.ModTime), Written: nanoseconds(l.source.ModTime), Sent: nanoseconds(l.source.Sent),
	}
	if entry.Turn, err = l.book.NextTurn(l.file.FileName); err != nil {
		return err
	}
	entry.ID = loadID(fmt.Sprintf("file %d %s", entry.Turn, l.file.FileName))
	if l.source.isReceived() {
		entry.ID = l.transferID()
	}
	if err := l.readInto(ctx, entry); err != nil {
		return err
	}
	l.report(*entry)
	entry.State = l.state()
	if err := l.book.Add(entry); err != nil {
		return err
	}
	l.result.Load = entry.Number
	return l.endVersions()
}

func (l *load) readInto(ctx context.Context, entry *ledger.Entry) error {
	content, err := openContent(l.source)
	if err != nil {
		return err
	}
	defer content.Close()
	err = l.copyRows(ctx, entry, content)
	// A reader takes a source that broke off for one that is damaged.
	if content.failure != nil {
		return content.failure
	}
	if err != nil {
		return err
	}
	entry.Digest, entry.UnpackedDigest, err = content.digests()
	if entry.UnpackedDigest != "" {
		entry.UnpackedName = unpack.PlainName(entry.FileName)
	}
	entry.Size = content.size
	entry.Good = l.result.Good
	entry.Bad = l.result.Bad
	entry.Rejects = l.result.Rejects
	return err
}

// report has the result tell of a load.
func (l *load) report(entry ledger.Entry) {
	r := l.result
	r.Load = entry.Number
	r.Good = entry.Good
	r.Bad = entry.Bad
	r.Rejects = entry.Rejects
	r.Guarded = entry.Guarded
	r.Digest = entry.Digest
	r.Shortfall = l.plan.shortfall(entry)
}

// state is that of the source once its rows are in. A file with a shortfall stays where it
// is, so its mended form counts as a change and cannot double the good rows.
func (l *load) state() ledger.State {
	switch {
	case !l.source.Leaving || l.result.Shortfall != "":
		return ledger.Kept
	case l.source.isReceived():
		return ledger.Received
	}
	return ledger.Leaving
}

// endVersions makes the next file of a name a new one, if its sender keeps this one no more.
func (l *load) endVersions() error {
	if l.state() != ledger.Received {
		return nil
	}
	return l.book.Mark(l.file, ledger.Gone)
}
