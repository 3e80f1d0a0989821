package charset

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func lookup(t *testing.T, name string) *Charset {
	t.Helper()
	c, err := Lookup(name)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// The sample tells each encoding from its neighbours.
func TestNames(t *testing.T) {
	for _, c := range []struct{ name, spellings, bytes, text string }{
		{"UTF-8", "utf8,ENC_UTF8, Utf_8 ,cp65001,ENC_OEM,enc-oem,0,", "\xef\xbb\xbf\xc3\xa9", "\ufeffé"},
		{"UTF-16", "utf16,ENC_UTF16,UCS-2", "\x00\xe9", "é"},
		{"UTF-16LE", "utf16le,UTF-16-LE,ENC_UTF16LE,cp1200", "\xff\xfe\xe9\x00", "\ufeffé"},
		{"UTF-16BE", "utf_16_be", "\x00\xe9", "é"},
		{"UTF-32", "utf32,ucs4", "\x00\x00\x00\xe9", "é"},
		{"UTF-32LE", "utf32le", "\xe9\x00\x00\x00", "é"},
		{"UTF-32BE", "utf32be", "\x00\x00\x00\xe9", "é"},
		{"US-ASCII", "ascii,ENC_ASCII", "a\x80", "a\ufffd"},
		{"ISO-8859-1", "latin1,Latin-1,ENC_ISO8859_1,8859-1,cp819", "\x80\xa4", "\u0080¤"},
		{"ISO-8859-2", "latin2", "\xa1", "Ą"},
		{"ISO-8859-3", "latin3", "\xa1", "Ħ"},
		{"ISO-8859-4", "latin4", "\xa2", "ĸ"},
		{"ISO-8859-5", "iso88595", "\xb6", "Ж"},
		{"ISO-8859-6", "arabic", "\xc7", "ا"},
		{"ISO-8859-7", "greek", "\xe1", "α"},
		{"ISO-8859-8", "hebrew", "\xe0", "א"},
		{"ISO-8859-9", "latin5", "\xf0", "ğ"},
		{"ISO-8859-10", "latin6", "\xa2", "Ē"},
		{"ISO-8859-13", "latin7", "\xa1", "”"},
		{"ISO-8859-14", "latin8", "\xa1", "Ḃ"},
		{"ISO-8859-15", "latin9,ISO8859-15", "\xa4\xa6", "€Š"},
		{"ISO-8859-16", "latin10", "\xaa", "Ș"},
		{"windows-874", "cp874,TIS-620,ISO-8859-11", "\xa1", "ก"},
		{"windows-1250", "cp1250", "\xa5", "Ą"},
		{"windows-1251", "win1251", "\xc6", "Ж"},
		{"windows-1252", "cp1252,ENC_CP1252,1252,WIN-1252,MS1252", "\x80\xf0", "€ð"},
		{"windows-1253", "cp1253", "\xe1", "α"},
		{"windows-1254", "cp1254", "\x80\xf0", "€ğ"},
		{"windows-1255", "cp1255", "\xe0", "א"},
		{"windows-1256", "cp1256", "\xc7", "ا"},
		{"windows-1257", "cp1257", "\xc0", "Ą"},
		{"windows-1258", "cp1258", "\xfe", "₫"},
		{"IBM437", "cp437,437,DOS-437", "\x9b", "¢"},
		{"IBM850", "cp850", "\x9b\xd5", "øı"},
		{"IBM852", "cp852", "\xa4", "Ą"},
		{"IBM855", "cp855", "\x80", "ђ"},
		{"IBM858", "IBM00858", "\xd5", "€"},
		{"IBM860", "cp860", "\x84", "ã"},
		{"IBM862", "cp862", "\x80", "א"},
		{"IBM863", "cp863", "\x84", "Â"},
		{"IBM865", "cp865", "\xaf", "¤"},
		{"IBM866", "cp866", "\x86", "Ж"},
		{"KOI8-R", "koi8r", "\xf6", "Ж"},
		{"KOI8-U", "koi8u", "\xa4", "є"},
		{"macintosh", "MacRoman", "\x8e", "é"},
		{"x-mac-cyrillic", "MacCyrillic", "\x86", "Ж"},
		{"IBM037", "IBM-037,cp037,037,37,CCSID 37,EBCDIC-037,ebcdic-cp-us,ENC_IBM037", "\xba\x9f", "[¤"},
		{"IBM1047", "cp1047,IBM-1047", "\xad", "["},
		{"IBM1140", "cp1140,IBM01140", "\x9f", "€"},
		{"Shift_JIS", "sjis,Shift JIS,cp932,windows-31j,ENC_SHIFTJIS", "\x95\x5c", "表"},
		{"EUC-JP", "eucjp", "\xc9\xbd", "表"},
		{"EUC-KR", "euckr,cp949", "\xc7\xd1", "한"},
		{"GBK", "gb2312,cp936", "\xd6\xd0", "中"},
		{"GB18030", "gb-18030", "\x94\x39\xfc\x36", "😀"},
		{"Big5", "BIG-5,cp950", "\xa5\x5c", "功"},
		{"ISO-2022-JP", "iso2022jp", "\x1b$BI=", "表"},
		{"HZ-GB-2312", "hz", "~{VP", "中"},
	} {
		for spelling := range strings.SplitSeq(c.name+","+c.spellings, ",") {
			found := lookup(t, spelling)
			if text, _ := found.Encoding.NewDecoder().String(c.bytes); found.Name != c.name || text != c.text {
				t.Errorf("%q is %s and reads %q, want %s and %q", spelling, found.Name, text, c.name, c.text)
			}
		}
	}
}

func TestUnknownNamesAreRefused(t *testing.T) {
	for _, name := range []string{"ibm930", "cp875", "ebcdic", "ansi", "utf-7", "iso-2022-kr", "ISO-8859-12", "-", "ENC_", "cp0"} {
		if c, err := Lookup(name); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%q: got %v, %v", name, c, err)
		}
	}
}

