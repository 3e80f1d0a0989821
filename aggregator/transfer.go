package aggregator

import (
	"crypto/sha256"
	"hash"
	"maps"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/piece/checksum"
	"github.com/piecewise-mft/piecewise/internal/piece/pack"
	"github.com/piecewise-mft/piecewise/internal/piece/provenance"
	"github.com/piecewise-mft/piecewise/message"
)

type stage string

const (
	incomplete stage = "incomplete"
	complete   stage = "complete"
	finished   stage = "finished"
	// abandoned is a partial transfer that a newer one has made useless. Only its id is kept.
	abandoned stage = "abandoned"
	// refused has given up its id, and waits for room to be turned back into pieces.
	refused stage = "refused"
)

// A transfer's files in the staging folder are its key with these suffixes.
const (
	stagedFile    = ""        // the pieces that are in order, joined
	parkedFile    = ".parked" // those that came early, as they came
	rewrittenFile = ".out"    // what lands in place of the staged file
)

const (
	// More transfers than this stay in memory only while they are being worked on.
	cacheSize = 256
	// Add syncs by itself once this many transfers have changed.
	maxChanged = 4096
)

// transfer is a row of the ledger. Its exported fields are those of its record.
type transfer struct {
	// Head has the properties of the transfer as a whole, unsealed.
	Head *message.Piece
	// Origin is that of its first piece to arrive.
	pack.Origin
	Held       int64 // pieces, staged or parked
	Staged     int64
	Highest    int64
	StagedSize int64
	ParkedSize int64
	// Unparked counts the bytes of ParkedSize that have been staged since.
	Unparked   int64
	LastHash   string // of the last piece's content
	Compressed bool
	// Started is StartTime, or the arrival if that was earlier, in Unix nanoseconds.
	Started int64
	Plan    *plan
	Waiting string // why it could not land, or was refused
	// WaitingCode counts only while it waits to land.
	WaitingCode fault.Code
	// Begun is an append that was under way when its staged data was lost.
	Begun *begunAppend

	key               int64
	stage             stage
	touched           int64 // the last piece's arrival, or the finish, in Unix nanoseconds
	hasUnreportedGaps bool  // it has gaps, and a piece came since they were last reported

	isStalled bool // that was announced, and no piece has come since

	isStored, isChanged bool
	// staged and parked follow its two files while they are written.
	staged, parked fileCheck
	// encodedHead is nil if Head has changed since it was stored.
	encodedHead []byte
	// verified is its checksum, if that was found right in this process.
	verified string
	// checkedVersion is newer than Plan.Version, and is not stored.
	checkedVersion string
	// isUnreadable says that the Destination takes its file, but will not show it.
	isUnreadable bool
	// landedVersion is that of the file under its name, if it is known.
	landedVersion string
	facts         *provenance.Facts // of Head, once they were needed
	// digest has seen every staged byte, or is nil.
	digest    hash.Hash
	algorithm checksum.Algorithm
}

// isOpen reports whether the transfer is still to land.
func (t *transfer) isOpen() bool { return t.stage == incomplete || t.stage == complete }

// isOver reports whether the transfer takes no more pieces.
func (t *transfer) isOver() bool { return t.stage == finished || t.stage == abandoned }

// source returns what the sender has said of the file.
func (t *transfer) source() provenance.Facts {
	if t.facts == nil {
		t.facts = new(provenance.Of(t.Head))
	}
	return *t.facts
}

// origin is the same for all versions of one file: it is a hash of the sender's host, signer and
// path, and of the name that the file asks for here.
func (t *transfer) origin(name string) []byte {
	parts := []string{strings.ToLower(t.Head.SourceHost), t.signer(), t.Head.SourceName, name}
	digest := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return digest[:16]
}

func (a *Aggregator) path(t *transfer, suffix string) string {
	return a.stagingFolder() + string(filepath.Separator) + t.fileName(suffix)
}

func (t *transfer) fileName(suffix string) string { return strconv.FormatInt(t.key, 10) + suffix }

// find returns nil for an unknown id.
func (a *Aggregator) find(id string) (*transfer, error) {
	if t, found := a.cached[id]; found {
		return t, nil
	}
	return a.ledger.load(id)
}

// change has a transfer saved by the next commit. Call it before changing one.
func (a *Aggregator) change(t *transfer) {
	if !t.isChanged {
		t.isChanged = true
		a.changed = append(a.changed, t)
		a.cached[t.Head.TransferID] = t
	}
}

// evict shrinks the cache after a commit. It keeps what has just changed, for Land to find.
func (a *Aggregator) evict() {
	a.unevictable = min(a.unevictable, len(a.cached))
	if len(a.cached) > cacheSize+len(a.changed)+a.unevictable {
		maps.DeleteFunc(a.cached, func(_ string, t *transfer) bool { return !t.isChanged && t.stage != complete })
		a.unevictable = max(len(a.cached)-len(a.changed), 0)
	}
	for _, t := range a.changed {
		t.isChanged = false
		isAboutToBeNeeded := t.isOpen() && t.Waiting == ""
		isCacheFull := len(a.cached) > 2*maxChanged
		if (!isAboutToBeNeeded || isCacheFull) && a.cached[t.Head.TransferID] == t {
			delete(a.cached, t.Head.TransferID)
		}
	}
}

// removeFiles removes a transfer's files after the next commit.
func (a *Aggregator) removeFiles(t *transfer) {
	a.obsolete = append(a.obsolete, a.path(t, stagedFile), a.path(t, rewrittenFile))
	if t.ParkedSize > 0 {
		a.obsolete = append(a.obsolete, a.path(t, parkedFile))
	}
}
