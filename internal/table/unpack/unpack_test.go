package unpack

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"

	"github.com/piecewise-mft/piecewise/internal/fault"
)

const text = "a,b\n1,2\n"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// through returns content as a compressing writer leaves it.
func through(content string, open func(io.Writer) io.WriteCloser) string {
	var packed bytes.Buffer
	writer := open(&packed)
	must(io.WriteString(writer, content))
	must(0, writer.Close())
	return packed.String()
}

func gzipped(content string) string {
	return through(content, func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) })
}

func zipped(content string, headers ...zip.FileHeader) string {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	archive.RegisterCompressor(93, zstd.ZipCompressor())
	archive.RegisterCompressor(9, zstd.ZipCompressor())
	for _, header := range headers {
		member := must(archive.CreateHeader(&header))
		if !strings.HasSuffix(header.Name, "/") {
			must(io.WriteString(member, content))
		}
	}
	must(0, archive.Close())
	return packed.String()
}

func packedForms() map[string]string {
	return map[string]string{
		"a.csv.gz":  gzipped(text),
		"a.csv.ZST": through(text, func(w io.Writer) io.WriteCloser { return must(zstd.NewWriter(w)) }),
		"a.csv.xz":  through(text, func(w io.Writer) io.WriteCloser { return must(xz.WriterConfig{DictCap: 4096}.NewWriter(w)) }),
		"a.csv.bz2": string(must(hex.DecodeString("425a6831314159265359bf87407f00000359000010000430003000200030c00869b28823278bb9229c28485fc3a03f80"))), // Go has no writer for it
		"b.zip":     zipped(text, zip.FileHeader{Name: "in/"}, zip.FileHeader{Name: "in/a.csv", Method: zip.Deflate}, zip.FileHeader{Name: "__MACOSX/._a.csv"}),
		"zstd.zip":  zipped(text, zip.FileHeader{Name: "a.csv", Method: 93}),
		"twice.zip": zipped(gzipped(text), zip.FileHeader{Name: "a.csv.gz"}),
	}
}

func read(t *testing.T, name string, content io.Reader) (plainName, plain string, err error) {
	copies := TempFiles{Folder: t.TempDir()}
	defer copies.Close()
	file, err := Open(name, content, copies.Copy)
	if err != nil {
		return "", "", err
	}
	all, err := io.ReadAll(file)
	return file.Name, string(all), err
}

func TestEveryPackingGivesTheContentAndItsName(t *testing.T) {
	for name, packed := range packedForms() {
		want := text
		if !strings.HasSuffix(name, ".zip") { // as cat and parallel compressors join them
			packed += packed
			want += want
		}
		if plainName, got, err := read(t, name, strings.NewReader(packed)); plainName != "a.csv" || got != want || err != nil {
			t.Errorf("%s gives %s, %q and %v", name, plainName, got, err)
		}
	}
	for _, plain := range []string{"", "BZh9 is a code\n", "PK,name\n"} {
		if _, got, err := read(t, "a.gz", strings.NewReader(plain)); got != plain || err != nil {
			t.Errorf("%q gives %q and %v", plain, got, err)
		}
	}
}

func TestAFileThatIsCutOffNeverEndsCleanly(t *testing.T) {
	const longestMagic = 10
	for name, packed := range packedForms() {
		for size := longestMagic; size < len(packed); size++ {
			if _, got, err := read(t, name, strings.NewReader(packed[:size])); !fault.Is(err) {
				t.Errorf("%d of the %d bytes of %s give %q and %v", size, len(packed), name, got, err)
			}
		}
	}
}

func TestAFailureWhileLookingAheadIsNotLost(t *testing.T) {
	failsOnce := iotest.TimeoutReader(strings.NewReader(text))
	if _, _, err := read(t, "a", failsOnce); !errors.Is(err, iotest.ErrTimeout) {
		t.Errorf("got %v", err)
	}
}

func TestWhatCannotBeReadIsNamed(t *testing.T) {
	var tarred bytes.Buffer
	must(0, tar.NewWriter(&tarred).WriteHeader(&tar.Header{Name: "a.csv"}))
	for want, packed := range map[string]string{
		"packed with tar":   gzipped(tarred.String()),
		"packed with 7z":    "7z\xbc\xaf\x27\x1c\x00\x04",
		"a zip of 2 files":  zipped(text, zip.FileHeader{Name: "a"}, zip.FileHeader{Name: "b"}),
		"a zip of 0 files":  zipped(text),
		"Excel":             zipped(text, zip.FileHeader{Name: "xl/workbook.xml"}),
		"a password":        zipped(text, zip.FileHeader{Name: "a", Flags: 1}),
		"Deflate64":         zipped(text, zip.FileHeader{Name: "a", Method: 9}),
		"more than 3 times": gzipped(gzipped(gzipped(gzipped(text)))),
		"checksum":          strings.Replace(zipped(text, zip.FileHeader{Name: "a"}), "1,2", "1,3", 1),
	} {
		if _, _, err := read(t, "a", strings.NewReader(packed)); !fault.Is(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestNoCopyStaysBehind(t *testing.T) {
	copies := TempFiles{Folder: t.TempDir()}
	must(copies.Copy(strings.NewReader(text)))
	must(0, copies.Close())
	if left := must(os.ReadDir(copies.Folder)); len(left) > 0 {
		t.Errorf("left %v", left)
	}
}