func TestDetect(t *testing.T) {
	for _, c := range []struct {
		name, head, want string
		bomSize          int
	}{
		{"UTF-8", "\xef\xbb\xbfa", "UTF-8", 3},
		{"UTF-8", "\xef\xbb", "UTF-8", 0},
		{"UTF-16", "\xff\xfe\x00\x00", "UTF-16LE", 2},
		{"UTF-16", "a\x00", "UTF-16BE", 0},
		{"UTF-16LE", "\xfe\xff", "UTF-16LE", 0},
		{"UTF-32", "\xff\xfe\x00\x00", "UTF-32LE", 4},
		{"GB18030", "\x84\x31\x95\x33", "GB18030", 4},
		{"cp1252", "\xef\xbb\xbf", "windows-1252", 0},
	} {
		if got, bomSize := lookup(t, c.name).Detect([]byte(c.head)); got.Name != c.want || bomSize != c.bomSize {
			t.Errorf("%s, %q: got %s and %d", c.name, c.head, got.Name, bomSize)
		}
	}
}

// Our character boundaries must be those of x/text's encoders.
func TestSkipMeasuresEveryCharacter(t *testing.T) {
	for _, name := range []string{"UTF-8", "UTF-16LE", "UTF-32BE", "sjis", "EUC-JP", "EUC-KR", "GBK", "GB18030", "Big5"} {
		c := lookup(t, name)
		encoder := c.Encoding.NewEncoder()
		encoded := make([]byte, 2*MaxCharSize)
		for char := range rune(0x11000) {
			size, _, err := encoder.Transform(encoded, utf8.AppendRune(nil, char), true)
			if err != nil {
				continue
			}
			whole, _ := c.Skip(encoded, 1, false)
			if cutShort, _ := c.Skip(encoded[:size-1], 1, false); whole != size || cutShort != 0 {
				t.Fatalf("%s: %U has %d bytes, but Skip passes %d, and %d of fewer", name, char, size, whole, cutShort)
			}
		}
	}
}

func TestASCIIPrefixStopsAtEveryPlace(t *testing.T) {
	for at := range 200 {
		if got := ASCIIPrefix([]byte(strings.Repeat("\x7f", at) + "\x80" + strings.Repeat("a", 70))); got != at {
			t.Errorf("got %d, want %d", got, at)
		}
	}
}

func TestParseSeparator(t *testing.T) {
	for typed, want := range map[string]string{
		`\r\n`: "\r\n", `\n`: "\n", `\r`: "\r", `\n\r`: "\n\r", `\f`: "\f", `\r\n\r\n`: "\r\n\r\n", `\n\n`: "\n\n",
		`\x2028`: "\u2028", `\x2029`: "\u2029", `\u2028`: "\u2028", `\t`: "\t", `\x1e`: "\x1e", `\x1E0`: "\x1e0", `\x2030`: " 30",
		`\0`: "\x00", `\036`: "\x1e", `\\n`: `\n`, `\`: `\`, "\r\n": "\r\n", "<end>": "<end>", "é": "é", " ": " ", "-": "-", `"`: `"`,
		`\x43RLF`: "CRLF", "CLR": "CLR", `\r\n `: "\r\n ", `\n-`: "\n-",
	} {
		if got, err := ParseSeparator(typed); err != nil || got.Text != want || string(got.Raw) != want || got.Spelling != typed {
			t.Errorf("%#q: got %q, %v; want %q", typed, got, err, want)
		}
	}
	for _, typed := range []string{`\xff`, "\xff"} {
		if got, _ := ParseSeparator(typed); got.Text != "ÿ" || string(got.Raw) != "\xff" || got.Spelling != `\xff` {
			t.Errorf("%q: got %q", typed, got)
		}
	}
}

func TestBadSeparatorsGetAHint(t *testing.T) {
	for typed, says := range map[string]string{
		"CRLF": `'\r\n'`, "CR-LF": `'\r\n'`, "<cr><lf>": `'\r\n'`, "lf": `'\n'`, "LF+CR": `'\n\r'`,
		"": "empty", `\q`: "bad escape", `a\x1`: "bad escape", `\ud800`: "bad escape", strings.Repeat("x", 2000): "limit",
	} {
		if _, err := ParseSeparator(typed); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%.20q: got %v, want %q", typed, err, says)
		}
	}
}
