package textconv

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/text/charset"
	"github.com/piecewise-mft/piecewise/message"
)

func named(encoding string) *message.Piece { return &message.Piece{SourceEncoding: encoding} }

func fixed(encoding string, length int64) *message.Piece {
	return &message.Piece{SourceEncoding: encoding, TransferUnitType: message.UnitRecords, RecordLength: length}
}

func separated(encoding, separator string) *message.Piece {
	return &message.Piece{SourceEncoding: encoding, TransferUnitType: message.UnitRecords, SourceRecordSeparator: separator}
}

func raw(p *message.Piece) *message.Piece {
	p.BinaryIndicator = true
	return p
}

func convert(source string, p *message.Piece, t Target) (string, error) {
	var converted strings.Builder
	err := Convert(&converted, iotest.HalfReader(strings.NewReader(source)), p, t)
	return converted.String(), err
}

var (
	toUTF8 = Target{Encoding: "utf8"}
	toLF   = Target{Encoding: "utf8", Newline: "lf"}
)

func TestConvert(t *testing.T) {
	for _, c := range []struct {
		name, source string
		piece        *message.Piece
		target       Target
		want         string
	}{
		{"EBCDIC line ends", "\xc1\x15\xc2\x25\xc3\x0d\x25\x51\x0d\x15", named("IBM037"), toLF, "A\nB\nC\né\n"},
		{"NL leaves EBCDIC as LF", "\xc1\x15\xc2\x0d\x25", named("IBM037"), toUTF8, "A\nB\r\n"},
		{"NL stays in EBCDIC", "\xba\x15", named("IBM037"), Target{Encoding: "IBM1047"}, "\xad\x15"},
		{"into EBCDIC", "A€\r\n", named("UTF-8"), Target{"IBM1140", "LF"}, "\xc1\x9f\x25"},
		{"into EBCDIC with NL", "Ä€\r\n\n", named("UTF-8"), Target{"IBM1141", "NL"}, "\x4a\x9f\x15\x15"},
		{"EBCDIC records get NL", "\xc1\xc2", fixed("IBM500", 1), Target{Newline: "nl"}, "\xc1\x15\xc2\x15"},
		{"a national page", "\x5b\x7c\x15", named("IBM277"), toUTF8, "ÅØ\n"},
		{"CRLF is not doubled", "a\nb\r\nc\rd\r\r\ne\r", named("UTF-8"), Target{Newline: "crlf"}, "a\r\nb\r\nc\rd\r\r\ne\r"},
		{"NEL is text outside EBCDIC", "a\x85b", named("latin1"), toLF, "a\u0085b"},
		{"no line end is added", "a\r\nb", separated("", `\r\n`), toLF, "a\nb"},
		{"empty", "", fixed("IBM037", 2), Target{"UTF-16", "lf"}, ""},

		{"fixed length", "\xc1\x40\xc2\xc2\xc3", fixed("IBM037", 2), toLF, "A \nBB\nC\n"},
		{"fixed length without a newline", "\xc1\xc1\xc2\xc2", fixed("IBM037", 2), toUTF8, "AABB"},
		{"fixed length in characters", "\ufeffné😀x", fixed("UTF-8", 2), toLF, "né\n😀x\n"},
		{"fixed length in bytes", "\x95\x5cab", raw(fixed("sjis", 2)), toLF, "表\nab\n"},
		{"fixed length with its line ends", "ab\r\ncd\r\n", fixed("UTF-8", 4), toLF, "ab\ncd\n"},
		{"fixed length and an editor's line end", "abcdef\r\n", fixed("UTF-8", 3), toLF, "abc\ndef\n"},

		{"separator", "a|b||c", separated("UTF-8", "|"), toLF, "a\nb\n\nc"},
		{"separator without a newline", "\xc1\x4f\xc2", separated("IBM037", "|"), toUTF8, "A|B"},
		{"separator inside a character", "\x83\x7c|a", separated("sjis", "|"), toLF, "ポ\na"},
		{"separator beside a line end", "a~\r\nb\n~c\n", separated("UTF-8", "~"), toLF, "a\nb\nc\n"},
		{"separator CR", "a\rb\r\nc\nd", separated("UTF-8", `\r`), toLF, "a\nb\nc\nd"},
		{"separator LF CR", "a\n\rb\n\r", separated("UTF-8", `\n\r`), toLF, "a\nb\n"},
		{"separator U+2028", "a\u2028b", separated("UTF-8", `\x2028`), Target{"ascii", "crlf"}, "a\r\nb"},
		{"paragraphs", "a\r\nb\r\n\r\nc", separated("UTF-8", `\r\n\r\n`), toLF, "a\nb\n\nc"},
		{"pages", "a\r\n\fb", separated("UTF-8", `\f`), toLF, "a\n\fb"},
		{"raw separator", "a\xffb", raw(separated("UTF-8", `\xff`)), toLF, "a\nb"},
		{"raw LF in UTF-16", "a\x00\n\x00", raw(separated("UTF-16LE", `\n`)), toLF, "a\n"},

		{"BOM tells the order and goes", "\xff\xfea\x00\xff\xfe", named("UTF-16"), toUTF8, "a\ufeff"},
		{"BOM goes where there is none", "\ufeffé", named("UTF-8"), Target{Encoding: "cp1252"}, "\xe9"},
		{"BOM stays with its encoding", "\xff\xfea\x00\n\x00", named("UTF-16"), Target{Newline: "crlf"}, "\xff\xfea\x00\r\x00\n\x00"},
		{"one BOM for UTF-16", "\ufeffa", named("UTF-8"), Target{Encoding: "UTF-16"}, "\xfe\xff\x00a"},
		{"BOM on request", "\xe9", named("latin1"), Target{Encoding: "utf-8-sig"}, "\ufeffé"},
		{"true U+FFFD", "\xfd\xff", named("UTF-16LE"), toUTF8, "\ufffd"},
		{"second spelling is kept", "\x87\x90\n", named("sjis"), Target{Newline: "crlf"}, "\x87\x90\r\n"},
		{"stateful source", "a\x1b$BI=\x1b(B\r\n", named("ISO-2022-JP"), toLF, "a表\n"},
		{"stateful target", "表\n表", named("UTF-8"), Target{Encoding: "ISO-2022-JP"}, "\x1b$BI=\x1b(B\n\x1b$BI=\x1b(B"},
	} {
		if got, err := convert(c.source, c.piece, c.target); got != c.want || err != nil {
			t.Errorf("%s: got %q, %v; want %q", c.name, got, err, c.want)
		}
	}
}

