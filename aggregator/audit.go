package aggregator

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/piecewise-mft/piecewise/internal/disk/durable"
	"github.com/piecewise-mft/piecewise/internal/piece/checksum"
	"github.com/piecewise-mft/piecewise/internal/store/local"
)

// errDataLost says that staged data was removed, cut or altered. Its transfer is
// incomplete again, and lacks the pieces that were lost.
var errDataLost = errors.New("its staged data was removed or altered")

// fileCheck notices when somebody else changes a file that is being staged, so that
// the digest in memory is trusted only while it is that of the bytes on the disk. It
// belongs to the stager's writer until awaitWrites.
type fileCheck struct {
	// version is the file's after our last write, or empty if that was before a restart.
	version string
	mode    fs.FileMode
	modTime time.Time
	// isDoubtful says that the file was touched, so it is read before it lands. isBroken says
	// that its size was changed, so it is read at the next Sync.
	isDoubtful, isBroken bool
}

// around runs a write that is to start at the file's end.
func (c *fileCheck) around(file *os.File, offset int64, write func() error) error {
	if offset > 0 {
		before, err := file.Stat()
		if err != nil {
			return err
		}
		c.isBroken = c.isBroken || before.Size() != offset
		c.isDoubtful = c.isDoubtful || local.Version(before) != c.version
	}
	if err := write(); err != nil {
		return err
	}
	after, err := file.Stat()
	if err == nil {
		c.version = local.Version(after)
		c.mode = after.Mode()
		c.modTime = after.ModTime()
	}
	return err
}

// versionOf returns "" for a file that is missing.
func versionOf(path string) string {
	info, err := os.Lstat(path)
	if err != nil {
		return ""
	}
	return local.Version(info)
}

// trustsDigest reports whether the digest in memory is that of the staged file, as the stager
// last left it. A later change is for checkContent to find, just before the file lands.
func (a *Aggregator) trustsDigest(t *transfer) bool {
	hasDigest := t.digest != nil && t.algorithm == algorithmOf(t.Head)
	hasSeenAllWrites := !t.staged.isDoubtful && t.staged.version != ""
	if !hasDigest || !hasSeenAllWrites {
		return false
	}
	// If somebody truncated the file during one of our writes, only a hole shows it.
	return t.StagedSize <= durable.DirectFrom || !durable.HasHoles(a.path(t, stagedFile), t.StagedSize)
}

// auditBroken audits the transfers whose files the stager found shorter or longer than it left them.
func (a *Aggregator) auditBroken() error {
	if err := a.stager.awaitWrites(); err != nil {
		return err
	}
	for _, t := range a.changed {
		if t.isOpen() && (t.staged.isBroken || t.parked.isBroken) {
			if err := ignore(a.audit(t), errDataLost); err != nil {
				return err
			}
		}
	}
	return nil
}

// audit checks a transfer's files against the hashes of its pieces, and renews its digest.
// It forgets the pieces that are not sound, so that they are asked for again, and then
// fails with errDataLost.
func (a *Aggregator) audit(t *transfer) error {
	if err := a.stager.awaitWrites(); err != nil {
		return err
	}
	a.stager.awaitDigests()
	a.change(t)
	heldBefore := t.Held
	a.noteBegunAppend(t)
	t.Plan = nil
	t.verified = ""
	if err := a.auditParked(t); err != nil {
		return err
	}
	if err := a.auditStaged(t); err != nil {
		return err
	}
	if t.Held == heldBefore {
		return nil
	}
	t.stage = incomplete
	t.Waiting = ""
	t.touched = a.ledger.now()
	t.hasUnreportedGaps = t.Head.ReplyTo != ""
	a.mayHaveGaps = true
	missing, err := a.ledger.missing(t)
	a.options.Logger.Warn(fmt.Sprintf("%q (TransferId %.100s) lacks pieces %.200s: %v in %s. Keep tidy-up jobs out of that folder",
		t.Head.TargetName, t.Head.TransferID, missing, errDataLost, a.stagingFolder()))
	return cmp.Or(err, errDataLost)
}

