package instore

import (
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/piecewise-mft/piecewise/internal/option"
)

// A lease's owner locks a file of its name in the user's state folder. If a later receiver finds
// that file unlocked, the owner ran on this host and has died, so its lease need not run out.
// Without such a folder there is only the wait.

// proofPath returns "" if the user has no state folder.
func proofPath(owner string) string {
	var state string
	if option.SettleState(&state) != nil {
		return ""
	}
	return filepath.Join(state, "leases", owner)
}

// proveLife locks the owner's file, if it can. Close the result.
func proveLife(owner string) *flock.Flock {
	name := proofPath(owner)
	lock := flock.New(name, flock.SetFlag(os.O_CREATE|os.O_RDWR))
	_ = os.MkdirAll(filepath.Dir(name), 0o700) // if it is missing, the lock fails
	if isLocked, _ := lock.TryLock(); !isLocked {
		removeProof(owner)
	}
	return lock
}

func isProvenDead(owner string) bool {
	lock := flock.New(proofPath(owner), flock.SetFlag(os.O_RDWR))
	defer lock.Close()
	isLocked, _ := lock.TryLock() // a missing file proves nothing
	return isLocked
}

func removeProof(owner string) {
	_ = os.Remove(proofPath(owner)) // it is only clutter
}
