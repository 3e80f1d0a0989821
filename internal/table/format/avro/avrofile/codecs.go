package avrofile

import (
	"bytes"
	"compress/bzip2"
	"errors"
	"fmt"
	"io"

	"github.com/ulikunitz/xz"
)

// maxBlockSize is the limit that ocf puts on its own codecs.
const maxBlockSize = 64 << 20

// streamCodec reads the codecs of the Avro specification that ocf lacks.
type streamCodec struct {
	name string
	open func(io.Reader) (io.Reader, error)
}

var (
	bzip2Codec = &streamCodec{"bzip2", func(r io.Reader) (io.Reader, error) { return bzip2.NewReader(r), nil }}
	xzCodec    = &streamCodec{"xz", func(r io.Reader) (io.Reader, error) { return xz.NewReader(r) }}
)

func (c *streamCodec) Name() string                    { return c.name }
func (c *streamCodec) Close() error                    { return nil }
func (c *streamCodec) Compress([]byte) ([]byte, error) { return nil, errors.ErrUnsupported }

func (c *streamCodec) Decompress(block []byte) ([]byte, error) {
	stream, err := c.open(bytes.NewReader(block))
	if err != nil {
		return nil, err
	}
	plain, err := io.ReadAll(io.LimitReader(stream, maxBlockSize+1))
	if len(plain) > maxBlockSize {
		return nil, fmt.Errorf("a block holds more than %d MiB", maxBlockSize>>20)
	}
	return plain, err
}
