package iterator

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/piecewise-mft/piecewise/internal/text/charset"
	"github.com/piecewise-mft/piecewise/message"
)

// reference cuts in the plainest way: the whole source into characters, those
// into records, and those into pieces. It returns the bodies and the number of records.
func reference(source []byte, o Options) (bodies []string, recordCount int) {
	pieceSize := int(cmp.Or(o.pieceSize, DefaultPieceSize))
	if o.Unit == message.UnitBytes {
		for body := range slices.Chunk(source, cmp.Or(int(o.Count), pieceSize)) {
			bodies = append(bodies, string(body))
		}
		return orEmptyPiece(bodies), 0
	}
	bom, records := referenceRecords(source, o)
	recordCount = len(records)
	header := strings.Join(records[:min(o.RepeatHeader, len(records))], "")
	records = records[min(o.RepeatHeader, len(records)):]
	for own, repeated := []byte(bom+header), ""; len(records) > 0 || len(bodies) == 0; own, repeated = nil, header {
		for taken := 0; len(records) > 0; taken++ {
			if o.Count > 0 && taken == int(o.Count) || o.Count == 0 && taken > 0 && len(own)+len(records[0]) > pieceSize {
				break
			}
			own, records = append(own, records[0]...), records[1:]
		}
		bodies = append(bodies, repeated+string(own))
	}
	return bodies, recordCount
}

func orEmptyPiece(bodies []string) []string {
	if len(bodies) == 0 {
		return []string{""}
	}
	return bodies
}

func referenceRecords(source []byte, o Options) (bom string, records []string) {
	c, bomSize := charset.Bytes, 0
	if !o.Binary {
		c, bomSize = must(charset.Lookup(o.Encoding)).Detect(source)
	}
	chars := make([]string, 0, len(source))
	for text, at := string(source), bomSize; at < len(source); at += len(chars[len(chars)-1]) {
		chars = append(chars, text[at:at+referenceCharSize(c, source[at:])])
	}
	start := 0
	separator := referenceSeparator(c, o)
	for end := 1; end <= len(chars); end++ {
		ends := end-start == int(o.RecordLength)
		if o.RecordLength == 0 && end-start >= len(separator) {
			ends = slices.EqualFunc(chars[end-len(separator):end], separator, func(found, wanted string) bool {
				return found == wanted || c.EBCDIC && wanted == "\x25" && found == "\x15"
			})
		}
		if ends || end == len(chars) {
			records, start = append(records, strings.Join(chars[start:end], "")), end
		}
	}
	return string(source[:bomSize]), records
}

func referenceSeparator(c *charset.Charset, o Options) (chars []string) {
	separator := must(charset.ParseSeparator(cmp.Or(o.RecordSeparator, `\n`)))
	if o.Binary {
		for _, b := range separator.Raw {
			chars = append(chars, string([]byte{b}))
		}
		return chars
	}
	for _, char := range separator.Text {
		encoded, _ := c.Encoding.NewEncoder().String(string(char))
		chars = append(chars, encoded)
	}
	return chars
}

// referenceCharSize shares no code with the charset package.
func referenceCharSize(c *charset.Charset, data []byte) int {
	in := func(i int, ranges string) bool {
		for pair := range slices.Chunk([]byte(ranges), 2) {
			if i < len(data) && pair[0] <= data[i] && data[i] <= pair[1] {
				return true
			}
		}
		return false
	}
	const high, euc = "\x81\xfe", "\xa1\xfe"
	switch name := c.Name; {
	case name == "UTF-8":
		_, size := utf8.DecodeRune(data)
		return size
	case name == "UTF-16BE" && len(data) >= 4 && in(0, "\xd8\xdb") && in(2, "\xdc\xdf"),
		name == "UTF-16LE" && in(1, "\xd8\xdb") && in(3, "\xdc\xdf"),
		strings.HasPrefix(name, "UTF-32") && len(data) >= 4,
		name == "GB18030" && in(0, high) && in(1, "09") && in(2, high) && in(3, "09"):
		return 4
	case name == "EUC-JP" && bytes.HasPrefix(data, []byte{0x8f}) && in(1, euc) && in(2, euc):
		return 3
	case strings.HasPrefix(name, "UTF-16") && len(data) >= 2,
		name == "Shift_JIS" && in(0, "\x81\x9f\xe0\xfc") && in(1, "\x40\x7e\x80\xfc"),
		name == "EUC-JP" && (in(0, euc) && in(1, euc) || in(0, "\x8e\x8e") && in(1, "\xa1\xdf")),
		name == "EUC-KR" && (in(0, "\x81\xc6") && in(1, "AZaz"+high) || in(0, high) && in(1, euc)),
		strings.HasPrefix(name, "GB") && in(0, high) && in(1, "\x40\x7e\x80\xfe"),
		name == "Big5" && in(0, high) && in(1, "\x40\x7e"+euc):
		return 2
	}
	return 1
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
