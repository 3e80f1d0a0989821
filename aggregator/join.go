package aggregator

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/piece/checksum"
	"github.com/piecewise-mft/piecewise/internal/piece/pack"
	"github.com/piecewise-mft/piecewise/message"
)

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

// begin makes a transfer for its first piece. A sealed one must be young enough for its id
// to be remembered, or a carrier could have an old file land a second time.
func (a *Aggregator) begin(in *pack.Unpacked) (*transfer, error) {
	now := time.Now()
	remembered := time.Unix(0, max(now.Add(-a.options.Retain).UnixNano(), a.ledger.forgottenUpTo+1))
	if in.KeyID != "" && in.StartTime.Before(remembered) {
		return nil, fault.Errorf(fault.PossibleReplay,
			"its transfer started at %s, and this receiver remembers ids only since %s, so it may be a replay: send the file again, or retain ids for longer",
			in.StartTime.Format(time.RFC3339), remembered.UTC().Format(time.RFC3339))
	}
	a.ledger.lastKey++
	t := &transfer{Head: headOf(in), Origin: in.Origin, Started: a.ledger.now(), key: a.ledger.lastKey, stage: incomplete}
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
	isFromAnyHost := t.isCancelled() && t.Head.SourceHost == ""
	if t.stage == abandoned && (isFromAnyHost || strings.EqualFold(in.SourceHost, t.Head.SourceHost)) {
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
	if t.stage != incomplete || !mayAddProperties(in, head) {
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

// mayAddProperties reports whether a piece may say more of its transfer than is known.
func mayAddProperties(in *pack.Unpacked, known *message.Piece) bool {
	isFirstOrLast := in.PieceNumber == 1 || in.IsLast()
	addsSize := known.TotalPieceCount < in.TotalPieceCount || (known.FileSize == nil && in.FileSize != nil)
	addsChecksum := len(known.Checksum) < len(in.Checksum) || len(known.ChecksumAlgorithm) < len(in.ChecksumAlgorithm)
	return isFirstOrLast || addsSize || addsChecksum
}

// disagreement returns the first way in which a piece contradicts its transfer. heldHash is
// that of an earlier piece with its number, if one came.
func (t *transfer) disagreement(in *pack.Unpacked, heldHash string) error {
	head := t.Head
	total := cmp.Or(t.Head.TotalPieceCount, in.TotalPieceCount)
	switch {
	case in.Partner != t.Partner:
		return errors.New("it is from another sender")
	case in.TargetName != head.TargetName:
		return fmt.Errorf("its TargetName is %.300q, not %.300q", in.TargetName, head.TargetName)
	case in.Delta != head.Delta:
		return fmt.Errorf("its Delta is %.300q, not %.300q", in.Delta, head.Delta)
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
