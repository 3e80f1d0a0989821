package control

import (
	"errors"
	"io"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"
)

// The digests of "abc".
const (
	md5    = "900150983cd24fb0d6963f7d28e17f72"
	sha1   = "a9993e364706816aba3e25717850c26c9cd0d89d"
	sha256 = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
	other  = "00000000000000000000000000000000"
)

func check(control, data string) error {
	expected, err := Read("a.ctl", strings.NewReader(control), "a.csv")
	if err != nil {
		return err
	}
	return expected.Verify(iotest.OneByteReader(strings.NewReader(data)), nil)
}

func TestEachSpellingPassesItsDataAndNoOther(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("count=1\r\n")
	if err != nil {
		t.Fatal(err)
	}
	for _, control := range []string{
		"checksum=900150983CD24FB0D6963F7D28E17F72\r\n",
		"checksum=" + sha1,
		"CheckSum : " + sha256 + " \t\n",
		"checksum=" + md5 + "  a.csv",
		"checksum=" + md5[:16] + "\\\n   " + md5[16:],
		"\ufeffcount=1",
		utf16,
		"# export of M\xfcller\r\r  COUNT = 0001 \r\x1a",
		"Payroll export\n\nowner=${HOME}\nfilesize 3\n",
		"folder=C:\\users\\hr\ncount=1\n",
		`"filesize"="3"`,
		"count=1\nCount=1",
		"count=1\ncount=1",
		"count\u00a0=\u00a01",
		md5,
		sha256 + "  a.csv\n",
		"\ufeff" + strings.ToUpper(sha256) + " *out\\A.CSV\r\n",
		md5 + "  -\n",
		other + "  b.csv\n" + other + "  old/a.csv\n" + md5 + "  ./a.csv\n",
		"SHA256 (a.csv) = " + sha256,
		"SHA2-256(a.csv)= " + sha256,
		"MD5 hash of a.csv:\r\n" + md5 + "\r\nCertUtil: -hashfile command completed successfully.\r\n",
	} {
		if err := check(control, "abc"); err != nil {
			t.Errorf("%q: %v", control, err)
		}
		if _, ok := errors.AsType[*mismatch](check(control, "ab\nc")); !ok {
			t.Errorf("%q lets other data pass", control)
		}
	}
}

func TestMismatchGivesExpectedAgainstFound(t *testing.T) {
	for _, c := range []struct{ control, data, want string }{
		{"\ufeffcount=9", "p\nq\n", "count: expected 9, found 2"},
		{"count=1,000\nfilesize=0", "p\nq", "filesize: expected 0, found 3; count: expected 1000, found 2"},
		{"count=1", "", "count: expected 1, found 0"},
		{"checksum=900150983CD24FB0D6963F7D28E17F73\r\n", "abc", "checksum (MD5): expected 900150983cd24fb0d6963f7d28e17f73, found " + md5},
	} {
		if err := check(c.control, c.data); err == nil || err.Error() != `it does not match control file "a.ctl": `+c.want {
			t.Errorf("%q: got %v", c.control, err)
		}
	}
}

func TestUnusableControlFilesAreRefused(t *testing.T) {
	for control, want := range map[string]string{
		"":                                      "none of the keys",
		"records=1\n#count=1":                   "none of the keys",
		"count=\nfilesize=3":                    `count is ""`,
		"count=-1":                              "not a whole number",
		"count=1.000":                           "not a whole number",
		"count=1;filesize=3":                    "not a whole number",
		"filesize=99999999999999999999":         "not a whole number",
		"checksum=" + md5[1:]:                   "hex digits",
		"checksum=g" + md5[1:]:                  "hex digits",
		"count=2\ncount=1":                      "count twice",
		"count=2\nCOUNT=1":                      "count twice",
		"filesize=3\nfolder=C:\\out\\\ncount=9": "backslash",
		"filesize=3\ncount;9":                   "count=VALUE",
		md5 + "  b.csv":                         `none for "a.csv"`,
		md5 + "  a.csv\n" + other + "  a.csv":   "two checksums",
		"c\x00o\x00u\x00n\x00t\x00":             "not text",
	} {
		_, err := Read("a.ctl", strings.NewReader(control), "a.csv")
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "a.ctl") {
			t.Errorf("%q: got %v, want %q", control, err, want)
		}
	}
}

func TestOversizedControlFileIsRefused(t *testing.T) {
	_, err := Read("a.ctl", strings.NewReader(strings.Repeat("#", maxSize+1)), "a.csv")
	if err == nil || !strings.Contains(err.Error(), "larger than") {
		t.Fatalf("got %v", err)
	}
}

func TestEscapedNameInASidecar(t *testing.T) {
	expected, err := Read("sums", strings.NewReader(`\`+md5+`  a\nb`), "a\nb")
	if err != nil || expected.checksum != md5 {
		t.Fatalf("got %+v, %v", expected, err)
	}
}

func TestVerifyCountsWithTheCallerAndStillHashesAll(t *testing.T) {
	expected, err := Read("a.ctl", strings.NewReader("count=7\nfilesize=3\nchecksum="+md5), "a.csv")
	if err != nil {
		t.Fatal(err)
	}
	readsOneByte := func(r io.Reader) (int64, error) {
		_, err := r.Read(make([]byte, 1))
		return 7, err
	}
	if err := expected.Verify(strings.NewReader("abc"), readsOneByte); err != nil {
		t.Error(err)
	}
	if err := expected.Verify(iotest.ErrReader(io.ErrClosedPipe), nil); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v", err)
	}
}

func TestNaming(t *testing.T) {
	type answer struct {
		control           string
		needed, isControl bool
	}
	for _, c := range []struct {
		pattern, name, file string
		want                answer
	}{
		{`(.*)\.csv`, "$1.ctl", "a.b.csv", answer{"a.b.ctl", true, false}},
		{`(.*)\.csv`, "$1.ctl", "a.pdf", answer{}},
		{`(.*)\.csv`, "$1.ctl", "orphan.ctl", answer{isControl: true}},
		{`(.*)\.csv`, "$1.ctl", "a_ctl", answer{}},
		{`(.*)\.csv`, "$1.ctl", "\xff$1.csv", answer{"\xff$1.ctl", true, false}},
		{`(.*)\.csv`, "$1.ctl", "a\nb.csv", answer{"a\nb.ctl", true, false}},
		{`(.*)`, "$1.ctl", "a.ctl", answer{isControl: true}},
		{`(\w+)-(?P<day>\d+)`, "${day}_$1_done", "pay-31", answer{"31_pay_done", true, false}},
		{`\.csv$`, "$0.sha256", "a.csv", answer{"a.csv.sha256", true, false}},
		{`.`, "SHA256SUMS", "a.csv", answer{"SHA256SUMS", true, false}},
	} {
		naming, err := NewNaming(c.pattern, c.name)
		if err != nil {
			t.Fatal(err)
		}
		got := answer{isControl: naming.IsControl(c.file)}
		if got.control, got.needed = naming.ControlFor(c.file); !reflect.DeepEqual(got, c.want) {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
}

func TestBadNamingIsRefused(t *testing.T) {
	for _, c := range [][3]string{
		{"*.csv", "$1.ctl", "is a regex"},
		{`.*\.csv`, "$1.ctl", "no such group"},
		{"(.*)", "${day}.ctl", "no such group"},
		{"(.*)", "$1", "fits every file"},
		{"(.*)", "../$1.ctl", "beside the data file"},
		{"(.*)", "", "both"},
	} {
		if _, err := NewNaming(c[0], c[1]); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%q: got %v", c, err)
		}
	}
}
