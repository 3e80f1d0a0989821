package iterator

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"reflect"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
	"github.com/piecewise-mft/piecewise/message"
)

var errBroken = errors.New("the connection broke")

func failingAfter(text string) io.Reader {
	return io.MultiReader(strings.NewReader(text), iotest.ErrReader(errBroken))
}

func TestPropertiesOfAFile(t *testing.T) {
	path, modified := sourceFileWith(t, "abc"), time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	if err := errors.Join(os.Chmod(path, 0o640), os.Chtimes(path, modified, modified)); err != nil {
		t.Fatal(err)
	}
	template := message.Piece{TargetHostSystem: "there", Extra: map[string]any{"run": "7"}, Priority: 5, RecordLength: 9}
	pieces, _ := drain(t, must(Open(path, Options{Checksum: "md5", Template: template})))
	got := pieces[0]
	want := message.Piece{
		TransferID: got.NewTransferID(), PieceNumber: 1, TotalPieceCount: 1, TargetName: "source", Priority: 1,
		StartTime: got.StartTime, SourceName: path, SourceHost: must(os.Hostname()), TargetHostSystem: "there",
		TransferUnitType: message.UnitBytes, TransferUnitCount: DefaultPieceSize, FormatVersion: 1,
		PieceHash: "44bc2cf5ad770999", ChecksumAlgorithm: "MD5", Checksum: "900150983cd24fb0d6963f7d28e17f72", FileSize: new(int64(3)),
		Permissions: "0640", ModTime: modified, Extra: map[string]any{"run": "7"}, Body: []byte("abc"),
	}
	if !reflect.DeepEqual(got, want) || got.StartTime.IsZero() {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestSourceEncodingIsSentOnlyForText(t *testing.T) {
	for want, options := range map[string]Options{
		"": {Binary: true}, "windows-1252": {Encoding: "cp1252"}, "UTF-8": {RecordLength: 2}, "UTF-16LE": {Encoding: "utf16", Count: 1},
	} {
		pieces, _ := drain(t, must(New(strings.NewReader("\xff\xfea\x00"), options)))
		for _, p := range pieces {
			if p.SourceEncoding != want {
				t.Errorf("got %q, want %q", p.SourceEncoding, want)
			}
		}
	}
}

func TestChangesToAPieceDoNotReachTheNext(t *testing.T) {
	template := message.Piece{FileSize: new(int64(3)), Extra: map[string]any{"run": "7"}}
	it := must(New(strings.NewReader("abc"), Options{Count: 1, Template: template}))
	defer it.Close()
	first := must(it.Next())
	*first.FileSize, first.Extra["run"], first.Body = 9, "8", append(first.Body, 'x')
	if second := must(it.Next()); *second.FileSize != 3 || second.Extra["run"] != "7" || string(second.Body) != "b" {
		t.Errorf("got %+v", second)
	}
}

func TestStreamOfAKnownSize(t *testing.T) {
	template := message.Piece{FileSize: new(int64(5))}
	for total, options := range map[int64]Options{3: {Count: 2}, 2: {RecordLength: 4, Count: 1, Binary: true}, 0: {RecordLength: 4, Count: 1}} {
		options.Template = template
		if it := must(New(strings.NewReader("12345"), options)); it.Total() != total || !errors.Is(firstError(it, nil), io.EOF) {
			t.Errorf("the total is %d, want %d", it.Total(), total)
		}
		for _, other := range []string{"", "1234", "123456"} {
			if err := firstError(New(strings.NewReader(other), options)); !errors.Is(err, ErrSourceChanged) {
				t.Errorf("%d bytes for 5: got %v", len(other), err)
			}
		}
	}
}

func TestBrokenStreamHasNoLastPiece(t *testing.T) {
	for want, source := range map[error]io.Reader{errBroken: failingAfter("1234"), io.ErrUnexpectedEOF: iotest.ErrReader(io.ErrUnexpectedEOF)} {
		it := must(New(source, Options{Count: 2}))
		p, err := it.Next()
		for ; err == nil; p, err = it.Next() {
			if p.IsLast() {
				t.Error("a broken stream ended well")
			}
		}
		if again := firstError(it, nil); !errors.Is(err, want) || !errors.Is(again, want) {
			t.Errorf("got %v, then %v; want %v", err, again, want)
		}
	}
}

func TestChangedFileHasNoLastPiece(t *testing.T) {
	content := strings.Repeat("a line\n", 200_000)
	other := strings.ToUpper(content)
	for name, change := range map[string]func(path string) error{
		"grown":     func(path string) error { return os.Truncate(path, int64(len(content))+1) },
		"shortened": func(path string) error { return os.Truncate(path, 10) },
		"deleted":   os.Remove,
		"replaced": func(path string) error {
			return errors.Join(os.WriteFile(path+".new", []byte(other), 0o600), os.Rename(path+".new", path))
		},
		"rewritten with its old time": func(path string) error {
			old := must(os.Stat(path)).ModTime()
			return errors.Join(os.WriteFile(path, []byte(other), 0o600), os.Chtimes(path, old, old))
		},
	} {
		for piecesBefore := range 2 {
			path := sourceFileWith(t, content)
			it := must(Open(path, Options{Unit: "records"}))
			for range piecesBefore {
				must(it.Next())
			}
			if err := change(path); err != nil {
				t.Fatal(err)
			}
			if _, err := it.Next(); !errors.Is(err, ErrSourceChanged) {
				t.Errorf("%s after %d pieces: got %v", name, piecesBefore, err)
			}
			it.Close()
		}
	}
}

// Time stamps miss some changes, such as those through a memory map.
func TestOtherCutsThanCountedAreAChange(t *testing.T) {
	options := lines("", `\n`)
	counted := must(Open(sourceFileWith(t, "a\nb\n"), options))
	defer counted.Close()
	for _, content := range []string{"\n\n\n\n", "abcd"} {
		if err := firstError(Resume(strings.NewReader(content), options, counted.Checkpoint())); !errors.Is(err, ErrSourceChanged) {
			t.Errorf("%q: got %v", content, err)
		}
	}
}

func TestCloseFreesANextThatWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		silent, writer := io.Pipe()
		defer writer.Close()
		it := must(New(silent, Options{}))
		result := make(chan error)
		go func() { result <- firstError(it, nil) }()
		synctest.Wait()
		if err := errors.Join(it.Close(), it.Close()); err != nil {
			t.Error(err)
		}
		if err := <-result; !errors.Is(err, fs.ErrClosed) {
			t.Errorf("got %v", err)
		}
	})
}

