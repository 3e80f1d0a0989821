package charset

import (
	"io"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestByteOrderMarkIsPassedOverAndMayChooseTheEncoding(t *testing.T) {
	for _, c := range []struct{ name, content, want string }{
		{"UTF-8", "\ufeffné", "né"},
		{"", "\xff\xfen\x00\xe9\x00", "né"},
		{"", "\xfe\xff\x00n\x00\xe9", "né"},
		{"latin1", "\ufeffné", "né"},
		{"latin1", "\xff\xfen", "ÿþn"},
		{"IBM037", "\x95\x51\x15", "né\n"},
		{"UTF-16", "", ""},
	} {
		text, err := OpenText(strings.NewReader(c.content), c.name)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := io.ReadAll(text.AsUTF8()); string(got) != c.want || err != nil {
			t.Errorf("%q in %s: got %q, %v", c.content, c.name, got, err)
		}
	}
}

func TestDecoderNeverMakesValidTextOfBadBytes(t *testing.T) {
	for name, c := range map[string]struct{ good, decoded, bad string }{
		"UTF-8":        {"é\ufffd", "é\ufffd", "\xe9"},
		"windows-1252": {"\x80", "€", "\x81"},
		"Shift_JIS":    {"\x83\x5c", "ソ", "\x83"},
	} {
		text, err := OpenText(strings.NewReader(""), name)
		if err != nil {
			t.Fatal(err)
		}
		decoder := text.NewDecoder()
		if got := decoder.Decode([]byte(c.good)); string(got) != c.decoded {
			t.Errorf("%s: got %q", name, got)
		}
		if got := decoder.Decode([]byte(c.bad)); utf8.Valid(got) {
			t.Errorf("%s: bad bytes give %q", name, got)
		}
	}
}
