package iterator

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/testing/testmainframe"
	"github.com/piecewise-mft/piecewise/message"
)

var testDescriptors = []string{"zos", "non-counting", "little-endian", "little-endian-non-counting"}

// run is the least that a piece can hold: one record, or the blocks that some records fill.
type run struct {
	bytes   string
	records int64
}

// referenceRuns joins runs into pieces.
func referenceRuns(runs []run, o Options) (bodies []string) {
	var header string
	for _, r := range runs[:min(o.RepeatHeader, len(runs))] {
		header += r.bytes
		runs = runs[1:]
	}
	body := header
	repeated := 0 // which does not count towards the size
	var records int64
	for _, r := range runs {
		isFull := records >= o.Count
		if o.Count == 0 {
			isFull = records > 0 && int64(len(body)-repeated+len(r.bytes)) > o.pieceSize
		}
		if isFull {
			bodies = append(bodies, body)
			body = header
			repeated = len(header)
			records = 0
		}
		body += r.bytes
		records += r.records
	}
	return append(bodies, body)
}

func checkRuns(t failer, path string, runs []run, o Options, readSize int) {
	t.Helper()
	var source []byte
	var records int64
	for _, r := range runs {
		source = append(source, r.bytes...)
		records += r.records
	}
	checkCuts(t, path, source, o, readSize, referenceRuns(runs, o))
	if got := must(CountRecords(&chunkedReader{source, readSize}, o)); got != records {
		t.Fatalf("counted %d records, want %d", got, records)
	}
}

// drawRun spans a long record over blocks that hold nothing else, so that a run can end nowhere earlier.
func drawRun(t *rapid.T, o Options) run {
	file := testmainframe.File{Kind: o.RecordDescriptor}
	record := rapid.Map(rapid.IntRange(0, 30), func(size int) []byte { return bytes.Repeat([]byte{0xC1}, size) })
	records := [][]byte{record.Draw(t, "record")}
	isSpanned := file.Kind == "zos" && rapid.Bool().Draw(t, "spanned")
	if isSpanned {
		file.SegmentSize = 7
	}
	switch {
	case o.RecordFormat == "variable":
	case isSpanned:
		file.BlockSize = 20
	default:
		file.BlockSize = 1000
		records = rapid.SliceOfN(record, 1, 4).Draw(t, "block")
	}
	return run{string(file.Frame(records...)), int64(len(records))}
}

func TestPiecesHoldWholeRecordsOrBlocks(t *testing.T) {
	path := filepath.Join(t.TempDir(), "source")
	for _, format := range []string{"variable", "blocked"} {
		t.Run(format, rapid.MakeCheck(func(t *rapid.T) {
			o := Options{
				RecordFormat: format, RecordDescriptor: rapid.SampledFrom(testDescriptors).Draw(t, "descriptor"),
				Count:     rapid.SampledFrom([]int64{0, 0, 1, 2, 5}).Draw(t, "count"),
				pieceSize: rapid.Int64Range(4, 200).Draw(t, "piece size"),
			}
			if format == "variable" {
				o.RepeatHeader = rapid.IntRange(0, 2).Draw(t, "header")
			}
			runs := rapid.SliceOf(rapid.Custom(func(t *rapid.T) run { return drawRun(t, o) })).Draw(t, "runs")
			checkRuns(t, path, runs, o, rapid.IntRange(1, 40).Draw(t, "read size"))
		}))
	}
}

// The small files above fit the sample that is checked first. These pass through many buffers.
func TestLargeFilesOfVariableRecords(t *testing.T) {
	path := filepath.Join(t.TempDir(), "source")
	var variable, blocked []run
	for i := range 60 {
		records := slices.Repeat([][]byte{bytes.Repeat([]byte{0xC1}, 1+i*150)}, 12)
		blocked = append(blocked, run{string(testmainframe.File{BlockSize: 1 << 20}.Frame(records...)), 12})
		variable = append(variable, run{string(testmainframe.File{SegmentSize: 32000}.Frame(bytes.Join(records, nil))), 1})
	}
	for _, o := range []Options{{pieceSize: DefaultPieceSize}, {pieceSize: 50_000}, {Count: 25, pieceSize: DefaultPieceSize}} {
		o.RecordFormat = "variable"
		checkRuns(t, path, variable, o, 70_001)
		o.RecordFormat = "blocked"
		checkRuns(t, path, blocked, o, 70_001)
	}
}

// piecesBeforeError returns how many pieces come before an error, and fails if one of them is the last.
func piecesBeforeError(t failer, it *Iterator, err error) (pieces int, _ error) {
	if err != nil {
		return 0, err
	}
	defer it.Close()
	for ; ; pieces++ {
		p, err := it.Next()
		if err != nil {
			return pieces, err
		}
		if p.IsLast() {
			t.Fatalf("piece %d is the last", p.PieceNumber)
		}
	}
}

