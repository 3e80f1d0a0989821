package amqp

import (
	"fmt"
	"maps"
	"math"
	"reflect"
	"time"
	"unicode/utf8"

	"github.com/rabbitmq/amqp091-go"

	"github.com/piecewise-mft/piecewise/message"
)

const (
	// packedHeader carries, as a piece file without a body, the properties that
	// AMQP would change, refuse or obey.
	packedHeader = "x-piecewise-packed"
	// maxEntries is the longest table or array that amqp091 reads.
	maxEntries = 8192

	hasContentType     = 1 << 15
	hasContentEncoding = 1 << 14
	hasHeaders         = 1 << 13
)

// brokerHeaders describe one delivery, not the piece.
var brokerHeaders = []string{"x-delivery-count", "x-acquired-count"}

// decodeHeaders finds a piece's properties among those of an AMQP message.
func decodeHeaders(properties []byte) (map[string]any, error) {
	fields := fieldReader{rest: properties}
	flags := fields.uint(2)
	if flags&hasContentType != 0 {
		fields.short()
	}
	if flags&hasContentEncoding != 0 {
		fields.short()
	}
	if flags&hasHeaders == 0 {
		return map[string]any{}, fields.err
	}
	headers := fields.table(0)
	for _, name := range brokerHeaders {
		delete(headers, name)
	}
	var packedPiece message.Piece
	packed, isPacked := headers[packedHeader].([]byte)
	if isPacked && packedPiece.UnmarshalBinary(packed) == nil {
		delete(headers, packedHeader)
		maps.Copy(headers, packedPiece.Extra)
	}
	return headers, fields.err
}

// encodeHeaders returns a piece's properties, which share no memory with it,
// and an upper bound on their size on the wire.
func encodeHeaders(piece *message.Piece) (headers amqp091.Table, size int, err error) {
	headers = piece.Properties()
	var packedPiece message.Piece
	for name, value := range headers {
		field, fieldSize, fits := toField(value, 1)
		// CC and BCC would make the broker send the piece to further queues.
		isReserved := name == "CC" || name == "BCC" || name == packedHeader
		if fits && isKey(name) && !isReserved {
			headers[name] = field
			size += 1 + len(name) + fieldSize
			continue
		}
		if packedPiece.Extra == nil {
			packedPiece.Extra = map[string]any{}
		}
		packedPiece.Extra[name] = value
		delete(headers, name)
	}
	if packedPiece.Extra == nil {
		return headers, size, nil
	}
	packed, err := packedPiece.MarshalBinary()
	if err == nil {
		err = new(message.Piece).UnmarshalBinary(packed)
	}
	if err != nil {
		return nil, 0, fmt.Errorf("the piece's properties cannot travel as headers: %w", err)
	}
	headers[packedHeader] = packed
	return headers, size + 1 + len(packedHeader) + lengthSize + len(packed), nil
}

func isKey(name string) bool { return len(name) <= maxShortString && utf8.ValidString(name) }

// The sizes of a type's letter with a length, and with the widest number.
const lengthSize, numberSize = 5, 9

// toField converts a value to a type that amqp091 sends without loss.
func toField(value any, depth int) (field any, size int, fits bool) {
	switch v := value.(type) {
	case nil, bool, int64:
		return value, numberSize, true
	case string:
		return value, lengthSize + len(v), true
	case []byte:
		return append([]byte{}, v...), lengthSize + len(v), true
	case time.Time:
		return value, numberSize, v.Nanosecond() == 0 && v.Unix() >= 0
	case []any:
		return toArray(v, depth)
	case map[string]any:
		return toTable(v, depth)
	case float32, float64:
		// Erlang has no such numbers, and the broker drops the connection over them.
		number := reflect.ValueOf(value).Float()
		return value, numberSize, !math.IsNaN(number) && !math.IsInf(number, 0)
	}
	number := reflect.ValueOf(value)
	switch {
	case number.CanInt():
		return number.Int(), numberSize, true
	case number.CanUint():
		return int64(number.Uint()), numberSize, number.Uint() <= math.MaxInt64
	}
	return nil, 0, false
}

func toArray(values []any, depth int) (array []any, size int, fits bool) {
	if depth > maxDepth || len(values) > maxEntries {
		return nil, 0, false
	}
	for _, value := range values {
		field, fieldSize, fits := toField(value, depth+1)
		if !fits {
			return nil, 0, false
		}
		array = append(array, field)
		size += fieldSize
	}
	return array, lengthSize + size, true
}

func toTable(values map[string]any, depth int) (table amqp091.Table, size int, fits bool) {
	if depth > maxDepth || len(values) > maxEntries {
		return nil, 0, false
	}
	table = make(amqp091.Table, len(values))
	for name, value := range values {
		field, fieldSize, fits := toField(value, depth+1)
		if !fits || !isKey(name) {
			return nil, 0, false
		}
		table[name] = field
		size += 1 + len(name) + fieldSize
	}
	return table, lengthSize + size, true
}
