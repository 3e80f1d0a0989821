package message

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/vmihailenco/msgpack/v5"
)

// envelopeLength counts the parts of a piece file: properties, their hash, the body.
const envelopeLength = 3

// MarshalBinary returns the piece as a piece file holds it.
func (p *Piece) MarshalBinary() ([]byte, error) {
	header, err := p.EncodeHeader()
	if err != nil {
		return nil, err
	}
	return append(header, p.Body...), nil
}

// EncodeHeader returns what precedes the body in a piece file, so that a
// writer need not copy the body.
func (p *Piece) EncodeHeader() ([]byte, error) {
	properties, err := p.encodeProperties()
	if err != nil {
		return nil, err
	}
	header := bytes.NewBuffer(make([]byte, 0, len(properties)+32))
	encoder := msgpack.NewEncoder(header)
	err = errors.Join(
		encoder.EncodeArrayLen(envelopeLength),
		encoder.Encode(msgpack.RawMessage(properties)),
		encoder.EncodeString(HashBody(properties)),
		encoder.EncodeBytesLen(len(p.Body)),
	)
	return header.Bytes(), err
}

// encodeProperties returns the properties as a msgpack map. Its keys are sorted, so that
// equal pieces give equal bytes.
func (p *Piece) encodeProperties() (encoded []byte, err error) {
	buffer := bytes.NewBuffer(make([]byte, 0, 768))
	encoder := msgpack.GetEncoder()
	defer msgpack.PutEncoder(encoder)
	encoder.Reset(buffer)
	if len(p.Extra) == 0 {
		err = p.encodeOwnProperties(encoder)
	} else {
		encoder.SetSortMapKeys(true)
		encoder.UseCompactInts(true)
		err = encoder.EncodeMapSorted(p.Properties())
	}
	if err != nil {
		return nil, fmt.Errorf("encoding the properties: %w", err)
	}
	return buffer.Bytes(), nil
}

// encodeOwnProperties encodes a piece without Extra. It builds no Go map, which would cost
// more than the rest of a small piece.
func (p *Piece) encodeOwnProperties(encoder *msgpack.Encoder) error {
	properties := p.properties()
	count := 1
	for _, property := range properties {
		if p.carries(property) {
			count++
		}
	}
	if err := encoder.EncodeMapLen(count); err != nil {
		return err
	}
	bodySize := integer(len(p.Body))
	for _, name := range reservedNames {
		var value field = &bodySize
		if name != pieceSizeName {
			property := properties[positions[name]]
			if !p.carries(property) {
				continue
			}
			value = property.field
		}
		if err := encoder.EncodeString(name); err != nil {
			return err
		}
		if err := value.encode(encoder); err != nil {
			return err
		}
	}
	return nil
}
