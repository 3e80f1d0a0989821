package compression

import (
	"bytes"
	"io"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
	"github.com/piecewise-mft/piecewise/message"
)

func compressed(t *testing.T, body []byte) *message.Piece {
	t.Helper()
	piece := &message.Piece{Body: body}
	if err := new(Compressor).Compress(piece); err != nil {
		t.Fatal(err)
	}
	return piece
}

func TestRoundTrip(t *testing.T) {
	text := bytes.Repeat([]byte("payroll\n"), 1000)
	piece := compressed(t, text)
	if piece.Compression != Zstd || len(piece.Body) >= len(text) {
		t.Fatalf("got %d bytes of %q", len(piece.Body), piece.Compression)
	}
	if plain, ok := new(Expander).Small(piece.Body); !ok || !bytes.Equal(plain, text) {
		t.Errorf("Small gave %d other bytes", len(plain))
	}
	frame, err := Frame(bytes.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	var plain bytes.Buffer
	if _, err := new(Expander).Stream(&plain, frame); err != nil || !bytes.Equal(plain.Bytes(), text) {
		t.Errorf("Stream gave %d bytes and %v", plain.Len(), err)
	}
}

func TestBodyThatWouldGrowStaysAsItIs(t *testing.T) {
	noise := testtool.RandomBytes(1, 1000)
	if piece := compressed(t, noise); piece.Compression != "" || !bytes.Equal(piece.Body, noise) {
		t.Errorf("got %d bytes of %q", len(piece.Body), piece.Compression)
	}
}

func TestLargeContentIsOnlyStreamed(t *testing.T) {
	frame := compressed(t, make([]byte, heldUpTo+1)).Body
	var expander Expander
	if _, ok := expander.Small(frame); ok {
		t.Error("it was held in memory")
	}
	if size, err := expander.Stream(io.Discard, frame); err != nil || size != heldUpTo+1 {
		t.Errorf("Stream gave %d bytes and %v", size, err)
	}
}

func TestBadFramesAreRefused(t *testing.T) {
	frame := compressed(t, make([]byte, 1000)).Body
	for _, c := range []struct {
		frame []byte
		says  string
	}{
		{[]byte("plain text"), "not a sound zstd frame"},
		{frame[:len(frame)-1], "not a sound zstd frame"},
		{[]byte("\x28\xb5\x2f\xfd\x00\x88\x01\x00\x00"), "exceeds a limit"}, // it asks for a window of 128 MiB
	} {
		var expander Expander
		_, ok := expander.Small(c.frame)
		_, err := expander.Stream(io.Discard, c.frame)
		if ok || err == nil || !strings.Contains(err.Error(), c.says) {
			t.Errorf("%q gave %v and %v", c.frame, ok, err)
		}
	}
}
