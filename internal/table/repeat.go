package table

import (
	"cmp"

	"github.com/piecewise-mft/piecewise/internal/table/ledger"
)

// trustsTime reports whether the same time and size count as the same content. They never do
// for a file that is about to go, whose content must be in the table first.
func (l *load) trustsTime() bool { return l.plan.changes.ByTime && !l.source.Leaving }

// isUnchanged compares the source with the last load of its file.
func (l *load) isUnchanged(last ledger.Entry) (bool, error) {
	source := l.source
	if source.Size != last.Size {
		return false, nil
	}
	isSameByTime := l.trustsTime() && nanoseconds(source.ModTime) == last.Modified
	isSameByStamp := source.StampIsProof && source.Stamp == last.Stamp
	if isSameByTime || isSameByStamp {
		return true, nil
	}
	err := l.readDigest()
	return l.digest == last.Digest, err
}

func (l *load) readDigest() (err error) {
	if l.digest == "" {
		l.digest, err = l.content().Digest()
	}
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
			return l.skipUnlessReverted(earlier, latest), nil
		}
	}
	if earlier.FileName != l.file.FileName { // the file that it was loaded from may still be in its place
		l.setRepeatResult(earlier)
		return true, nil
	}
	areBothReceived := earlier.Host != "" && l.file.Host != ""
	if areBothReceived && earlier.KeyID != l.file.KeyID {
		l.setRepeatResult(earlier) // that load stays another key's, so this sender can never replace it
		return true, nil
	}
	// That load becomes the latest version of this file.
	earlier.File = l.file
	if earlier.Turn, err = l.ledger.NextTurn(l.file.FileName); err != nil {
		return false, err
	}
	return true, l.skip(earlier)
}

func (l *load) findSameBytes() (earlier ledger.Entry, found bool, err error) {
	if hasSize, err := l.ledger.HasSize(l.file, l.source.Size); !hasSize {
		return earlier, false, err
	}
	if err := l.readDigest(); err != nil {
		return earlier, false, err
	}
	return l.ledger.WithDigest(l.file, l.source.Size, l.digest)
}

// latestOf returns the last load of either of two names.
func (l *load) latestOf(own, other ledger.File) (ledger.Entry, error) {
	latest, _, err := l.ledger.Latest(own)
	if err != nil || other.FileName == own.FileName {
		return latest, err
	}
	rival, _, err := l.ledger.Latest(other)
	if rival.Number > latest.Number {
		return rival, err
	}
	return latest, err
}

// skipUnlessReverted skips a file of changes that was merged before, and whose name has had other content
// since. But if it was written after that content, it has been reverted, and must be merged again.
func (l *load) skipUnlessReverted(earlier, latest ledger.Entry) (isSkipped bool) {
	if nanoseconds(l.source.ModTime) >= latest.Written {
		return false
	}
	l.setRepeatResult(earlier)
	return true
}

// skipUnchanged skips a source that has the content of its last load, and updates that entry only if it has to.
func (l *load) skipUnchanged(last ledger.Entry) error {
	l.setRepeatResult(last)
	l.entryID = last.ID
	if l.trustsTime() && l.digest == "" {
		// The content was not read, so the old stamp stays: a later run would take the new one for proof.
		l.source.Stamp = last.Stamp
	}
	isAsSeen := last.Stamp == l.source.Stamp
	if isAsSeen && last.State == l.state() && !l.source.isReceived() {
		return nil
	}
	return l.skip(last)
}

// skip notes that an earlier load stands for the source.
func (l *load) skip(earlier ledger.Entry) error {
	l.setRepeatResult(earlier)
	l.entryID = earlier.ID
	earlier.State = l.state()
	earlier.Stamp = l.source.Stamp
	earlier.Modified = nanoseconds(l.source.ModTime)
	earlier.Sent = max(earlier.Sent, nanoseconds(l.source.Sent))
	if err := l.ledger.Put(earlier); err != nil {
		return err
	}
	return l.endVersions()
}

func (l *load) setRepeatResult(earlier ledger.Entry) {
	l.setResult(earlier)
	l.result.Repeated = true
	l.result.Digest = cmp.Or(l.digest, earlier.Digest) // it may have been compressed anew
}
