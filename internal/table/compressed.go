package table

import (
	"cmp"
	"context"
	"slices"

	"github.com/piecewise-mft/piecewise/internal/table/format/registry"
	"github.com/piecewise-mft/piecewise/internal/table/ledger"
	"github.com/piecewise-mft/piecewise/internal/table/unpack"
)

// findSameUnpacked finds a load that differs from the source only in its compression. That may be
// a.csv for a.csv.gz, or a.csv.gz itself, since gzip and zip write a time into each file.
func (l *load) findSameUnpacked() (earlier ledger.Entry, found bool, err error) {
	plain := l.file
	plain.FileName = unpack.PlainName(l.file.FileName)
	hasOtherForm, err := l.ledger.HasPacked(plain)
	if !hasOtherForm && err == nil && plain != l.file {
		_, hasOtherForm, err = l.ledger.Latest(plain)
	}
	if !hasOtherForm {
		return earlier, false, err
	}
	seen, isAsSeen, err := l.readUnpacked()
	if err != nil {
		return earlier, false, err
	}
	earlier, found, err = l.ledger.PackedWithDigest(plain, seen.UnpackedDigest)
	if !found && err == nil {
		earlier, found, err = l.ledger.WithDigest(plain, seen.Size, seen.UnpackedDigest)
	}
	if !found || !l.isKeptWithStamp() {
		return earlier, found, err
	}
	if isAsSeen {
		l.result.IsSameFile = true
		return earlier, true, nil
	}
	return earlier, true, l.ledger.Put(seen)
}

// isKeptWithStamp reports whether a later run will meet the source again, and can tell by its stamp.
func (l *load) isKeptWithStamp() bool { return l.source.StampIsProof && !l.source.Leaving }

// readUnpacked returns a record of what the source holds. A stored one spares decompressing it in every run.
func (l *load) readUnpacked() (seen ledger.Entry, isStored bool, err error) {
	id := loadID("unpacked " + l.source.Stamp + " " + l.file.FileName)
	if l.isKeptWithStamp() {
		if seen, isStored, err = l.ledger.ByID(id); isStored || err != nil {
			return seen, isStored, err
		}
	}
	read, err := l.content().Read(func(*registry.File) error { return nil })
	l.digest = read.Digest
	seen = ledger.Entry{ID: id, File: l.file, State: ledger.Alias}
	seen.UnpackedDigest = cmp.Or(read.UnpackedDigest, read.Digest)
	seen.Size = cmp.Or(read.UnpackedSize, read.Size)
	return seen, false, err
}

// versionsBeforeCompression returns the loads of a kept file that the source is a changed and
// compressed form of, such as a.csv for a.csv.gz. A source that is older than the last of them is
// another file: an earlier a.csv, which was compressed to make way for this one.
func (l *load) versionsBeforeCompression() ([]ledger.Entry, error) {
	plain := l.file
	plain.FileName = unpack.PlainName(l.file.FileName)
	if plain == l.file {
		return nil, nil
	}
	versions, err := l.versionsOf(plain)
	if !slices.ContainsFunc(versions, func(version ledger.Entry) bool { return version.Good > 0 }) {
		return nil, err
	}
	last := versions[len(versions)-1]
	if nanoseconds(l.source.ModTime) < last.Written {
		return nil, nil
	}
	if l.plan.changes.Repeat != add { // a source with the same content has been skipped already
		return versions, nil
	}
	seen, _, err := l.readUnpacked()
	if err != nil || seen.UnpackedDigest == last.Digest {
		return nil, err
	}
	return versions, nil
}

// loadChangedAndCompressed does as for a file that has changed in its place.
func (l *load) loadChangedAndCompressed(ctx context.Context, versions []ledger.Entry) error {
	switch l.plan.changes.Action {
	case "":
		return l.refuseChanged(versions[len(versions)-1])
	case replace:
		if err := l.dropVersions(versions); err != nil {
			return err
		}
	}
	return l.add(ctx)
}
