package iterator

import (
	"bytes"
	"errors"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
	"github.com/piecewise-mft/piecewise/internal/text/charset"
	"github.com/piecewise-mft/piecewise/message"
)

func sourceFileWith(t testing.TB, content string) string {
	path := filepath.Join(t.TempDir(), "source")
	testtool.WriteFile(t, path, content)
	return path
}

func lines(encoding, separator string) Options {
	return Options{Encoding: encoding, RecordSeparator: separator, Count: 1}
}

func TestPieces(t *testing.T) {
	const bom = "\xef\xbb\xbf"
	for name, c := range map[string]struct {
		options Options
		want    []string
	}{
		"UTF-16 with 0A inside characters": {lines("UTF-16LE", `\n`), []string{"\x0a\x4e\x41\x0a\x00\x01\x0a\x00", "b\x00\x0a\x00"}},
		"UTF-16 with the order in its BOM": {lines("UTF-16", `\n`), []string{"\xff\xfea\x00\n\x00", "b\x00"}},
		"no BOM":                           {lines("utf8", `\n`), []string{"p\n", "q\n"}},
		"BOM":                              {lines("utf8", `\n`), []string{bom + "p\n", "q\n"}},
		"only a BOM":                       {lines("utf8", `\n`), []string{bom}},
		"EBCDIC NL":                        {lines("IBM-037", `\n`), []string{"\xc1\x15", "\xc2\x15"}},
		"EBCDIC LF":                        {lines("IBM-037", `\n`), []string{"\xc1\x25", "\xc2\x25"}},
		"EBCDIC CR and either":             {lines("cp1047", `\r\n`), []string{"\x25\x0d\x15", "\x0d\x0d\x25", "\x0d"}},
		"no last separator":                {lines("", `\n`), []string{"p\n", "q"}},
		"long record":                      {lines("", `\n`), []string{strings.Repeat("x", 70000) + "\n", "y\n"}},
		"no overlap":                       {lines("", `\n\n`), []string{"a\n\n", "\nb\n\n", "\n\n"}},
		"line separator":                   {lines("utf8", `\x2028`), []string{"a 28\u2028", "b"}},
		"Shift JIS trail byte":             {lines("sjis", "|"), []string{"\x83|a|", "b"}},
		"GB18030 digits":                   {lines("gb18030", "1"), []string{"\x811\x811a1", "b"}},
		"raw separator":                    {Options{Encoding: "sjis", RecordSeparator: "|", Binary: true, Count: 1}, []string{"\x83|", "a|"}},
		"fixed length":                     {Options{RecordLength: 4, Count: 1}, []string{"AAAA", "BBBB", "CC"}},
		"length overrides separator":       {Options{RecordLength: 2, RecordSeparator: `\n`, Count: 1}, []string{"\n\n", "a"}},
		"length in characters":             {Options{RecordLength: 2, Encoding: "utf8", Count: 1}, []string{bom + "né", "😀\xff", "\xe2\x82", "x"}},
		"length in bytes":                  {Options{RecordLength: 2, Binary: true, Count: 1}, []string{"n\xc3", "\xa9"}},
		"surrogate pair":                   {Options{RecordLength: 1, Encoding: "UTF-16BE", Count: 1}, []string{"\xd8\x3d\xde\x00", "\xd8\x3d", "\x00a"}},
		"bytes with no empty third":        {Options{Count: 4}, []string{"1234", "5678"}},
		"bytes through a character":        {Options{Count: 2, Encoding: "utf8"}, []string{"\xef\xbb", "\xbfa"}},
		"empty by bytes":                   {Options{}, []string{""}},
		"empty by separator":               {Options{Unit: "records"}, []string{""}},
		"empty by length":                  {Options{RecordLength: 4, Count: 2}, []string{""}},
		"empty by binary length":           {Options{RecordLength: 4, Binary: true}, []string{""}},
	} {
		t.Run(name, func(t *testing.T) {
			checkCuts(t, sourceFileWith(t, ""), []byte(strings.Join(c.want, "")), c.options, 1, c.want)
		})
	}
}

func TestSeparatorAcrossEveryBufferEdge(t *testing.T) {
	path := sourceFileWith(t, "")
	for size := 4 << 10; size <= 8<<20; size *= 2 {
		want := []string{strings.Repeat("x", size-1) + "\r\n", "y\r\n"}
		checkCuts(t, path, []byte(want[0]+want[1]), lines("", `\r\n`), 4096, want)
	}
}

func TestHeaderRepeatsWithoutItsBOM(t *testing.T) {
	source := []byte("\ufeffid\n1\n2\n3\n")
	options := Options{RepeatHeader: 1, Count: 2, Encoding: "utf8"}
	checkCuts(t, sourceFileWith(t, ""), source, options, 1, []string{"\ufeffid\n1\n2\n", "id\n3\n"})
}

func TestRealSizesMatchTheReference(t *testing.T) {
	var text bytes.Buffer
	for i, length := range testtool.RandomBytes(1, 10_000) {
		text.WriteString(strings.Repeat("x", int(length)) + []string{"\r\n", "é\r\n", "\r\n\r\n"}[i%3])
	}
	path := sourceFileWith(t, "")
	for _, options := range []Options{
		{RecordSeparator: `\r\n`}, {RecordSeparator: `\r\n\r\n`}, {Count: 5000, RepeatHeader: 1}, {RecordLength: 100},
	} {
		want, _ := reference(text.Bytes(), options)
		checkCuts(t, path, text.Bytes(), options, 70_001, want)
	}
}

