package charset

import (
	"regexp"
	"strings"
	"sync"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/korean"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/traditionalchinese"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

const knownNames = "UTF-8, UTF-16LE or BE, UTF-32LE or BE, US-ASCII, ISO-8859-N, windows-N, a DOS page such as cp850, " +
	"an EBCDIC page such as IBM037, IBM500, IBM1047 or IBM1141, KOI8-R, Shift_JIS, EUC-JP, EUC-KR, GBK, GB18030 or Big5"

var (
	// UTF8 is the default charset everywhere but on Windows.
	UTF8 = &Charset{Name: "UTF-8", Encoding: unicode.UTF8, BOM: []byte("\xef\xbb\xbf"), layout: utf8Layout}
	// Bytes treats each byte as a character, for cutting binary data.
	Bytes = &Charset{Name: "ISO-8859-1", Encoding: charmap.ISO8859_1}
)

var punctuation = strings.NewReplacer("-", "", "_", "", " ", "", "\t", "", ".", "")

// codePage matches the many spellings of a numbered page: cp037, IBM-37, windows-1252.
var codePage = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:x|cs|ebcdic)?(?:cp|codepage|ibm|ccsid|windows|win|ms|dos|msdos|oem)?0*([0-9]+)$`)
})

func normalize(name string) string {
	key := strings.TrimPrefix(punctuation.Replace(strings.ToLower(name)), "enc")
	if match := codePage().FindStringSubmatch(key); match != nil {
		return match[1]
	}
	return key
}

// byName is our own table. The indexes of x/text lack common spellings, return
// nil for some names, and take Latin-1 and ASCII to mean windows-1252.
var byName = sync.OnceValue(func() table {
	names := table{}
	names.addUnicode()
	names.addISO()
	names.addCodePages()
	names.addEBCDIC()
	names.addEastAsian()
	return names
})

type table map[string]*Charset

// add takes aliases that are already normalized, separated by blanks.
func (t table) add(c *Charset, aliases string) *Charset {
	t[normalize(c.Name)] = c
	for alias := range strings.FieldsSeq(aliases) {
		t[alias] = c
	}
	return c
}

func (t table) addSingleByte(name string, e encoding.Encoding, aliases string) {
	t.add(&Charset{Name: name, Encoding: e}, aliases)
}

func (t table) addUnicode() {
	t.add(UTF8, "65001 1208 utf8bom utf8sig utf8mb4 al32utf8")
	wide := func(name string, e encoding.Encoding, bom string, l layout, aliases string) *Charset {
		return t.add(&Charset{Name: name, Encoding: e, BOM: []byte(bom), layout: l}, aliases)
	}
	either := func(name string, big, little *Charset, aliases string) {
		open := *big
		open.Name = name
		open.orders = []*Charset{big, little}
		t.add(&open, aliases)
	}
	either("UTF-16",
		wide("UTF-16BE", unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), "\xfe\xff", utf16BE, "1201 ucs2be unicodebig"),
		wide("UTF-16LE", unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), "\xff\xfe", utf16LE, "1200 ucs2le unicodelittle"),
		"ucs2")
	either("UTF-32",
		wide("UTF-32BE", utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM), "\x00\x00\xfe\xff", utf32Layout, "12001 ucs4be"),
		wide("UTF-32LE", utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM), "\xff\xfe\x00\x00", utf32Layout, "12000 ucs4le"),
		"ucs4")
}

func (t table) addISO() {
	ascii, _ := ianaindex.IANA.Encoding("US-ASCII") // the only way to reach it; a test pins that it is there
	t.addSingleByte("US-ASCII", ascii, "ascii us iso646us ansix341968 367 20127")
	t.add(Bytes, "88591 latin1 l1 isolatin1 819 28591")
	for _, part := range []struct {
		number   string
		encoding encoding.Encoding
		aliases  string
	}{
		{"2", charmap.ISO8859_2, "latin2 l2 28592"},
		{"3", charmap.ISO8859_3, "latin3 l3 28593"},
		{"4", charmap.ISO8859_4, "latin4 l4 28594"},
		{"5", charmap.ISO8859_5, "cyrillic 28595"},
		{"6", charmap.ISO8859_6, "arabic 28596"},
		{"7", charmap.ISO8859_7, "greek 28597"},
		{"8", charmap.ISO8859_8, "hebrew iso88598i 28598"},
		{"9", charmap.ISO8859_9, "latin5 l5 28599"},
		{"10", charmap.ISO8859_10, "latin6 l6"},
		{"13", charmap.ISO8859_13, "latin7 l7 28603"},
		{"14", charmap.ISO8859_14, "latin8 l8"},
		{"15", charmap.ISO8859_15, "latin9 l9 28605"},
		{"16", charmap.ISO8859_16, "latin10 l10"},
	} {
		t.addSingleByte("ISO-8859-"+part.number, part.encoding, part.aliases+" 8859"+part.number)
	}
}

func (t table) addCodePages() {
	for name, page := range map[string]*charmap.Charmap{
		"windows-1250": charmap.Windows1250, "windows-1251": charmap.Windows1251, "windows-1252": charmap.Windows1252,
		"windows-1253": charmap.Windows1253, "windows-1254": charmap.Windows1254, "windows-1255": charmap.Windows1255,
		"windows-1256": charmap.Windows1256, "windows-1257": charmap.Windows1257, "windows-1258": charmap.Windows1258,
		"IBM437": charmap.CodePage437, "IBM850": charmap.CodePage850, "IBM852": charmap.CodePage852,
		"IBM855": charmap.CodePage855, "IBM858": charmap.CodePage858, "IBM860": charmap.CodePage860,
		"IBM862": charmap.CodePage862, "IBM863": charmap.CodePage863, "IBM865": charmap.CodePage865,
		"IBM866": charmap.CodePage866,
	} {
		t.addSingleByte(name, page, "")
	}
	t.addSingleByte("windows-874", charmap.Windows874, "tis620 iso885911 885911")
	t.addSingleByte("KOI8-R", charmap.KOI8R, "20866")
	t.addSingleByte("KOI8-U", charmap.KOI8U, "21866")
	t.addSingleByte("macintosh", charmap.Macintosh, "mac macroman 10000")
	t.addSingleByte("x-mac-cyrillic", charmap.MacintoshCyrillic, "maccyrillic 10007")
}

func (t table) addEBCDIC() {
	t.add(&Charset{Name: "IBM037", Encoding: charmap.CodePage037, EBCDIC: true}, "ebcdiccpus ebcdiccpca")
	t.add(&Charset{Name: "IBM1047", Encoding: charmap.CodePage1047, EBCDIC: true}, "")
	t.add(&Charset{Name: "IBM1140", Encoding: charmap.CodePage1140, EBCDIC: true}, "")
	for _, page := range ebcdicPages {
		t.add(&Charset{Name: page.name, Encoding: newEBCDIC(page.graphic), EBCDIC: true}, page.aliases)
		if page.withEuro != "" {
			t.add(&Charset{Name: page.withEuro, Encoding: newEBCDIC(strings.Replace(page.graphic, "¤", "€", 1)), EBCDIC: true}, "")
		}
	}
}

func (t table) addEastAsian() {
	multi := func(name string, e encoding.Encoding, aliases string, forms ...form) *Charset {
		return t.add(&Charset{Name: name, Encoding: e, layout: multiByte, forms: forms}, aliases)
	}
	high := span(0x81, 0xfe)
	euc := span(0xa1, 0xfe)
	digit := span('0', '9')
	gbk := form{high, span(0x40, 0x7e, 0x80, 0xfe)}
	multi("Shift_JIS", japanese.ShiftJIS, "sjis xsjis mskanji windows31j 932 943",
		form{span(0x81, 0x9f, 0xe0, 0xfc), span(0x40, 0x7e, 0x80, 0xfc)})
	multi("EUC-JP", japanese.EUCJP, "ujis xeucjp 20932 51932",
		form{euc, euc}, form{span(0x8e, 0x8e), span(0xa1, 0xdf)}, form{span(0x8f, 0x8f), euc, euc})
	multi("EUC-KR", korean.EUCKR, "uhc ksc5601 ksc56011987 949 51949",
		form{high, euc}, form{span(0x81, 0xc6), span('A', 'Z', 'a', 'z', 0x81, 0xa0)})
	multi("GBK", simplifiedchinese.GBK, "gb2312 euccn 936", gbk)
	multi("GB18030", simplifiedchinese.GB18030, "54936", gbk, form{high, digit, high, digit}).BOM = []byte("\x84\x31\x95\x33")
	multi("Big5", traditionalchinese.Big5, "big5hkscs bigfive 950", form{high, span(0x40, 0x7e, 0xa1, 0xfe)})
	t.add(&Charset{Name: "ISO-2022-JP", Encoding: japanese.ISO2022JP, Stateful: true, layout: multiByte}, "jis 50220")
	t.add(&Charset{Name: "HZ-GB-2312", Encoding: simplifiedchinese.HZGB2312, Stateful: true, layout: multiByte}, "hz 52936")
}
