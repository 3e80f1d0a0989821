package streams

import (
	"bytes"
	"encoding/hex"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"pgregory.net/rapid"

	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

func fileOf(t rapid.TB, content []byte, compression Compression, chunkSize uint64) (*File, Section) {
	file, err := NewFile(bytes.NewReader(content), compression, chunkSize)
	if err != nil {
		t.Fatal(err)
	}
	return file, Section{End: int64(len(content))}
}

// inTinyChunks makes values span chunks.
func inTinyChunks(t *rapid.T, stream []byte) (*File, Section) {
	var content []byte
	for chunk := range slices.Chunk(stream, rapid.SampledFrom([]int{1, 7, 100, ChunkSize}).Draw(t, "chunk")) {
		content = AppendSnappy(content, chunk)
	}
	return fileOf(t, content, Snappy, ChunkSize)
}

func fromHex(t *testing.T, text string) []byte {
	decoded, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	if err != nil {
		t.Fatal(err)
	}
	return decoded
}

func TestEachKindOfRunIsRead(t *testing.T) {
	for name, c := range map[string]struct {
		stream     string
		sign       Sign
		isVersion2 bool
		want       []int64
		failure    string
	}{
		"version 1, a repeat with a step": {stream: "01 fe 09", want: []int64{9, 7, 5, 3}},
		"version 1, literals":             {stream: "fd 01 02 8101", sign: Signed, want: []int64{-1, 1, -65}},
		"short repeat":                    {stream: "09 0201", sign: Signed, isVersion2: true, want: []int64{-257, -257, -257, -257}},
		"direct":                          {stream: "44 03 2ef0", isVersion2: true, want: []int64{1, 3, 5, 7}},
		"one step":                        {stream: "c0 02 0a 05", isVersion2: true, want: []int64{10, 7, 4}},
		"falling steps":                   {stream: "c2 04 14 01 c8", isVersion2: true, want: []int64{20, 19, 16, 16, 14}},
		"patched, with a negative base":   {stream: "82 03 07 21 85 1b bfc0", sign: Signed, isVersion2: true, want: []int64{-5, -4, 1017, -2}},
		"a patch beyond the run":          {stream: "82 01 07 21 85 10 bfc0", isVersion2: true, want: make([]int64, 2), failure: "outside its run"},
		"patches too wide":                {stream: "82 01 1f 21", isVersion2: true, want: make([]int64, 2), failure: "over 64 bits"},
		"an endless number":               {stream: "ff" + strings.Repeat("80", 11), want: make([]int64, 1), failure: "over 64 bits"},
		"cut short":                       {stream: "7f ff 00", isVersion2: true, want: make([]int64, 600), failure: "ends too soon"},
	} {
		file, section := fileOf(t, fromHex(t, c.stream), None, 0)
		var integers Integers
		integers.Open(file, section, c.sign, c.isVersion2)
		var got []int64
		for range c.want {
			got = append(got, integers.Next())
		}
		if c.failure != "" && (file.Err() == nil || !strings.Contains(file.Err().Error(), c.failure)) {
			t.Errorf("%s: the failure is %v", name, file.Err())
		}
		if c.failure == "" && (file.Err() != nil || !slices.Equal(got, c.want)) {
			t.Errorf("%s: got %v, %v", name, got, file.Err())
		}
	}
}

// drawIntegers strings together stretches that are steady, ordered or neither.
func drawIntegers(t *rapid.T) (values []int64) {
	extremes := rapid.OneOf(rapid.Int64(), rapid.SampledFrom([]int64{0, math.MinInt64, math.MaxInt64, 1 << 62, -1 << 62}))
	for range rapid.IntRange(0, 6).Draw(t, "stretches") {
		value := extremes.Draw(t, "first")
		steps := rapid.SliceOfN(extremes, 1, 3).Draw(t, "steps")
		for i := range rapid.SampledFrom([]int{1, 2, 3, 11, 12, 13, 40, 511, 513}).Draw(t, "length") {
			values = append(values, value)
			value += steps[i%len(steps)]
		}
	}
	return values
}

func TestIntegersComeBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		values := drawIntegers(t)
		sign := Sign(rapid.Bool().Draw(t, "signed"))
		file, section := inTinyChunks(t, AppendIntegers(nil, values, sign))
		var integers Integers
		integers.Open(file, section, sign, true)
		for i, want := range values {
			if got := integers.Next(); got != want || file.Err() != nil {
				t.Fatalf("value %d is %d, want %d; %v", i, got, want, file.Err())
			}
		}
	})
}

