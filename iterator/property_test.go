package iterator

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/piecewise-mft/piecewise/internal/text/charset"
	"github.com/piecewise-mft/piecewise/message"
)

var (
	testEncodings = []string{
		"UTF-8", "UTF-16", "UTF-16LE", "UTF-16BE", "UTF-32", "UTF-32LE", "IBM037", "IBM273", "cp1252",
		"Shift_JIS", "EUC-JP", "EUC-KR", "GBK", "GB18030", "Big5",
	}
	testSeparators = []string{`\n`, `\r\n`, `\n\r`, `\n\n`, `\r\n\r\n`, `|`, `\\`, `1`, `aba`, `A|`, `\x2028`, `é`, `表`, `\x85`}
	testTexts      = []string{"\n", "\r", "\r\n", "\u0085", "\u2028", "|", `\`, "1", "a", "ab", "A", "é", "表", "ポ", "上", "😀", "\ufeff", "plain ASCII text"}
	testStrayBytes = []byte("\x00\x0a\x15\x25\x30\x81\x83\x8e\x8f\xa4\xc3\xd8\xdc\xe2\xf0\xfe\xff")
)

type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// drain returns copies of the pieces, and the checkpoint before each and after the last.
func drain(t failer, it *Iterator) (pieces []message.Piece, checkpoints [][]byte) {
	t.Helper()
	defer it.Close()
	for {
		checkpoints = append(checkpoints, it.Checkpoint())
		p, err := it.Next()
		if errors.Is(err, io.EOF) {
			return pieces, checkpoints
		}
		if err == nil {
			err = p.Validate()
		}
		if err != nil {
			t.Fatalf("piece %d: %v", len(pieces)+1, err)
		}
		kept := *p
		kept.Body = bytes.Clone(p.Body)
		pieces = append(pieces, kept)
		clear(p.Body) // the caller may
		*p = message.Piece{}
	}
}

func bodiesOf(pieces []message.Piece) []string {
	var bodies []string
	for _, p := range pieces {
		bodies = append(bodies, string(p.Body))
	}
	return bodies
}

// checkTransfer compares the last pieces of a transfer with the bodies wanted for all of it.
func checkTransfer(t failer, how string, pieces []message.Piece, source []byte, want []string, knowsTotal bool) {
	t.Helper()
	skipped := max(0, len(want)-len(pieces))
	if got := bodiesOf(pieces); !slices.Equal(got, want[skipped:]) {
		t.Fatalf("%s: got pieces %.80q, want %.80q", how, got, want[skipped:])
	}
	for i, p := range pieces {
		total, priority, sum := int64(0), int64(0), ""
		if knowsTotal {
			total = int64(len(want))
		}
		if i == len(pieces)-1 {
			total, priority, sum = int64(len(want)), 1, fmt.Sprintf("%x", sha256.Sum256(source))
			if *p.FileSize != int64(len(source)) {
				t.Fatalf("%s: FileSize is %d, want %d", how, *p.FileSize, len(source))
			}
		}
		if p.PieceNumber != int64(skipped+i+1) || p.TotalPieceCount != total || p.Priority != priority || p.Checksum != sum {
			t.Fatalf("%s: piece %d of %d is %+v", how, skipped+i+1, len(want), p.Properties())
		}
	}
}

// chunkedReader gives at most size bytes a read, and the last ones along with io.EOF.
type chunkedReader struct {
	rest []byte
	size int
}

func (r *chunkedReader) Read(into []byte) (int, error) {
	n := copy(into, r.rest[:min(len(r.rest), r.size)])
	if r.rest = r.rest[n:]; len(r.rest) == 0 && r.size%2 == 1 || n == 0 {
		return n, io.EOF
	}
	return n, nil
}

// checkCuts cuts the source as a file and as a stream, and resumes the stream in its middle.
func checkCuts(t failer, path string, source []byte, o Options, readSize int, want []string) {
	t.Helper()
	if err := os.WriteFile(path, source, 0o600); err != nil {
		t.Fatalf("%v", err)
	}
	pieces, _ := drain(t, must(Open(path, o)))
	checkWhole(t, "file", pieces, source, want, true)
	pieces, checkpoints := drain(t, must(New(&chunkedReader{source, readSize}, o)))
	checkWhole(t, "stream", pieces, source, want, false)

	done := readSize % len(checkpoints)
	offset := must(CheckpointOffset(checkpoints[done]))
	resumed, _ := drain(t, must(Resume(bytes.NewReader(source[offset:]), o, checkpoints[done])))
	checkWhole(t, "resumed", append(pieces[:done:done], resumed...), source, want, false)
	for i, p := range resumed {
		if first := pieces[done+i]; p.TransferID != first.TransferID || p.SourceEncoding != first.SourceEncoding {
			t.Fatalf("resumed as %v, but began as %v", p.Properties(), first.Properties())
		}
	}
}

func checkWhole(t failer, how string, pieces []message.Piece, source []byte, want []string, knowsTotal bool) {
	t.Helper()
	var joined []byte
	for _, p := range pieces {
		joined = append(joined, p.Body[p.RepeatedHeaderSize:]...)
	}
	if len(pieces) != len(want) || !bytes.Equal(joined, source) {
		t.Fatalf("%s: got pieces %.80q, want %.80q", how, bodiesOf(pieces), want)
	}
	checkTransfer(t, how, pieces, source, want, knowsTotal)
}

func checkAgainstReference(t failer, path string, source []byte, o Options, readSize int) {
	t.Helper()
	want, records := reference(source, o)
	checkCuts(t, path, source, o, readSize, want)
	if o.Unit == message.UnitBytes {
		return
	}
	if got := must(CountRecords(&chunkedReader{source, readSize}, o)); got != int64(records) {
		t.Fatalf("counted %d records, want %d", got, records)
	}
}

func drawOptions(t *rapid.T) Options {
	o := Options{
		Unit:      message.UnitRecords,
		Count:     rapid.SampledFrom([]int64{0, 0, 0, 1, 2, 3, 12}).Draw(t, "count"),
		Encoding:  rapid.SampledFrom(testEncodings).Draw(t, "encoding"),
		Binary:    rapid.IntRange(0, 4).Draw(t, "binary") == 4,
		pieceSize: rapid.Int64Range(4, 70).Draw(t, "piece size"),
	}
	switch rapid.IntRange(0, 9).Draw(t, "mode") {
	case 9:
		o.Unit = message.UnitBytes
		return o
	case 6, 7, 8:
		o.RecordLength = rapid.Int64Range(1, 12).Draw(t, "length")
	default:
		if o.RecordSeparator = rapid.SampledFrom(testSeparators).Draw(t, "separator"); o.Validate() != nil {
			o.RecordSeparator = ""
		}
	}
	o.RepeatHeader = rapid.SampledFrom([]int{0, 0, 1, 2}).Draw(t, "header")
	return o
}

func drawSource(t *rapid.T, o Options) []byte {
	c := must(charset.Lookup(o.Encoding))
	if c.OrderIsOpen() && rapid.Bool().Draw(t, "little-endian") {
		c = must(charset.Lookup(c.Name + "LE"))
	}
	var source []byte
	if rapid.Bool().Draw(t, "BOM") {
		source = append(source, c.BOM...)
	}
	texts := rapid.SliceOfN(rapid.SampledFrom(testTexts), 1, 5).Draw(t, "alphabet")
	if separator, err := charset.ParseSeparator(o.RecordSeparator); err == nil {
		texts = append(texts, separator.Text)
	}
	var parts [][]byte
	for _, text := range texts {
		encoded, _ := c.Encoding.NewEncoder().Bytes([]byte(text))
		parts = append(parts, encoded)
	}
	for _, stray := range rapid.SliceOfN(rapid.SampledFrom(testStrayBytes), 0, 2).Draw(t, "stray bytes") {
		parts = append(parts, []byte{stray})
	}
	for range rapid.IntRange(0, 120).Draw(t, "parts") {
		source = append(source, rapid.SampledFrom(parts).Draw(t, "part")...)
	}
	return source
}

func TestCutsMatchTheReference(t *testing.T) {
	path := filepath.Join(t.TempDir(), "source")
	for _, round := range []string{"a", "b", "c", "d", "e", "f"} {
		t.Run(round, rapid.MakeCheck(func(t *rapid.T) {
			o := drawOptions(t)
			checkAgainstReference(t, path, drawSource(t, o), o, rapid.IntRange(1, 40).Draw(t, "read size"))
		}))
	}
}

func FuzzCut(f *testing.F) {
	for i := range testEncodings {
		f.Add([]byte("\xff\xfea\r\n\x83|\x81\x30\x81\x31\n\x00\n\n\x15\xc3\xa9|1"), testSeparators[i%len(testSeparators)], uint8(i), uint8(i), uint8(i), uint8(i))
	}
	path := filepath.Join(f.TempDir(), "source")
	f.Fuzz(func(t *testing.T, source []byte, separator string, encoding, shape, size, readSize uint8) {
		o := Options{
			Unit:            message.UnitRecords,
			RecordSeparator: separator,
			Encoding:        testEncodings[int(encoding)%len(testEncodings)],
			Count:           int64(shape & 3),
			RecordLength:    int64(shape>>2&3) * 3,
			RepeatHeader:    int(shape >> 4 & 1),
			Binary:          shape>>5 == 7,
			pieceSize:       4 + int64(size),
		}
		if o.Validate() == nil {
			checkAgainstReference(t, path, source[:min(len(source), 2000)], o, 1+int(readSize))
		}
	})
}
