package aggregator

import (
	"bytes"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/piecewise-mft/piecewise/message"
)

// record is the stored form of a transfer. Its tags are part of the ledger's format, and
// so are those of the structs in it.
type record struct {
	// Head is a piece file without a body.
	Head       []byte       `msgpack:"Head"`
	Held       int64        `msgpack:"Held"`
	Staged     int64        `msgpack:"Staged"`
	Highest    int64        `msgpack:"Highest"`
	StagedSize int64        `msgpack:"StagedSize"`
	ParkedSize int64        `msgpack:"ParkedSize,omitempty"`
	Unparked   int64        `msgpack:"Unparked,omitempty"`
	LastHash   string       `msgpack:"LastHash"`
	KeyID      string       `msgpack:"KeyID,omitempty"`
	Compressed bool         `msgpack:"Compressed,omitempty"`
	Started    int64        `msgpack:"Started"`
	Plan       *plan        `msgpack:"Plan,omitempty"`
	Waiting    string       `msgpack:"Waiting,omitempty"`
	Begun      *begunAppend `msgpack:"Begun,omitempty"`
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
		Unparked: t.Unparked, LastHash: t.LastHash, KeyID: t.KeyID, Compressed: t.Compressed, Started: t.Started,
		Plan: t.Plan, Waiting: t.Waiting, Begun: t.Begun,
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
		Unparked: r.Unparked, LastHash: r.LastHash, KeyID: r.KeyID, Compressed: r.Compressed, Started: r.Started,
		Plan: r.Plan, Waiting: r.Waiting, Begun: r.Begun, isStored: true,
	}
	return t, t.Head.UnmarshalBinary(r.Head)
}
