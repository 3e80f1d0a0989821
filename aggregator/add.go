package aggregator

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/piecewise-mft/piecewise/internal/disk/durable"
	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/piece/checksum"
	"github.com/piecewise-mft/piecewise/internal/piece/pack"
	"github.com/piecewise-mft/piecewise/message"
)

// Add takes a piece as it came from a queue, and keeps no reference to it.
func (a *Aggregator) Add(p *message.Piece) error { return a.ledger.Spoil(a.add(p)) }

func (a *Aggregator) add(p *message.Piece) error {
	if len(a.changed) >= maxChanged || len(a.rejected.unsynced) >= maxChanged {
		if err := a.Sync(); err != nil {
			return err
		}
	}
	in, reason := a.unpack(p)
	if reason != nil {
		return a.refusePiece(p, in, reason)
	}
	t, err := a.find(in.TransferID)
	if err != nil {
		return err
	}
	var heldHash string
	isNew := t == nil || t.stage == refused
	if isNew {
		t, reason = a.begin(in)
	} else if heldHash, err = a.ledger.hashOf(t, in.PieceNumber); err != nil {
		return err
	} else {
		reason = a.join(t, in, heldHash)
	}
	switch {
	case reason != nil:
		return a.refusePiece(p, in, reason)
	case t.isOver() && in.IsLast() && in.ReplyTo != "":
		return a.repeatOutcome(t, in)
	case t.stage != incomplete:
		return nil
	case isNew:
		if err := cmp.Or(a.dropAbandoned(t), a.noteOrder(t)); err != nil {
			return err
		}
	}
	a.change(t)
	if heldHash == "" {
		t.touched = a.ledger.now()
		t.isStalled = false
		err = a.hold(t, in)
	}
	a.noteIfWhole(t)
	t.ask = t.Head.ReplyTo != "" && t.Highest > t.Staged
	a.mayAsk = a.mayAsk || t.ask
	return err
}

func (a *Aggregator) noteIfWhole(t *transfer) {
	if t.Staged > 0 && t.Staged == t.Head.TotalPieceCount {
		t.stage = complete
		a.room.largestWhole = max(a.room.largestWhole, t.StagedSize)
	}
}

// isOver reports whether the transfer takes no more pieces.
func (t *transfer) isOver() bool { return t.stage == finished || t.stage == abandoned }

// headOf returns the properties that describe the transfer, not the piece.
func headOf(in *pack.Unpacked) *message.Piece {
	head := in.Piece
	head.PieceNumber = 1
	head.Priority = 0
	head.RepeatedHeaderSize = 0
	head.Body = nil
	head.PieceHash = ""
	head.Compression = ""
	head.Extra = maps.Clone(head.Extra)
	return &head
}

func (a *Aggregator) begin(in *pack.Unpacked) (*transfer, error) {
	now := time.Now()
	remembered := time.Unix(0, max(now.Add(-a.options.Retain).UnixNano(), a.ledger.forgottenUpTo+1))
	if in.KeyID != "" && in.StartTime.Before(remembered) {
		return nil, fault.Errorf(fault.PossibleReplay,
			"its transfer started at %s, and this receiver remembers ids only since %s, so it may be a replay: send the file again, or retain ids for longer",
			in.StartTime.Format(time.RFC3339), remembered.UTC().Format(time.RFC3339))
	}
	a.ledger.lastKey++
	t := &transfer{Head: headOf(in), KeyID: in.KeyID, Started: a.ledger.now(), key: a.ledger.lastKey, stage: incomplete}
	if !in.StartTime.IsZero() && in.StartTime.Before(now) {
		t.Started = max(in.StartTime.Unix(), 0)*int64(time.Second) + int64(in.StartTime.Nanosecond())
	}
	t.algorithm = algorithmOf(t.Head)
	t.digest = t.algorithm.New()
	return t, nil
}

func algorithmOf(head *message.Piece) checksum.Algorithm {
	return cmp.Or(checksum.Algorithm(head.ChecksumAlgorithm), checksum.Default)
}

// join checks a piece against its transfer, and adds what is new in its properties.
func (a *Aggregator) join(t *transfer, in *pack.Unpacked, heldHash string) error {
	if t.stage == abandoned && strings.EqualFold(in.SourceHost, t.Head.SourceHost) {
		return nil // all that is known of it may be its id
	}
	if err := t.disagreement(in, heldHash); err != nil {
		if t.isOver() {
			return fmt.Errorf("a finished transfer has this TransferId, and %w: give every transfer a new id", err)
		}
		return fmt.Errorf("it disagrees with its transfer: %w", err)
	}
	if t.isOver() {
		return nil
	}
	if in.ReplyTo != "" && in.ReplyTo != t.Head.ReplyTo {
		a.change(t)
		t.Head = new(*t.Head) // a Destination may be reading the old one
		t.Head.ReplyTo = in.ReplyTo
		t.encodedHead = nil
	}
	head := t.Head
	isNews := in.PieceNumber == 1 || in.IsLast() || head.TotalPieceCount < in.TotalPieceCount || (head.FileSize == nil && in.FileSize != nil) ||
		len(head.Checksum) < len(in.Checksum) || len(head.ChecksumAlgorithm) < len(in.ChecksumAlgorithm)
	if t.stage != incomplete || !isNews {
		return nil
	}
	properties := headOf(in).Properties()
	maps.Copy(properties, head.Properties())
	merged := message.FromProperties(properties, nil)
	merged.TotalPieceCount = max(head.TotalPieceCount, in.TotalPieceCount)
	if err := merged.Validate(); err != nil {
		return fmt.Errorf("with those of its transfer's other pieces, %w", err)
	}
	t.Head = merged
	t.facts = nil
	t.encodedHead = nil
	return nil
}

