package content_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/piecewise-mft/piecewise/internal/table/content"
	"github.com/piecewise-mft/piecewise/internal/table/format/registry"
)

func sourceOf(text string, rest ...io.Reader) content.Source {
	return content.Source{Name: "a.csv", Open: func() (io.ReadCloser, error) {
		return io.NopCloser(io.MultiReader(strings.NewReader(text), io.MultiReader(rest...))), nil
	}}
}

func readNothing(*registry.File) error { return nil }

func TestAFingerprintCoversWhatWasNotUsed(t *testing.T) {
	text := strings.Repeat("a,b\n", 100_000)
	digest, err := sourceOf(text).Digest()
	if err != nil {
		t.Fatal(err)
	}
	plain, err := sourceOf(text).Read(readNothing)
	if want := (content.Fingerprint{Digest: digest, Size: int64(len(text))}); err != nil || plain != want {
		t.Errorf("got %+v, %v; want %+v", plain, err, want)
	}

	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, err = io.WriteString(writer, text)
	if err := errors.Join(err, writer.Close()); err != nil {
		t.Fatal(err)
	}
	got, err := sourceOf(packed.String()).Read(readNothing)
	if err != nil || got.UnpackedDigest != digest || got.UnpackedSize != plain.Size || got.Size != int64(packed.Len()) || got.Digest == digest {
		t.Errorf("compressed, it has %+v, %v", got, err)
	}
}

func TestAFailedReadIsTheCause(t *testing.T) {
	broken := errors.New("the disk is gone")
	_, err := sourceOf(strings.Repeat("a,b\n", 100_000), iotest.ErrReader(broken)).Read(func(file *registry.File) error {
		_, _ = io.Copy(io.Discard, file)
		return errors.New("it is damaged")
	})
	if !errors.Is(err, broken) {
		t.Fatal(err)
	}
}
