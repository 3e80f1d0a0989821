package input_test

import (
	"io"
	"os"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/piecewise-mft/piecewise/internal/send/input"
	"github.com/piecewise-mft/piecewise/internal/send/job"
	"github.com/piecewise-mft/piecewise/internal/send/sendstate"
	"github.com/piecewise-mft/piecewise/internal/source"
	"github.com/piecewise-mft/piecewise/internal/testing/testjob"
	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

func readAll(t *testing.T, s *input.Stream) (string, error) {
	content, err := s.Origin(source.File{}).Open(t.Context())
	if err != nil {
		return "", err
	}
	data, err := io.ReadAll(content)
	return string(data), err
}

func TestAStreamCanBeReadAgainOnlyIfItWasKept(t *testing.T) {
	for _, isKept := range []bool{false, true} {
		s := &input.Stream{Reader: strings.NewReader("data")}
		defer s.Close()
		if isKept {
			if err := s.KeepIn(t.TempDir()); err != nil {
				t.Fatal(err)
			}
		}
		if first, err := readAll(t, s); first != "data" || err != nil {
			t.Fatalf("the first reading gives %q, %v", first, err)
		}
		if second, err := readAll(t, s); (second == "data") != isKept || (err == nil) != isKept {
			t.Errorf("kept: %v; the second reading gives %q, %v", isKept, second, err)
		}
	}
}

func TestAStreamThatBrokeOffIsNotReadAgainAsIfWhole(t *testing.T) {
	s := &input.Stream{Reader: io.MultiReader(strings.NewReader("half"), iotest.ErrReader(io.ErrClosedPipe))}
	defer s.Close()
	if err := s.KeepIn(t.TempDir()); err != nil {
		t.Fatal(err)
	}
	for range 2 {
		if data, err := readAll(t, s); err == nil {
			t.Errorf("it gives %q without an error", data)
		}
	}
}

func TestAFileIsRetouchedOnlyWithItsContent(t *testing.T) {
	r := testjob.New(t, func(*job.Options) {})
	transfer := r.Advance(r.Begin("f", "data")[0], sendstate.Landed)
	testtool.Eventually(t, "a chmod gives a new version", func() bool {
		r.Must(os.Chmod("in/f", 0o600))
		_, is := r.Input.Retouched(t.Context(), transfer)
		return is
	})
	testtool.WriteFile(t, "in/f", "DATA")
	r.Must(os.Chtimes("in/f", time.Time{}, transfer.File.ModTime))
	if _, is := r.Input.Retouched(t.Context(), transfer); is {
		t.Error("other content with the old size and time passes")
	}
}