func TestEveryEncodingCutsItsOwnLines(t *testing.T) {
	path := sourceFileWith(t, "")
	for name, text := range map[string]string{
		"ENC_UTF8": "é😀", "utf16le": "上😀", "utf16be": "ਊ😀", "utf32le": "上😀", "utf32be": "上😀", "ISO-8859-1": "éÿ", "iso8859_5": "Жя",
		"cp1252": "€é", "cp437": "╬é", "cp866": "Жя", "IBM-037": "é¢", "IBM1047": "[]", "cp1140": "€é",
		"Shift JIS": "表ｱ", "EUC-JP": "丂ｱ", "EUC-KR": "한갂", "GBK": "丂中", "GB18030": "😀丂", "Big5": "功許",
	} {
		record := must(must(charset.Lookup(name)).Encoding.NewEncoder().String(text + "\n"))
		source, want := []byte(record+record), []string{record, record}
		checkCuts(t, path, source, lines(name, `\n`), 1, want)
		checkCuts(t, path, source, Options{Encoding: name, RecordLength: 3, Count: 1}, 1, want)
	}
}

func TestSeparatorNeverFoundWarnsOnce(t *testing.T) {
	large := strings.Repeat("a line\n", 300_000)
	for content, warns := range map[string]bool{large: true, large + "\r\n": false, "short": false} {
		var warnings []string
		options := Options{RecordSeparator: `\r\n`, Warn: func(text string) { warnings = append(warnings, text) }}
		drain(t, must(Open(sourceFileWith(t, content), options)))
		if got := len(warnings) == 1 && strings.Contains(warnings[0], "`\\r\\n` was never found"); got != warns || len(warnings) > 1 {
			t.Errorf("%d bytes: warned %q", len(content), warnings)
		}
	}
}

// firstError is what ends a transfer: io.EOF if all is well.
func firstError(it *Iterator, err error) error {
	if err != nil {
		return err
	}
	defer it.Close()
	for err == nil {
		_, err = it.Next()
	}
	return err
}

func TestPieceBeyondTheLimitIsRefused(t *testing.T) {
	const limit = 1 << 20
	long := strings.Repeat("x", limit-1)
	for _, c := range []struct {
		source  string
		options Options
		says    string
	}{
		{long + "\n" + long + "x", lines("", `\n`), io.EOF.Error()},
		{long + "xx", lines("", `\r\n`), "separator `\\r\\n` was never found"},
		{"a\n" + long + long + "\n", Options{Unit: "records"}, "the record at offset 2 exceeds the limit of 1 MiB"},
		{long + "\nb\n", Options{Unit: "records", Count: 2}, "lower Count"},
		{"h\na\n" + long + "\n", Options{RepeatHeader: 1, Count: 1}, "repeated header"},
		{strings.Repeat("é", limit), Options{RecordLength: limit, Encoding: "utf8"}, "the record at offset 0 exceeds"},
	} {
		c.options.maxBody = limit
		for _, err := range []error{
			firstError(Open(sourceFileWith(t, c.source), c.options)), firstError(New(strings.NewReader(c.source), c.options)),
		} {
			if !strings.Contains(err.Error(), c.says) {
				t.Errorf("got %q, want %q", err, c.says)
			}
		}
	}
}

func TestBadOptionsNameTheirCause(t *testing.T) {
	for says, options := range map[string]Options{
		`unknown unit "lines"`:      {Unit: "lines"},
		"the unit is bytes, but":    {Unit: message.UnitBytes, RecordLength: 4},
		"repeated header is given":  {Unit: message.UnitBytes, RepeatHeader: 1},
		"the count is -1":           {Count: -1},
		"the record length is -1":   {RecordLength: -1},
		"to repeat is -1":           {RepeatHeader: -1},
		"limit of 512 MiB":          {Count: message.MaxBodySize + 1},
		"a record length of":        {RecordLength: message.MaxBodySize + 1},
		"lower the count":           {RecordLength: 1 << 20, Count: 1 << 50},
		`unknown encoding "ibm930"`: {Encoding: "ibm930"},
		"stateful":                  {Encoding: "ISO-2022-JP", RecordLength: 4},
		`type '\r\n'`:               {RecordSeparator: "CR-LF"},
		"cannot be written in":      {RecordSeparator: `\x2028`, Encoding: "cp1252"},
		"checksum algorithm":        {Checksum: "crc32"},
		"FileSize is -1":            {Template: message.Piece{FileSize: new(int64(-1))}},
	} {
		if err := options.Validate(); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want %q", err, says)
		}
	}
}

func TestHugeCountsDoNotOverflow(t *testing.T) {
	const huge = 1<<63 - 1
	for _, options := range []Options{{Unit: "records", Count: huge}, {RepeatHeader: huge, Count: huge}, {RepeatHeader: huge, pieceSize: 4}} {
		checkCuts(t, sourceFileWith(t, ""), []byte("a\nb\nc\n"), options, 1, []string{"a\nb\nc\n"})
	}
}

func TestCountRecordsCountsLinesByDefault(t *testing.T) {
	var counts []int64
	for _, source := range []string{"", "\n", "a", "a\r\nb\r\n", "a\n\nb"} {
		counts = append(counts, must(CountRecords(strings.NewReader(source), Options{Unit: message.UnitBytes, Count: 7})))
	}
	if want := []int64{0, 1, 1, 2, 3}; !slices.Equal(counts, want) {
		t.Errorf("got %d, want %d", counts, want)
	}
	if _, err := CountRecords(failingAfter("a\n"), Options{}); !errors.Is(err, errBroken) {
		t.Errorf("got %v from a broken reader", err)
	}
}
