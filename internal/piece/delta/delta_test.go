package delta

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"

	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/piece/checksum"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

type failer interface{ Fatal(...any) }

func must(t failer, err error) {
	if err != nil {
		t.Fatal(err)
	}
}

func writeInParts(t failer, w io.WriteCloser, content []byte, partSize int) {
	for part := range slices.Chunk(content, partSize) {
		_, err := w.Write(part)
		must(t, err)
	}
	must(t, w.Close())
}

func sign(t failer, content []byte, partSize int) []byte {
	var signature bytes.Buffer
	writeInParts(t, NewSigner(&signature), content, partSize)
	return signature.Bytes()
}

func build(delta, base []byte, size int) ([]byte, error) {
	return io.ReadAll(NewBuilder(bytes.NewReader(delta), io.NewSectionReader(bytes.NewReader(base), 0, int64(len(base))), int64(size)))
}

// diff returns a recipe and its delta, and checks that this builds the file.
func diff(t failer, base, file []byte, indexLimit int64) (recipe, delta []byte) {
	stored := sign(t, base, 1<<20)
	signature, err := readSignature(bytes.NewReader(stored), int64(len(stored)), indexLimit)
	must(t, err)
	if int64(len(signature.index)) > indexLimit || signature.FileSize() != int64(len(base)) {
		t.Fatal("the index has", len(signature.index), "blocks, of a file of", signature.FileSize())
	}
	var written, next bytes.Buffer
	comparer := NewComparer(signature, &next, &written)
	writeInParts(t, comparer, file, 100_000)
	reader, err := NewReader(bytes.NewReader(written.Bytes()), bytes.NewReader(file))
	must(t, err)
	delta, err = io.ReadAll(reader)
	must(t, err)
	built, err := build(delta, base, len(file))
	must(t, err)
	switch {
	case !bytes.Equal(built, file):
		t.Fatal("the delta builds another file")
	case comparer.DeltaSize() != int64(len(delta)):
		t.Fatal("DeltaSize is", comparer.DeltaSize(), "for a delta of", len(delta))
	case !bytes.Equal(next.Bytes(), sign(t, file, 1<<20)):
		t.Fatal("comparing gives another signature than signing")
	}
	return written.Bytes(), delta
}

func rows(count int) []byte {
	var text []byte
	for i := range count {
		text = fmt.Appendf(text, "%010d%-60s%012d\n", i, "ACCOUNT", i*7919%100_000)
	}
	return text
}

func TestAnyEditsBuildTheFile(t *testing.T) {
	testtool.QuickChecks(t, 100)
	kinds := [][]byte{testtool.RandomBytes(1, 400_000), rows(5000), make([]byte, 400_000)}
	rapid.Check(t, func(t *rapid.T) {
		base := kinds[rapid.IntRange(0, 2).Draw(t, "kind")][:rapid.IntRange(1, 400_000).Draw(t, "size")]
		file := slices.Clone(base)
		for range rapid.IntRange(0, 5).Draw(t, "edits") {
			at := rapid.IntRange(0, len(file)).Draw(t, "at")
			removed := rapid.IntRange(0, len(file)-at).Draw(t, "removed")
			added := kinds[rapid.IntRange(0, 2).Draw(t, "from")][rapid.IntRange(0, 200_000).Draw(t, "offset"):]
			file = slices.Replace(file, at, at+removed, added[:rapid.IntRange(0, 200_000).Draw(t, "added")]...)
		}
		recipe, delta := diff(t, base, file, rapid.Int64Range(1, 100).Draw(t, "index"))

		skipped := rapid.IntRange(0, len(delta)).Draw(t, "skipped")
		reader, err := NewReader(bytes.NewReader(recipe), bytes.NewReader(file))
		must(t, err)
		must(t, reader.Skip(int64(skipped)))
		if rest, err := io.ReadAll(reader); err != nil || !bytes.Equal(rest, delta[skipped:]) {
			t.Fatal("the delta differs after a skip:", err)
		}
		if !bytes.Equal(sign(t, file, rapid.IntRange(500, 200_000).Draw(t, "part")), sign(t, file, 1<<20)) {
			t.Fatal("the signature depends on how the file is written")
		}
	})
}

