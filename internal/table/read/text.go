package read

import (
	"bufio"
	"bytes"
	"io"
	"unicode/utf8"

	"golang.org/x/text/runes"
	"golang.org/x/text/transform"

	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/text/charset"
)

const (
	// endOfFile is the Ctrl-Z that DOS programs put last.
	endOfFile = 0x1A
	// invalidByte stands for what could not be decoded: no UTF-8 holds it.
	invalidByte = 0xFF
)

// textStream is a source's text, past its byte order mark.
type textStream struct {
	io.Reader
	charset *charset.Charset
	// lossy says that U+FFFD stands for bytes that were not valid.
	lossy bool
}

func openText(content io.Reader, encoding string) (textStream, error) {
	buffered := bufio.NewReader(content)
	head, _ := buffered.Peek(charset.MaxCharSize) // the next read meets the error again
	if encoding == "" && (bytes.HasPrefix(head, []byte("\xff\xfe")) || bytes.HasPrefix(head, []byte("\xfe\xff"))) {
		encoding = "UTF-16"
	}
	named, err := charset.Lookup(encoding)
	if err != nil {
		return textStream{}, rows.Refusef("%w", err)
	}
	if bytes.HasPrefix(head, charset.UTF8.BOM) && !named.EBCDIC && named.IsSingleByte() {
		named = charset.UTF8
	}
	settled, bomSize := named.Detect(head)
	_, err = buffered.Discard(bomSize)
	return textStream{Reader: buffered, charset: settled}, err
}

func (t textStream) asUTF8() textStream {
	if t.charset == charset.UTF8 {
		return t
	}
	var decoder transform.Transformer = t.charset.Encoding.NewDecoder()
	if t.charset.EBCDIC {
		decoder = transform.Chain(decoder, runes.Map(nextLineAsLF))
	}
	return textStream{Reader: transform.NewReader(t.Reader, decoder), charset: charset.UTF8, lossy: true}
}

func nextLineAsLF(r rune) rune {
	if r == '\u0085' {
		return '\n'
	}
	return r
}

// markLost makes a value fail the check for UTF-8 if its decoder replaced anything.
func markLost(value []byte) []byte {
	if !bytes.ContainsRune(value, utf8.RuneError) {
		return value
	}
	return bytes.ReplaceAll(value, []byte(string(utf8.RuneError)), []byte{invalidByte})
}

func utf8Record(raw []byte) Record {
	if utf8.Valid(raw) {
		return Record{Text: string(raw)}
	}
	return Record{Text: string(bytes.ToValidUTF8(raw, []byte("?"))), Raw: bytes.Clone(raw)}
}

// transcoder turns a part of a record into UTF-8, in which invalidByte stands for
// what is no text. It serves one goroutine.
type transcoder struct {
	page    *codePage             // for one byte a character
	decoder transform.Transformer // for several, unless the text is UTF-8
	lossy   bool
	scratch []byte
}

func (t textStream) newTranscoder() *transcoder {
	switch {
	case t.charset.IsSingleByte():
		return &transcoder{page: newCodePage(t.charset)}
	case t.charset != charset.UTF8:
		return &transcoder{decoder: t.charset.Encoding.NewDecoder(), lossy: true}
	}
	return &transcoder{lossy: t.lossy}
}

// decode returns text that is valid until the next call.
func (t *transcoder) decode(raw []byte) []byte {
	if t.page != nil {
		t.scratch = t.page.appendUTF8(t.scratch[:0], raw)
		return t.scratch
	}
	if t.decoder != nil && !isASCII(raw) {
		t.scratch, _, _ = transform.Append(t.decoder, t.scratch[:0], raw) // bad input gives U+FFFD, and no error
		raw = t.scratch
	}
	if t.lossy {
		return markLost(raw)
	}
	return raw
}

// codePage holds the characters of an encoding of one byte each.
type codePage [256]rune

func newCodePage(c *charset.Charset) *codePage {
	var page codePage
	decoder := c.Encoding.NewDecoder()
	for b := range page {
		decoded, _ := decoder.Bytes([]byte{byte(b)}) // nothing decodes to U+FFFD below
		page[b], _ = utf8.DecodeRune(decoded)
	}
	return &page
}

// forZoned returns an EBCDIC page in which each signed digit reads as IBM's usual letter for
// it. The upper half of its byte is the sign: A, C and E are plus, and B and D minus.
func (p codePage) forZoned() *codePage {
	const plus, minus = "{ABCDEFGHI", "}JKLMNOPQR"
	for sign, letters := range map[int]string{0xA0: plus, 0xB0: minus, 0xC0: plus, 0xD0: minus, 0xE0: plus} {
		for digit, letter := range letters {
			p[sign+digit] = letter
		}
	}
	return &p
}

func (p *codePage) appendUTF8(dst, raw []byte) []byte {
	for _, b := range raw {
		switch r := p[b]; {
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

func isASCII(data []byte) bool { return charset.ASCIIPrefix(data) == len(data) }
