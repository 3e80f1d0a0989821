package orc

import (
	"errors"
	"math"
	"time"

	"github.com/piecewise-mft/piecewise/internal/table/format/orc/orcfile"
	"github.com/piecewise-mft/piecewise/internal/table/format/orc/streams"
	"github.com/piecewise-mft/piecewise/internal/table/format/typed"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

// A timestamp is stored as seconds from 2015 and as nanoseconds. Before 1970 the seconds
// are one too many if the fraction is a millisecond or more, since Java divides towards zero.
const (
	startOf2015    = 1_420_070_400
	nanosPerMilli  = 1_000_000
	nanosPerSecond = 1_000_000_000
)

var (
	errDateRange = errors.New("is outside the range of a date")
	errTimeRange = errors.New("is outside the range of a timestamp")
)

type dates struct {
	clock *clock
	data  streams.Integers
}

func (d *dates) open(s stripe) { s.openIntegers(&d.data, orcfile.Data, streams.Signed) }

func (d *dates) appendNext(vector *rows.Vector) error {
	days := d.data.Next()
	if days < math.MinInt32 || days > math.MaxInt32 {
		return errDateRange
	}
	shift, err := d.clock.calendarShift(days * secondsPerDay)
	if err == nil {
		vector.AppendWord(days + shift/secondsPerDay)
	}
	return err
}

type timestamps struct {
	clock          *clock
	isLocal        bool // they are what the writer's clock showed, and not instants
	seconds, nanos streams.Integers
}

func (t *timestamps) open(s stripe) {
	s.openIntegers(&t.seconds, orcfile.Data, streams.Signed)
	s.openIntegers(&t.nanos, orcfile.Secondary, streams.Unsigned)
}

func (t *timestamps) appendNext(vector *rows.Vector) error {
	const farthest = 1 << 44 // in seconds: beyond what microseconds can count, and far from an overflow
	seconds := t.seconds.Next()
	nanos, isFraction := decodeNanos(t.nanos.Next())
	if !isFraction || seconds < -farthest || seconds > farthest {
		return errTimeRange
	}
	seconds += startOf2015
	if t.isLocal {
		seconds -= t.clock.offsetIn2015
	}
	if seconds < 0 && nanos >= nanosPerMilli {
		seconds--
	}
	if nanos < 0 {
		seconds--
		nanos += nanosPerSecond
	}
	if t.isLocal {
		seconds += t.clock.offsetAt(seconds)
	}
	shift, err := t.clock.calendarShift(seconds)
	if err != nil {
		return err
	}
	return typed.AppendTimestamp(vector, time.Unix(seconds+shift, nanos))
}

// decodeNanos reads digits, and in the lowest three bits how many zeros follow them, less one.
// pyarrow writes a negative fraction before 1970.
func decodeNanos(stored int64) (nanos int64, isFraction bool) {
	factors := [8]int64{1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8}
	digits := stored >> 3
	nanos = digits * factors[stored&7]
	return nanos, max(digits, -digits) < nanosPerSecond && max(nanos, -nanos) < nanosPerSecond
}

// encodeTimestamp returns what the two streams hold.
func encodeTimestamp(micros int64) (seconds, nanos int64) {
	seconds = micros / rows.MicrosPerSecond
	nanos = micros % rows.MicrosPerSecond * 1000
	// In the last second before 1970 one second more would be 1970, and would be read so.
	// There the fraction stays negative.
	if nanos < 0 && (seconds < 0 || nanos+nanosPerSecond < nanosPerMilli) {
		nanos += nanosPerSecond
		if nanos < nanosPerMilli {
			seconds--
		}
	}
	return seconds - startOf2015, encodeNanos(nanos)
}

// encodeNanos takes whole microseconds.
func encodeNanos(nanos int64) int64 {
	if nanos == 0 {
		return 0
	}
	digits := nanos / 1000
	zeros := int64(3)
	for digits%10 == 0 {
		digits /= 10
		zeros++
	}
	return digits<<3 | (zeros - 1)
}
