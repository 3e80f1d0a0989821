package fault

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func TestStreamsKeepAFailureButNotTheEnd(t *testing.T) {
	whole := &Streams{Source: strings.NewReader("a"), Target: io.Discard}
	if _, err := io.Copy(whole, whole); err != nil || whole.Err() != nil {
		t.Errorf("a clean copy gives %v and %v", err, whole.Err())
	}
	reader, closed := io.Pipe()
	reader.Close()
	for want, streams := range map[error]*Streams{
		io.ErrNoProgress: {Source: iotest.ErrReader(io.ErrNoProgress), Target: io.Discard},
		io.ErrClosedPipe: {Source: strings.NewReader("a"), Target: closed},
	} {
		if _, err := io.Copy(streams, streams); !errors.Is(err, want) || !errors.Is(streams.Err(), want) {
			t.Errorf("got %v and %v, want %v", err, streams.Err(), want)
		}
	}
}
