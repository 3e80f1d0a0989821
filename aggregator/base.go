package aggregator

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"syscall"

	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/piece/delta"
	"github.com/piecewise-mft/piecewise/internal/store/local"
)

// A delta builds on its base: an earlier version of its file that has landed here. Only the ledger
// says where that is, and only for the same host, signer and source path. So no sender can read or
// probe another file.

// isBase reports whether a transfer has landed so that its name holds just its source, to be read again.
func (a *Aggregator) isBase(t *transfer) bool {
	if t.stage != finished || !a.keepsBases() || t.Plan.Skipped || t.Head.IsFolder() || t.isUnreadable {
		return false
	}
	p := t.Plan
	whole := t.wholeFingerprint()
	end := p.Size
	if p.AppendAt != nil {
		end += *p.AppendAt
	}
	return whole.Checksum == p.Checksum && whole.Size == end
}

// keepsBases is false where files cannot be read back, as from a table.
func (a *Aggregator) keepsBases() bool {
	appendsElsewhere := a.options.Destination != nil && a.options.IfExists == Append
	return a.inspector() != nil && !appendsElsewhere
}

// series is the same for the transfers that may build on each other. No name and no id starts as it does.
func (t *transfer) series() string { return "\x00" + string(t.origin("")) }

// ownBase returns the transfer that a delta names as its base, or nil unless that is of its series.
func (a *Aggregator) ownBase(t *transfer, wanted delta.Base) (*transfer, error) {
	base, err := a.find(wanted.TransferID)
	if base == nil || base == t || base.series() != t.series() {
		return nil, err
	}
	return base, err
}

// basePlace is a name under which a base has landed.
type basePlace struct {
	fingerprint
	name string
	// version is the one that the file had then, if that is known.
	version string
}

// placesOfBase returns where a delta's base may still be. It fails with heldBack if that is about to land.
func (a *Aggregator) placesOfBase(t *transfer, wanted delta.Base) ([]basePlace, error) {
	base, err := a.ownBase(t, wanted)
	if err != nil || !a.keepsBases() {
		return nil, err
	}
	if base != nil && base.stage == complete && !base.lacksBase() {
		return nil, heldBack{error: fmt.Errorf("it is a delta of the transfer %.100s, which has yet to land", wanted.TransferID), behind: t.series()}
	}
	content := fingerprint{Size: wanted.Size, Algorithm: wanted.Algorithm, Checksum: wanted.Checksum}
	// The transfer may be forgotten, or the same content may have come under another id.
	landings, err := a.ownLandings(t)
	var places []basePlace
	for name, row := range landings {
		if row.fingerprint == content {
			places = append(places, basePlace{content, name, row.version})
		}
	}
	if err != nil || base == nil || !a.isBase(base) || base.wholeFingerprint() != content {
		return places, err
	}
	place := basePlace{fingerprint: content, name: base.Plan.Name}
	if slices.ContainsFunc(places, func(other basePlace) bool { return other.name == place.name }) {
		return places, nil
	}
	row, err := a.ledger.landingAt(place.name, "")
	if row != nil && row.fingerprint == content {
		place.version = row.version
	}
	return append(places, place), err
}

// ownLandings returns the versions of a transfer's file under the name that it asks for, and under its numbered one.
func (a *Aggregator) ownLandings(t *transfer) (map[string]*landing, error) {
	origin := t.origin(t.sentName())
	numbered, err := a.ledger.numberedName(origin)
	if err != nil {
		return nil, err
	}
	landings := map[string]*landing{}
	for _, name := range []string{t.sentName(), numbered} {
		row, err := a.ledger.landingAt(name, "")
		if err != nil {
			return nil, err
		}
		if row != nil && bytes.Equal(row.origin, origin) {
			landings[name] = row
		}
	}
	return landings, nil
}

// baseFile is a base that is open.
type baseFile struct {
	*os.File
	mode   fs.FileMode
	isCopy bool
}

func (f baseFile) close() {
	_ = f.Close() // nothing in it is needed any more
	if f.isCopy {
		_ = os.Remove(f.Name()) // the next Open removes what stays
	}
}

// openBase fails with errOtherBase unless a place still holds what landed there. It does not use the ledger.
func (a *Aggregator) openBase(ctx context.Context, place basePlace) (baseFile, error) {
	found, err := a.inspector().Inspect(ctx, place.name)
	// An append that a crash has cut off leaves more.
	hasSize := found.Size == place.Size || (found.Size > place.Size && a.options.IfExists == Append)
	switch {
	case err != nil:
		return baseFile{}, markOtherBase(err)
	case !hasSize:
		return baseFile{}, errOtherBase
	}
	open := a.openLandedBase
	if a.options.Destination != nil {
		open = a.downloadBase
	}
	file, isSame, err := open(ctx, place)
	base := baseFile{File: file, mode: found.Mode.Perm(), isCopy: a.options.Destination != nil}
	if isSame {
		return base, nil
	}
	if file != nil {
		base.close()
	}
	return baseFile{}, markOtherBase(cmp.Or(err, errOtherBase))
}

// markOtherBase tells a file that is gone or shut from a failure of its disk or store, which may pass.
func markOtherBase(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || fault.Is(err) {
		return errOtherBase
	}
	return err
}

// openLandedBase reads the file only if it was touched since it landed.
func (a *Aggregator) openLandedBase(_ context.Context, place basePlace) (file *os.File, isSame bool, err error) {
	if file, err = a.target.root.OpenFile(place.name, os.O_RDONLY|syscall.O_NONBLOCK, 0); err != nil {
		return nil, false, errOtherBase
	}
	if info, err := file.Stat(); err == nil && local.Version(info) == place.version {
		return file, true, nil
	}
	isSame, _ = place.matches(file) // one that cannot be read is of no use either
	return file, isSame, nil
}

// downloadBase copies a base from the Destination, since a delta may take its parts in any order.
func (a *Aggregator) downloadBase(ctx context.Context, place basePlace) (file *os.File, isSame bool, err error) {
	stored, err := a.inspector().Open(ctx, place.name)
	if err != nil {
		return nil, false, err
	}
	defer stored.Close()
	if file, err = os.CreateTemp(a.stagingFolder(), "base-"); err != nil {
		return nil, false, err
	}
	isSame, err = place.matches(io.TeeReader(stored, file))
	return file, isSame, err
}
