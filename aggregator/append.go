package aggregator

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/piecewise-mft/piecewise/internal/disk/sqlite"
)

// errTargetChanged asks for a new plan.
var errTargetChanged = errors.New("the target has changed since the landing was planned")

// begunAppend is part of a transfer's stored form.
type begunAppend struct {
	Name string `msgpack:"Name,omitempty"`
	At   int64  `msgpack:"At,omitempty"`
}

// noteBegunAppend keeps the place of a plan that is about to be dropped, if the target
// has grown past it, so that the next plan adds nothing twice.
func (a *Aggregator) noteBegunAppend(t *transfer) {
	p := t.Plan
	if p == nil || p.AppendAt == nil {
		return
	}
	if info, err := a.target.root.Stat(p.Name); err == nil && info.Size() > *p.AppendAt {
		t.Begun = &begunAppend{Name: p.Name, At: *p.AppendAt}
	}
}

// placeAppend plans to grow the target, or to create it.
func (a *Aggregator) placeAppend(t *transfer, found *Stored) error {
	if err := a.checkIsNext(t); err != nil {
		return err
	}
	if err := a.keepNewEnd(t); err != nil {
		return err
	}
	switch {
	case found == nil:
		t.Plan.Exclusive = true
	case t.Begun != nil && t.Begun.Name == t.Plan.Name:
		t.Plan.AppendAt = &t.Begun.At // checkTail asks for a new plan if something else lies there
	default:
		t.Plan.AppendAt = &found.Size
	}
	t.Begun = nil
	return nil
}

// keepNewEnd cuts off the front of a source that has grown since it was last appended.
func (a *Aggregator) keepNewEnd(t *transfer) error {
	p := t.Plan
	if p.Whole != nil || (!t.source().Kept && !t.source().Grown) {
		return nil
	}
	var earlier fingerprint
	found, err := a.ledger.Get("SELECT size, algorithm, checksum FROM appended WHERE origin = ?",
		sqlite.Args{t.origin(p.Wanted)}, &earlier.Size, &earlier.Algorithm, &earlier.Checksum)
	if !found || earlier.Size == 0 || earlier.Size >= p.Size {
		return err
	}
	if _, err := a.checkContent(t); err != nil {
		return err
	}
	file := a.file(t)
	hasGrown := false
	err = file.Rewrite(func(dst io.Writer, src io.Reader) (err error) {
		hasGrown, err = earlier.matches(src)
		if !hasGrown {
			return cmp.Or(err, ErrUnchanged)
		}
		_, err = io.Copy(dst, src)
		return err
	})
	if err != nil || !hasGrown {
		return err
	}
	p.Whole = new(t.fingerprint())
	t.checkedVersion = ""
	return p.takeRewritten(file)
}

// recordAppend remembers how much of a source the target has.
func (a *Aggregator) recordAppend(t *transfer) error {
	if !a.ordersAppends() || t.Head.IsFolder() {
		return nil
	}
	whole := t.wholeFingerprint()
	return a.ledger.Exec("INSERT OR REPLACE INTO appended VALUES (?, ?, ?, ?, ?, ?)",
		t.origin(t.Plan.Wanted), whole.Size, string(whole.Algorithm), whole.Checksum, t.source().Kept, t.touched)
}

// appendTo writes the content at the place that the plan recorded, so doing it
// again after a crash adds nothing twice.
func (a *Aggregator) appendTo(ctx context.Context, t *transfer) error {
	if _, err := a.checkContent(t); err != nil {
		return err
	}
	content, err := a.file(t).Open()
	if err != nil {
		return err
	}
	defer content.Close()
	found, err := a.inspect(ctx, t, t.Plan.Name)
	if found == nil {
		return cmp.Or(err, errTargetChanged)
	}
	grown, err := a.openToGrow(t, found.Mode)
	if err != nil {
		return markNameFault(err)
	}
	defer grown.Close()
	if err := checkTail(grown, *t.Plan.AppendAt, content); err != nil {
		return err
	}
	a.narrow(t, found.Mode, grown.Chmod)
	if _, err := io.Copy(io.NewOffsetWriter(grown, *t.Plan.AppendAt), io.NewSectionReader(content, 0, t.Plan.Size)); err != nil {
		return err
	}
	a.setAccess(t, grown.Chown, grown.Chmod)
	return grown.Sync()
}

// openToGrow opens a target that our own Mode, or a source's, may have made read-only.
func (a *Aggregator) openToGrow(t *transfer, mode fs.FileMode) (*os.File, error) {
	root := a.target.root
	grown, err := root.OpenFile(t.Plan.Name, os.O_RDWR, 0)
	isOurDoing := t.Plan.Mode != nil || t.limit()&0o200 == 0
	if !errors.Is(err, fs.ErrPermission) || !isOurDoing || root.Chmod(t.Plan.Name, mode|0o600) != nil {
		return grown, err
	}
	grown, err = root.OpenFile(t.Plan.Name, os.O_RDWR, 0)
	_ = root.Chmod(t.Plan.Name, mode) // it worked just now
	return grown, err
}

// checkTail makes sure that whatever lies where the content is to go is an earlier
// attempt: the content's own bytes, or the zeros that a power loss leaves.
func checkTail(grown *os.File, at int64, content io.Reader) error {
	info, err := grown.Stat()
	if err != nil {
		return err
	}
	if info.Size() < at {
		return errTargetChanged
	}
	const step = 64 << 10
	tail := io.NewSectionReader(grown, at, info.Size()-at)
	found := make([]byte, step)
	wanted := make([]byte, step)
	for {
		foundCount, foundErr := io.ReadFull(tail, found)
		count, wantedErr := io.ReadFull(content, wanted[:foundCount])
		if err := errors.Join(unlessEnd(foundErr), unlessEnd(wantedErr)); err != nil || count == 0 {
			return err
		}
		if bytes.Equal(found[:count], wanted[:count]) {
			continue
		}
		for i, b := range found[:count] {
			if b != wanted[i] && b != 0 {
				return errTargetChanged
			}
		}
	}
}

func unlessEnd(err error) error { return ignore(ignore(err, io.EOF), io.ErrUnexpectedEOF) }