func TestRunsAreShort(t *testing.T) {
	const count = 10 * longestRun
	for name, c := range map[string]struct {
		value   func(i int64) int64
		largest int
	}{
		"steady":       {func(i int64) int64 { return 1e12 + 3*i }, 100},
		"rising":       {func(i int64) int64 { return 1e12 + i + i/3 }, count/4 + 100},
		"small":        {func(i int64) int64 { return i * i % 7 }, count/2 + 100},
		"mostly level": {func(i int64) int64 { return 1e12 * min(i%100, 1) }, 1000},
	} {
		var values []int64
		for i := range int64(count) {
			values = append(values, c.value(i))
		}
		if size := len(AppendIntegers(nil, values, Signed)); size > c.largest {
			t.Errorf("%s values take %d bytes", name, size)
		}
	}
}

func TestBooleansComeBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var values []byte
		for range rapid.IntRange(0, 4).Draw(t, "stretches") {
			pattern := rapid.SliceOfN(rapid.ByteRange(0, 1), 1, 9).Draw(t, "pattern")
			values = append(values, bytes.Repeat(pattern, rapid.SampledFrom([]int{1, 3, 24, 1041, 5000}).Draw(t, "times"))...)
		}
		var booleans Booleans
		file, section := inTinyChunks(t, AppendBooleans(nil, values))
		booleans.Open(file, section)
		for i, want := range values {
			if booleans.Next() != (want == 1) || file.Err() != nil {
				t.Fatalf("value %d is wrong; %v", i, file.Err())
			}
		}
	})
}

func TestDecimalsComeBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := rows.Int128{High: rapid.Int64().Draw(t, "high"), Low: rapid.Uint64().Draw(t, "low")}
		tooLarge := append(bytes.Repeat([]byte{0x80}, 18), 4)
		var reader Reader
		reader.Open(inTinyChunks(t, AppendDecimal(tooLarge, want)))
		if _, fits := reader.Decimal(); fits {
			t.Fatal("129 bits fit")
		}
		if got, fits := reader.Decimal(); got != want || !fits {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestAChunkMayBeAsLargeAsItsFileSays(t *testing.T) {
	stream := bytes.Repeat([]byte("abc"), ChunkSize)
	var deflated bytes.Buffer
	deflater, _ := flate.NewWriter(&deflated, flate.BestSpeed)
	_, _ = deflater.Write(stream)
	_ = deflater.Close()
	block := make([]byte, len(stream))
	blockSize, _ := lz4.CompressBlock(stream, block, nil)
	encoder, _ := zstd.NewWriter(nil)
	for compression, packed := range map[Compression][]byte{
		Zlib: deflated.Bytes(), Snappy: s2.EncodeSnappy(nil, stream), LZ4: block[:blockSize], Zstd: encoder.EncodeAll(stream, nil),
	} {
		chunk := append([]byte{byte(len(packed) << 1), byte(len(packed) >> 7), byte(len(packed) >> 15)}, packed...)
		file, section := fileOf(t, chunk, compression, uint64(len(stream)))
		if got, err := file.ReadAll(section); !bytes.Equal(got, stream) {
			t.Errorf("method %d gives %d bytes, %v", compression, len(got), err)
		}
		file, section = fileOf(t, chunk, compression, uint64(len(stream)-1))
		if _, err := file.ReadAll(section); err == nil {
			t.Errorf("method %d takes a chunk that is too large", compression)
		}
	}
}