func TestFaultsNameTheirOffset(t *testing.T) {
	long := strings.Repeat("é", blockSize)
	for _, c := range []struct {
		source string
		piece  *message.Piece
		target Target
		offset int
		says   string
	}{
		{"ab\x81", named("cp1252"), toUTF8, 2, "0x81 is not a character of windows-1252"},
		{"a\n", named("UTF-8"), Target{Newline: "nl"}, 0, "nl is for EBCDIC"},
		{"a€", named("UTF-8"), Target{Encoding: "IBM273"}, 1, "IBM273 has no character U+20AC"},
		{"ab\xe9", named("ascii"), toUTF8, 2, "0xe9"},
		{long + "\xff", named("UTF-8"), toLF, len(long), "0xff"},
		{"\ufeffa\xe2\x82", named("UTF-8"), toUTF8, 4, "0xe2"},
		{"a\x00\x00\xd8b\x00", named("UTF-16LE"), toUTF8, 2, "0x00d8"},
		{"a\x00b", named("UTF-16LE"), toUTF8, 2, "0x62"},
		{"\x00\x00\x11\x00", named("UTF-32LE"), toUTF8, 0, "UTF-32LE"},
		{"\xfe\xff\x00a", named("UTF-16LE"), toUTF8, 0, "byte order mark"},
		{"a\x85\x40", named("sjis"), toUTF8, 1, "0x8540"},
		{"a\x1b$BI", named("ISO-2022-JP"), toUTF8, 4, "ISO-2022-JP"},
		{long + "€", named("UTF-8"), Target{Encoding: "latin1"}, len(long), "ISO-8859-1 has no character U+20AC '€'"},
		{"a||é", separated("UTF-8", "|"), Target{"ascii", "lf"}, 3, "U+00E9"},
		{"\ufffd", named("UTF-8"), Target{Encoding: "cp1252"}, 0, "U+FFFD"},
		{"aéb", raw(fixed("UTF-8", 2)), toLF, 1, "0xc3"},
		{"abc\r\ndef\r\n", fixed("UTF-8", 3), toLF, 3, "a record holds a line end"},
		{"\xc1\x25\xc2\xc3", fixed("IBM037", 4), toLF, 1, "a record holds a line end"},
		{"a|b\r\nc|", separated("UTF-8", "|"), toLF, 3, "a record holds a line end"},
		{"a", named("ibm930"), toUTF8, 0, `unknown encoding "ibm930"`},
		{"a", separated("UTF-8", "CRLF"), toLF, 0, "separator"},
		{"a", fixed("ISO-2022-JP", 1), toLF, 0, "stateful"},
	} {
		_, err := convert(c.source, c.piece, c.target)
		place := fmt.Sprintf("at offset %d:", c.offset)
		if fault.CodeOf(err) != fault.ConversionFailed || !strings.Contains(err.Error(), place) || !strings.Contains(err.Error(), c.says) {
			t.Errorf("%.20q in %s: got %v, want offset %d and %q", c.source, c.piece.SourceEncoding, err, c.offset, c.says)
		}
	}
}

