package charset_test

import (
	"bytes"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/transform"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
	"github.com/piecewise-mft/piecewise/internal/text/charset"
)

var ebcdicPages = []int{37, 273, 277, 278, 280, 284, 285, 297, 500, 870, 871, 1025, 1026, 1047, 1140, 1141, 1142, 1143, 1144, 1145, 1146, 1147, 1148, 1149}

func lookupPage(t testing.TB, name string) *charset.Charset {
	t.Helper()
	c, err := charset.Lookup(name)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func decodeWith(t *testing.T, program string, page int, encoded []byte) []rune {
	command := exec.Command(program, "-f", fmt.Sprintf("IBM%03d", page), "-t", "UTF-8")
	command.Stdin = bytes.NewReader(encoded)
	return []rune(testtool.StartCommand(t, command).Expect(0).Stdout())
}

func TestEveryByteOfEveryEBCDICPageAgreesWithICU(t *testing.T) {
	testtool.Tool(t, "icu")
	all := make([]byte, 256)
	for b := range all {
		all[b] = byte(b)
	}
	for _, page := range ebcdicPages {
		chars := decodeWith(t, "uconv", page, all)
		if page == 1026 {
			chars[0x9A] = decodeWith(t, "iconv", page, all)[0x9A]
		}
		c := lookupPage(t, fmt.Sprint(page))
		if got := string(charset.NewCodePage(c)[:]); got != string(chars) {
			t.Errorf("%s has\n%q, want\n%q", c.Name, got, string(chars))
		}
		// The text is longer than a transformer's buffers, and comes byte by byte.
		encoded := bytes.Repeat(all, 40)
		text := strings.Repeat(string(chars), 40)
		if got, err := io.ReadAll(c.Encoding.NewDecoder().Reader(bytes.NewReader(encoded))); string(got) != text {
			t.Errorf("%s does not decode a long text: %v", c.Name, err)
		}
		if got, err := io.ReadAll(transform.NewReader(iotest.OneByteReader(strings.NewReader(text)), c.Encoding.NewEncoder())); !bytes.Equal(got, encoded) {
			t.Errorf("%s does not encode all its characters: %v", c.Name, err)
		}
		for _, lacking := range []string{"表", "\xff", "\xc3"} {
			if got, err := c.Encoding.NewEncoder().String(lacking); err == nil {
				t.Errorf("%s encodes %q as %q", c.Name, lacking, got)
			}
		}
	}
}

func TestEBCDICPagesByTheNamesThatPeopleType(t *testing.T) {
	for _, page := range ebcdicPages {
		for _, pattern := range []string{"%d", "cp%03d", "IBM-%d", "IBM0%04d", "CCSID %d", "ebcdic-%d", "x-IBM%d", "csIBM%03d"} {
			if c := lookupPage(t, fmt.Sprintf(pattern, page)); c.Name != fmt.Sprintf("IBM%03d", page) || !c.EBCDIC {
				t.Errorf("%s with %d is %s", pattern, page, c.Name)
			}
		}
	}
	for typed, want := range map[string]string{"EBCDIC-CP-SE": "IBM278", "ebcdic-cp-ch": "IBM500", "ebcdic-de": "IBM273", "cp20277": "IBM277"} {
		if got := lookupPage(t, typed).Name; got != want {
			t.Errorf("%s is %s", typed, got)
		}
	}
}

func BenchmarkDecodeEBCDIC(b *testing.B) {
	for _, name := range []string{"IBM037", "IBM1141"} {
		b.Run(name, func(b *testing.B) {
			page := lookupPage(b, name).Encoding
			encoded, _ := page.NewEncoder().Bytes(bytes.Repeat([]byte("0012345 Müller, Hans    Hauptstrasse 12      "), 1000))
			text := make([]byte, 2*len(encoded))
			b.SetBytes(int64(len(encoded)))
			for b.Loop() {
				if _, _, err := page.NewDecoder().Transform(text, encoded, true); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
