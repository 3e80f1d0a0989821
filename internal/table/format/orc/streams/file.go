// Package streams reads and writes the streams that an ORC file is made of: bytes in
// compressed chunks, and in those bytes runs of integers, bytes or booleans.
//
// Readers hold one chunk at a time, so their memory does not depend on the size of a stripe.
// They return no errors. After a failure they give zeros, and their File keeps the reason.
package streams

import (
	"bytes"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

// Compression is how a file's chunks are compressed.
type Compression uint64

// The kinds of compression, by their numbers in a file.
const (
	None Compression = iota
	Zlib
	Snappy
	LZO
	LZ4
	Zstd
	Brotli
)

const (
	// ChunkSize is the most that a chunk holds when written here, and by most other writers.
	ChunkSize = 256 << 10
	// largestChunk is the most that a chunk's header can state.
	largestChunk = 1 << 23
	// headerSize is that of a chunk's header: its length times two, plus one if it is not compressed.
	headerSize = 3
	// mostHeld bounds the chunks that all readers of a file hold at once.
	mostHeld = 1 << 30
)

// File is what the readers of one file share. They all serve one goroutine.
type File struct {
	content     io.ReaderAt
	compression Compression
	chunkSize   int
	err         error
	held        int

	packed, unpacked, joined []byte
	padded                   [8*longestRun + 8]byte
	inflater                 io.ReadCloser
	zstd                     *zstd.Decoder
}

// NewFile takes the most that one chunk holds once it is decompressed.
func NewFile(content io.ReaderAt, compression Compression, chunkSize uint64) (*File, error) {
	const advice = "which cannot be read; have it written with zlib, Snappy, LZ4 or zstd"
	f := &File{content: content, compression: compression, chunkSize: int(min(chunkSize, largestChunk))}
	var err error
	switch compression {
	case None, Snappy, LZ4:
	case Zlib:
		f.inflater = flate.NewReader(nil)
	case Zstd:
		f.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true))
	case LZO:
		err = rows.Refusef("it is compressed with LZO, %s", advice)
	case Brotli:
		err = rows.Refusef("it is compressed with Brotli, %s", advice)
	default:
		err = rows.Refusef("it is compressed with ORC's method number %d, %s", compression, advice)
	}
	return f, err
}

// Damagedf returns the refusal of a file that contradicts itself.
func Damagedf(format string, args ...any) error {
	return rows.Refusef("it is a damaged ORC file: %s", fmt.Sprintf(format, args...))
}

// Err returns the first failure of any of the file's readers.
func (f *File) Err() error { return f.err }

// Fail ends all reading. Only the first reason is kept.
func (f *File) Fail(reason error) {
	if f.err == nil {
		f.err = reason
	}
}

func (f *File) damaged(what string) { f.Fail(Damagedf("%s", what)) }

// ReadAll returns a section that holds a message of limited size.
func (f *File) ReadAll(section Section) ([]byte, error) {
	const largest = 256 << 20
	var reader Reader
	reader.Open(f, section)
	var all []byte
	for reader.refill() {
		if len(all)+len(reader.rest) > largest {
			return nil, rows.Refusef("it has a footer of over %d MiB; have it written as smaller files", largest>>20)
		}
		all = append(all, reader.rest...)
	}
	f.held -= cap(reader.chunk)
	return all, f.err
}

// ReadAt fills a buffer with bytes that the file, or a copy of a part of it, is known to have.
func (f *File) ReadAt(from io.ReaderAt, buffer []byte, size int, offset int64) []byte {
	buffer = slices.Grow(buffer[:0], size)[:size]
	if count, err := from.ReadAt(buffer, offset); count < size {
		f.Fail(fmt.Errorf("reading the copy of an ORC file: %v", err)) //nolint:errorlint // an io.EOF must not pass for a clean end
	}
	return buffer
}

// decompress returns bytes that are valid until its next call. It takes more than the usual
// room only for a chunk that does not fit, since the size that a file states may be false.
func (f *File) decompress(packed []byte) []byte {
	room := min(max(ChunkSize, cap(f.unpacked)), f.chunkSize)
	for {
		f.unpacked = slices.Grow(f.unpacked[:0], room)
		unpacked, err := f.decompressInto(f.unpacked[:room:room], packed)
		if err == nil {
			return unpacked
		}
		if room == f.chunkSize {
			f.Fail(Damagedf("a chunk cannot be decompressed: %v", err))
			return nil
		}
		room = min(2*room, f.chunkSize)
	}
}

// decompressInto fails if the room is too small.
func (f *File) decompressInto(room, packed []byte) ([]byte, error) {
	switch f.compression {
	case Snappy:
		if size, err := s2.DecodedLen(packed); err == nil && size > len(room) {
			return nil, io.ErrShortBuffer
		}
		return s2.Decode(room, packed)
	case LZ4:
		size, err := lz4.UncompressBlock(packed, room)
		return room[:size], err
	case Zstd:
		return f.zstd.DecodeAll(packed, room[:0])
	}
	return f.inflate(room, packed)
}

// inflate reads what ORC calls zlib, which is bare deflate.
func (f *File) inflate(room, packed []byte) ([]byte, error) {
	if err := f.inflater.(flate.Resetter).Reset(bytes.NewReader(packed), nil); err != nil {
		return nil, err
	}
	var beyond [1]byte
	for size := 0; size <= len(room); {
		next := room[size:]
		if len(next) == 0 {
			next = beyond[:]
		}
		count, err := f.inflater.Read(next)
		size += count
		if err == io.EOF && size <= len(room) {
			return room[:size], nil
		}
		if err != nil && err != io.EOF {
			return nil, err
		}
	}
	return nil, io.ErrShortBuffer
}
