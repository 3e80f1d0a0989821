package charset

import (
	"errors"
	"sync"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/transform"
)

// ebcdic is the encoding of an ebcdicPage. x/text's Charmap cannot be given a table.
type ebcdic struct {
	tables func() *ebcdicTables // built at first use
}

type ebcdicTables struct {
	chars CodePage
	bytes map[rune]byte
}

func newEBCDIC(graphic string) *ebcdic {
	const firstGraphic = 0x40
	return &ebcdic{tables: sync.OnceValue(func() *ebcdicTables {
		t := &ebcdicTables{bytes: map[rune]byte{}}
		for b := range t.chars {
			t.chars[b] = charmap.CodePage037.DecodeByte(byte(b))
		}
		copy(t.chars[firstGraphic:], []rune(graphic))
		for b, char := range t.chars {
			t.bytes[char] = byte(b)
		}
		return t
	})}
}

func (e *ebcdic) NewDecoder() *encoding.Decoder {
	return &encoding.Decoder{Transformer: ebcdicDecoder{chars: &e.tables().chars}}
}

func (e *ebcdic) NewEncoder() *encoding.Encoder {
	return &encoding.Encoder{Transformer: ebcdicEncoder{bytes: e.tables().bytes}}
}

type ebcdicDecoder struct {
	transform.NopResetter
	chars *CodePage
}

func (d ebcdicDecoder) Transform(dst, src []byte, _ bool) (written, used int, err error) {
	for at, b := range src {
		char := d.chars[b]
		switch {
		case char < utf8.RuneSelf && written < len(dst):
			dst[written] = byte(char)
			written++
		case utf8.RuneLen(char) <= len(dst)-written:
			written += utf8.EncodeRune(dst[written:], char)
		default:
			return written, at, transform.ErrShortDst
		}
	}
	return written, len(src), nil
}

var errNotOnPage = errors.New("the code page lacks a character")

type ebcdicEncoder struct {
	transform.NopResetter
	bytes map[rune]byte
}

func (e ebcdicEncoder) Transform(dst, src []byte, atEOF bool) (written, used int, err error) {
	for used < len(src) {
		char, size := utf8.DecodeRune(src[used:])
		b, isOnPage := e.bytes[char]
		switch {
		case !atEOF && !utf8.FullRune(src[used:]):
			return written, used, transform.ErrShortSrc
		case !isOnPage:
			return written, used, errNotOnPage
		case written == len(dst):
			return written, used, transform.ErrShortDst
		}
		dst[written] = b
		written++
		used += size
	}
	return written, used, nil
}
