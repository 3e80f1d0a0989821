package instore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/piecewise-mft/piecewise/internal/piece/spool"
	"github.com/piecewise-mft/piecewise/internal/retry"
	"github.com/piecewise-mft/piecewise/internal/store"
	"github.com/piecewise-mft/piecewise/queue"
)

// A receiver becomes the active one by writing a file of its own into .receivers/, and then
// listing that folder. Of two that try at once, at least one sees the other, and withdraws.
// The active one writes a new file now and then. A file's age is judged by the store's clock,
// which a receiver reads off its own file, so the hosts' clocks do not matter.
const (
	claimSuffix = ".claim"
	heldSuffix  = ".held"
	renewEvery  = 30 * time.Second
	leaseLasts  = 90 * time.Second
	// A standby reads the store's clock this often, since clocks drift.
	readClockEvery = time.Hour
	// Receivers that withdraw for each other try this often, after random pauses.
	mostClaims = 6
)

// leaseName has the time of writing, the owner, and whether the owner is active yet.
var leaseName = regexp.MustCompile(`^[0-9a-f]{16}-([A-Z2-7]{8})\.(?:claim|held)$`)

// lease makes a consumer the active one. Only isHeld is for the consumer's goroutine.
type lease struct {
	*link
	owner string
	names spool.Names
	// proof is set from the first write until the files are withdrawn.
	proof *flock.Flock
	// own is the key of the latest file, unless that was withdrawn.
	own string
	// The store's clock showed storeTime at localTime.
	storeTime, localTime time.Time
	swept                time.Time

	stop    context.CancelFunc
	keepers sync.WaitGroup

	mu      sync.Mutex
	renewed time.Time // when the last bid that won began; zero after one that lost
	failure error     // one that waiting cannot cure
}

// takeLease returns once the consumer is the active one, and keeps it so until close.
func takeLease(ctx context.Context, link *link) (*lease, error) {
	l := &lease{link: link, owner: randomID()}
	for began := time.Now(); ; {
		err := l.claim(ctx)
		if err == nil {
			break
		}
		if l.options.Patient && !l.isFinal(err) && ctx.Err() == nil {
			l.report(err)
			if retry.Sleep(ctx, pauseAfter(time.Since(began))) == nil {
				continue
			}
		}
		l.release()
		return nil, err
	}
	l.report(nil)
	var keeping context.Context
	keeping, l.stop = context.WithCancel(context.Background())
	l.keepers.Go(func() { l.keep(keeping) })
	return l, nil
}

// isHeld gives up a little before others would take over.
func (l *lease) isHeld() (bool, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return since(l.renewed) < leaseLasts*5/6, l.failure
}

// since asks both of this host's clocks, since the steady one stops while the host sleeps.
func since(then time.Time) time.Duration { return max(time.Since(then), time.Since(then.Round(0))) }

// keep renews the lease, or claims it again once it was lost.
func (l *lease) keep(ctx context.Context) {
	lastSuccess := time.Now()
	var err error
	for {
		pause := pauseAfter(time.Since(lastSuccess))
		if err == nil {
			l.sweepIfDue(ctx)
			pause = renewEvery
		}
		if retry.Sleep(ctx, pause) != nil {
			return
		}
		if isHeld, _ := l.isHeld(); isHeld {
			err = l.bid(ctx, heldSuffix)
		} else {
			err = l.claim(ctx)
		}
		switch {
		case ctx.Err() != nil:
			return
		case err == nil:
			lastSuccess = time.Now()
		case l.isFinal(err) || (errors.Is(err, queue.ErrBusy) && !l.options.Patient):
			l.mu.Lock()
			l.failure = err
			l.mu.Unlock()
			return
		}
		l.report(err)
	}
}

func (l *lease) report(err error) {
	forLease := l.forStore() + " to note its receiver"
	switch {
	case err == nil:
		l.waits.Over(forLease)
		l.waits.Over(l.forTurn())
	case errors.Is(err, queue.ErrBusy):
		l.waits.Report(l.forTurn(), err)
		l.waits.Over(forLease)
	default:
		l.waits.Report(forLease, err)
	}
}

// claim bids for the lease. Once it knows the store's clock it looks first, so a standby writes nothing.
func (l *lease) claim(ctx context.Context) (err error) {
	backoff := retry.Backoff{First: shortestPause / 2, Jitter: true}
	for range mostClaims {
		if since(l.localTime) < readClockEvery {
			rivals, _, err := l.look(ctx)
			if err != nil {
				return err
			}
			if len(rivals) > 0 {
				return l.errBusy(rivals[0])
			}
		}
		if err := l.addSubfolder(ctx, leasesFolder); err != nil {
			return err
		}
		if err = l.bid(ctx, claimSuffix); !errors.Is(err, queue.ErrBusy) {
			return err
		}
		if err := retry.Sleep(ctx, backoff.Next()); err != nil {
			return err
		}
	}
	return err
}