func (t *transfer) disagreement(in *pack.Unpacked, heldHash string) error {
	head := t.Head
	total := cmp.Or(t.Head.TotalPieceCount, in.TotalPieceCount)
	switch {
	case in.TargetName != head.TargetName:
		return fmt.Errorf("its TargetName is %.300q, not %.300q", in.TargetName, head.TargetName)
	case differ(in.TotalPieceCount, total):
		return fmt.Errorf("its TotalPieceCount is %d, not %d", in.TotalPieceCount, total)
	case total != 0 && max(in.PieceNumber, t.Highest) > total:
		return fmt.Errorf("PieceNumber %d is beyond TotalPieceCount %d", max(in.PieceNumber, t.Highest), total)
	case differ(in.ChecksumAlgorithm, head.ChecksumAlgorithm):
		return fmt.Errorf("its ChecksumAlgorithm is %s, not %s", in.ChecksumAlgorithm, head.ChecksumAlgorithm)
	case differ(in.Checksum, head.Checksum):
		return fmt.Errorf("its Checksum is %s, not %s", in.Checksum, head.Checksum)
	case in.FileSize != nil && head.FileSize != nil && *in.FileSize != *head.FileSize:
		return fmt.Errorf("its FileSize is %d, not %d", *in.FileSize, *head.FileSize)
	case differ(in.Hash, heldHash):
		return fmt.Errorf("piece %d came before with other content", in.PieceNumber)
	case in.KeyID != "" && t.KeyID == "" && t.stage == incomplete:
		return errors.New("it is sealed, and the pieces before it were not")
	}
	return nil
}

// differ reports whether two values are both given and not the same.
func differ[T comparable](a, b T) bool {
	var absent T
	return a != absent && b != absent && a != b
}

// hold stages the next piece of a transfer, and parks one that is early.
func (a *Aggregator) hold(t *transfer, in *pack.Unpacked) error {
	if err := a.ledger.addPiece(t, heldPiece{number: in.PieceNumber, size: in.Size, hash: in.Hash, parkedAt: t.ParkedSize}); err != nil {
		return err
	}
	t.Held++
	t.Highest = max(t.Highest, in.PieceNumber)
	t.Compressed = t.Compressed || in.Compression != ""
	if in.PieceNumber == t.Head.TotalPieceCount {
		t.LastHash = in.Hash
	}
	if in.PieceNumber > t.Staged+1 {
		parked := a.stager.at(place{path: a.path(t, parkedFile), offset: t.ParkedSize, check: &t.parked, mode: 0o600})
		t.ParkedSize += in.Size
		return in.WriteContent(parked)
	}
	if err := in.WriteContent(a.stageNext(t, in.Size)); err != nil {
		return err
	}
	if t.Held > t.Staged {
		return a.unpark(t)
	}
	return nil
}

// stageNext returns where the transfer's next piece is to be written.
func (a *Aggregator) stageNext(t *transfer, size int64) io.Writer {
	at := place{path: a.path(t, stagedFile), offset: t.StagedSize, digest: t.digest, check: &t.staged, mode: t.stagedMode()}
	// A small file gets its time with its data, which spares it a second sync. One that may
	// have to wait does not, since a tidy-up job would take it for old.
	if t.Head.TotalPieceCount == 1 && a.options.Destination == nil && a.options.Reader == "" && a.options.IfExists != Append {
		at.modTime = t.Head.ModTime
	}
	w := a.stager.at(at)
	t.Staged++
	t.StagedSize += size
	return w
}

// unpark stages the parked pieces that are next in order. It syncs now and then, and frees
// their old space, so that a file needs no room for a second copy.
func (a *Aggregator) unpark(t *transfer) error {
	var parked *os.File
	var buffer []byte
	defer func() { _ = parked.Close() }() // it is only read, and may be nil
	var copied []heldPiece
	var copiedSize int64
	isSound := true
	err := a.ledger.eachPiece(t, t.Staged, func(p heldPiece) (more bool, err error) {
		if copiedSize >= a.room.reserve()/2 {
			if err := a.freeParked(t, parked, copied); err != nil {
				return false, err
			}
			copied = nil
			copiedSize = 0
		}
		if p.number != t.Staged+1 {
			return false, nil
		}
		a.change(t)
		copied = append(copied, p)
		copiedSize += p.size
		t.Unparked += p.size
		if parked == nil {
			if err := a.stager.awaitWrites(); err != nil {
				return false, err
			}
			if parked, err = openStaged(a.path(t, parkedFile)); err != nil {
				return false, err
			}
			buffer = copyBuffer(t.ParkedSize)
		}
		isSound, err = p.isSound(parked, p.parkedAt, a.stageNext(t, p.size), buffer)
		return isSound, err
	})
	if err == nil && !isSound {
		return ignore(a.audit(t), errDataLost)
	}
	return err
}

// freeParked gives back the space of parked pieces, once their staged copies are safe.
func (a *Aggregator) freeParked(t *transfer, parked *os.File, copied []heldPiece) error {
	if err := a.Sync(); err != nil {
		return err
	}
	a.change(t)
	// Neighbours are freed together, since only whole blocks can be.
	slices.SortFunc(copied, func(a, b heldPiece) int { return cmp.Compare(a.parkedAt, b.parkedAt) })
	start := copied[0].parkedAt
	for i, p := range copied {
		if end := p.parkedAt + p.size; i == len(copied)-1 || copied[i+1].parkedAt != end {
			durable.Free(parked, start, end-start)
			start = copied[min(i+1, len(copied)-1)].parkedAt
		}
	}
	return nil
}