func TestFailuresOfIOAreNotFaultsOfTheText(t *testing.T) {
	broken := errors.New("disk failure")
	source := io.MultiReader(strings.NewReader("a\xc3"), iotest.ErrReader(broken))
	if err := Convert(io.Discard, source, named("UTF-8"), toLF); !errors.Is(err, broken) {
		t.Errorf("reading: got %v", err)
	}
	reader, closed := io.Pipe()
	reader.CloseWithError(broken)
	if err := Convert(closed, strings.NewReader("a"), named("UTF-8"), toLF); !errors.Is(err, broken) {
		t.Errorf("writing: got %v", err)
	}
}

func TestAppliesOnlyToDeclaredText(t *testing.T) {
	folder := named("UTF-8")
	folder.TargetName = "empty/"
	if pdf := (&message.Piece{TransferUnitType: message.UnitBytes}); toLF.Applies(pdf) || toLF.Applies(folder) || (Target{}).Applies(named("UTF-8")) {
		t.Error("it applies where nothing is to be converted")
	}
	if !toLF.Applies(named("cp1252")) || !toLF.Applies(fixed("", 80)) {
		t.Error("it does not apply to declared text")
	}
}

func TestValidateNamesTheValue(t *testing.T) {
	for target, says := range map[Target]string{
		{Encoding: "klingon"}: `"klingon"`, {Newline: "cr"}: `"cr": use lf, crlf or nl`, {"UTF-8", "nl"}: "not for UTF-8",
		{Encoding: "latin1-bom"}: "no byte order mark",
	} {
		if err := target.Validate(); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%+v: got %v, want %q", target, err, says)
		}
	}
}

