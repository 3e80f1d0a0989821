package message

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// MaxHeaderSize is the most that can precede the body in a piece file.
const MaxHeaderSize = MaxPropertiesSize + 64

const maxNesting = 32

// ErrTruncated marks a piece file that ends early. It may still be arriving.
var ErrTruncated = errors.New("the piece file is cut short")

// UnmarshalBinary decodes a piece file. The body is a copy.
func (p *Piece) UnmarshalBinary(data []byte) error {
	decoded, bodyStart, err := DecodeHeader(data, int64(len(data)))
	if err != nil {
		return err
	}
	*p = *decoded
	p.Body = bytes.Clone(data[bodyStart:])
	return nil
}

// DecodeHeader decodes the front of a piece file that has fileSize bytes. head
// must hold the whole file or at least MaxHeaderSize bytes of it. The piece has
// no Body yet: that is the file from bodyStart to its end.
func DecodeHeader(head []byte, fileSize int64) (p *Piece, bodyStart int, err error) {
	r := newHeaderReader(head[:min(len(head), MaxHeaderSize)])
	values, bodySize, err := r.envelope()
	ranOut := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
	held := fileSize - int64(r.offset())
	switch {
	case ranOut && fileSize < MaxHeaderSize:
		return nil, 0, fmt.Errorf("%w: it ends inside its properties, after %d bytes", ErrTruncated, fileSize)
	case ranOut:
		return nil, 0, errPropertiesTooLarge
	case err != nil:
		return nil, 0, err
	case bodySize > MaxBodySize:
		return nil, 0, bodyTooLarge(bodySize)
	case held < bodySize:
		return nil, 0, fmt.Errorf("%w: it holds %d of the body's %d bytes", ErrTruncated, held, bodySize)
	case held > bodySize:
		return nil, 0, fmt.Errorf("%w: %d bytes follow the body", ErrCorrupt, held-bodySize)
	}
	return fromProperties(values, bodySize), r.offset(), nil
}

// headerReader checks every length and the depth before the msgpack decoder
// sees them: it allocates what a length claims and recurses without limit.
type headerReader struct {
	data    []byte
	rest    *bytes.Reader
	decoder *msgpack.Decoder
}

func newHeaderReader(data []byte) *headerReader {
	rest := bytes.NewReader(data)
	return &headerReader{data: data, rest: rest, decoder: msgpack.NewDecoder(rest)}
}

func (r *headerReader) offset() int { return len(r.data) - r.rest.Len() }

func (r *headerReader) envelope() (values map[string]any, bodySize int64, err error) {
	parts, err := r.decoder.DecodeArrayLen()
	if err != nil || parts != envelopeLength {
		return nil, 0, notAPiece("it does not start with a msgpack array of three", err)
	}
	properties, err := r.value()
	if err != nil {
		return nil, 0, err
	}
	if len(properties) > MaxPropertiesSize {
		return nil, 0, errPropertiesTooLarge
	}
	if err := r.checkHash(properties); err != nil {
		return nil, 0, err
	}
	size, err := r.decoder.DecodeBytesLen()
	if err != nil {
		return nil, 0, notAPiece("its third part is not a binary body", err)
	}
	values, err = newHeaderReader(properties).propertyMap()
	return values, int64(max(size, 0)), err
}

func (r *headerReader) checkHash(properties []byte) error {
	encoded, err := r.value()
	if err != nil || encoded[0] == msgpcode.Nil {
		return err
	}
	var claimed string
	if err := msgpack.Unmarshal(encoded, &claimed); err != nil {
		return notAPiece("its second part is neither a hash nor nil", nil)
	}
	if found := HashBody(properties); !strings.EqualFold(claimed, found) {
		return fmt.Errorf("%w: its properties hash to %q, not %.40q", ErrCorrupt, found, claimed)
	}
	return nil
}

// propertyMap decodes a map whose lengths and depth were checked.
func (r *headerReader) propertyMap() (map[string]any, error) {
	if !isMap(r.data[0]) {
		return nil, notAPiece("its first part is not a map of properties", nil)
	}
	count, err := r.decoder.DecodeMapLen()
	if err != nil {
		return nil, err
	}
	values := make(map[string]any, count)
	for range count {
		name, err := r.decoder.DecodeString()
		if err != nil {
			return nil, notAPiece("a property's name is not a string", nil)
		}
		if _, repeated := values[name]; repeated {
			return nil, notAPiece(fmt.Sprintf("it has the property %.60q twice", name), nil)
		}
		values[name], err = r.decodeValue()
		if err != nil {
			return nil, err
		}
	}
	return values, nil
}

func (r *headerReader) decodeValue() (any, error) {
	start := r.offset()
	if value, err := r.decoder.DecodeInterface(); err == nil {
		return value, nil
	}
	// An extension type, or a map with other keys than strings: pass its bytes on.
	if _, err := r.rest.Seek(int64(start), io.SeekStart); err != nil {
		return nil, err
	}
	encoded, err := r.value()
	return bytes.Clone(encoded), err
}

// value returns the encoded bytes of the next value.
func (r *headerReader) value() ([]byte, error) {
	start := r.offset()
	if err := r.skip(0); err != nil {
		return nil, err
	}
	return r.data[start:r.offset()], nil
}

func (r *headerReader) skip(depth int) error {
	if depth > maxNesting {
		return fmt.Errorf("the properties nest deeper than %d levels", maxNesting)
	}
	children, payload, err := r.lengths()
	if err != nil {
		return notAPiece("it is not msgpack", err)
	}
	if children < 0 || payload < 0 || payload > r.rest.Len() {
		return io.ErrUnexpectedEOF
	}
	if _, err := r.rest.Seek(int64(payload), io.SeekCurrent); err != nil {
		return err
	}
	for range children {
		if err := r.skip(depth + 1); err != nil {
			return err
		}
	}
	return nil
}

// lengths reads the front of a value, which claims nested values or bytes.
func (r *headerReader) lengths() (children, payload int, err error) {
	code, err := r.decoder.PeekCode()
	switch {
	case err != nil:
	case isMap(code):
		children, err = r.decoder.DecodeMapLen()
		children *= 2
	case msgpcode.IsFixedArray(code) || code == msgpcode.Array16 || code == msgpcode.Array32:
		children, err = r.decoder.DecodeArrayLen()
	case msgpcode.IsString(code) || msgpcode.IsBin(code):
		payload, err = r.decoder.DecodeBytesLen()
	case msgpcode.IsExt(code):
		_, payload, err = r.decoder.DecodeExtHeader()
	default:
		err = r.decoder.Skip()
	}
	return children, payload, err
}

func isMap(code byte) bool {
	return msgpcode.IsFixedMap(code) || code == msgpcode.Map16 || code == msgpcode.Map32
}

// notAPiece returns the error of a file that is no piece. It returns a cause that is the
// end of the input as it is, since that has its own message.
func notAPiece(why string, cause error) error {
	if errors.Is(cause, io.EOF) || errors.Is(cause, io.ErrUnexpectedEOF) {
		return cause
	}
	return errors.New("not a piece file: " + why)
}
