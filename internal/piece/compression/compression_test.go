package compression

import (
	"bytes"
	"io"
	"math/rand/v2"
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

func TestBodiesOfAnySizeAndKindAreOneFrameThatStatesItsSize(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	noise := testtool.RandomBytes(1, 5*partSize)
	text := bytes.Clone(noise)
	for i := range text {
		text[i] = 'a' + noise[i%100_003]%8
	}
	var compressor Compressor
	var expander Expander
	for range 40 {
		size := max(10_000, random.IntN(5)*partSize+random.IntN(3)-1)
		if random.IntN(4) == 0 {
			piece := &message.Piece{Body: noise[:size]}
			if err := compressor.Compress(piece); err != nil || piece.Compression != "" {
				t.Fatalf("%d bytes of noise gave %q and %v", size, piece.Compression, err)
			}
			continue
		}
		body := text[random.IntN(1000):][:size]
		piece := &message.Piece{Body: body}
		if err := compressor.Compress(piece); err != nil {
			t.Fatal(err)
		}
		if plain, ok := expander.Small(piece.Body); !ok || !bytes.Equal(plain, body) {
			t.Fatalf("%d bytes came back as %d others", size, len(plain))
		}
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