type endlessReader struct{ served atomic.Int64 }

func (r *endlessReader) Read(into []byte) (int, error) {
	r.served.Add(int64(len(into)))
	return len(into), nil
}

// The bubble also fails if a goroutine outlives Close.
func TestReadingStaysAFewPiecesAhead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := new(endlessReader)
		it := must(New(source, Options{}))
		defer it.Close()
		for taken := range int64(10) {
			must(it.Next())
			synctest.Wait()
			if ahead := source.served.Load()/DefaultPieceSize - taken; ahead < 2 || ahead > maxInUse+1 {
				t.Fatalf("%d pieces are in memory", ahead)
			}
		}
	})
}

func allocatedBy(work func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestSmallFileCostsLittle(t *testing.T) {
	path := sourceFileWith(t, strings.Repeat("x", 4096))
	var it *Iterator
	allocated := allocatedBy(func() {
		it = must(Open(path, Options{}))
		must(it.Next())
	})
	defer it.Close()
	if allocated > 64<<10 || it.pipeline.hashed != nil {
		t.Errorf("it took %d bytes; goroutines: %t", allocated, it.pipeline.hashed != nil)
	}
}

func TestHugeFileWithoutItsSeparatorIsRefusedInLittleMemory(t *testing.T) {
	path := sourceFileWith(t, "")
	if err := os.Truncate(path, 33<<20); err != nil {
		t.Fatal(err)
	}
	for _, options := range []Options{{}, {Count: 1}, {Count: 1 << 40}, {maxBody: 32 << 20}, {Count: 1, maxBody: 32 << 20}} {
		options.Unit = message.UnitRecords
		var err error
		allocated := allocatedBy(func() { _, err = Open(path, options) })
		if err == nil || !strings.Contains(err.Error(), "never found") || allocated > 8<<20 {
			t.Errorf("got %v after allocating %d bytes", err, allocated)
		}
	}
}

type zeros struct{}

func (zeros) Read(into []byte) (int, error) {
	clear(into)
	return len(into), nil
}

func TestStreamWithoutItsSeparatorIsRefusedEarly(t *testing.T) {
	for _, front := range []string{"", "a header\nand a row\n"} {
		for _, options := range []Options{{}, {Count: 1}, {Count: 1000}, {Count: 1 << 40}, {RepeatHeader: 1}, {Template: message.Piece{FileSize: new(int64(1 << 30))}}} {
			options.Unit = message.UnitRecords
			endless := &io.LimitedReader{R: zeros{}, N: 1 << 30}
			it := must(New(io.MultiReader(strings.NewReader(front), endless), options))
			var err error
			for err == nil {
				_, err = it.Next()
			}
			if read := 1<<30 - endless.N; !strings.Contains(err.Error(), "never found") || read > 3*largestUnseparated {
				t.Errorf("with %+v: got %v after reading %d bytes", options, err, read)
			}
			_ = it.Close()
		}
	}
}

func TestStreamMayHaveRecordsUpToTheLimit(t *testing.T) {
	record := strings.Repeat("x", largestUnseparated-1) + "\n"
	it := must(New(io.MultiReader(strings.NewReader(record), strings.NewReader(record)), Options{Unit: message.UnitRecords, Count: 2}))
	defer it.Close()
	if piece := must(it.Next()); len(piece.Body) != 2*len(record) {
		t.Fatalf("the piece has %d bytes", len(piece.Body))
	}
}

func checkpointAfterOnePiece(options Options) []byte {
	it := must(New(strings.NewReader("id\n1\n2\n"), options))
	defer it.Close()
	must(it.Next())
	return it.Checkpoint()
}

func TestResumeWithEachAlgorithm(t *testing.T) {
	for _, algorithm := range []string{"MD5", "SHA1", "SHA256", "SHA512", "BLAKE3", "XXH64"} {
		options := Options{Count: 5, Checksum: algorithm}
		whole, _ := drain(t, must(New(strings.NewReader("id\n1\n2\n"), options)))
		rest, _ := drain(t, must(Resume(strings.NewReader("2\n"), options, checkpointAfterOnePiece(options))))
		if rest[0].Checksum != whole[1].Checksum {
			t.Errorf("%s: got %s, want %s", algorithm, rest[0].Checksum, whole[1].Checksum)
		}
	}
	if state := checkpointAfterOnePiece(Options{Count: 5, Checksum: "MURMUR3_32"}); state != nil {
		t.Errorf("MURMUR3 gave the checkpoint %s", state)
	}
}

var sampleOptions = Options{RepeatHeader: 1, Count: 1, Encoding: "utf8", pieceSize: 1 << 20}

func TestStoredCheckpointStillResumes(t *testing.T) {
	state := []byte(testtool.ReadFile(t, "testdata/checkpoint-v1.json"))
	pieces, _ := drain(t, must(Resume(strings.NewReader("2\n"), sampleOptions, state)))
	checkTransfer(t, "stored", pieces, []byte("id\n1\n2\n"), []string{"id\n1\n", "id\n2\n"}, false)
}

func TestUnfitCheckpointIsRefused(t *testing.T) {
	state := checkpointAfterOnePiece(sampleOptions)
	edited := func(from, to string) []byte { return bytes.Replace(state, []byte(from), []byte(to), 1) }
	for says, unfit := range map[string][]byte{
		"end of JSON":        nil,
		"version 2":          edited(`"version":1`, `"version":2`),
		"damaged":            edited(`"offset":5`, `"offset":-5`),
		"other options":      edited(`"count":1`, `"count":2`),
		"no state of SHA256": edited(`"digest":"c2`, `"digest":"AA`),
		"it now ends after":  state,
	} {
		if err := firstError(Resume(strings.NewReader(""), sampleOptions, unfit)); !strings.Contains(err.Error(), says) {
			t.Errorf("got %q, want %q", err, says)
		}
	}
}
