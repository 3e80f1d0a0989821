package schema

import (
	"strings"
	"testing"
)

func TestBadSchemaNamesItsColumn(t *testing.T) {
	const first = "{name: id, start: 0, width: 6}, "
	for columns, want := range map[string]string{
		first + "{name: a, start: 5, width: 2}":                           `column "a": it starts at 5, but the column before it takes 0 to 5`,
		first + "{name: id, start: 6, width: 2}":                          `column "id": two columns`,
		first + "{name: a}":                                               `column "a": it needs a start and a width`,
		first + "{start: 6, width: 2}":                                    `column 2: it has no name`,
		"{start: 0, widht: 6, name: a}":                                   `column "a": line 1: widht: unknown key`,
		"{name: a, start: 0}":                                             `column "a": it needs both`,
		"{name: a, start: 0, width: 0}":                                   `column "a": line 1: width: "0" is not`,
		"{name: a, start: -1, width: 1}":                                  `column "a": line 1: start: "-1" is not`,
		"{name: a, start: 0, width: 99999999}":                            `column "a": line 1: width: 99999999 is over the limit`,
		"{name: a, type: money}":                                          `column "a": the type "money" is unknown`,
		"{name: a, type: integer, scale: 2}":                              `column "a": only the types decimal`,
		"{name: a, type: decimal, scale: 3, precision: 2}":                `column "a": the scale of 3`,
		"{name: a, format: yyyyMMdd}":                                     `column "a": only the types date`,
		"{name: a, type: date, format: yyyy-MM-dd HH}":                    `column "a": format "yyyy-MM-dd HH" has a time`,
		"{name: a, type: date, format: yyyy-QQ}":                          `column "a": format "yyyy-QQ" is not understood`,
		"{name: a, type: date, format: dd/MM}":                            `column "a": format "dd/MM" needs a year`,
		"{name: a, from-filename: '('}":                                   `column "a": line 1: from-filename: error parsing regexp`,
		"{name: a, from-filename: '(a)(b)'}":                              `column "a": from-filename has several groups`,
		"{name: a, from-filename: a, start: 0, width: 1}":                 `column "a": it has both`,
		"{name: a, start: 0, width: 3, type: packed}":                     `column "a": a packed decimal needs an encoding`,
		"{name: a, start: 0, width: 3, type: integer, pad: '-'}":          `column "a": the pad "-" cannot be told`,
		"{name: a, start: 0, width: 3, type: packed}]\nencoding: 037\n#[": `column "a": a packed decimal needs a record-length`,
		"{name: a, start: 0, width: 3}]\nrecord-length: 2\n#[":            `column "a": it needs 3 characters`,
		"{name: a, start: 0, width: 3, type: packed, null-if: 0}":         `column "a": a packed decimal's null-if gives its bytes in hexadecimal, such as FFFFFF`,
		"{name: a, field: 2, from-header: b}":                             `column "a": it has both`,
		"]\nunits: words\n#[":                                             `units: "words" is neither`,
		"]\nfiller: some\n#[":                                             `line 2: filler: "some" is neither`,
		"]\nquote: double\n#[":                                            `quote: "double" is neither`,
		"]\ndelimiter: '\"'\n#[":                                          `delimiter: "\"" holds the quote`,
		"]\nwhere: {start: 0, width: 1}\n#[":                              `where: it needs the text`,
		"]\nwhere: {is: D}\n#[":                                           `where: give it one of`,
		"]\ntrailer-count: {field: 2}\n#[":                                `trailer-count: it needs trailer-rows`,
		"]\ntrailer-rows: 1\ntrailer-sum: {field: 2}\n#[":                 `trailer-sum: it needs the column`,
		"]\nencoding: klingon\n#[":                                        `encoding: unknown`,
		"]\nrecord-separator: CRLF\n#[":                                   `record-separator: `,
		"]\npad: ab\n#[":                                                  `pad: "ab" is not one character`,
		"]\ncolumns: []\n#[":                                              `line 2: columns: it is given twice`,
	} {
		if _, err := decode([]byte("columns: ["+columns+"]"), withEncoding(""), false); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s: the error is %v, want %s", columns, err, want)
		}
	}
}

func TestEveryKeyIsPrintedAsItIsRead(t *testing.T) {
	const text = `units: bytes
skip-rows: 1
header-rows: 0
trailer-rows: 2
trailer-count: {of: file, field: 2}
trailer-sum: {of: a, row: 2, start: 3, width: 4, type: zoned}
where: {column: b, is: [D, "01", ""]}
filler: true
delimiter: "||"
quote: none
escape: backslash
columns:
  - {name: a, field: 3, type: integer}
  - {name: b, null-if: ""}
`
	if s, err := decode([]byte(text), withEncoding(""), false); err != nil || s.String() != text {
		t.Errorf("got %v\n%s", err, s)
	}
}

func TestSchemaAsPeopleSaveItPrintsClean(t *testing.T) {
	const clean = `encoding: "037"
record-separator: "\\r\\n"
header-rows: 1
pad: "0"
error-threshold: 0
columns:
  - {name: "unit price", start: 10, width: 9, type: decimal, scale: 2}
  - {name: day, from-filename: "_(\\d{8})", type: date, format: yyyyMMdd, null-if: "00000000"}
`
	const typed = "\ufeffEncoding: 037\r\nRECORD_SEPARATOR: '\\r\\n'\r\nheader_rows: '1'\r\npad: 0\r\nerror-threshold: 0\r\ndelimiter:\r\n\r\nColumns:\r\n" +
		"- Name: unit price \r\n  start: 010\r\n  width: 9\r\n  type: Decimal\r\n  scale: 2\r\n" +
		"- {name: day, from-filename: '_(\\d{8})', type: DATE, format: yyyyMMdd, null-if: 00000000}\r\n"
	for _, text := range []string{clean, typed} {
		s, err := decode([]byte(text), withEncoding(""), false)
		if err != nil || s.String() != clean {
			t.Errorf("got %v\n%s", err, s)
		}
	}
}