// openStaged opens one of a transfer's files, and makes one that is missing anew.
func openStaged(path string) (*os.File, error) {
	// It may have had its target's mode already.
	if info, err := os.Stat(path); err == nil && info.Mode()&0o600 != 0o600 {
		_ = os.Chmod(path, info.Mode()|0o600) // the open says what matters
	}
	return os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o666)
}

// isSound reports whether a piece's content is whole and has its hash. It copies what it reads to a writer.
func (p heldPiece) isSound(from io.ReaderAt, offset int64, copyTo io.Writer, buffer []byte) (bool, error) {
	digest := xxhash.New()
	count, err := io.CopyBuffer(io.MultiWriter(digest, copyTo), io.NewSectionReader(from, offset, p.size), buffer)
	return count == p.size && checksum.Hex(digest) == p.hash, err
}

func copyBuffer(size int64) []byte { return make([]byte, min(size+1, 256<<10)) }

// auditStaged keeps the staged pieces up to the first that is not sound.
func (a *Aggregator) auditStaged(t *transfer) error {
	path := a.path(t, stagedFile)
	file, err := openStaged(path)
	if err != nil {
		return err
	}
	defer file.Close()
	t.algorithm = algorithmOf(t.Head)
	t.digest = nil // until all is read, since a part must not pass for the whole
	digest := t.algorithm.New()
	t.staged = fileCheck{version: versionOf(path)}
	var soundCount, soundSize int64
	buffer := copyBuffer(t.StagedSize)
	err = a.ledger.eachPiece(t, 0, func(p heldPiece) (bool, error) {
		if p.number > t.Staged {
			return false, nil
		}
		isSound, err := p.isSound(file, soundSize, digest, buffer)
		if isSound {
			soundCount++
			soundSize += p.size
		}
		return isSound, err
	})
	if err != nil {
		return err
	}
	if soundCount == t.Staged {
		t.digest = digest
	} else {
		if err := a.ledger.forgetPieces(t, soundCount+1, t.Staged); err != nil {
			return err
		}
		t.Staged = soundCount
		t.StagedSize = soundSize
	}
	if info, err := file.Stat(); err != nil || info.Size() == soundSize {
		return err
	}
	if err := file.Truncate(soundSize); err != nil {
		return err
	}
	t.staged.version = versionOf(path)
	return file.Sync()
}

// auditParked keeps each parked piece that is sound.
func (a *Aggregator) auditParked(t *transfer) error {
	t.parked = fileCheck{}
	if t.Held == t.Staged {
		return nil
	}
	file, err := openStaged(a.path(t, parkedFile))
	if err != nil {
		return err
	}
	defer file.Close()
	buffer := copyBuffer(t.ParkedSize)
	err = a.ledger.eachPiece(t, t.Staged, func(p heldPiece) (bool, error) {
		isSound, err := p.isSound(file, p.parkedAt, io.Discard, buffer)
		if err == nil && !isSound {
			err = a.ledger.forgetPieces(t, p.number, p.number)
		}
		return true, err
	})
	if err != nil {
		return err
	}
	return file.Truncate(t.ParkedSize)
}

// checkContent makes sure that the file which a plan is about to land is the one that
// was verified. It reads the file only if that has been touched since.
func (a *Aggregator) checkContent(t *transfer) (fs.FileInfo, error) {
	path := a.file(t).path()
	info, err := os.Lstat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, errDataLost
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular() || info.Size() != t.Plan.Size:
		return nil, errDataLost
	case local.Version(info) == t.contentVersion():
		return info, nil
	}
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrPermission) {
		file, err = openStaged(path)
	}
	if err != nil {
		return nil, err
	}
	defer file.Close()
	algorithm, wanted := t.contentChecksum()
	found, err := algorithm.Of(file)
	if err == nil && differ(found, wanted) {
		return nil, errDataLost
	}
	t.checkedVersion = local.Version(info)
	return info, err
}

// contentVersion is the version of the file that is to land, when it was last known to be right.
func (t *transfer) contentVersion() string { return cmp.Or(t.checkedVersion, t.Plan.Version) }

// contentChecksum is that of the file that is to land, after any conversion.
func (t *transfer) contentChecksum() (checksum.Algorithm, string) {
	if t.Plan.isConverted() {
		return rewriteAlgorithm, t.Plan.RewrittenChecksum
	}
	return algorithmOf(t.Head), t.Plan.Checksum
}
