package orcfile

import (
	"iter"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/piecewise-mft/piecewise/internal/table/format/orc/streams"
)

// field is one of a message's fields. It has a number or bytes.
type field struct {
	tag    protowire.Number
	number uint64
	bytes  []byte
}

func (f field) signed() int64 { return protowire.DecodeZigZag(f.number) }

// parser reads messages, and keeps the first failure.
type parser struct{ err error }

func (p *parser) fail(reason error) {
	if p.err == nil {
		p.err = reason
	}
}

// skip drops what a protowire function has consumed, or all if that failed.
func (p *parser) skip(data []byte, size int) []byte {
	if size < 0 {
		p.fail(streams.Damagedf("a footer cannot be read"))
		return nil
	}
	return data[size:]
}

// fields goes through a message, until anything fails.
func (p *parser) fields(message []byte) iter.Seq[field] {
	return func(yield func(field) bool) {
		for len(message) > 0 {
			tag, kind, size := protowire.ConsumeTag(message)
			message = p.skip(message, size)
			next := field{tag: tag}
			switch kind {
			case protowire.VarintType:
				next.number, size = protowire.ConsumeVarint(message)
			case protowire.Fixed64Type:
				next.number, size = protowire.ConsumeFixed64(message)
			case protowire.BytesType:
				next.bytes, size = protowire.ConsumeBytes(message)
			default:
				size = protowire.ConsumeFieldValue(tag, kind, message)
			}
			message = p.skip(message, size)
			if p.err != nil || !yield(next) {
				return
			}
		}
	}
}

// numbers goes through a repeated field, whose numbers may be packed.
func (p *parser) numbers(f field) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		if f.bytes == nil {
			yield(f.number)
		}
		for packed := f.bytes; len(packed) > 0; {
			number, size := protowire.ConsumeVarint(packed)
			packed = p.skip(packed, size)
			if p.err != nil || !yield(number) {
				return
			}
		}
	}
}

// message is one that is being written.
type message []byte

func (m *message) number(tag protowire.Number, value uint64) {
	*m = protowire.AppendVarint(protowire.AppendTag(*m, tag, protowire.VarintType), value)
}

func (m *message) signed(tag protowire.Number, value int64) {
	m.number(tag, protowire.EncodeZigZag(value))
}

func (m *message) fixed(tag protowire.Number, value uint64) {
	*m = protowire.AppendFixed64(protowire.AppendTag(*m, tag, protowire.Fixed64Type), value)
}

func (m *message) bytes(tag protowire.Number, value []byte) {
	*m = protowire.AppendBytes(protowire.AppendTag(*m, tag, protowire.BytesType), value)
}

func (m *message) packed(tag protowire.Number, values ...uint64) {
	var packed []byte
	for _, value := range values {
		packed = protowire.AppendVarint(packed, value)
	}
	m.bytes(tag, packed)
}
