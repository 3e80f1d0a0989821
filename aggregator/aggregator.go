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
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sync/errgroup"

	"github.com/piecewise-mft/piecewise/internal/disk/durable"
	"github.com/piecewise-mft/piecewise/internal/piece/pack"
	"github.com/piecewise-mft/piecewise/internal/piece/targetname"
	"github.com/piecewise-mft/piecewise/internal/retry"
	"github.com/piecewise-mft/piecewise/seal"
)

// StateFolder is the folder under the root that holds the aggregator's state.
const StateFolder = targetname.StateFolder

// The defaults of Options.Expire and Options.Retain.
const (
	DefaultExpire = 7 * 24 * time.Hour
	DefaultRetain = 30 * 24 * time.Hour
)

// ErrBusy says that another aggregator has the root open.
var ErrBusy = errors.New("another receiver is active on this folder")

// Policy says what happens to a file whose name is taken.
type Policy string

// The policies. Update replaces a file only with a newer version of itself, and gives
// any other file a numbered name. Under Replace, an older transfer never replaces a
// newer one from the same SourceHost.
const (
	Update  Policy = "update"
	Replace Policy = "replace"
	Fail    Policy = "fail"
	Skip    Policy = "skip"
	Rename  Policy = "rename"
	Append  Policy = "append"
)

// ParsePolicy reads a policy's name in any letter case. An empty name is Update.
func ParsePolicy(name string) (Policy, error) {
	policy := cmp.Or(Policy(strings.ToLower(name)), Update)
	if !slices.Contains([]Policy{Update, Replace, Fail, Skip, Rename, Append}, policy) {
		return "", errors.New("use update, replace, fail, skip, rename or append")
	}
	return policy, nil
}

// Options are all optional.
type Options struct {
	// Host is the name that a piece's TargetHostSystem must have, if it has one.
	// The default is this machine's.
	Host     string
	IfExists Policy
	// Keys, and those in KeyFiles, open sealed pieces. With any, unsealed pieces are refused.
	Keys     []seal.Key
	KeyFiles []string
	// Expire is how long a transfer may be idle, and Retain is how long finished
	// ids are kept, and those pieces that were set aside and are known to be spare.
	Expire, Retain time.Duration

	// Prepare sees each verified file before it lands, and may rename, rewrite or
	// refuse it. Any other error postpones the file. It may see a file again.
	Prepare func(context.Context, *File) error
	// Destination, if set, takes the files in place of the root.
	Destination Destination
	// Meanwhile lets pieces be taken while Land waits for a slow Prepare or Destination. It runs
	// on a goroutine of its own, beside that one call, and may use every method but Land and
	// Close. Its context ends with the call, and Land goes on once it has returned. Files still
	// land one at a time, in the same order. An error counts as a failure of the disk.
	Meanwhile func(context.Context) error

	// Hints has, by ReasonCode, a text that is added in brackets to each reason with that
	// code. A program uses it to name its own setting, such as "see the field Host".
	Hints map[string]string

	// Report hears each outcome once it is on stable storage. A crash can skip it.
	Report func(Outcome)
	// Subscribers names those who must hear an outcome even so: see Pending.
	Subscribers func(Outcome) []string
	// Reader names the subscriber, if any, that reads each landed file. No other file
	// lands under that name until it is done: see Due.
	Reader string
	Logger *slog.Logger
}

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

	cached   map[string]*transfer
	changed  []*transfer
	outcomes []Outcome // to report after the next commit
	obsolete []string  // files to remove after the next commit
	refused  map[refusalKey]time.Time
	mayAsk   bool // some transfer may have gaps that nobody was told of
	landing  landingProgress
	witness  witness
	turns    turns
	room     room
	// exportAt is when to turn refused transfers into pieces, or zero if none waits for that.
	exportAt time.Time
	// hasWarnedOfModes says that the disk is known to refuse modes.
	hasWarnedOfModes bool
	// problems holds until the ledger or the folder of rejected pieces changes.
	problems problemCache
}

// Open takes over a root, which it creates if it is missing, and cleans up after
// a crash.
func Open(root string, options Options) (*Aggregator, error) {
	a := &Aggregator{options: options, cached: map[string]*transfer{}, refused: map[refusalKey]time.Time{}, mayAsk: true}
	a.landing.backoff = retry.Backoff{First: 200 * time.Millisecond, Longest: 10 * time.Second}
	if err := a.settleOptions(); err != nil {
		return nil, err
	}
	if err := a.open(root); err != nil {
		return nil, errors.Join(err, a.Close())
	}
	return a, nil
}

func (a *Aggregator) settleOptions() (err error) {
	o := &a.options
	if o.IfExists, err = ParsePolicy(string(o.IfExists)); err != nil {
		return fmt.Errorf("IfExists: %w", err)
	}
	if o.Host == "" {
		if o.Host, err = os.Hostname(); err != nil {
			return err
		}
	}
	o.Expire = cmp.Or(o.Expire, DefaultExpire)
	o.Retain = cmp.Or(o.Retain, DefaultRetain)
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	a.keys, err = pack.LoadKeys(o.Keys, o.KeyFiles...)
	a.unpacker = pack.NewUnpacker(a.keys)
	a.packer = pack.NewPacker(a.keys)
	return err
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

// Sync puts everything that was added or set aside on stable storage.
func (a *Aggregator) Sync() error { return a.ledger.Spoil(a.sync()) }

func (a *Aggregator) sync() error {
	if err := a.auditBroken(); err != nil {
		return err
	}
	written, err := a.stager.flush()
	if err != nil {
		return err
	}
	if len(written) == 0 {
		return a.commit()
	}
	return a.commitAfter(func() error {
		if err := durable.SyncFiles(durable.Paths{}, written); err != nil {
			return err
		}
		return durable.SyncFolder(a.stagingFolder())
	})
}

// commit records what has changed. Staged data must be synced first.
func (a *Aggregator) commit() error { return a.commitAfter(func() error { return nil }) }

// commitAfter writes the ledger's rows while the files that they speak of are synced,
// and commits once both are done.
func (a *Aggregator) commitAfter(syncFiles func() error) (err error) {
	defer func() { _ = a.ledger.Spoil(err) }()
	var syncing errgroup.Group
	syncing.Go(syncFiles)
	err = a.saveChanged()
	if err := cmp.Or(syncing.Wait(), err); err != nil {
		return err
	}
	if err := a.rejected.sync(); err != nil {
		return err
	}
	if err := a.ledger.commit(); err != nil {
		return err
	}
	for _, path := range a.obsolete {
		_ = os.Remove(path) // the next Open removes what stays
	}
	a.evict()
	outcomes := a.outcomes
	a.changed = nil
	a.obsolete = nil
	a.outcomes = nil
	a.room.isMeasured = false
	err = a.exportRefused()
	if a.options.Report != nil {
		for _, outcome := range outcomes {
			a.options.Report(outcome)
		}
	}
	return err
}

func (a *Aggregator) saveChanged() error {
	for _, t := range a.changed {
		if t.ParkedSize > 0 && t.Held == t.Staged {
			t.ParkedSize = 0
			t.Unparked = 0
			a.obsolete = append(a.obsolete, a.path(t, parkedFile))
		}
		if err := a.ledger.save(t); err != nil {
			return err
		}
	}
	return nil
}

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
