package datepattern

import (
	"strings"
	"time"
)

// scanner reads from the front of a text, and remembers whether it all fitted.
type scanner struct {
	rest   []byte
	failed bool
}

func (s *scanner) expect(fits bool) {
	if !fits {
		s.failed = true
	}
}

func (s *scanner) number(least, most int) int {
	var value, count int
	for ; count < most && count < len(s.rest) && isDigit(s.rest[count]); count++ {
		value = value*10 + int(s.rest[count]-'0')
	}
	s.rest = s.rest[count:]
	s.expect(count >= least)
	return value
}

// digitsAhead counts the digits that come next.
func (s *scanner) digitsAhead() (count int) {
	for count < len(s.rest) && isDigit(s.rest[count]) {
		count++
	}
	return count
}

// skip passes over the next byte if it is one of set.
func (s *scanner) skip(set string) bool {
	for i := 0; i < len(set) && len(s.rest) > 0; i++ {
		if s.rest[0] == set[i] {
			s.rest = s.rest[1:]
			return true
		}
	}
	return false
}

// word passes over a word in any letter case.
func (s *scanner) word(word string) bool {
	found := len(s.rest) >= len(word) && strings.EqualFold(string(s.rest[:len(word)]), word)
	if found {
		s.rest = s.rest[len(word):]
	}
	return found
}

func (s *scanner) letters() string {
	count := 0
	for count < len(s.rest) && isLetter(s.rest[count]) {
		count++
	}
	text := string(s.rest[:count])
	s.rest = s.rest[count:]
	s.expect(count > 0)
	return text
}

func (s *scanner) nanoseconds(mostDigits int) int {
	before := len(s.rest)
	value := s.number(1, mostDigits)
	for range 9 - (before - len(s.rest)) {
		value *= 10
	}
	return value
}

// offset returns minutes east of UTC.
func (s *scanner) offset() int {
	if s.skip("Zz") || s.word("UTC") {
		return 0
	}
	sign := 1
	if s.skip("-") {
		sign = -1
	} else {
		s.expect(s.skip("+"))
	}
	hours := s.number(2, 2)
	minutes := 0
	if s.skip(":") || s.digitsAhead() > 0 {
		minutes = s.number(2, 2)
	}
	s.expect(hours <= 23 && minutes <= 59)
	return sign * (hours*60 + minutes)
}

// name reads an English name, in full or by its first three letters.
func (s *scanner) name(name string) bool { return s.word(name) || s.word(name[:3]) }

func (s *scanner) monthName() int {
	if s.word("September") || s.word("Sept") {
		return int(time.September)
	}
	for m := time.January; m <= time.December; m++ {
		if s.name(m.String()) {
			return int(m)
		}
	}
	s.failed = true
	return 0
}

func (s *scanner) weekday() int {
	for d := time.Sunday; d <= time.Saturday; d++ {
		if s.name(d.String()) {
			return int(d)
		}
	}
	s.failed = true
	return 0
}

// meridiem returns the hours that AM or PM adds, if one of them comes next.
func (s *scanner) meridiem() (hours int, found bool) {
	if s.word("PM") {
		return 12, true
	}
	return 0, s.word("AM")
}
