package aggregator

import (
	"bytes"
	"time"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/piece/pack"
	"github.com/piecewise-mft/piecewise/message"
)

// record is the stored form of a transfer. Its tags are part of the ledger's format, and
// so are those of the structs in it.
type record struct {
	// Head is a piece file without a body.
	Head        []byte       `msgpack:"Head"`
	Held        int64        `msgpack:"Held"`
	Staged      int64        `msgpack:"Staged"`
	Highest     int64        `msgpack:"Highest"`
	StagedSize  int64        `msgpack:"StagedSize"`
	ParkedSize  int64        `msgpack:"ParkedSize,omitempty"`
	Unparked    int64        `msgpack:"Unparked,omitempty"`
	LastHash    string       `msgpack:"LastHash"`
	KeyID       string       `msgpack:"KeyID,omitempty"`
	IdentityID  string       `msgpack:"IdentityID,omitempty"`
	Partner     string       `msgpack:"Partner,omitempty"`
	Compressed  bool         `msgpack:"Compressed,omitempty"`
	Started     int64        `msgpack:"Started"`
	Plan        *plan        `msgpack:"Plan,omitempty"`
	Waiting     string       `msgpack:"Waiting,omitempty"`
	WaitingCode fault.Code   `msgpack:"WaitingCode,omitempty"`
	Begun       *begunAppend `msgpack:"Begun,omitempty"`
}

func (t *transfer) encode() (encoded []byte, err error) {
	if t.encodedHead == nil {
		if t.encodedHead, err = t.Head.MarshalBinary(); err != nil {
			return nil, err
		}
	}
	buffer := bytes.NewBuffer(make([]byte, 0, len(t.encodedHead)+512))
	encoder := msgpack.GetEncoder()
	defer msgpack.PutEncoder(encoder)
	encoder.Reset(buffer)
	encoder.UseCompactInts(true)
	err = encoder.Encode(&record{
		Head: t.encodedHead, Held: t.Held, Staged: t.Staged, Highest: t.Highest, StagedSize: t.StagedSize, ParkedSize: t.ParkedSize,
		Unparked: t.Unparked, LastHash: t.LastHash, Compressed: t.Compressed, Started: t.Started,
		Plan: t.Plan, Waiting: t.Waiting, WaitingCode: t.WaitingCode, Begun: t.Begun, KeyID: t.KeyID, IdentityID: t.IdentityID, Partner: t.Partner,
	})
	return buffer.Bytes(), err
}

func decodeTransfer(encoded []byte) (*transfer, error) {
	var r record
	if err := msgpack.Unmarshal(encoded, &r); err != nil {
		return nil, err
	}
	t := &transfer{
		Head: new(message.Piece), Held: r.Held, Staged: r.Staged, Highest: r.Highest, StagedSize: r.StagedSize, ParkedSize: r.ParkedSize,
		Unparked: r.Unparked, LastHash: r.LastHash, Compressed: r.Compressed, Started: r.Started,
		Plan: r.Plan, Waiting: r.Waiting, WaitingCode: r.WaitingCode, Begun: r.Begun, isStored: true,
		Origin: pack.Origin{KeyID: r.KeyID, IdentityID: r.IdentityID, Partner: r.Partner},
	}
	return t, t.Head.UnmarshalBinary(r.Head)
}

// outcomeRecord is the stored form of an Outcome that waits for a subscriber. It is
// converted to and from that, so the compiler keeps the two alike.
type outcomeRecord struct {
	ID                string            `msgpack:"ID"`
	Time              time.Time         `msgpack:"Time"`
	Kind              Kind              `msgpack:"Kind"`
	Repeat            bool              `msgpack:"Repeat,omitempty"`
	Properties        *message.Piece    `msgpack:"Properties"`
	KeyID             string            `msgpack:"KeyID,omitempty"`
	Partner           string            `msgpack:"Partner,omitempty"`
	IdentityID        string            `msgpack:"IdentityID,omitempty"`
	Proof             string            `msgpack:"Proof,omitempty"`
	Reason            string            `msgpack:"Reason,omitempty"`
	ReasonCode        string            `msgpack:"ReasonCode,omitempty"`
	Missing           string            `msgpack:"Missing,omitempty"`
	Name              string            `msgpack:"Name,omitempty"`
	Size              int64             `msgpack:"Size,omitempty"`
	Checksum          string            `msgpack:"Checksum,omitempty"`
	ChecksumAlgorithm string            `msgpack:"ChecksumAlgorithm,omitempty"`
	Details           map[string]string `msgpack:"Details,omitempty"`
	Wanted            string            `msgpack:"Wanted,omitempty"`
	Replaced          string            `msgpack:"Replaced,omitempty"`
	IsIdentical       bool              `msgpack:"IsIdentical,omitempty"`
	Shortfall         string            `msgpack:"Shortfall,omitempty"`
	IsNewEnd          bool              `msgpack:"IsNewEnd,omitempty"`
	IsBase            bool              `msgpack:"IsBase,omitempty"`
	DeltaSize         int64             `msgpack:"DeltaSize,omitempty"`
	IsDropped         bool              `msgpack:"IsDropped,omitempty"`
	Sequence          int64             `msgpack:"-"`
	Attempts          int               `msgpack:"-"`
}

func encodeOutcome(outcome Outcome) ([]byte, error) { return msgpack.Marshal(outcomeRecord(outcome)) }

func decodeOutcome(encoded []byte) (Outcome, error) {
	var r outcomeRecord
	err := msgpack.Unmarshal(encoded, &r)
	return Outcome(r), err
}
