package aggregator

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strings"
)

// placeVersion chooses a place under Update. The transfer's earlier versions are at the
// numbered name that they were last given, or else at the name that it wants.
func (a *Aggregator) placeVersion(ctx context.Context, t *transfer, atWanted *Stored) error {
	p := t.Plan
	numbered, err := a.ledger.numberedName(t.origin(p.Wanted))
	if err != nil {
		return err
	}
	isNumberedFree := false
	if numbered != "" {
		found, err := a.inspect(ctx, t, numbered)
		if err != nil && !errors.Is(err, errNotAFile) {
			return err
		}
		isNumberedFree = err == nil && found == nil
		if isPlaced, err := a.placeOnto(ctx, t, numbered, found); isPlaced || err != nil {
			return err
		}
	}
	if isPlaced, err := a.placeOnto(ctx, t, p.Wanted, atWanted); isPlaced || err != nil {
		return err
	}
	p.Exclusive = true
	switch {
	case atWanted == nil:
		p.Name = p.Wanted
	case isNumberedFree:
		p.Name = numbered
	default:
		return a.placeBeside(ctx, t)
	}
	return nil
}

// placeOnto takes a name that holds an earlier version of the transfer's file, or the same content.
func (a *Aggregator) placeOnto(ctx context.Context, t *transfer, name string, found *Stored) (isPlaced bool, err error) {
	if found == nil || found.Version == "" {
		return false, nil
	}
	p := t.Plan
	other, err := a.otherVersion(ctx, t, name, found)
	if err != nil {
		return false, err
	}
	if other != nil && other.started <= t.Started {
		p.Name = name
		p.Replaces = &replaced{Version: found.Version, Mode: found.Mode, Description: "its earlier version", IfUnchanged: true}
		return true, nil
	}
	isIdentical, err := a.holdsContent(ctx, t, name, found)
	switch {
	case isIdentical:
		return a.placeOnIdentical(t, name, found)
	case err == nil && other != nil:
		return false, supersededBy(name)
	}
	return false, err
}

// placeOnIdentical handles a name that holds the transfer's content already, which mostly
// counts as a landing. The exception is a file that also has the source's time: it may be the
// source itself, which the sender would delete on the receipt.
func (a *Aggregator) placeOnIdentical(t *transfer, name string, found *Stored) (isPlaced bool, err error) {
	p := t.Plan
	mayBeSource := !t.source().Kept && a.options.Destination == nil && found.ModTime.Unix() == t.Head.ModTime.Unix()
	switch {
	case !mayBeSource: // in a store, the URL in the receipt shows the sender its own source
		p.IsIdentical = true
	case !strings.Contains(t.Head.SourceName, "://"):
		// Replace it. A local sender then sees a new file under that name, and does not delete it.
		p.Replaces = &replaced{Version: found.Version, Mode: found.Mode, Description: "a file with the same content", IfUnchanged: true}
	default:
		// A sender that reads through a file server would not see that, so only our own landing counts.
		last, err := a.ledger.landingAt(name, found.Version)
		if last == nil || !bytes.Equal(last.origin, t.origin(p.Wanted)) {
			return false, err
		}
		p.IsIdentical = true
	}
	p.Name = name
	return true, nil
}

// otherVersion returns the landing at a name if that was of another version of the
// transfer's file, and nobody has changed it since.
func (a *Aggregator) otherVersion(ctx context.Context, t *transfer, name string, found *Stored) (*landing, error) {
	source := t.source()
	if !source.Kept && !source.Grown {
		return nil, nil
	}
	last, err := a.ledger.landingAt(name, found.Version)
	switch {
	case err != nil:
		return nil, err
	case last == nil && source.Kept && source.Earlier != "":
		last = &landing{fingerprint: fingerprint{Size: found.Size, Algorithm: algorithmOf(t.Head), Checksum: source.Earlier}}
	case last == nil || last.Size != found.Size || !bytes.Equal(last.origin, t.origin(t.Plan.Wanted)):
		return nil, nil
	case source.Kept && !last.isKept:
		return nil, nil
	case !source.Kept:
		// A source that is to go may replace only its own beginning, so that no byte is lost.
		if isBeginning, err := a.beginsWith(t, last.fingerprint); !isBeginning {
			return nil, err
		}
	}
	if last.version == found.Version {
		return last, nil
	}
	// A chmod, a restore or another mount changes the version and not the content.
	if isSame, err := a.compareStored(ctx, t, name, last.matches); !isSame {
		return nil, err
	}
	return last, nil
}

// beginsWith reports whether the file that is to land starts with some earlier content, and is longer.
func (a *Aggregator) beginsWith(t *transfer, earlier fingerprint) (bool, error) {
	if earlier.Size >= t.Plan.Size {
		return false, nil
	}
	if _, err := a.checkContent(t); err != nil {
		return false, err
	}
	content, err := a.file(t).Open()
	if err != nil {
		return false, err
	}
	defer content.Close()
	return earlier.matches(content)
}

// holdsContent reports whether a name holds the file that is to land. It compares byte for
// byte, since a sender may have chosen a weak checksum.
func (a *Aggregator) holdsContent(ctx context.Context, t *transfer, name string, found *Stored) (bool, error) {
	if found == nil || found.Version == "" || found.Size != t.Plan.Size {
		return false, nil
	}
	if _, err := a.checkContent(t); err != nil {
		return false, err
	}
	ours, err := a.file(t).Open()
	if err != nil {
		return false, err
	}
	defer ours.Close()
	return a.compareStored(ctx, t, name, func(theirs io.Reader) (bool, error) { return haveSameBytes(ours, theirs, found.Size) })
}

func haveSameBytes(ours, theirs io.Reader, size int64) (bool, error) {
	ourBytes := copyBuffer(size)
	theirBytes := copyBuffer(size)
	for {
		ourCount, ourErr := io.ReadFull(ours, ourBytes)
		theirCount, theirErr := io.ReadFull(theirs, theirBytes)
		if err := errors.Join(unlessEnd(ourErr), unlessEnd(theirErr)); err != nil {
			return false, err
		}
		if !bytes.Equal(ourBytes[:ourCount], theirBytes[:theirCount]) {
			return false, nil
		}
		if isEnd := ourCount < len(ourBytes); isEnd {
			return true, nil
		}
	}
}

// checkReplaceable fails with errTargetChanged if somebody has written to the earlier
// version since the plan was made.
func (a *Aggregator) checkReplaceable(ctx context.Context, t *transfer) error {
	p := t.Plan
	if p.Replaces == nil || !p.Replaces.IfUnchanged {
		return nil
	}
	found, err := a.inspect(ctx, t, p.Name)
	if err != nil || found == nil || found.Version == p.Replaces.Version {
		return err
	}
	// It may be our own upload from before a crash, or be in a store whose versions change by themselves.
	if isOurs, err := a.holdsContent(ctx, t, p.Name, found); isOurs || err != nil {
		return err
	}
	if other, err := a.otherVersion(ctx, t, p.Name, found); err != nil || (other != nil && other.started <= t.Started) {
		return err
	}
	return errTargetChanged
}
