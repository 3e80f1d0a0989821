package picture

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/bits"
	"slices"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/piecewise-mft/piecewise/internal/table/parse"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/text/charset"
)

// Reader appends the value in a field's bytes to a column of the field's Type. On an error,
// which reads well after the bytes, it appends nothing. It serves one goroutine.
type Reader func(column *rows.Vector, raw []byte) error

// What a binary field of nothing but spaces may stand for.
const (
	AsNull   = "null"
	AsNumber = "number"
)

// Notation is what a picture leaves open, and the machine that wrote the file decides.
type Notation struct {
	Charset        *charset.Charset
	IsLittleEndian bool // for comp-5 and IEEE floats
	HasHexFloats   bool
	// DoubtsFloats says that HasHexFloats is a guess, so that a float that z/OS would not write is ErrNotHex.
	DoubtsFloats bool
	// BinarySpaces is AsNull, AsNumber, or empty to make such a field an error.
	BinarySpaces string
	// Widen gives a short IEEE float 64 bits.
	Widen func(float32) float64
}

// Machine makes the readers for one Notation.
type Machine struct {
	Notation
	// Space is the byte of a blank.
	Space byte

	page  *charset.CodePage // for a multi-byte encoding, only its ASCII counts
	ascii [256]byte         // the printable ASCII character of each byte, or notASCII
}

const notASCII = 0x80

// NewMachine returns the machine for a notation.
func NewMachine(n Notation) *Machine {
	m := &Machine{Notation: n, page: charset.NewCodePage(charset.Bytes)}
	if n.Charset.IsSingleByte() {
		m.page = charset.NewCodePage(n.Charset)
	}
	for b, character := range m.page {
		m.ascii[b] = notASCII
		if ' ' <= character && character <= '~' {
			m.ascii[b] = byte(character)
		}
	}
	m.Space = byte(slices.Index(m.ascii[:], ' '))
	return m
}

// Doubt says which values a reader takes for a sign that it has been given the wrong bytes.
type Doubt int

// Each doubt includes the ones before it.
const (
	NoDoubt       Doubt = iota
	DoubtControls       // text with control characters is ErrControls
	DoubtSizes          // a comp field must keep to its picture
)

// NewReader returns the reader for a field.
func (m *Machine) NewReader(f *Field, doubt Doubt) Reader {
	switch {
	case f.Class == Text && f.Usage == National:
		return m.national
	case f.Class == Text:
		t := &textReader{Machine: m, isStrict: doubt >= DoubtControls, decoder: charset.Text{Charset: m.Charset}.NewDecoder()}
		return t.read
	case f.Class == Float:
		return m.float
	}
	n := &numberReader{Machine: m, Field: f, keepsToPicture: doubt >= DoubtSizes && f.Usage == Binary}
	return n.choose()
}

// Trim removes the spaces and low-values around a text.
func (m *Machine) Trim(raw []byte) []byte {
	spaces := uint64(m.Space) * 0x0101010101010101 // a space has one bit, in ASCII and in EBCDIC
	for len(raw) >= 8 {
		if others := binary.LittleEndian.Uint64(raw[len(raw)-8:]) &^ spaces; others != 0 {
			raw = raw[:len(raw)-bits.LeadingZeros64(others)/8]
			break
		}
		raw = raw[:len(raw)-8]
	}
	for len(raw) > 0 && raw[len(raw)-1]&^m.Space == 0 {
		raw = raw[:len(raw)-1]
	}
	for len(raw) > 0 && raw[0]&^m.Space == 0 {
		raw = raw[1:]
	}
	return raw
}

// IsFilledWith reports whether all bytes are the same one.
func IsFilledWith(raw []byte, filling byte) bool {
	return !slices.ContainsFunc(raw, func(b byte) bool { return b != filling })
}

// ErrControls is a sign of bytes that are no text, or are in another encoding.
var ErrControls = errors.New("has control characters; if it is meant to, give the column type: string or type: binary")

type textReader struct {
	*Machine
	isStrict bool
	decoder  *charset.Decoder
}

func (t *textReader) read(column *rows.Vector, raw []byte) error {
	raw = t.Trim(raw)
	if len(raw) == 0 {
		column.AppendNull()
		return nil
	}
	start := len(column.Bytes)
	grown := slices.Grow(column.Bytes, len(raw))[:start+len(raw)]
	text := grown[start:][:len(raw)]
	ascii := &t.ascii
	var all byte
	for i, b := range raw {
		character := ascii[b]
		text[i] = character
		all |= character
	}
	if all >= notASCII {
		column.Bytes = grown[:start]
		return t.readAny(column, raw)
	}
	column.Bytes = grown
	column.Present = append(column.Present, 1)
	column.Offsets = append(column.Offsets, uint32(len(grown)))
	return nil
}

// readAny is the slow way, for text that is not all printable ASCII.
func (t *textReader) readAny(column *rows.Vector, raw []byte) error {
	const highValue = 0xFF
	text := t.decoder.Decode(raw)
	if t.isStrict && hasControls(text) && !IsFilledWith(raw, highValue) {
		return ErrControls
	}
	return parse.Text(column, text)
}

func hasControls(text []byte) bool {
	for _, character := range string(text) {
		if unicode.IsControl(character) && character != '\t' {
			return true
		}
	}
	return false
}

func (m *Machine) byteOrder() binary.ByteOrder {
	if m.IsLittleEndian {
		return binary.LittleEndian
	}
	return binary.BigEndian
}

var errNational = errors.New("is not text in UTF-16")

// national reads UTF-16, which is big-endian on every machine unless a program was told otherwise.
func (m *Machine) national(column *rows.Vector, raw []byte) error {
	if len(raw)%2 != 0 {
		return errNational
	}
	if IsFilledWith(raw, m.Space) { // as when its whole group was filled with blanks
		column.AppendNull()
		return nil
	}
	units := make([]uint16, len(raw)/2)
	for i := range units {
		units[i] = binary.BigEndian.Uint16(raw[2*i:])
	}
	characters := utf16.Decode(units)
	if !slices.Equal(utf16.Encode(characters), units) {
		return errNational
	}
	var text []byte
	for _, character := range characters {
		text = utf8.AppendRune(text, character)
	}
	text = bytes.Trim(text, " \x00")
	if len(text) == 0 {
		column.AppendNull()
	} else {
		column.AppendBytes(text)
	}
	return nil
}