func TestFileInAnotherFormatIsRefusedWithTheLikelyCause(t *testing.T) {
	records := slices.Repeat([][]byte{bytes.Repeat([]byte{0xC1}, 77)}, 30_001)
	variable := testmainframe.File{}.Frame(records...)
	blocked := testmainframe.File{BlockSize: 27998}.Frame(records...)
	endless := testmainframe.File{BlockSize: 4 + 2*10_004, SegmentSize: 10_000}.Frame(append([][]byte{make([]byte, 10_000)}, slices.Repeat([][]byte{make([]byte, 20_000)}, 1700)...)...)
	fixed := Options{RecordFormat: "fixed", RecordLength: 80}
	for _, c := range []struct {
		source []byte
		Options
		says string
	}{
		{bytes.Join(records, nil), Options{RecordFormat: "variable"}, "transferred without its descriptor words"},
		{blocked, Options{RecordFormat: "variable"}, "give the record format blocked"},
		{variable, Options{RecordFormat: "blocked"}, "fits the record format variable"},
		{variable, Options{RecordFormat: "variable", RecordDescriptor: "non-counting"}, "with the record descriptor zos"},
		{variable[:len(variable)-1], Options{RecordFormat: "variable"}, "at offset 2430000 starts a record of which the file holds only 80 bytes"},
		{variable, fixed, "1 of its 2430081 bytes are left over"},
		{endless, Options{RecordFormat: "blocked"}, "cut the file by bytes"},
	} {
		path := filepath.Join(t.TempDir(), "source")
		if err := os.WriteFile(path, c.source, 0o600); err != nil {
			t.Fatal(err)
		}
		it, err := Open(path, c.Options)
		pieces, fromFile := piecesBeforeError(t, it, err)
		if pieces > 0 {
			t.Errorf("%d pieces of a file come before %v", pieces, fromFile)
		}
		it, err = New(bytes.NewReader(c.source), c.Options)
		_, fromStream := piecesBeforeError(t, it, err)
		for _, err := range []error{fromFile, fromStream} {
			if fault.CodeOf(err) != fault.WrongRecordFormat || !strings.Contains(err.Error(), c.says) {
				t.Errorf("got %v, want %q", err, c.says)
			}
		}
	}
}

func TestPiecesSayTheirRecordFormat(t *testing.T) {
	source := testmainframe.File{}.Frame([]byte("ab"))
	first := func(o Options) message.Piece {
		pieces, _ := drain(t, must(New(bytes.NewReader(source), o)))
		return pieces[0]
	}
	p := first(Options{RecordFormat: "Variable", Encoding: "cp273", Template: message.Piece{FileInfo: `{"bucket":"b"}`}})
	want := `{"bucket":"b","piecewise.recordDescriptor":"zos","piecewise.recordEncoding":"IBM273","piecewise.recordFormat":"variable"}`
	if p.FileInfo != want || p.TransferUnitType != "VariableRecords" || p.SourceEncoding != "" || p.FormatVersion != 1 {
		t.Errorf("got %v", p.Properties())
	}
	p.FileSize = nil
	p = first(Options{RecordFormat: "fixed", RecordLength: 3, Template: p})
	if p.FileInfo != `{"bucket":"b"}` || p.TransferUnitType != "Records" || p.RecordLength != 3 || !p.BinaryIndicator {
		t.Errorf("got %v", p.Properties())
	}
}

func TestCheckpointKeepsItsRecordFormat(t *testing.T) {
	state := must(New(strings.NewReader(""), Options{RecordFormat: "variable"})).Checkpoint()
	for _, o := range []Options{{RecordFormat: "blocked"}, {RecordFormat: "variable", RecordDescriptor: "non-counting"}} {
		if _, err := Resume(strings.NewReader(""), o, state); !errors.Is(err, errBadCheckpoint) {
			t.Errorf("%+v: got %v", o, err)
		}
	}
}

func TestRecordFormatRefusesWhatContradictsIt(t *testing.T) {
	for says, o := range map[string]Options{
		`"vb" is unknown`:     {RecordFormat: "vb"},
		`"ibm" is unknown`:    {RecordFormat: "variable", RecordDescriptor: "ibm"},
		"variable or blocked": {RecordDescriptor: "zos"},
		"have no separator":   {RecordFormat: "variable", RecordSeparator: "|"},
		"give RecordLength":   {RecordFormat: "fixed"},
		"drop RecordLength":   {RecordFormat: "blocked", RecordLength: 80},
		"drop RepeatHeader":   {RecordFormat: "blocked", RepeatHeader: 1},
		"the unit is bytes":   {RecordFormat: "variable", Unit: "bytes"},
	} {
		if err := o.Validate(); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want %q", err, says)
		}
	}
}

// FuzzCutVariable wants any source to be refused as in another format, or cut into pieces that can each be read alone.
func FuzzCutVariable(f *testing.F) {
	records := [][]byte{[]byte("first"), {}, []byte("the third record")}
	for i, kind := range testDescriptors {
		f.Add(testmainframe.File{Kind: kind}.Frame(records...), uint8(i), uint8(i))
		f.Add(testmainframe.File{Kind: kind, BlockSize: 20}.Frame(records...), uint8(4+i), uint8(i))
	}
	f.Add(testmainframe.File{BlockSize: 20, SegmentSize: 3}.Frame(records...), uint8(4+8), uint8(0))
	f.Fuzz(func(t *testing.T, source []byte, shape, size uint8) {
		o := Options{
			RecordDescriptor: testDescriptors[shape&3], RecordFormat: []string{"variable", "blocked"}[shape>>2&1],
			Count: int64(shape >> 3 & 3), pieceSize: 4 + int64(size),
		}
		if _, err := CountRecords(bytes.NewReader(source), o); err != nil {
			it, err := New(bytes.NewReader(source), o)
			if _, err := piecesBeforeError(t, it, err); fault.CodeOf(err) != fault.WrongRecordFormat {
				t.Fatalf("got %v", err)
			}
			return
		}
		pieces, _ := drain(t, must(New(&chunkedReader{source, 1 + int(size)}, o)))
		checkWhole(t, "stream", pieces, source, bodiesOf(pieces), false)
		for _, p := range pieces {
			scanner := must(o.framing()).NewScanner(0)
			for scanner.Offset() < int64(len(p.Body)) || scanner.InBlock() {
				must(scanner.Skip(p.Body[scanner.Offset():], true))
			}
		}
	})
}
