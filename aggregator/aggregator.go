// Package aggregator turns pieces into verified files. It knows no queue.
//
// Give it pieces in any order, any number of times, of any number of transfers:
//
//	a.Add(piece) // as often as you like
//	a.Sync()     // every piece so far is on stable storage: acknowledge them now
//	a.Land(ctx)  // whole transfers are verified and appear under their names
//
// A bad piece or transfer is no error. It is set aside in .piecewise/rejected,
// which is a folder queue, and reported as an [Outcome]. An error means that the
// disk failed, or with fs.ErrNotExist that somebody removed a part of the state:
// close the aggregator, acknowledge nothing, and open it again
// later. It then goes on from its last Sync, as it does after a crash.
//
// An Aggregator is for one goroutine at a time.
package aggregator

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/piecewise-mft/piecewise/internal/disk/durable"
	"github.com/piecewise-mft/piecewise/internal/piece/pack"
	"github.com/piecewise-mft/piecewise/internal/piece/targetname"
	"github.com/piecewise-mft/piecewise/internal/retry"
)

// StateFolder is the folder under the root that holds the aggregator's state.
const StateFolder = targetname.StateFolder

// ErrBusy says that another aggregator has the root open.
var ErrBusy = errors.New("another receiver is active on this folder")

// Aggregator reassembles files under one root.
type Aggregator struct {
	options  Options
	keys     pack.Keys
	state    string // the absolute path of StateFolder
	lock     *flock.Flock
	ledger   *ledger
	stager   *stager
	rejected *rejected
	target   *target

	unpacker *pack.Unpacker
	packer   *pack.Packer
	// latest is the piece that is about to be added, if it had to be opened before that.
	latest unpacked

	cached      map[string]*transfer
	unevictable int // how many of those the last eviction had to keep
	changed     []*transfer
	outcomes    []Outcome                // to report after the next commit
	atHand      map[int64]*Outcome       // pending ones by their Sequence, which need no decoding
	obsolete    []string                 // files to remove after the next commit
	refused     map[refusalKey]time.Time // when each last made an outcome
	mayHaveGaps bool                     // some transfer may have gaps that were not reported
	landing     landingProgress
	marker      marker
	turns       turns
	room        room
	// counterNews is nil until StartCounting.
	counterNews map[counterKey]*counterNews
	// exportAt is when to turn refused transfers into pieces, or zero if none waits for that.
	exportAt time.Time
	// hasWarnedOfModes says that the disk is known to refuse modes.
	hasWarnedOfModes bool
	problems         problemCache
}

// Open takes over a root, which it creates if it is missing, and cleans up after
// a crash.
func Open(root string, options Options) (*Aggregator, error) {
	a := &Aggregator{options: options, cached: map[string]*transfer{}, refused: map[refusalKey]time.Time{}, mayHaveGaps: true}
	a.landing.backoff = retry.Backoff{First: 200 * time.Millisecond, Longest: 10 * time.Second}
	if err := a.completeOptions(); err != nil {
		return nil, err
	}
	if err := a.open(root); err != nil {
		return nil, errors.Join(err, a.Close())
	}
	return a, nil
}

func (a *Aggregator) open(root string) (err error) {
	if root, err = filepath.Abs(root); err != nil {
		return err
	}
	a.state = filepath.Join(root, StateFolder)
	a.rejected = &rejected{folder: filepath.Join(a.state, rejectedName)}
	if err := a.makeStateFolder(root); err != nil {
		return err
	}
	// These two hold users' data before it has its permissions.
	for _, folder := range []string{a.stagingFolder(), a.rejected.folder} {
		if err := durable.MkdirAll(folder, 0o700); err != nil {
			return err
		}
	}
	a.lock = flock.New(filepath.Join(a.state, "lock"), flock.SetFlag(os.O_CREATE|os.O_RDWR))
	if locked, err := a.lock.TryLock(); err != nil || !locked {
		return fmt.Errorf("%s: %w", root, cmp.Or(err, ErrBusy))
	}
	if a.ledger, err = openLedger(a.state); err != nil {
		return err
	}
	a.ledger.ordersByHost = a.options.IfExists == Replace
	if a.target, err = openTarget(root); err != nil {
		return err
	}
	a.stager = newStager()
	return a.recover()
}

// makeStateFolder closes the state to others, since it has the names of all files.
func (a *Aggregator) makeStateFolder(root string) error {
	if err := durable.MkdirAll(root, 0o777); err != nil {
		return err
	}
	mode := durable.PrivateFolderMode(root)
	if err := durable.MkdirAll(a.state, mode); err != nil {
		return err
	}
	_ = durable.Narrow(a.state, 0o770) // shares refuse it
	return nil
}

func (a *Aggregator) stagingFolder() string { return filepath.Join(a.state, "staging") }

// Close drops what was added since the last Sync.
func (a *Aggregator) Close() error {
	var errs []error
	if a.stager != nil {
		a.stager.stop()
	}
	if a.target != nil {
		errs = append(errs, a.target.close())
	}
	if a.ledger != nil {
		errs = append(errs, a.ledger.Close())
	}
	if a.lock != nil {
		errs = append(errs, a.lock.Close())
	}
	*a = Aggregator{}
	return errors.Join(errs...)
}
