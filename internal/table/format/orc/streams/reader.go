package streams

import (
	"encoding/binary"
	"unicode/utf8"

	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

// Section is where a stream is in its file. The zero value is an empty stream.
type Section struct{ Start, End int64 }

// Reader gives the bytes of one stream. It keeps its memory from one stream to the next.
type Reader struct {
	file   *File
	unread Section
	chunk  []byte
	rest   []byte // of the chunk

	isChecked, isUTF8 bool // of the chunk, once NextText has been in it
}

// Open starts on a stream, which must lie within the file.
func (r *Reader) Open(file *File, section Section) {
	r.file = file
	r.unread = section
	r.rest = nil
}

// refill moves to the next chunk, which may be empty, and reports whether there is one.
func (r *Reader) refill() bool {
	f := r.file
	r.rest = nil
	r.isChecked = false
	if r.unread.Start == r.unread.End || f.err != nil {
		return false
	}
	f.held -= cap(r.chunk)
	if f.compression == None {
		const readSize = 64 << 10
		r.chunk = r.take(r.chunk, int(min(readSize, r.unread.End-r.unread.Start)))
	} else {
		r.readChunk()
	}
	f.held += cap(r.chunk)
	if f.held > mostHeld {
		f.Fail(rows.Refusef("one chunk of each of its columns takes over %d MiB; have it written with a smaller orc.compress.size", mostHeld>>20))
	}
	if f.err == nil {
		r.rest = r.chunk
	}
	return f.err == nil
}

func (r *Reader) readChunk() {
	f := r.file
	f.packed = r.take(f.packed, headerSize)
	if f.err != nil {
		return
	}
	header := int(f.packed[0]) | int(f.packed[1])<<8 | int(f.packed[2])<<16
	if header&1 == 1 {
		r.chunk = r.take(r.chunk, header>>1)
		return
	}
	f.packed = r.take(f.packed, header>>1)
	if f.err == nil {
		r.chunk = append(r.chunk[:0], f.decompress(f.packed)...)
	}
}

// take reads the next bytes as the file has them.
func (r *Reader) take(buffer []byte, size int) []byte {
	if int64(size) > r.unread.End-r.unread.Start {
		r.file.damaged("a chunk is longer than its stream")
		return buffer[:0]
	}
	buffer = r.file.ReadAt(r.file.content, buffer, size, r.unread.Start)
	r.unread.Start += int64(size)
	return buffer
}

// hasMore reports whether rest has a byte, and fails the file if the stream has none.
func (r *Reader) hasMore() bool {
	for len(r.rest) == 0 {
		if !r.refill() {
			r.file.damaged("a stream ends too soon")
			return false
		}
	}
	return true
}

// Read is for a caller that knows how many bytes are left.
func (r *Reader) Read(buffer []byte) (int, error) {
	if !r.hasMore() {
		return 0, r.file.err
	}
	count := copy(buffer, r.rest)
	r.rest = r.rest[count:]
	return count, nil
}

// Next returns some bytes, or none after a failure. They are valid until any stream of the file is read again.
func (r *Reader) Next(size int) []byte {
	if size > len(r.rest) {
		r.file.joined = r.Append(r.file.joined[:0], size)
		return r.file.joined
	}
	next := r.rest[:size]
	r.rest = r.rest[size:]
	return next
}

// NextText is Next for bytes that should be UTF-8. A chunk is checked far sooner than each of its values.
func (r *Reader) NextText(size int) (text []byte, isUTF8 bool) {
	if !r.isChecked {
		r.isChecked = true
		r.isUTF8 = utf8.Valid(r.chunk)
	}
	if r.isUTF8 && size < len(r.rest) && utf8.RuneStart(r.rest[0]) && utf8.RuneStart(r.rest[size]) {
		text = r.rest[:size]
		r.rest = r.rest[size:]
		return text, true
	}
	text = r.Next(size)
	return text, utf8.Valid(text)
}

// Append adds some bytes to dst, or none after a failure. It takes memory only for those that are there.
func (r *Reader) Append(dst []byte, size int) []byte {
	start := len(dst)
	for size > 0 {
		if !r.hasMore() {
			return dst[:start]
		}
		count := min(size, len(r.rest))
		dst = append(dst, r.rest[:count]...)
		r.rest = r.rest[count:]
		size -= count
	}
	return dst
}

func (r *Reader) byte() byte {
	if len(r.rest) == 0 && !r.hasMore() {
		return 0
	}
	next := r.rest[0]
	r.rest = r.rest[1:]
	return next
}

// bigEndian reads a number of up to 8 bytes.
func (r *Reader) bigEndian(size int) (number uint64) {
	for _, b := range r.Next(size) {
		number = number<<8 | uint64(b)
	}
	return number
}

// Uint32 reads the bits of a float.
func (r *Reader) Uint32() uint32 {
	if next := r.Next(4); len(next) == 4 {
		return binary.LittleEndian.Uint32(next)
	}
	return 0
}

// Uint64 reads the bits of a double.
func (r *Reader) Uint64() uint64 {
	if next := r.Next(8); len(next) == 8 {
		return binary.LittleEndian.Uint64(next)
	}
	return 0
}

func (r *Reader) varint() (number uint64) {
	for shift := 0; shift < 64; shift += 7 {
		next := r.byte()
		number |= uint64(next&0x7F) << shift
		if next < 0x80 {
			return number
		}
	}
	r.file.damaged("an integer has over 64 bits")
	return 0
}

// Decimal reads a decimal's digits, if 128 bits hold them.
func (r *Reader) Decimal() (unscaled rows.Int128, fits bool) {
	if number, size := binary.Uvarint(r.rest); size > 0 {
		r.rest = r.rest[size:]
		return rows.Widen(unzigzag(number)), true
	}
	var high, low uint64
	fits = true
	for shift := uint64(0); ; shift += 7 {
		next := r.byte()
		part := uint64(next & 0x7F)
		if shift < 64 {
			low |= part << shift
			high |= part >> (64 - shift)
		} else {
			high |= part << (shift - 64)
			fits = fits && part<<(shift-64)>>(shift-64) == part
		}
		if next < 0x80 {
			break
		}
	}
	sign := -(low & 1)
	return rows.Int128{High: int64(high>>1 ^ sign), Low: (low>>1 | high<<63) ^ sign}, fits
}

// A signed number is stored as twice its size, less one if it is negative.
func unzigzag(stored uint64) int64 { return int64(stored>>1) ^ -int64(stored&1) }

func zigzag(number int64) uint64 { return uint64(number<<1) ^ uint64(number>>63) }