func lookup(t interface{ Fatal(...any) }, name string) *charset.Charset {
	c, err := charset.Lookup(name)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// Whatever an encoder accepts must read back as the same character.
func TestNoCharacterIsReplaced(t *testing.T) {
	for _, name := range []string{"sjis", "EUC-JP", "EUC-KR", "GBK", "GB18030", "Big5", "cp1252", "IBM1140", "ascii", "ISO-2022-JP", "HZ"} {
		to := lookup(t, name)
		var changed []rune
		text := newTranscoder(charset.UTF8, to, "", 0)
		for char := rune(0); char < 0x10000; char += 1 + char/0x3000*4 { // the ideographs are sampled
			if !utf8.ValidRune(char) {
				continue
			}
			text.encoder.Reset()
			text.offset = 1
			if _, err := text.write([]byte(string(char)), true); err != nil {
				text.takeOutput()
				continue
			}
			if back, _ := to.Encoding.NewDecoder().Bytes(text.takeOutput()); string(back) != string(char) {
				changed = append(changed, char)
			}
		}
		if len(changed) > 0 {
			t.Errorf("%s changes %d characters: %U", name, len(changed), changed[:min(len(changed), 5)])
		}
	}
}

func TestRecordsBecomeLinesAcrossBlocks(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		encodings := rapid.SampledFrom([]string{"UTF-8", "UTF-16LE", "UTF-32BE", "sjis", "EUC-JP", "GB18030"})
		from := lookup(t, encodings.Draw(t, "from"))
		to := lookup(t, encodings.Draw(t, "to"))
		separator := rapid.SampledFrom([]string{"", "\n", "\r\n", "\r", "|", "<表>"}).Draw(t, "separator")
		records := rapid.SliceOfN(rapid.StringOfN(rapid.RuneFrom([]rune("a1ポ表")), 3, 3, -1), 1, 7).Draw(t, "records")
		piece := fixed(from.Name, 3)
		if separator != "" {
			piece = separated(from.Name, separator)
		}
		source, _ := from.Encoding.NewEncoder().String(strings.Join(records, separator) + separator)
		want, _ := to.Encoding.NewEncoder().String(strings.Join(records, "\r\n") + "\r\n")
		times := blockSize/len(source) + 2
		got, err := convert(strings.Repeat(source, times), piece, Target{to.Name, "crlf"})
		if err != nil || got != strings.Repeat(want, times) {
			t.Fatalf("got %.60q, %v; want %q repeated", got, err, want)
		}
	})
}

func BenchmarkConvert(b *testing.B) {
	const (
		plain    = "Miller 42 Lisbon   0017 "
		latin    = "Müller 42 Lisbon   0017 "
		russian  = "Съешь же ещё 42 булки "
		japanese = "東京都の住所 42 は、"
	)
	for _, c := range []struct {
		name, words, end string
		piece            *message.Piece
		target           Target
	}{
		{"plain EBCDIC", plain, "\n", named("IBM037"), toUTF8},
		{"plain EBCDIC records", plain, "", fixed("IBM037", 96), toLF},
		{"plain CRLF", plain, "\r\n", named("UTF-8"), toLF},
		{"plain UTF-16", plain, "\r\n", named("UTF-16LE"), toUTF8},
		{"plain to UTF-16", plain, "\r\n", named("UTF-8"), Target{Encoding: "UTF-16LE"}},
		{"EBCDIC", latin, "\n", named("IBM037"), toUTF8},
		{"EBCDIC records", latin, "", fixed("IBM037", 96), toLF},
		{"to EBCDIC", latin, "\n", named("UTF-8"), Target{Encoding: "IBM037"}},
		{"CRLF", latin, "\r\n", named("UTF-8"), toLF},
		{"UTF-16", latin, "\r\n", named("UTF-16LE"), toUTF8},
		{"UTF-16 records", latin, "", fixed("UTF-16LE", 96), toLF},
		{"Japanese UTF-16", japanese, "\n", named("UTF-16LE"), toUTF8},
		{"Japanese to UTF-16", japanese, "\n", named("UTF-8"), Target{Encoding: "UTF-16LE"}},
		{"Russian to UTF-16", russian, "\n", named("UTF-8"), Target{Encoding: "UTF-16LE"}},
		{"Shift JIS", japanese, "\n", named("sjis"), toUTF8},
	} {
		record, _ := lookup(b, c.piece.SourceEncoding).Encoding.NewEncoder().Bytes([]byte(strings.Repeat(c.words, 4) + c.end))
		source := bytes.Repeat(record, 100_000)
		b.Run(c.name, func(b *testing.B) {
			b.SetBytes(int64(len(source)))
			for b.Loop() {
				if err := Convert(io.Discard, bytes.NewReader(source), c.piece, c.target); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