// bid writes a new file, and withdraws it if a rival is in the way. A rival's mere claim is
// not in the way of the active receiver, since that rival withdraws.
func (l *lease) bid(ctx context.Context, suffix string) error {
	began := time.Now()
	if l.proof == nil {
		l.proof = proveLife(l.owner)
	}
	key := path.Join(l.key(leasesFolder), l.names.Next()+"-"+l.owner+suffix)
	if err := l.files.Add(ctx, key, nil, l.fileMode()); err != nil {
		_ = l.addSubfolder(ctx, leasesFolder) // in case it was tidied away
		return err
	}
	l.own = key
	rivals, void, err := l.look(ctx)
	if err != nil {
		return err
	}
	l.removeVoid(ctx, void)
	wasHeld, _ := l.isHeld()
	for _, rival := range rivals {
		if !wasHeld || path.Ext(rival.Key) == heldSuffix {
			l.withdraw(ctx)
			return l.errBusy(rival)
		}
	}
	l.setRenewed(began)
	return nil
}

// look returns the files of living rivals, and those that count no more.
func (l *lease) look(ctx context.Context) (rivals, void []store.Object, err error) {
	var others []store.Object
	err = l.files.List(ctx, l.key(leasesFolder), "", func(object store.Object) {
		if object.Key != l.own {
			others = append(others, object)
		} else if !writtenAt(object).Equal(l.storeTime) {
			l.storeTime = writtenAt(object)
			l.localTime = time.Now()
		}
	})
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, nil, err
	}
	for _, object := range others {
		owner := ownerOf(object)
		hasRunOut := l.age(object).Abs() > leaseLasts // or the store's clock was set back
		switch {
		case owner == "":
		case owner == l.owner || hasRunOut || isProvenDead(owner):
			void = append(void, object)
		default:
			rivals = append(rivals, object)
		}
	}
	return rivals, void, nil
}

// ownerOf returns "" for a file that is no lease.
func ownerOf(object store.Object) string {
	if name := leaseName.FindStringSubmatch(path.Base(object.Key)); name != nil {
		return name[1]
	}
	return ""
}

func (l *lease) removeVoid(ctx context.Context, void []store.Object) {
	for _, object := range void {
		if l.files.Delete(ctx, object.Key) != nil {
			return // the next bid tries again
		}
	}
	for _, object := range void {
		if owner := ownerOf(object); owner != l.owner && isProvenDead(owner) {
			removeProof(owner)
		}
	}
}

// age returns how old a file is by the store's clock. It is 0 if that is not known.
func (l *lease) age(object store.Object) time.Duration {
	written := writtenAt(object)
	if l.storeTime.IsZero() || written.IsZero() {
		return 0
	}
	return l.storeTime.Add(time.Since(l.localTime)).Sub(written)
}

func (l *lease) errBusy(rival store.Object) error {
	if l.options.Patient {
		return fmt.Errorf("%w, so this one is a standby", queue.ErrBusy)
	}
	left := max(leaseLasts-l.age(rival), time.Second).Round(time.Second)
	return fmt.Errorf("%s: %w: if that one has crashed, try again in %s", l.address, queue.ErrBusy, left)
}

func (l *lease) setRenewed(at time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.renewed = at
}

// withdraw removes the lease's files, with any whose upload only seemed to fail. Those that
// it cannot remove run out, and their proof stays for the next receiver on this host.
func (l *lease) withdraw(ctx context.Context) {
	l.setRenewed(time.Time{})
	if l.proof == nil { // nothing was written
		return
	}
	l.own = ""
	var keys []string
	err := l.files.List(ctx, l.key(leasesFolder), "", func(object store.Object) {
		if ownerOf(object) == l.owner {
			keys = append(keys, object.Key)
		}
	})
	for _, key := range keys {
		err = errors.Join(err, l.files.Delete(ctx, key))
	}
	if err == nil {
		_ = l.proof.Close() // it is empty
		removeProof(l.owner)
		l.proof = nil
	}
}

func (l *lease) release() {
	ctx, cancel := context.WithTimeout(context.Background(), closeLimit)
	defer cancel()
	l.withdraw(ctx)
	if l.proof != nil {
		_ = l.proof.Close() // it is empty
	}
}

func (l *lease) close() {
	l.stop()
	l.keepers.Wait()
	l.release()
}