func TestWhatEditsCost(t *testing.T) {
	for kind, base := range map[string][]byte{"random": testtool.RandomBytes(1, 8<<20), "rows": rows(100_000)} {
		added := testtool.RandomBytes(2, 1000)
		half := len(base) / 2
		for _, c := range []struct {
			name  string
			file  []byte
			limit int
		}{
			{"no change", base, 10},
			{"an insert", slices.Concat(base[:half], added, base[half:]), 40_000},
			{"a new front", slices.Concat(added, base), 40_000},
			{"a large cut", slices.Concat(base[:1<<20], base[6<<20:]), 40_000},
			{"swapped halves", slices.Concat(base[half:], base[:half]), 80_000},
		} {
			if _, delta := diff(t, base, c.file, maxIndexed); len(delta) > c.limit {
				t.Errorf("%s in %s costs %d bytes, want at most %d", c.name, kind, len(delta), c.limit)
			}
		}
	}
}

func TestGrowthCostsOnlyTheNewEnd(t *testing.T) {
	file := testtool.RandomBytes(1, 300_000)
	for size := 1; size < len(file); size += 4999 {
		if _, delta := diff(t, file[:size], file, maxIndexed); len(delta) > len(file)-size+8 {
			t.Errorf("growing by %d bytes costs %d", len(file)-size, len(delta))
		}
	}
}

func TestAThinIndexFindsTheBlocksBetween(t *testing.T) {
	base := testtool.RandomBytes(1, 16<<20)
	edited := slices.Concat(base[:1<<20], []byte("new"), base[1<<20:2<<20], base[12<<20:])
	if _, delta := diff(t, base, edited, 128); len(delta) > 250_000 {
		t.Errorf("an insert and a cut cost %d bytes", len(delta))
	}
}

// madeUpSignature is that of a file whose blocks have 8 KiB each, and all differ.
type madeUpSignature struct{}

func (madeUpSignature) block(number int64) block {
	return block{start: number << 13, end: (number + 1) << 13, hash: uint64(number+1) * 0x9e3779b97f4a7c15}
}

func (s madeUpSignature) ReadAt(buffer []byte, offset int64) (int, error) {
	if offset == 0 {
		return copy(buffer, signatureHeader), nil
	}
	number := (offset - int64(len(signatureHeader))) / entrySize
	for entry := range slices.Chunk(buffer, entrySize) {
		binary.BigEndian.PutUint64(entry, uint64(s.block(number).end))
		binary.BigEndian.PutUint64(entry[8:], s.block(number).hash)
		number++
	}
	return len(buffer), nil
}

