package textconv

import (
	"bytes"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/piece/provenance"
	"github.com/piecewise-mft/piecewise/internal/testing/testmainframe"
	"github.com/piecewise-mft/piecewise/message"
)

func variable(t *testing.T, format, encoding string) *message.Piece {
	fileInfo, err := provenance.Records{Format: format, Descriptor: "zos", Encoding: encoding}.ReplaceIn("")
	if err != nil {
		t.Fatal(err)
	}
	return &message.Piece{TransferUnitType: message.UnitVariableRecords, FileInfo: fileInfo}
}

// framed takes records with | between them.
func framed(file testmainframe.File, records string) string {
	return string(file.Frame(bytes.Split([]byte(records), []byte("|"))...))
}

func TestVariableRecordsBecomeLines(t *testing.T) {
	plain := testmainframe.File{}
	spanned := testmainframe.File{BlockSize: 20, SegmentSize: 3}
	long := strings.Repeat("é", 400_000)
	for _, c := range []struct {
		name, source, format, encoding string
		target                         Target
		want                           string
	}{
		{"EBCDIC", framed(plain, "\xc1\x40||\x4a"), "variable", "IBM273", toLF, "A \n\nÄ\n"},
		{"a length that looks like NL", framed(plain, strings.Repeat("\xc1", 0x15-4)), "variable", "IBM037", toLF, strings.Repeat("A", 17) + "\n"},
		{"staying in EBCDIC", framed(plain, "\xc1|\xc2\x15"), "variable", "IBM037", Target{Newline: "nl"}, "\xc1\x15\xc2\x15"},
		{"characters across segments", framed(spanned, "éééé|a"), "blocked", "", Target{"UTF-8-BOM", "crlf"}, "\ufefféééé\r\na\r\n"},
		{"longer than a buffer", framed(testmainframe.File{SegmentSize: 999}, long+"|"+long), "variable", "", toLF, long + "\n" + long + "\n"},
		{"empty", "", "blocked", "", Target{"UTF-16", "lf"}, ""},
	} {
		p := variable(t, c.format, c.encoding)
		if got, err := convert(c.source, p, c.target); got != c.want || err != nil || !c.target.Applies(p) {
			t.Errorf("%s: got %.80q, %v; want %.80q", c.name, got, err, c.want)
		}
	}
}

func TestVariableRecordsThatCannotBecomeLines(t *testing.T) {
	source := framed(testmainframe.File{}, "a|b\nc")
	for _, c := range []struct {
		source, format string
		target         Target
		says           string
	}{
		{source, "variable", toUTF8, "add --target-newline"},
		{source, "variable", toLF, "at offset 10: a record holds a line end"},
		{framed(testmainframe.File{}, "a|\xff"), "variable", toLF, "at offset 9: 0xff"},
		{source[:11], "variable", toLF, "cut short"},
		{source, "undefined", toLF, "in an unknown way"},
	} {
		_, err := convert(c.source, variable(t, c.format, ""), c.target)
		if fault.CodeOf(err) != fault.ConversionFailed || !strings.Contains(err.Error(), c.says) {
			t.Errorf("got %v, want %q", err, c.says)
		}
	}
}
