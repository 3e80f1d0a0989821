package streams

// A run of bytes starts with a count. From 0 up, one byte follows, which stands that
// many times and shortestRepeat more. From -1 down, as many different bytes follow.
const (
	shortestRepeat = 3
	longestRepeat  = 127 + shortestRepeat
	mostLiterals   = 128
)

// Bytes reads runs of bytes.
type Bytes struct {
	stream    Reader
	left      int // in the run
	isRepeat  bool
	lastValue byte
}

// Open starts on a stream.
func (b *Bytes) Open(file *File, section Section) {
	b.stream.Open(file, section)
	b.left = 0
}

// Next returns one byte.
func (b *Bytes) Next() byte {
	isFirst := b.left == 0
	if isFirst {
		b.left, b.isRepeat = readCount(&b.stream)
	}
	if isFirst || !b.isRepeat {
		b.lastValue = b.stream.byte()
	}
	b.left--
	return b.lastValue
}

func readCount(stream *Reader) (count int, isRepeat bool) {
	count = int(int8(stream.byte()))
	if count < 0 {
		return -count, false
	}
	return count + shortestRepeat, true
}

// Booleans reads runs of bytes that hold eight values each, the first in the highest bit.
type Booleans struct {
	bytes Bytes
	bits  byte
	next  byte // the bit that is next, or 0
}

// Open starts on a stream.
func (b *Booleans) Open(file *File, section Section) {
	b.bytes.Open(file, section)
	b.next = 0
}

// Next returns one value.
func (b *Booleans) Next() bool {
	if b.next == 0 {
		b.bits = b.bytes.Next()
		b.next = 0x80
	}
	value := b.bits&b.next != 0
	b.next >>= 1
	return value
}

// AppendBytes appends values as runs.
func AppendBytes(dst, values []byte) []byte {
	for len(values) > 0 {
		count := 1
		if startsRepeat(values) {
			for count < min(len(values), longestRepeat) && values[count] == values[0] {
				count++
			}
			dst = append(dst, byte(count-shortestRepeat), values[0])
		} else {
			for count < min(len(values), mostLiterals) && !startsRepeat(values[count:]) {
				count++
			}
			dst = append(append(dst, byte(-count)), values[:count]...)
		}
		values = values[count:]
	}
	return dst
}

func startsRepeat(values []byte) bool {
	return len(values) >= shortestRepeat && values[0] == values[1] && values[0] == values[2]
}

// AppendBooleans appends values that are 0 or 1 as runs.
func AppendBooleans[Value byte | int64](dst []byte, values []Value) []byte {
	var packed [32 * longestRepeat]byte
	for len(values) > 0 {
		count := min(len(values), 8*len(packed))
		bytes := packed[:(count+7)/8]
		clear(bytes)
		for i, value := range values[:count] {
			bytes[i>>3] |= byte(value) << (7 - i&7)
		}
		dst = AppendBytes(dst, bytes)
		values = values[count:]
	}
	return dst
}