func TestTheSignatureOfAHugeFileTakesLittleMemory(t *testing.T) {
	count := int64(12_000_000_000 >> 13)
	if testtool.Soak() {
		count = 100_000_000_000 >> 13
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	signature, err := ReadSignature(madeUpSignature{}, int64(len(signatureHeader))+count*entrySize)
	must(t, err)
	found := 0
	for number := count - 1000; number < count; number++ {
		wanted := madeUpSignature{}.block(number)
		if offset, isFound := signature.find(wanted); isFound && offset == wanted.start {
			found++
		}
	}
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 10<<20 || found < 1000-12 {
		t.Errorf("it allocated %d bytes, and found %d of the last 1000 blocks", allocated, found)
	}
}

// A change to any of these needs a new version.
func TestTheFormatsStay(t *testing.T) {
	base := testtool.RandomBytes(1, 30_000)
	if got, want := hex.EncodeToString(sign(t, base, 1<<20)[len("piecewise-signature-v1\n"):]), "0000000000002541c1a83851ebf902e300000000000040b5b7c271e423ae4dbb0000000000007530fab147e8911c58bf"; got != want {
		t.Errorf("the signature's entries are %s", got)
	}
	if got, want := fmt.Sprintf("%x", sha256.Sum256(sign(t, rows(20_000), 1<<20))), "a66e40d8fecef025f0e3a8a0b363345ecec1a2f73b610fef00619753792f0dfe"; got != want {
		t.Errorf("the signature of rows hashes to %s", got)
	}
	recipe, delta := diff(t, base, append(slices.Clip(base), "end"...), maxIndexed)
	if want := "piecewise-recipe-v1\n\xe1\xd4\x03\x00\x06"; string(recipe) != want {
		t.Errorf("the recipe is %q", recipe)
	}
	if want := "\xe1\xd4\x03\x00\x06end"; string(delta) != want {
		t.Errorf("the delta is %q", delta)
	}
	const property = "1 30000 SHA256 00ff an id"
	want := Base{Size: 30000, Algorithm: checksum.SHA256, Checksum: "00ff", TransferID: "an id"}
	if got, err := ParseBase(property); got != want || err != nil || want.String() != property {
		t.Errorf("the property is read as %+v, %v, and written as %q", got, err, want)
	}
}

func TestBadPropertiesAreFaults(t *testing.T) {
	for property, want := range map[string]fault.Code{
		"2 5 SHA256 00 id": fault.Unsupported, "1": fault.BadPiece, "1 -5 SHA256 00 id": fault.BadPiece,
		"1 5 CRC 00 id": fault.BadPiece, "1 5 SHA256  id": fault.BadPiece,
	} {
		if _, err := ParseBase(property); fault.CodeOf(err) != want {
			t.Errorf("%q: %v, want the code %s", property, err, want)
		}
	}
}

func TestMalformedDeltasAreFaults(t *testing.T) {
	for name, delta := range map[string]string{
		"too short": "\x07\x00", "too long": "\x0b\x00", "more after the end": "\x09\x00\x02x", "beyond the base": "\x09\x07",
		"a huge offset": "\x09" + strings.Repeat("\xff", 9) + "\x01", "no offset": "\x09", "too few new bytes": "\x08abc",
		"no length": "\x00", "an endless number": strings.Repeat("\xff", 11), "empty": "",
	} {
		if _, err := build([]byte(delta), []byte("0123456789"), 4); fault.CodeOf(err) != fault.BadPiece {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestAFailureToReadIsNoFault(t *testing.T) {
	failure := errors.New("the disk has failed")
	delta := io.MultiReader(strings.NewReader("\x08ab"), iotest.ErrReader(failure))
	if _, err := io.ReadAll(NewBuilder(delta, io.NewSectionReader(nil, 0, 0), 4)); !errors.Is(err, failure) || fault.Is(err) {
		t.Error(err)
	}
}

func TestDamagedSignaturesAreRefused(t *testing.T) {
	good := sign(t, testtool.RandomBytes(1, 100_000), 1<<20)
	for name, stored := range map[string][]byte{
		"empty": nil, "cut off": good[:len(good)-1], "a later version": bytes.Replace(good, []byte("v1"), []byte("v2"), 1),
		"zeroed": slices.Concat(good[:len(good)-entrySize], make([]byte, entrySize)),
	} {
		if _, err := ReadSignature(bytes.NewReader(stored), int64(len(stored))); !errors.Is(err, ErrBadSignature) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func FuzzBuilder(f *testing.F) {
	f.Add([]byte("\x09\x02\x06end"), uint8(7))
	f.Fuzz(func(t *testing.T, delta []byte, size uint8) {
		built, err := build(delta, []byte("0123456789"), int(size))
		if len(built) > int(size) || (err == nil && len(built) != int(size)) || (err != nil && !fault.Is(err)) {
			t.Errorf("built %d of %d bytes: %v", len(built), size, err)
		}
	})
}
