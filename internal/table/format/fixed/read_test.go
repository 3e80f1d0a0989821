package fixed_test

import (
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/table/format/formattest"
)

const (
	twoTexts   = "columns: [{name: a, start: 0, width: 2}, {name: b, start: 2, width: 4}]\n"
	idAndText  = "columns: [{name: id, start: 0, width: 2, type: integer}, {name: text, start: 2, width: 20}]\n"
	plainRows  = "a,b\n01,ab\n02,cdef\n03,\n"
	oneInteger = "columns: [{name: n, start: 0, width: 3, type: integer}]\n"
)

func wantRefusal(t *testing.T, schema, content string, texts ...string) {
	t.Helper()
	refusal := formattest.Convert(t, "a", schema, content).Refusal
	for _, text := range texts {
		if !strings.Contains(refusal, text) {
			t.Errorf("the refusal is %q, want one with %q", refusal, text)
		}
	}
}

func TestFixedWidthRows(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ schema, content, want string }{
		"widths count characters": {"columns: [{name: a, start: 0, width: 2}, {name: n, start: 2, width: 2, type: integer}]", "né42\nno17\nx😀99\n", "a,n\nné,42\nno,17\nx😀,99\n"},
		"short lines":             {twoTexts, "01ab\n02cdef\n03\n", plainRows},
		"CRLF":                    {twoTexts, "01ab\r\n02cdef\r\n03\r\n", plainRows},
		"CR":                      {twoTexts, "01ab\r02cdef\r03\r", plainRows},
		"no last line end":        {twoTexts, "01ab\n02cdef\n03", plainRows},
		"Ctrl-Z":                  {twoTexts, "01ab\r\n02cd\r\n\x1a", "a,b\n01,ab\n02,cd\n"},
		"Ctrl-Z in the last line": {twoTexts, "01ab\r\n02cd\x1a", "a,b\n01,ab\n02,cd\n"},
		"BOM and empty rows":      {twoTexts, "\ufeff\n01ab\n\n      \n02cdef\n03\n\n", plainRows},
		"UTF-16 with a mark":      {twoTexts, "\xff\xfe0\x001\x00\x0a\x4e\n\x000\x002\x00\n\x00", "a,b\n01,上\n02,\n"},
		"Shift JIS":               {"encoding: Shift_JIS\n" + twoTexts, "\x83\x5c1ab\n", "a,b\nソ1,ab\n"},
		"Latin-1":                 {"encoding: latin1\n" + twoTexts, "n\xe9ab\n", "a,b\nné,ab\n"},
		"EBCDIC lines":            {"encoding: 037\n" + twoTexts, "\xf0\xf1\xc1\x40\x15\xf0\xf2\x51\x25", "a,b\n01,A\n02,é\n"},
		"fixed length":            {"record-length: 6\n" + twoTexts, "01ab  02cdef03    \n", plainRows},
		"fixed length in UTF-8":   {"record-length: 6\n" + twoTexts, "01é😀  02cdef", "a,b\n01,é😀\n02,cdef\n"},
		"length with line ends":   {"record-length: 7\n" + twoTexts, "01ab  \n02cdef\n03    \n", plainRows},
		"own separator":           {"record-separator: '\\x1e'\n" + twoTexts, "01ab\x1e02cdef\x1e03\x1e\n", plainRows},
		"leading zeros":           {oneInteger, "009\n012\n000\n", "n\n9\n12\n0\n"},
		"gaps":                    {"columns: [{name: a, start: 1, width: 1}, {name: b, start: 4, width: 1}]", "-a--b\néc-éd\n", "a,b\na,b\nc,d\n"},
		"pad":                     {"pad: '*'\n" + idAndText, "*1a*b**\n****\n", "id,text\n1,a*b\n,\n"},
		"zeros as pad":            {"pad: 0\n" + idAndText, "1000A10\n00\n", "id,text\n10,A10\n0,\n"},
		"low values":              {idAndText, "\x00\x00ab\x00\x00\n", "id,text\n,ab\n"},
		"null-if":                 {"columns: [{name: d, start: 0, width: 8, type: date, null-if: 00000000}, {name: x, start: 8, width: 1}]", "00000000x\n20040928y\n", "d,x\n,x\n2004-09-28,y\n"},
		"header":                  {"header-rows: 2\ncolumns: [{start: 0, width: 3}, {name: own, start: 3, width: 4}]", "\nné name\n-- ----\n01 ab\n", "né,own\n01,ab\n"},
		"title":                   {"skip-rows: 2\nheader-rows: 1\n" + twoTexts, "Report\n\na b\n01ab\n", "a,b\n01,ab\n"},
		"empty":                   {"header-rows: 1\ncolumns: [{start: 0, width: 3}]", "", ""},
		"bytes of UTF-8":          {"units: bytes\n" + twoTexts, "éanna\n01né\n", "a,b\né,anna\n01,né\n"},
		"bytes of Shift JIS":      {"units: bytes\nrecord-length: 6\nencoding: Shift_JIS\n" + twoTexts, "\x83\x5canna01\x93\x8c\x8b\x9e", "a,b\nソ,anna\n01,東京\n"},
		"characters, as stated":   {"units: characters\n" + twoTexts, "éanna\n", "a,b\néa,nna\n"},
		"short by chance":         {twoTexts, "éanna\n01a\n", "a,b\néa,nna\n01,a\n"},
		"short by chance, too":    {"columns: [{name: a, start: 0, width: 2}, {name: b, start: 2, width: 4, type: integer}]", "éa123\néé123\n", "a,b\néa,123\néé,123\n"},
		"blanks past the columns": {"pad: '*'\n" + twoTexts, "01anna  \x00\t\n02bert**\n", "a,b\n01,anna\n02,bert\n"},
		"a blank record":          {"record-length: 6\n" + twoTexts, "01ab        02cdef  ", "a,b\n01,ab\n,\n02,cdef\n"},
		"a header on each page":   {"header-rows: 2\n" + twoTexts, "a b\n- -\n01ab\n\fa b\n- -\n02cdef\n03\n", plainRows},
		"every zoned sign": {
			"encoding: IBM037\nrecord-length: 2\ncolumns: [{name: z, start: 0, width: 2, type: zoned, null-if: na}]",
			"\xf1\xa0\xf1\xa3\xf1\xb3\xf1\xc3\xf1\xd3\xf1\xe3\xf1\xf3\xb1\xf9\xf1\x60\x95\x81", "z\n10\n13\n-13\n13\n-13\n13\n13\n-19\n-1\n\"\"\n",
		},
		"mainframe numbers": {
			"encoding: IBM1047\nrecord-length: 6\ncolumns: [{name: z, start: 0, width: 3, type: zoned, scale: 1}, {name: p, start: 3, width: 3, type: packed, scale: 2}]",
			"\xf1\xf2\xd0\x15\x25\x0d" + "\xf1\xf2\xc3\x40\x40\x4c" + "\xf0\xf0\xf7\x40\x40\x40", "z,p\n-12.0,-152.50\n12.3,404.04\n0.7,\n",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if got := formattest.Convert(t, "a", c.schema, c.content); got.CSV != c.want || got.Bad != nil || got.Refusal != "" {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestWrongFramingIsRefused(t *testing.T) {
	t.Parallel()
	wantRefusal(t, twoTexts, "01ab  02cdef03    ", "no record separators", "record-length")
	wantRefusal(t, twoTexts, strings.Repeat("x", 300<<10), "no record separator")
	wantRefusal(t, twoTexts, strings.Repeat("x", 5<<20), "over 4 MiB")
	wantRefusal(t, "record-length: 6\n"+twoTexts, "01ab  \n02cdef\n", "a line end follows")
	wantRefusal(t, "record-length: 6\n"+twoTexts, "01née02bert03carl", "units: bytes")
	wantRefusal(t, twoTexts, "éanna  \n01anna  \n", "units: bytes")
	wantRefusal(t, "units: bytes\n"+twoTexts, "\xff\xfe0\x00", "UTF-16", "cannot be cut by bytes")
	wantRefusal(t, "", "01ab\n", "--schema")
}

func TestRowsDoNotPassForFiller(t *testing.T) {
	t.Parallel()
	const filler = "filler: true\n" + twoTexts
	for name, c := range map[string]struct{ schema, content, want string }{
		"no line end":        {filler, "01anna02bert03carl", "room for several rows"},
		"all in the header":  {"header-rows: 1\n" + twoTexts, "a b   01anna02bert\n", "room for several rows"},
		"all in the title":   {"skip-rows: 1\n" + twoTexts, "title 01anna02bert", "room for several rows"},
		"all in the trailer": {"trailer-rows: 1\n" + twoTexts, "01anna02bertT2", "room for several rows"},
		"CR and a last LF":   {filler, "01anna\r02bert\r03carl\n", `record 1 goes on after the line end "\r"`},
		"CR late in a file":  {filler, strings.Repeat("01anna\r\n", 200_000) + "02b\r03carl\r\n", "record 200001 goes on"},
		"LF late in a file":  {twoTexts, strings.Repeat("01anna\r", 200_000) + "02bert\n03carl\n", "record 200001 goes on"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			wantRefusal(t, c.schema, c.content, c.want, "record-separator")
		})
	}
}

func TestRowsThatDoNotFitTheirColumnsAreBad(t *testing.T) {
	t.Parallel()
	const good = "01anna\n02bert\n"
	for name, c := range map[string]struct{ schema, content, want string }{
		"one character more":   {twoTexts, good + "03carla\n", `line 3: "a" lies past the last column, which ends at 6; add a column or widen one, or set filler: true`},
		"a zero is no pad":     {"pad: 0\n" + twoTexts, good + "0312340\n", `line 3: "0" lies past`},
		"more rows":            {twoTexts, good + "03carl04dora\n", "if it is more rows, set the record-length"},
		"within the length":    {"record-length: 7\n" + twoTexts, "01anna 02bert 03carl.", `line 3: "." lies past`},
		"cut inside a column":  {twoTexts, good + "03ca", "line 3: the file ends within this line's columns"},
		"cut between columns":  {twoTexts, good + "03", "line 3: the file ends within this line's columns"},
		"cut, despite filler":  {"filler: true\n" + twoTexts, good + "03ca", "line 3: the file ends within"},
		"a character in two":   {"units: bytes\n" + twoTexts, good + "0éabc\n", `line 3, column "a": "0\xc3" is not valid`},
		"a letter for a digit": {"encoding: 037\nrecord-length: 1\ncolumns: [{name: z, start: 0, width: 1, type: zoned}]", "\xf1\xf2\x97", `"p" is not a zoned decimal`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			got := formattest.Convert(t, "a", c.schema, c.content)
			if strings.Count(got.CSV, "\n") != 3 || len(got.Bad) != 1 || !strings.Contains(got.Bad[0], c.want) {
				t.Errorf("got %q, want two rows and %q", got, c.want)
			}
		})
	}
}

func TestFillerIsLeftOut(t *testing.T) {
	t.Parallel()
	const filler = "filler: true\n" + twoTexts
	const stated = "record-separator: '\\n'\n" + filler
	const margin = "filler: true\ncolumns: [{name: a, start: 1, width: 3}, {name: b, start: 4, width: 3}]"
	for name, c := range map[string]struct {
		schema, content, want string
		notes                 int
	}{
		"many rows":          {filler, "01anna02bert\r\n03carl04dora\r\n", "01,anna\n03,carl\n", 0},
		"blanks":             {twoTexts, "01anna            \n", "01,anna\n", 0},
		"one row":            {filler, "01anna20040928 NY \n", "01,anna\n", 1},
		"one row, as stated": {stated, "01anna20040928 NY \n", "01,anna\n", 0},
		"CR, as stated":      {stated, "01anna\rx\n02bert\rx\n", "01,anna\n02,bert\n", 0},
		"page breaks":        {twoTexts, "01anna\f\n\f02bert\n\f\n03carl\n\f", "01,anna\n02,bert\n03,carl\n", 0},
		"carriage control":   {margin, "\f001abc\n 002def\n\f003ghi x\n", "001,abc\n002,def\n003,ghi\n", 1},
		"its own column":     {"columns: [{name: a, start: 0, width: 1}, {name: b, start: 1, width: 3}]", "\f001\n+002\n", "\f,001\n+,002\n", 1},
		"empty pages":        {margin, " 001abc\n\f\n\r 002def\n\f", "001,abc\n002,def\n", 0},
		"files joined":       {twoTexts, "\ufeff01anna\n\ufeff02bert\n", "01,anna\n02,bert\n", 0},
		"lines for a length": {"record-length: 6\n" + twoTexts, "01a\n02bert\n", "01,\"a\n02\"\n", 1},
		"LF CR":              {twoTexts, "01anna\n\r02bert\n\r", "01,anna\n02,bert\n", 0},
		"CR and a last LF":   {"record-separator: '\\r'\n" + twoTexts, "01anna\r02bert\n", "01,anna\n02,bert\n", 0},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if got := formattest.Convert(t, "a", c.schema, c.content); got.CSV != "a,b\n"+c.want || len(got.Notes) != c.notes {
				t.Errorf("got %q, want %q and %d notes", got, c.want, c.notes)
			}
		})
	}
}
