// Package compression makes each piece's body a zstd frame of its own, and reads
// such frames in bounded memory.
package compression

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"

	"github.com/piecewise-mft/piecewise/message"
)

// Zstd is the one known value of the Compression property.
const Zstd = "zstd"

const (
	// The reference compressor stays within this window up to level 20.
	maxWindow = 32 << 20
	// A body that expands to more than this is never held in memory.
	heldUpTo = 16 << 20
)

// The encoder cuts a body into parts of its window's size, and gives each to a core. So a piece
// of the default size keeps two busy, and is still one frame.
const (
	partSize = 512 << 10
	maxCores = 4
)

func newEncoder(w io.Writer) (*zstd.Encoder, error) {
	return zstd.NewWriter(w, zstd.WithWindowSize(partSize), zstd.WithEncoderCRC(false),
		zstd.WithEncoderConcurrency(maxCores), zstd.WithConcurrentBlocks(true))
}

// Compressor compresses bodies. Its zero value is ready, for one goroutine.
type Compressor struct {
	encoder *zstd.Encoder
	frame   []byte
	// wasInVain says that the last body did not shrink. One core finds that out sooner than several.
	wasInVain bool
}

// Compress replaces the piece's body if that makes it smaller. The new body is
// valid until the next call, and PieceHash is left to the caller.
func (c *Compressor) Compress(p *message.Piece) (err error) {
	if c.encoder == nil {
		c.encoder, err = newEncoder(nil)
		if err != nil {
			return err
		}
	}
	if len(p.Body) <= partSize || c.wasInVain {
		c.frame = c.encoder.EncodeAll(p.Body, c.frame[:0])
	} else if err := c.compressInParts(p.Body); err != nil {
		return err
	}
	c.wasInVain = len(c.frame) >= len(p.Body)
	if !c.wasInVain {
		p.Body = c.frame
		p.Compression = Zstd
	}
	return nil
}

func (c *Compressor) compressInParts(body []byte) error {
	frame := bytes.NewBuffer(c.frame[:0])
	c.encoder.ResetContentSize(frame, int64(len(body)))
	_, err := c.encoder.Write(body)
	err = errors.Join(err, c.encoder.Close())
	c.frame = frame.Bytes()
	return err
}

// Frame compresses all that r holds, without holding it.
func Frame(r io.Reader) ([]byte, error) {
	var frame bytes.Buffer
	encoder, err := newEncoder(&frame)
	if err != nil {
		return nil, err
	}
	_, err = encoder.ReadFrom(r)
	err = errors.Join(err, encoder.Close())
	return frame.Bytes(), err
}

// Expander reads frames. Its zero value is ready, for one goroutine.
type Expander struct {
	decoder *zstd.Decoder
	plain   []byte
}

func (e *Expander) ready() *zstd.Decoder {
	if e.decoder == nil {
		// The options are constants, which the decoder accepts.
		e.decoder, _ = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow),
			zstd.WithDecoderMaxMemory(message.MaxBodySize), zstd.WithDecodeAllCapLimit(true), zstd.WithDecodeBuffersBelow(0))
	}
	return e.decoder
}

// Small returns a frame's content if the frame declares a size that is fit to be
// held, and lives up to it. The content is valid until the next call.
func (e *Expander) Small(frame []byte) (plain []byte, ok bool) {
	var header zstd.Header
	if header.Decode(frame) != nil || !header.HasFCS || header.FrameContentSize > heldUpTo {
		return nil, false
	}
	// The decoder is faster with some room beyond the end.
	if size := int(header.FrameContentSize) + 64; cap(e.plain) < size {
		e.plain = make([]byte, size)
	}
	plain, err := e.ready().DecodeAll(frame, e.plain[:0])
	return plain, err == nil
}

// Stream writes a frame's content to w, which must not fail, and returns its size.
func (e *Expander) Stream(w io.Writer, frame []byte) (int64, error) {
	var size int64
	err := e.ready().Reset(bytes.NewReader(frame))
	if err == nil {
		size, err = io.Copy(w, io.LimitReader(e.decoder, message.MaxBodySize+1))
	}
	switch {
	case size > message.MaxBodySize || errors.Is(err, zstd.ErrDecoderSizeExceeded) || errors.Is(err, zstd.ErrWindowSizeExceeded):
		return 0, fmt.Errorf("the zstd body exceeds a limit: %d MiB after decompression, or a window of %d MiB", message.MaxBodySize>>20, maxWindow>>20)
	case err != nil:
		return 0, fmt.Errorf("the body is not a sound zstd frame: %w", err)
	}
	return size, nil
}
