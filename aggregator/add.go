package aggregator

import (
	"io"

	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/piece/notice"
	"github.com/piecewise-mft/piecewise/internal/piece/pack"
	"github.com/piecewise-mft/piecewise/internal/piece/provenance"
	"github.com/piecewise-mft/piecewise/message"
)

// Add takes a piece as it came from a queue, and keeps no reference to it.
func (a *Aggregator) Add(p *message.Piece) error {
	defer func() { a.latest = unpacked{} }()
	return a.ledger.Spoil(a.add(p))
}

func (a *Aggregator) add(p *message.Piece) error {
	if len(a.changed) >= maxChanged || len(a.rejected.unsynced) >= maxChanged {
		if err := a.Sync(); err != nil {
			return err
		}
	}
	in, reason := a.unpackOnce(p)
	// A piece counts as come unless it is damaged, or not known to be for this receiver.
	facts := provenance.Of(&in.Piece)
	if reason == nil || fault.CodeOf(reason) == fault.BadName {
		a.noteStamp(in, facts)
	}
	switch {
	case reason != nil:
		return a.refusePiece(p, in, reason)
	case notice.IsCancel(&in.Piece):
		return a.takeNotice(in)
	case notice.IsTally(&in.Piece):
		return a.takeWithdrawals(in, facts)
	}
	return a.addToTransfer(p, in, facts)
}

// addToTransfer takes a piece of a file, both as it came and unpacked.
func (a *Aggregator) addToTransfer(p *message.Piece, in *pack.Unpacked, facts provenance.Facts) error {
	t, err := a.find(in.TransferID)
	if err != nil {
		return err
	}
	var heldHash string
	var reason error
	isNew := t == nil || t.stage == refused
	if isNew {
		t, reason = a.begin(in)
	} else {
		if heldHash, err = a.ledger.hashOf(t, in.PieceNumber); err != nil {
			return err
		}
		reason = a.join(t, in, heldHash)
	}
	switch {
	case reason != nil:
		return a.refusePiece(p, in, reason)
	case t.isOver() && in.ReplyTo != "" && (in.IsLast() || (t.isCancelled() && in.PieceNumber == 1)):
		return a.repeatOutcome(t, in)
	case in.IsLast() && t.lacksBase() && a.isIdleDelta(t): // its sender asks after it
		a.wantWhole(t)
		return nil
	case t.stage != incomplete:
		return nil
	case isNew:
		t.facts = &facts
		if err := a.dropAbandoned(t); err != nil {
			return err
		}
		if err := a.noteOrder(t); err != nil {
			return err
		}
	}
	a.change(t)
	if heldHash == "" {
		t.touched = a.ledger.now()
		t.isStalled = false
		err = a.stageOrPark(t, in)
	}
	a.noteIfWhole(t)
	t.hasUnreportedGaps = t.Head.ReplyTo != "" && t.Highest > t.Staged
	a.mayHaveGaps = a.mayHaveGaps || t.hasUnreportedGaps
	return err
}

func (a *Aggregator) noteIfWhole(t *transfer) {
	if t.Staged > 0 && t.Staged == t.Head.TotalPieceCount {
		t.stage = complete
		a.room.largestWhole = max(a.room.largestWhole, t.StagedSize)
	}
}

// stageOrPark stages the next piece of a transfer, and parks one that is early.
func (a *Aggregator) stageOrPark(t *transfer, in *pack.Unpacked) error {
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
		parked := a.stager.at(position{path: a.path(t, parkedFile), offset: t.ParkedSize, check: &t.parked, mode: 0o600})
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
	at := position{path: a.path(t, stagedFile), offset: t.StagedSize, digest: t.digest, check: &t.staged, mode: t.stagedMode()}
	// A small file gets its modification time with its data, which spares it a second sync.
	// One that may wait in the staging folder does not, since a tidy-up job would take it for old.
	mayWait := a.options.Destination != nil || a.options.Reader != "" || a.options.IfExists == Append
	if t.Head.TotalPieceCount == 1 && !mayWait {
		at.modTime = t.Head.ModTime
	}
	w := a.stager.at(at)
	t.Staged++
	t.StagedSize += size
	return w
}
