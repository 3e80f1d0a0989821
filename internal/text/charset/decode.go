package charset

import (
	"bufio"
	"bytes"
	"io"
	"unicode/utf8"

	"golang.org/x/text/runes"
	"golang.org/x/text/transform"
)

// invalidByte stands for what could not be decoded: no UTF-8 holds it.
const invalidByte = 0xFF

// Text is a stream of text, past its byte order mark.
type Text struct {
	io.Reader
	Charset *Charset
	// IsLossy says that the text has been decoded, with U+FFFD for bytes that were not valid.
	IsLossy bool
}

// OpenText starts to read a text in the named encoding. A byte order mark outranks the
// name in two cases: that of UTF-16 if no name is given, and that of UTF-8 if the
// name is of a code page other than EBCDIC.
func OpenText(content io.Reader, name string) (Text, error) {
	named, err := Lookup(name)
	if err != nil {
		return Text{}, err
	}
	buffered := bufio.NewReader(content)
	head, _ := buffered.Peek(MaxCharSize) // the next read meets the error again
	utf16, _ := Lookup("UTF-16")
	switch {
	case name == "" && utf16.startsWithBOM(head):
		named = utf16
	case named.IsSingleByte() && !named.EBCDIC && UTF8.startsWithBOM(head):
		named = UTF8
	}
	detected, bomSize := named.Detect(head)
	_, err = buffered.Discard(bomSize)
	return Text{Reader: buffered, Charset: detected}, err
}

func (c *Charset) startsWithBOM(head []byte) bool {
	_, bomSize := c.Detect(head)
	return bomSize > 0
}

// TrimBOM removes UTF-8's byte order mark from a line. Files that were joined have one where each began.
func TrimBOM(line []byte) []byte { return bytes.TrimPrefix(line, UTF8.BOM) }

// AsUTF8 decodes the whole stream. EBCDIC's line end NL becomes LF.
func (t Text) AsUTF8() Text {
	if t.Charset == UTF8 {
		return t
	}
	var decoder transform.Transformer = t.Charset.Encoding.NewDecoder()
	if t.Charset.EBCDIC {
		decoder = transform.Chain(decoder, runes.Map(nextLineAsLF))
	}
	return Text{Reader: transform.NewReader(t.Reader, decoder), Charset: UTF8, IsLossy: true}
}

func nextLineAsLF(r rune) rune {
	if r == '\u0085' {
		return '\n'
	}
	return r
}

// MarkLost turns each U+FFFD of a lossy text into a byte that is not valid UTF-8, so that a later check finds it.
func MarkLost(value []byte) []byte {
	if !bytes.ContainsRune(value, utf8.RuneError) {
		return value
	}
	return bytes.ReplaceAll(value, []byte(string(utf8.RuneError)), []byte{invalidByte})
}

// Decoder turns a part of a record into UTF-8, or into text that is not valid
// UTF-8 if the bytes were not valid either. It serves one goroutine.
type Decoder struct {
	page    *CodePage             // for one byte a character
	decoder transform.Transformer // for several, unless the text is UTF-8
	isLossy bool
	scratch []byte
}

// NewDecoder returns a decoder for parts of the text.
func (t Text) NewDecoder() *Decoder {
	switch {
	case t.Charset.IsSingleByte():
		return &Decoder{page: NewCodePage(t.Charset)}
	case t.Charset != UTF8:
		return &Decoder{decoder: t.Charset.Encoding.NewDecoder(), isLossy: true}
	}
	return &Decoder{isLossy: t.IsLossy}
}

// Decode returns text that is valid until the next call.
func (t *Decoder) Decode(raw []byte) []byte {
	if t.page != nil {
		t.scratch = t.page.AppendUTF8(t.scratch[:0], raw)
		return t.scratch
	}
	if t.decoder != nil && !IsASCII(raw) {
		t.scratch, _, _ = transform.Append(t.decoder, t.scratch[:0], raw) // bad input gives U+FFFD, and no error
		raw = t.scratch
	}
	if t.isLossy {
		return MarkLost(raw)
	}
	return raw
}

// CodePage holds the characters of an encoding of one byte each.
type CodePage [256]rune

// NewCodePage lists the characters of a charset that IsSingleByte.
func NewCodePage(c *Charset) *CodePage {
	var page CodePage
	decoder := c.Encoding.NewDecoder()
	for b := range page {
		decoded, _ := decoder.Bytes([]byte{byte(b)}) // a byte that is no character gives U+FFFD, and no error
		page[b], _ = utf8.DecodeRune(decoded)
	}
	return &page
}

// AppendUTF8 decodes text as a Decoder does.
func (p *CodePage) AppendUTF8(dst, raw []byte) []byte {
	for _, b := range raw {
		r := p[b]
		switch {
		case r < utf8.RuneSelf:
			dst = append(dst, byte(r))
		case r == utf8.RuneError:
			dst = append(dst, invalidByte)
		default:
			dst = utf8.AppendRune(dst, r)
		}
	}
	return dst
}

// IsASCII reports whether every byte is below 0x80.
func IsASCII(data []byte) bool { return ASCIIPrefix(data) == len(data) }
