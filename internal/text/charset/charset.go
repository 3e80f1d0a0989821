// Package charset names the text encodings, and finds characters and record
// separators in a source's own bytes, without decoding them.
package charset

import (
	"bytes"
	"fmt"
	"strings"

	"golang.org/x/text/encoding"
)

// MaxCharSize is the most bytes that a character or a byte order mark takes.
const MaxCharSize = 4

// Charset is one encoding. It is immutable, and equal charsets are the same pointer.
type Charset struct {
	// Name is the canonical name, which a piece carries as SourceEncoding.
	Name string
	// Encoding neither strips nor adds a byte order mark, and its decoder turns
	// bad input into U+FFFD. For UTF-16 and UTF-32 call Detect first.
	Encoding encoding.Encoding
	// BOM is the byte order mark, or nil if the encoding has none.
	BOM []byte
	// EBCDIC is set where a line ends in NL (U+0085) as well as in LF.
	EBCDIC bool
	// Stateful is set where a byte's meaning depends on earlier escape sequences,
	// so that neither Skip nor Matcher applies.
	Stateful bool

	layout layout
	forms  []form     // of a multiByte layout
	orders []*Charset // the choices where the name leaves the byte order open, default first
}

// Lookup resolves a name as people type it. Case, punctuation and an ENC_
// prefix are ignored. "", "0" and "ENC_OEM" are the system's charset.
func Lookup(name string) (*Charset, error) {
	key := normalize(name)
	if typed := strings.TrimSpace(name); typed == "" || typed == "0" || key == "oem" {
		key = normalize(systemName())
	}
	if found := byName()[key]; found != nil {
		return found, nil
	}
	return nil, fmt.Errorf("unknown encoding %.40q: use %s", name, knownNames)
}

// Detect looks at the first MaxCharSize bytes of a text. It returns the charset
// with its byte order decided, and the size of the byte order mark, or 0.
// UTF-16 and UTF-32 without a mark are big-endian, as Unicode defines them.
func (c *Charset) Detect(head []byte) (detected *Charset, bomSize int) {
	for _, order := range c.orders {
		if bytes.HasPrefix(head, order.BOM) {
			return order, len(order.BOM)
		}
	}
	if c.OrderIsOpen() {
		return c.orders[0], 0
	}
	if bytes.HasPrefix(head, c.BOM) {
		return c, len(c.BOM)
	}
	return c, 0
}

// OrderIsOpen reports whether only a byte order mark tells the byte order.
func (c *Charset) OrderIsOpen() bool { return len(c.orders) > 0 }

// IsSingleByte reports whether every byte is one character.
func (c *Charset) IsSingleByte() bool { return c.layout == singleByte }

// ASCIIIsSingleByte reports whether, in a text of only bytes below 0x80, every
// byte is one character.
func (c *Charset) ASCIIIsSingleByte() bool { return c.unitSize() == 1 && !c.Stateful }
