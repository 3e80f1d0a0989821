package durable

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
)

func openForStream(t *testing.T, path string, flag int) *os.File {
	t.Helper()
	file, err := os.OpenFile(path, flag|os.O_CREATE, 0o600)
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func TestStreamsKeepEveryByte(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	content := make([]byte, 3*streamBlock+DirectFrom+1)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	for _, size := range []int{0, 1, streamBlock - 1, streamBlock, streamBlock + 1, 2 * streamBlock, len(content)} {
		path := filepath.Join(t.TempDir(), "file")
		writer := NewWriter(openForStream(t, path, os.O_WRONLY))
		for rest := content[:size]; len(rest) > 0; {
			count, err := writer.Write(rest[:min(len(rest), random.IntN(1<<random.IntN(23)))])
			if err != nil {
				t.Fatal(err)
			}
			rest = rest[count:]
		}
		if err := errors.Join(writer.Flush(), writer.Close()); err != nil {
			t.Fatal(err)
		}
		if written, err := os.ReadFile(path); err != nil || !bytes.Equal(written, content[:size]) {
			t.Errorf("of %d bytes, %d or others were written: %v", size, len(written), err)
		}
		reader := NewReader(openForStream(t, path, os.O_RDONLY))
		read, err := io.ReadAll(reader)
		if err := errors.Join(err, reader.Close()); err != nil || !bytes.Equal(read, content[:size]) {
			t.Errorf("of %d bytes, %d or others were read: %v", size, len(read), err)
		}
	}
}

func TestStreamsReportFailures(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	content := make([]byte, 3*streamBlock)
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, size := range []int{1, streamBlock + 1, len(content)} {
		writer := NewWriter(openForStream(t, path, os.O_RDONLY))
		_, _ = writer.Write(content[:size])
		if writer.Flush() == nil {
			t.Errorf("a failure to write %d bytes was lost", size)
		}
		_ = writer.Close()
	}
	reader := NewReader(openForStream(t, path, os.O_WRONLY))
	defer reader.Close()
	if _, err := io.ReadAll(reader); err == nil {
		t.Error("a failure to read was lost")
	}
}
