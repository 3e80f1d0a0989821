package descriptor

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/piecewise-mft/piecewise/internal/testing/testmainframe"
)

// readAll gives a scanner step more bytes whenever it finds no record.
func readAll(f Framing, file []byte, step int) (records [][]byte, err error) {
	file = bytes.Clone(file)
	scanner := f.NewScanner(0)
	for end := 0; ; {
		data := file[scanner.Offset():end]
		record, err := scanner.Next(data, end == len(file))
		switch {
		case record.Size > 0:
			records = append(records, data[record.Start:record.End])
		case err != nil || end == len(file):
			return records, err
		default:
			end = min(end+step, len(file))
		}
	}
}

func TestRecordsComeBackHoweverTheFileIsRead(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		framing := Framing{Variable, rapid.SampledFrom(kinds).Draw(t, "kind")}
		writer := testmainframe.File{Kind: string(framing.Kind)}
		if rapid.Bool().Draw(t, "blocked") {
			framing.Format = Blocked
			writer.BlockSize = rapid.IntRange(8, 900).Draw(t, "block size")
		}
		if framing.Kind == ZOS {
			writer.SegmentSize = rapid.IntRange(0, 20).Draw(t, "segment size")
		}
		want := rapid.SliceOf(rapid.SliceOfN(rapid.Byte(), 0, 300)).Draw(t, "records")
		file := writer.Frame(want...)
		got, err := readAll(framing, file, rapid.IntRange(1, 500).Draw(t, "step"))
		if err != nil || !slices.EqualFunc(got, want, bytes.Equal) {
			t.Fatalf("got %q, %v", got, err)
		}
		if len(file) > 0 {
			if _, err := readAll(framing, file[:len(file)-1], 100); err == nil {
				t.Fatal("a file that lacks its last byte was read")
			}
		}
	})
}

func TestWordsMadeByHand(t *testing.T) {
	for _, c := range []struct {
		Framing
		file, want string
	}{
		{Framing{Variable, ZOS}, "\x00\x06\x00\x00ab\x00\x04\x00\x00\x00\x05\x00\x00c", "ab||c"},
		{Framing{Variable, ZOS}, "\x00\x05\x01\x00a\x00\x05\x03\x00b\x00\x05\x02\x00c", "abc"},
		{Framing{Blocked, ZOS}, "\x00\x0e\x00\x00\x00\x05\x00\x00a\x00\x05\x01\x00b\x80\x00\x00\x09\x00\x05\x02\x00c", "a|bc"},
		{Framing{Variable, NonCounting}, "\x00\x02\x00\x00ab\x00\x00\x00\x01c", "ab|c"},
		{Framing{Variable, LittleEndian}, "\x06\x00\x00\x00ab\x00\x00\x05\x00c", "ab|c"},
		{Framing{Variable, LittleEndianNonCounting}, "\x02\x00\x00\x00ab\x00\x00\x01\x00c", "ab|c"},
		{Framing{Variable, ZOS}, "\x00\x05\x00\x00a\x00\x03\x00\x00", "at offset 5 the bytes 00 03 00 00 are no record descriptor word"},
		{Framing{Variable, ZOS}, "\x00\x05\x02\x00a", "at offset 0 a spanned record goes on that has not started"},
		{Framing{Variable, ZOS}, "\x00\x05\x01\x00a\x00\x05\x00\x00b", "at offset 5 a record starts before the spanned record in front of it has ended"},
		{Framing{Variable, ZOS}, "\x00\x05\x01\x00a", "at offset 0 starts a record of which the file holds only 5 bytes"},
		{Framing{Blocked, ZOS}, "\x00\x09\x00\x00\x00\x06\x00\x00ab", "at offset 4 starts a record of 6 bytes, but its block has only 5 left"},
		{Framing{Blocked, ZOS}, "\x00\x10\x00\x00\x00\x05\x00\x00a", "at offset 9 starts a record of which the file holds only 0 bytes"},
	} {
		records, err := readAll(c.Framing, []byte(c.file), 100)
		got := string(bytes.Join(records, []byte("|")))
		if err != nil {
			got, _, _ = strings.Cut(err.Error(), ":")
		}
		if got != c.want {
			t.Errorf("%q gives %q, want %q", c.file, got, c.want)
		}
	}
}

func TestCheckNamesTheFramingThatFits(t *testing.T) {
	var records [][]byte
	for i := range 9000 {
		records = append(records, bytes.Repeat([]byte{0xC1}, 10+i%90))
	}
	var all []Framing
	for _, kind := range kinds {
		all = append(all, Framing{Variable, kind}, Framing{Blocked, kind})
	}
	for _, actual := range all {
		writer := testmainframe.File{Kind: string(actual.Kind)}
		if actual.Format == Blocked {
			writer.BlockSize = 27998
		}
		head := writer.Frame(records...)[:SampleSize]
		for _, given := range all {
			err := given.Check(head, false)
			want := actual.String()
			if given.Kind == actual.Kind {
				want = "the record format " + string(actual.Format)
			}
			if (err == nil) != (given == actual) || (err != nil && !strings.Contains(err.Error(), want)) {
				t.Errorf("%v, read as %v: %v", actual, given, err)
			}
		}
		if err := actual.Check(bytes.Join(records, nil), true); err == nil || !strings.Contains(err.Error(), "without its descriptor words") {
			t.Errorf("bare records, read as %v: %v", actual, err)
		}
	}
}

func TestEndlessSpannedRecordIsRefused(t *testing.T) {
	file := testmainframe.File{SegmentSize: 30000}.Frame(make([]byte, MaxSpanned))
	if _, err := readAll(Framing{Variable, ZOS}, file, len(file)); err == nil || !strings.Contains(err.Error(), "more than 16 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestNamesAreReadInAnyCase(t *testing.T) {
	if format, err := ParseFormat("Blocked"); format != Blocked || err != nil {
		t.Errorf("got %q, %v", format, err)
	}
	if kind, err := ParseKind("Little-Endian"); kind != LittleEndian || err != nil {
		t.Errorf("got %q, %v", kind, err)
	}
	_, badFormat := ParseFormat("vb")
	_, badKind := ParseKind("ibm")
	if badFormat == nil || badKind == nil {
		t.Errorf("got %v and %v", badFormat, badKind)
	}
}
