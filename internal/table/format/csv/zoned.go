package csv

import (
	"bytes"

	"github.com/piecewise-mft/piecewise/internal/table/parse"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
	"github.com/piecewise-mft/piecewise/internal/text/charset"
)

// withSignedZeros lets a parser of zoned decimals read an EBCDIC page on which the
// bytes of +0 and -0 are not { and }, but letters such as ä and ü.
func withSignedZeros(zoned parse.Func, encoding string) parse.Func {
	c, err := charset.Lookup(encoding)
	if err != nil || !c.EBCDIC {
		return zoned
	}
	page := charset.NewCodePage(c)
	signs := map[rune]rune{page[0xC0]: '{', page[0xD0]: '}'}
	asBrace := func(char rune) rune {
		if brace, isSign := signs[char]; isSign {
			return brace
		}
		return char
	}
	return func(column *rows.Vector, text []byte) error {
		if !charset.IsASCII(text) {
			text = bytes.Map(asBrace, text)
		}
		return zoned(column, text)
	}
}
