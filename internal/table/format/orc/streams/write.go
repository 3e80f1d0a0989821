package streams

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/klauspost/compress/s2"

	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

// AppendSnappy appends a stream's bytes as chunks of up to ChunkSize.
func AppendSnappy(dst, stream []byte) []byte {
	for chunk := range slices.Chunk(stream, ChunkSize) {
		start := len(dst)
		dst = slices.Grow(dst, headerSize+s2.MaxEncodedLen(len(chunk)))
		body := dst[start+headerSize : cap(dst)]
		size := len(s2.EncodeSnappy(body, chunk))
		header := size << 1
		if size >= len(chunk) {
			size = copy(body, chunk)
			header = size<<1 | 1
		}
		dst = append(dst, byte(header), byte(header>>8), byte(header>>16))[:start+headerSize+size]
	}
	return dst
}

// AppendDecimal appends a decimal's digits.
func AppendDecimal(dst []byte, unscaled rows.Int128) []byte {
	sign := uint64(unscaled.High >> 63)
	high := (uint64(unscaled.High)<<1 | unscaled.Low>>63) ^ sign
	low := unscaled.Low<<1 ^ sign
	for high != 0 {
		dst = append(dst, byte(low)|0x80)
		low = low>>7 | high<<57
		high >>= 7
	}
	return binary.AppendUvarint(dst, low)
}

// shortestSteady is the fewest values, each the same step from the last, that get a run of their own.
// Fewer would save little, and would cut other runs into pieces that are slow to read.
const shortestSteady = 12

// AppendIntegers appends values as runs of version 2.
func AppendIntegers(dst []byte, values []int64, sign Sign) []byte {
	for len(values) > 0 {
		run := values[:min(len(values), longestRun)]
		if count := steadyLength(run); count >= shortestSteady || (count == len(run) && count >= shortestRepeat) {
			run = run[:count]
			dst = appendDeltaStart(dst, run, 0, sign)
		} else {
			run = run[:unsteadyLength(run)]
			dst = appendUnsteady(dst, run, sign)
		}
		values = values[len(run):]
	}
	return dst
}

// isModest reports whether a value is small enough that no step between two such overflows.
func isModest(value int64) bool { return -1<<62 < value && value < 1<<62 }

// steadyLength counts the first values that are each the same step from the last.
func steadyLength(run []int64) int {
	if len(run) < 2 {
		return len(run)
	}
	step := run[1] - run[0]
	count := 1
	for count < len(run) && run[count]-run[count-1] == step {
		if step != 0 && (!isModest(run[count-1]) || !isModest(run[count])) {
			break
		}
		count++
	}
	return count
}

// unsteadyLength counts the values before the next that may start a steady run: one at least.
// It looks at few of them, since any steady run has three in a row at a multiple of the stride.
func unsteadyLength(run []int64) int {
	const stride = shortestSteady - 2
	for at := stride; at+2 < len(run); at += stride {
		step := run[at+1] - run[at]
		if run[at+2]-run[at+1] != step {
			continue
		}
		start := at
		for start > 1 && run[start]-run[start-1] == step {
			start--
		}
		if steadyLength(run[start:min(len(run), start+shortestSteady)]) == shortestSteady {
			return start
		}
	}
	return len(run)
}

func encode(value int64, sign Sign) uint64 {
	if sign == Signed {
		return zigzag(value)
	}
	return uint64(value)
}

func appendHeader(dst []byte, kind, code, count int) []byte {
	return append(dst, byte(kind<<6|code<<1|(count-1)>>8), byte(count-1))
}

// appendDeltaStart appends all of a run of steps but those after the first.
func appendDeltaStart(dst []byte, run []int64, code int, sign Sign) []byte {
	dst = appendHeader(dst, delta, code, len(run))
	dst = binary.AppendUvarint(dst, encode(run[0], sign))
	return binary.AppendVarint(dst, run[1]-run[0])
}

// appendUnsteady appends the steps of values that only rise or only fall, and else the values.
func appendUnsteady(dst []byte, run []int64, sign Sign) []byte {
	var room [longestRun]uint64
	if allBits, isOrdered := findSteps(room[:], run); isOrdered {
		code := max(1, widthCode(bits.Len64(allBits)))
		return appendPacked(appendDeltaStart(dst, run, code, sign), room[2:len(run)], widths[code])
	}
	stored := room[:len(run)]
	allBits := uint64(0)
	for i, value := range run {
		stored[i] = encode(value, sign)
		allBits |= stored[i]
	}
	code := widthCode(bits.Len64(allBits))
	return appendPacked(appendHeader(dst, direct, code, len(run)), stored, widths[code])
}

// findSteps notes the size of each step, if all go the way of the first. A first step of 0 counts as a rise.
func findSteps(steps []uint64, run []int64) (allBits uint64, isOrdered bool) {
	if len(run) < shortestSteady || !isModest(run[0]) || !isModest(run[1]) {
		return 0, false
	}
	direction := (run[1]-run[0])>>63 | 1
	for i := 2; i < len(run); i++ {
		step := direction * (run[i] - run[i-1])
		if step < 0 || !isModest(run[i]) {
			return 0, false
		}
		steps[i] = uint64(step)
		allBits |= uint64(step)
	}
	return allBits, true
}

// appendPacked appends values of one width, highest bit first.
func appendPacked(dst []byte, values []uint64, width int) []byte {
	end := len(dst) + (len(values)*width+7)/8
	word := uint64(0)
	free := 64
	for _, value := range values {
		free -= width
		if free <= 0 {
			dst = binary.BigEndian.AppendUint64(dst, word|value>>(-free&63))
			word = 0
			free += 64
			if free == 64 {
				continue
			}
		}
		word |= value << (free & 63)
	}
	return binary.BigEndian.AppendUint64(dst, word)[:end]
}
