package aggregator

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/piece/delta"
	"github.com/piecewise-mft/piecewise/internal/store/local"
)

// A delta builds on its base: an earlier version of its file that has landed here. Only the ledger
// says where that is, and only for the same host, signer and source path. So no sender can read or
// probe another file. A delta without its base waits, whole, until that lands or its file comes whole.

// allPieces is what a delta without its base is said to lack.
const allPieces = "1-"

// isBase reports whether a finished transfer's file was left so that a delta can build on it.
func (a *Aggregator) isBase(t *transfer) bool {
	return t.stage == finished && a.keepsBases() && a.remembersLanding(t) && !t.Plan.isConverted()
}

func (a *Aggregator) keepsBases() bool {
	return a.options.Destination == nil && a.options.IfExists != Append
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
	if err != nil || base == nil || !a.isBase(base) || base.fingerprint() != content {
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
	mode fs.FileMode
}

// openBase fails with errOtherBase unless a place still holds what landed there. It does not use the ledger.
func (a *Aggregator) openBase(ctx context.Context, place basePlace) (baseFile, error) {
	// Merely opening a FIFO or a device has effects, so look first.
	if _, err := a.target.Inspect(ctx, place.name); err != nil {
		return baseFile{}, errOtherBase
	}
	file, err := a.target.root.OpenFile(place.name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return baseFile{}, errOtherBase
	}
	info, err := file.Stat()
	isSame := err == nil && info.Size() == place.Size
	if isSame && local.Version(info) != place.version {
		isSame, _ = place.matches(file) // one that cannot be read is of no use either
	}
	if !isSame {
		return baseFile{}, errors.Join(errOtherBase, file.Close())
	}
	return baseFile{file, info.Mode().Perm()}, nil
}

// lacksBase reports whether a transfer is a delta that waits for its base.
func (t *transfer) lacksBase() bool {
	return t.stage == complete && t.Plan == nil && t.Waiting != "" && t.WaitingCode == fault.BaseMissing
}

// isIdleDelta is lacksBase for a transfer that Land is not trying just now.
func (a *Aggregator) isIdleDelta(t *transfer) bool {
	return t.lacksBase() && !a.isBusyWith(t.Head.TransferID)
}

// awaitBase returns why a delta waits. It drops one that a newer version has made useless.
func (a *Aggregator) awaitBase(t *transfer, wanted delta.Base) error {
	why := fmt.Sprintf("the version that it builds on (TransferId %.100s) has not landed here, or was converted, changed or moved", wanted.TransferID)
	if !a.keepsBases() {
		why = "this receiver keeps no version to build on"
	}
	missing := heldBack{error: fmt.Errorf("it is a delta, and %s: use resend, which sends the file whole", why), behind: t.series(), code: fault.BaseMissing}
	landings, err := a.ownLandings(t)
	if err != nil {
		return err
	}
	for _, row := range landings {
		if row.started > t.Started && a.replacesVersions(t) {
			return errors.Join(a.abandon(t), errOtherBase)
		}
	}
	if !t.lacksBase() {
		a.wantWhole(t)
		a.releaseDeltasOf(t) // those that build on it lack their base too
	}
	return missing
}

// releaseDeltasOf has the deltas that wait in a transfer's series tried again, each by itself.
func (a *Aggregator) releaseDeltasOf(t *transfer) {
	progress := &a.landing
	if len(progress.held) == 0 {
		return
	}
	series := t.series()
	for _, id := range progress.held[series] {
		progress.hold(series+id, id)
		progress.release(series + id)
	}
	delete(progress.held, series)
}

// wantWhole has askForWhole tell a delta's sender, if that takes receipts.
func (a *Aggregator) wantWhole(t *transfer) {
	a.change(t)
	t.hasUnreportedGaps = t.Head.ReplyTo != ""
	a.mayHaveGaps = true
}

// askForWhole makes a Gaps outcome for each delta that lacks its base, once neither has had a piece for a time.
func (a *Aggregator) askForWhole(idle time.Duration) error {
	return a.eachAt(complete, math.MaxInt64, func(t *transfer) error {
		if !t.hasUnreportedGaps || !t.lacksBase() {
			return nil
		}
		wanted, _ := delta.ParseBase(t.Head.Delta) // it would not wait otherwise
		base, err := a.ownBase(t, wanted)
		if err != nil {
			return err
		}
		touched := t.touched
		if base != nil && base.isOpen() {
			touched = max(touched, base.touched)
		}
		if time.Since(instant(touched)) < idle || !a.isIdleDelta(t) {
			a.mayHaveGaps = true
			return nil
		}
		a.change(t)
		t.hasUnreportedGaps = false
		outcome := a.withReason(t.outcome(Gaps), fault.BaseMissing, t.Waiting)
		outcome.Missing = allPieces
		return a.addOutcome(outcome)
	})
}

// expireDeltas sets aside the deltas that have lacked their base since before a time.
func (a *Aggregator) expireDeltas(before time.Time) error {
	return a.eachAt(complete, before.UnixNano(), func(t *transfer) error {
		if !a.isIdleDelta(t) {
			return nil
		}
		reason := fmt.Sprintf("it expired: it is a delta, and its base has not come for %v", a.options.Expire)
		return a.setAside(t, a.withReason(t.outcome(Expired), fault.Expired, reason))
	})
}
