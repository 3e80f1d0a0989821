// Package descriptor finds the records in a mainframe file of variable-length records.
//
// Each record starts with a descriptor word: four bytes that give its length. In a blocked
// file, records come in blocks, and each block starts with such a word too. A spanned
// record is stored in several segments, which may lie in several blocks.
//
// Call [Framing.Check] on the start of a file, since it can tell which other settings
// would fit. Then read with a [Scanner]. All their errors are the file's own fault.
package descriptor

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
)

// Format is a value of the setting record-format.
type Format string

// The formats. z/OS calls them F or FB, V or VS, and VB or VBS.
const (
	Fixed    Format = "fixed"    // no descriptor words
	Variable Format = "variable" // one before each record
	Blocked  Format = "blocked"  // one before each record, and one before each block
)

// ParseFormat reads a format in any letter case. Empty stays empty.
func ParseFormat(name string) (Format, error) {
	format := Format(strings.ToLower(name))
	if !slices.Contains([]Format{"", Fixed, Variable, Blocked}, format) {
		return "", fmt.Errorf("the record format %.40q is unknown: use fixed, variable or blocked", name)
	}
	return format, nil
}

// HasWords reports whether records start with descriptor words.
func (f Format) HasWords() bool { return f == Variable || f == Blocked }

// Kind is a value of the setting record-descriptor. It says how a word spells a length.
type Kind string

// The kinds. Only ZOS has spanned records and extended block descriptors.
// In the others, the length may be in either half of the word, and the other half is zero.
const (
	ZOS                     Kind = "zos"          // big-endian, and the length includes the word
	NonCounting             Kind = "non-counting" // big-endian, and the length leaves the word out
	LittleEndian            Kind = "little-endian"
	LittleEndianNonCounting Kind = "little-endian-non-counting"
)

var kinds = []Kind{ZOS, NonCounting, LittleEndian, LittleEndianNonCounting}

// ParseKind reads a kind in any letter case. Empty means ZOS.
func ParseKind(name string) (Kind, error) {
	if name == "" {
		return ZOS, nil
	}
	kind := Kind(strings.ToLower(name))
	if !slices.Contains(kinds, kind) {
		return "", fmt.Errorf("the record descriptor %.40q is unknown: use %s, %s, %s or %s",
			name, ZOS, NonCounting, LittleEndian, LittleEndianNonCounting)
	}
	return kind, nil
}

// WordSize is the size of every descriptor word.
const WordSize = 4

// MaxSpanned limits a spanned record, with its descriptor words.
const MaxSpanned = 16 << 20

// Framing says how a file marks its records.
type Framing struct {
	Format Format // Variable or Blocked
	Kind   Kind   // as ParseKind returns it
}

// part says which segment of its record a descriptor word starts.
type part byte

const (
	whole part = iota
	first
	last
	middle
)

// spelling is a Kind, in the form that is quick to use.
type spelling struct {
	isZOS, isLittleEndian, counts bool
}

func (k Kind) spelling() spelling {
	return spelling{
		isZOS:          k == ZOS,
		isLittleEndian: k == LittleEndian || k == LittleEndianNonCounting,
		counts:         k == ZOS || k == LittleEndian,
	}
}

// segment reads the word at the front of data. The size includes the word, and is less than WordSize if it is no such word.
func (s spelling) segment(data []byte) (size int, which part) {
	word := binary.BigEndian.Uint32(data)
	front := word >> 16
	back := word & 0xFFFF
	if s.isZOS {
		if back&^0x0300 != 0 {
			return 0, whole
		}
		return int(front), part(back >> 8)
	}
	if front != 0 && back != 0 {
		return 0, whole
	}
	size = int(front | back)
	if s.isLittleEndian {
		size = size>>8 | (size&0xFF)<<8
	}
	if !s.counts {
		size += WordSize
	}
	return size, whole
}

// block is segment for the word of a block.
func (s spelling) block(data []byte) (size int) {
	const extended = 1 << 31 // then all other bits are the length
	if word := binary.BigEndian.Uint32(data); s.isZOS && word >= extended {
		return int(word - extended)
	}
	size, which := s.segment(data)
	if which != whole {
		return 0
	}
	return size
}
