package streams

import (
	"encoding/binary"
	"slices"
)

// The kinds of run in version 2, which are the top two bits of its first byte.
const (
	shortRepeat = iota // one value, 3 to 10 times
	direct             // values of one width
	patchedBase        // distances from the least value, with the high bits of a few in a list
	delta              // a first value, and the steps from each to the next
)

// longestRun is the most values that a run has.
const longestRun = 512

// widths are the sizes in bits that a run's values can have, by their codes.
var widths = [32]int{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 26, 28, 30, 32, 40, 48, 56, 64}

// widthCode returns the code of the least width that has some bits, up to 64.
func widthCode(bits int) int {
	code, _ := slices.BinarySearch(widths[:], bits)
	return code
}

// Sign says whether a stream's integers can be negative.
type Sign bool

// The signs.
const (
	Signed   Sign = true
	Unsigned Sign = false
)

// Integers reads runs of integers, in either version of their encoding.
type Integers struct {
	stream     Reader
	sign       Sign
	isVersion2 bool
	run        []int64
	next       int // in the run
}

// Open starts on a stream.
func (n *Integers) Open(file *File, section Section, sign Sign, isVersion2 bool) {
	n.stream.Open(file, section)
	n.sign = sign
	n.isVersion2 = isVersion2
	n.next = len(n.run)
}

// Next returns one integer. An unsigned one of 64 bits is negative.
func (n *Integers) Next() int64 {
	if n.next == len(n.run) {
		n.readRun()
	}
	n.next++
	return n.run[n.next-1]
}

// readRun leaves one value at least, even if it fails.
func (n *Integers) readRun() {
	n.next = 0
	if !n.isVersion2 {
		n.readVersion1()
		return
	}
	first := int(n.stream.byte())
	if first>>6 == shortRepeat {
		n.resize(first&7 + shortestRepeat)
		n.fill(n.decode(n.stream.bigEndian(first>>3&7+1)), 0)
		return
	}
	code := first >> 1 & 31
	n.resize(first&1<<8 + int(n.stream.byte()) + 1)
	switch first >> 6 {
	case direct:
		n.readDirect(widths[code])
	case patchedBase:
		n.readPatchedBase(widths[code])
	case delta:
		n.readDelta(code)
	}
}

func (n *Integers) resize(count int) { n.run = slices.Grow(n.run[:0], count)[:count] }

func (n *Integers) decode(stored uint64) int64 {
	if n.sign == Signed {
		return unzigzag(stored)
	}
	return int64(stored)
}

func (n *Integers) fill(value, step int64) {
	run := n.run
	for i := range run {
		run[i] = value
		value += step
	}
}

// readVersion1 reads a run like one of bytes, but a repeat has a step.
func (n *Integers) readVersion1() {
	count, isRepeat := readCount(&n.stream)
	n.resize(count)
	if isRepeat {
		step := int8(n.stream.byte())
		n.fill(n.decode(n.stream.varint()), int64(step))
		return
	}
	for i := range n.run {
		n.run[i] = n.decode(n.stream.varint())
	}
}

func (n *Integers) readDirect(width int) {
	run := n.run
	n.unpack(run, width)
	if n.sign == Signed {
		for i, stored := range run {
			run[i] = unzigzag(uint64(stored))
		}
	}
}

func (n *Integers) readDelta(code int) {
	run := n.run
	first := n.decode(n.stream.varint())
	step := unzigzag(n.stream.varint())
	if code == 0 || len(run) == 1 { // here the code 0 means that all steps are the same
		n.fill(first, step)
		return
	}
	direction := step>>63 | 1
	run[0] = first
	run[1] = first + step
	n.unpack(run[2:], widths[code])
	for i := 2; i < len(run); i++ {
		run[i] = run[i-1] + direction*run[i]
	}
}

func (n *Integers) readPatchedBase(width int) {
	header := int(n.stream.bigEndian(2))
	baseSize := header>>13 + 1
	patchWidth := widths[header>>8&31]
	gapWidth := header>>5&7 + 1
	if gapWidth+patchWidth > 64 {
		n.stream.file.damaged("a run's patches have over 64 bits")
		return
	}
	base := int64(n.stream.bigEndian(baseSize))
	if sign := int64(1) << (8*baseSize - 1); base&sign != 0 {
		base = -(base &^ sign)
	}
	run := n.run
	n.unpack(run, width)
	var room [31]int64
	patches := room[:header&31]
	n.unpack(patches, widths[widthCode(gapWidth+patchWidth)])
	at := uint64(0)
	for _, patch := range patches {
		at += uint64(patch) >> patchWidth
		if at >= uint64(len(run)) {
			n.stream.file.damaged("a patch is outside its run")
			return
		}
		run[at] |= (patch & (1<<patchWidth - 1)) << width
	}
	for i := range run {
		run[i] += base
	}
}

// unpack reads values of one width. Each lies within 8 bytes, since the widest are whole bytes.
func (n *Integers) unpack(values []int64, width int) {
	padded := &n.stream.file.padded
	copy(padded[:], n.stream.Next((len(values)*width+7)/8))
	unused := uint(64-width) & 63
	bit := uint(0)
	for i := range values {
		values[i] = int64(binary.BigEndian.Uint64(padded[bit>>3&(8*longestRun-1):]) << (bit & 7) >> unused)
		bit += uint(width)
	}
}
