package aggregator

import (
	"fmt"
	"strings"
	"time"

	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/piece/pack"
	"github.com/piecewise-mft/piecewise/internal/piece/targetname"
	"github.com/piecewise-mft/piecewise/internal/store"
)

// A partner's transfers are kept apart from all others in two ways. Their ids start with that
// of the partner's key, which unpack checks, and their names with the partner's folder.

// signer is the same for all of a partner's keys, so that a new key goes on where the old one ended.
func (t *transfer) signer() string { return signerOf(t.Origin) }

func signerOf(origin pack.Origin) string {
	if origin.Partner != "" {
		return "partner:" + origin.Partner
	}
	return origin.KeyID
}

func inFolderOf(partner, name string) string {
	if partner == "" {
		return name
	}
	return partner + "/" + name
}

// sentName is the name under the root that a transfer asks for, before Prepare.
func (t *transfer) sentName() string { return inFolderOf(t.Partner, t.Head.TargetName) }

// wantedName returns the name under the root for one that Prepare has left.
func (t *transfer) wantedName(name string) (string, error) {
	clean, err := targetname.Clean(name)
	if err != nil || t.Partner == "" {
		return clean, err
	}
	return targetname.Clean(inFolderOf(t.Partner, clean))
}

// checkFolder keeps a partner inside its folder, every other sender out of it, and all of them
// out of what is reserved. The name is resolved, so a symlink is no way round.
func (a *Aggregator) checkFolder(t *transfer, name string) error {
	for _, reserved := range a.options.Reserved {
		if _, isInside := store.Under(fold(reserved), fold(name)); isInside {
			return fault.Errorf(fault.BadName, "the name %q is in %q, which the receiver uses itself: move that out of its root, then retry the transfer", name, reserved)
		}
	}
	folder, _, _ := strings.Cut(name, "/")
	if t.Partner != "" && folder != t.Partner {
		return fault.Errorf(fault.BadName, "its name leads through a symlink to %q, outside the folder of the partner %s", name, t.Partner)
	}
	// Windows and shares ignore dots and blanks at the end of a name.
	if t.Partner == "" && a.keys.IsPartner(strings.TrimRight(folder, ". ")) {
		return fault.Errorf(fault.BadName, "the name %q is in the folder of a partner, which has not signed it", name)
	}
	return nil
}

// checkSigned refuses a partner's transfer whose signature does not hold, or whose key
// was revoked while it was staged. A landing that has reached its target is finished all the same.
func (a *Aggregator) checkSigned(t *transfer) error {
	if t.Partner == "" || t.hasBegunToLand() {
		return nil
	}
	return a.keys.CheckSigned(t.Origin, t.Head)
}

// proofOf returns the proof of a partner's landed transfer.
func (a *Aggregator) proofOf(t *transfer) string {
	landedAt := time.Unix(0, min(t.touched, a.ledger.now()))
	proof, err := a.keys.Confirm(t.Origin, t.Head, t.Plan.Name, landedAt)
	if err != nil {
		a.options.Logger.Warn(fmt.Sprintf("%q has landed without a proof: %v", t.Plan.Name, err))
	}
	return proof
}
