package message

import (
	"bytes"
	"fmt"

	"github.com/tinylib/msgp/msgp"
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
	header := msgp.AppendArrayHeader(make([]byte, 0, usualHeaderSize), envelopeLength)
	start := len(header)
	header, err := p.appendProperties(header)
	if err != nil {
		return nil, err
	}
	header = msgp.AppendString(header, HashBody(header[start:]))
	return msgp.AppendBytesHeader(header, uint32(len(p.Body))), nil
}

const usualHeaderSize = 896

// appendProperties adds the properties as a msgpack map. Its keys are sorted, so that
// equal pieces give equal bytes.
func (p *Piece) appendProperties(encoded []byte) ([]byte, error) {
	if len(p.Extra) == 0 {
		return p.appendOwnProperties(encoded), nil
	}
	buffer := bytes.NewBuffer(encoded)
	encoder := msgpack.GetEncoder()
	defer msgpack.PutEncoder(encoder)
	encoder.Reset(buffer)
	encoder.SetSortMapKeys(true)
	encoder.UseCompactInts(true)
	if err := encoder.EncodeMapSorted(p.Properties()); err != nil {
		return nil, fmt.Errorf("encoding the properties: %w", err)
	}
	return buffer.Bytes(), nil
}

// appendOwnProperties encodes a piece without Extra. It builds no Go map, which would cost
// more than the rest of a small piece.
func (p *Piece) appendOwnProperties(encoded []byte) []byte {
	properties := p.properties()
	count := uint32(1)
	for i := range properties {
		if p.carries(properties[i]) {
			count++
		}
	}
	encoded = msgp.AppendMapHeader(encoded, count)
	for i, name := range reservedNames {
		if name == pieceSizeName {
			encoded = appendInteger(msgp.AppendString(encoded, name), int64(len(p.Body)))
		} else if property := properties[positions[i]]; p.carries(property) {
			encoded = property.field.appendTo(msgp.AppendString(encoded, name))
		}
	}
	return encoded
}
