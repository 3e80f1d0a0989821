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
	if len(t.parts) > 0 {
		return t.loadParts(ctx, source)
	}
	err = t.transact(ctx, source.limit(), func(book ledger.Ledger) error {
		l := &load{plan: t.plan, target: t.target, ledger: book, source: source, file: source.file(), result: &result}
		if err := l.run(ctx); err != nil || source.Announce == nil {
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
	ledger ledger.Ledger
	source Source
	file   ledger.File // the source, as the ledger knows it
	result *Result
	digest string // of the source, once it has been read for that

	split   *split // nil unless the table takes one of the source's record types
	entryID string // of the load that stands for the source, once that is known
}

func (l *load) run(ctx context.Context) error {
	if l.source.isReceived() {
		return l.loadTransfer(ctx)
	}
	return l.loadFile(ctx)
}

// loadID makes an entry's id. The same identity gives the same id, so that a second try finds what the first left.
func loadID(identity string) string { return fmt.Sprintf("%.12x", sha256.Sum256([]byte(identity))) }

func (l *load) transferID() string { return loadID("transfer " + l.source.TransferID) }

func (l *load) loadTransfer(ctx context.Context) error {
	earlier, found, err := l.ledger.ByID(l.transferID())
	if err != nil {
		return err
	}
	if found { // a crash came before the receiver had noted it
		l.entryID = earlier.ID
		l.setResult(earlier)
		return nil
	}
	if err := l.markGrownAsKept(); err != nil {
		return err
	}
	return l.loadOrSkip(ctx)
}

// markGrownAsKept marks the last delivery of a file that has grown as kept. The file then counts
// as changed and not as new, which would double the rows that it began with.
func (l *load) markGrownAsKept() error {
	if !l.source.HasGrown {
		return nil
	}
	last, found, err := l.ledger.Latest(l.file)
	if !found || last.State != ledger.Received || last.Size >= l.source.Size {
		return err
	}
	last.State = ledger.Kept
	return l.ledger.Put(last)
}

func (l *load) loadFile(ctx context.Context) (err error) {
	if l.file.FileName, err = l.findName(); err != nil {
		return err
	}
	if err := l.loadOrSkip(ctx); err != nil {
		return err
	}
	return l.keepAliases()
}

// loadOrSkip compares the source with the earlier versions of its file, and acts on that.
func (l *load) loadOrSkip(ctx context.Context) error {
	versions, err := l.versionsOf(l.file)
	if err != nil {
		return err
	}
	if len(versions) == 0 {
		return l.loadNew(ctx)
	}
	last := versions[len(versions)-1]
	isSame, err := l.isUnchanged(last)
	if err != nil {
		return err
	}
	mayReadBetter := isSame && last.Size > 0 // by a schema that has been mended
	isFirstContent := !isSame && len(versions) == 1
	mayLackType := l.split != nil && last.Size > 0 && last.Bad == 0
	switch {
	case last.Good == 0 && !mayLackType && (mayReadBetter || isFirstContent):
		return l.tryAgain(ctx, last, isSame)
	case !isSame:
		return l.loadChanged(ctx, versions)
	case l.addsRepeat(last):
		return l.add(ctx)
	}
	l.result.IsSameFile = !l.source.isReceived()
	return l.skipUnchanged(last)
}

// versionsOf returns the loads of a file that has stayed in its place, the oldest first.
// If the file was about to leave and the source has another stamp, it did leave, just before a crash: there are none.
func (l *load) versionsOf(file ledger.File) ([]ledger.Entry, error) {
	versions, err := l.ledger.InPlace(file)
	if len(versions) == 0 {
		return nil, err
	}
	if last := versions[len(versions)-1]; last.State == ledger.Leaving && last.Stamp != l.source.Stamp {
		return nil, err
	}
	return versions, err
}

// loadNew loads a file that has no earlier version in the table, under its real name.
func (l *load) loadNew(ctx context.Context) error {
	l.file.FileName = l.source.realName()
	if err := l.ledger.Mark(l.file, ledger.Gone); err != nil {
		return err
	}
	if isSkipped, err := l.skipIfRepeat(); isSkipped || err != nil {
		return err
	}
	uncompressed, err := l.versionsBeforeCompression()
	if err != nil {
		return err
	}
	if len(uncompressed) > 0 {
		return l.loadChangedAndCompressed(ctx, uncompressed)
	}
	if err := l.checkLoadsWithoutHost(); err != nil {
		return err
	}
	return l.add(ctx)
}

// checkLoadsWithoutHost refuses a file that its sender keeps, if a load from an unknown host may be an earlier version of it.
func (l *load) checkLoadsWithoutHost() error {
	isKeptBySender := l.source.isReceived() && !l.source.Leaving
	if !isKeptBySender || l.plan.changes.Action == add {
		return nil
	}
	other, found, err := l.ledger.WithoutHost(l.file.FileName)
	if !found {
		return err
	}
	return rows.Refusef("it may be a new version of load %d, which has its name and no known host; "+
		"back that out with piecewise table undo, or say on-change: add to keep both", other.Number)
}

// tryAgain reads a file that gave no rows once more, since it or the schema may have been mended.
func (l *load) tryAgain(ctx context.Context, last ledger.Entry, isSame bool) error {
	if !isSame && l.isAliased() {
		return l.loadNew(ctx)
	}
	if err := l.ledger.Forget(last.ID); err != nil {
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

func (l *load) loadChanged(ctx context.Context, versions []ledger.Entry) error {
	action := l.plan.changes.Action
	// A file replaces the rows of another one only if a link that led to that now leads to it.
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
		return l.loadNew(ctx)
	}
	return l.add(ctx)
}

func (l *load) refuseChanged(last ledger.Entry) error {
	cause := fmt.Sprintf("it has changed since its rows were loaded, in load %d", last.Number)
	if last.FileName != l.source.realName() {
		cause += " from " + last.FileName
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
	return l.ledger.Mark(versions[0].File, ledger.Replaced)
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
	if entry.Turn, err = l.ledger.NextTurn(l.file.FileName); err != nil {
		return err
	}
	entry.ID = loadID(fmt.Sprintf("file %d %s", entry.Turn, l.file.FileName))
	if l.source.isReceived() {
		entry.ID = l.transferID()
	}
	if err := l.readInto(ctx, entry); err != nil {
		return err
	}
	l.setResult(*entry)
	entry.State = l.state()
	if err := l.ledger.Add(entry); err != nil {
		return err
	}
	l.result.Load = entry.Number
	l.entryID = entry.ID
	return l.endVersions()
}

func (l *load) readInto(ctx context.Context, entry *ledger.Entry) error {
	copyRows := l.copyRows
	if l.split != nil {
		copyRows = l.copyPart
	}
	read, err := copyRows(ctx, entry)
	entry.Digest = read.Digest
	entry.UnpackedDigest = read.UnpackedDigest
	if entry.UnpackedDigest != "" {
		entry.UnpackedName = unpack.PlainName(entry.FileName)
	}
	entry.Size = read.Size
	entry.Good = l.result.Good
	entry.Bad = l.result.Bad
	entry.Rejects = l.result.Rejects
	return err
}

// setResult copies a load's number and counts to the result.
func (l *load) setResult(entry ledger.Entry) {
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
// is, so its mended form counts as a change and cannot double the good rows. So does one that other tables may yet lack.
func (l *load) state() ledger.State {
	switch {
	case !l.source.Leaving || l.result.Shortfall != "" || l.split != nil:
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
	return l.ledger.Mark(l.file, ledger.Gone)
}
