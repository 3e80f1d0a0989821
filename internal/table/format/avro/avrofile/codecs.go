package avrofile

import (
	"bytes"
	"compress/bzip2"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
)

const maxBlockSize = 64 << 20

var errLargeBlock = fmt.Errorf("a block holds more than %d MiB", maxBlockSize>>20)

// A codec expands a block into the memory of room, or returns errLargeBlock if it has more than limit bytes.
// It serves one goroutine at a time.
type codec func(room, packed []byte, limit int) ([]byte, error)

// codecs are those of the specification.
var codecs = map[string]func() codec{
	"null":      func() codec { return nil },
	"deflate":   newDeflate,
	"snappy":    func() codec { return expandSnappy },
	"zstandard": newZstandard,
	"bzip2":     func() codec { return streamed(func(r io.Reader) (io.Reader, error) { return bzip2.NewReader(r), nil }) },
	"xz":        func() codec { return streamed(func(r io.Reader) (io.Reader, error) { return xz.NewReader(r) }) },
}

func newDeflate() codec {
	inflater := flate.NewReader(nil)
	return streamed(func(r io.Reader) (io.Reader, error) { return inflater, inflater.(flate.Resetter).Reset(r, nil) })
}

func newZstandard() codec {
	// Without concurrency it starts no goroutine, so it needs no closing.
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxBlockSize))
	return streamed(func(r io.Reader) (io.Reader, error) {
		if err != nil {
			return nil, err
		}
		return decoder, decoder.Reset(r)
	})
}

func streamed(open func(io.Reader) (io.Reader, error)) codec {
	return func(room, packed []byte, limit int) ([]byte, error) {
		stream, err := open(bytes.NewReader(packed))
		if err != nil {
			return nil, err
		}
		plain := bytes.NewBuffer(room[:0])
		_, err = plain.ReadFrom(io.LimitReader(stream, int64(limit)+1))
		if plain.Len() > limit {
			err = errLargeBlock
		}
		return plain.Bytes(), err
	}
}

func expandSnappy(room, packed []byte, limit int) ([]byte, error) {
	if len(packed) < crc32.Size {
		return nil, io.ErrUnexpectedEOF
	}
	body := packed[:len(packed)-crc32.Size]
	size, err := snappy.DecodedLen(body)
	if err != nil {
		return nil, err
	}
	if size > limit {
		return nil, errLargeBlock
	}
	plain, err := snappy.Decode(slices.Grow(room[:0], size)[:size], body)
	if err == nil && crc32.ChecksumIEEE(plain) != binary.BigEndian.Uint32(packed[len(body):]) {
		return nil, errors.New("its checksum is wrong")
	}
	return plain, err
}
