package table

import (
	"cmp"

	"github.com/piecewise-mft/piecewise/internal/table/ledger"
)

// trustsTime is false for a file that is about to go, whose content must be in the table first.
func (l *load) trustsTime() bool { return l.plan.changes.ByTime && !l.source.Leaving }

// isUnchanged compares the source with the last load of its file.
func (l *load) isUnchanged(last ledger.Entry) (bool, error) {
	source := l.source
	switch {
	case source.Size != last.Size:
		return false, nil
	case l.trustsTime() && nanoseconds(source.ModTime) == last.Modified, source.StampIsProof && source.Stamp == last.Stamp:
		return true, nil
	}
	err := l.readDigest()
	return l.digest == last.Digest, err
}

func (l *load) readDigest() error {
	if l.digest != "" {
		return nil
	}
	content, err := openContent(l.source)
	if err != nil {
		return err
	}
	defer content.Close()
	l.digest, err = content.digest()
	return err
}

// addsRepeat reports whether a source is loaded although an earlier load had its name and content.
// A file that is only here again because it could not go is never added twice.
func (l *load) addsRepeat(earlier ledger.Entry) bool {
	switch {
	case l.plan.changes.Repeat != add:
		return false
	case l.plan.shortfall(earlier) != "":
		return l.plan.IsMerge() || earlier.Modified != nanoseconds(l.source.ModTime)
	case l.source.Leaving && !l.source.isReceived():
		return earlier.State == ledger.Gone || earlier.Stamp != l.source.Stamp
	}
	return true
}

// skipIfRepeat skips a source whose name and content the table has from any earlier load.
func (l *load) skipIfRepeat() (isSkipped bool, err error) {
	earlier, found, err := l.findSameBytes()
	if !found && err == nil && l.plan.changes.Repeat != add {
		earlier, found, err = l.findSameUnpacked()
	}
	if !found || l.addsRepeat(earlier) {
		return false, err
	}
	if l.plan.IsMerge() {
		latest, err := l.latestOf(l.file, earlier.File)
		if err != nil {
			return false, err
		}
		if latest.ID != earlier.ID {
			return l.skipUnlessReturn(earlier, latest), nil
		}
	}
	if earlier.FileName != l.file.FileName { // the file that it was loaded from may still be in its place
		l.reportRepeat(earlier)
		return true, nil
	}
	if earlier.Host != "" && l.file.Host != "" && earlier.KeyID != l.file.KeyID {
		l.reportRepeat(earlier) // the holder of one key gets no say over another's rows
		return true, nil
	}
	// That load becomes the latest version of this file.
	earlier.File = l.file
	if earlier.Turn, err = l.book.NextTurn(l.file.FileName); err != nil {
		return false, err
	}
	return true, l.skip(earlier)
}

func (l *load) findSameBytes() (earlier ledger.Entry, found bool, err error) {
	if hasSize, err := l.book.HasSize(l.file, l.source.Size); !hasSize {
		return earlier, false, err
	}
	if err := l.readDigest(); err != nil {
		return earlier, false, err
	}
	return l.book.WithDigest(l.file, l.source.Size, l.digest)
}

// latestOf returns the last load of either of two names.
func (l *load) latestOf(own, other ledger.File) (ledger.Entry, error) {
	latest, _, err := l.book.Latest(own)
	if err != nil || other.FileName == own.FileName {
		return latest, err
	}
	rival, _, err := l.book.Latest(other)
	if rival.Number > latest.Number {
		return rival, err
	}
	return latest, err
}

// skipUnlessReturn takes a file of changes whose name has had other content since. If it was
// written after that, it has returned to its earlier content, and must be merged again.
func (l *load) skipUnlessReturn(earlier, latest ledger.Entry) (isSkipped bool) {
	if nanoseconds(l.source.ModTime) >= latest.Written {
		return false
	}
	l.reportRepeat(earlier)
	return true
}

// skipUnchanged writes nothing for a file that is as it was last seen.
func (l *load) skipUnchanged(last ledger.Entry) error {
	l.reportRepeat(last)
	// A later run would take a new stamp for proof of content that was never read.
	isAsSeen := last.Stamp == l.source.Stamp || (l.trustsTime() && l.digest == "")
	if isAsSeen && last.State == l.state() && !l.source.isReceived() {
		return nil
	}
	if l.trustsTime() && l.digest == "" {
		l.source.Stamp = last.Stamp
	}
	return l.skip(last)
}

// skip notes that an earlier load stands for the source.
func (l *load) skip(earlier ledger.Entry) error {
	l.reportRepeat(earlier)
	earlier.State = l.state()
	earlier.Stamp = l.source.Stamp
	earlier.Modified = nanoseconds(l.source.ModTime)
	earlier.Sent = max(earlier.Sent, nanoseconds(l.source.Sent))
	if err := l.book.Put(earlier); err != nil {
		return err
	}
	return l.endVersions()
}

func (l *load) reportRepeat(earlier ledger.Entry) {
	l.report(earlier)
	l.result.Repeated = true
	l.result.Digest = cmp.Or(l.digest, earlier.Digest) // it may have been compressed anew
}
