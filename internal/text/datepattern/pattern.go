// Package datepattern reads and writes dates by patterns such as dd/MM/yyyy. Schemas
// and expressions both use it, so a pattern means the same wherever it stands.
package datepattern

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// part is one element of a date or time.
type part uint8

const (
	literal part = iota
	year
	shortYear
	month
	monthName
	day
	dayOfYear
	weekday
	hour
	meridiem
	minute
	second
	fraction
	offset
	zoneName
	partCount
)

// step is one field of a pattern, or one byte of the text between fields.
type step struct {
	part   part
	layout string // how Go's time package writes the field
	text   byte   // of a literal

	least, most int  // digits of a number
	reserved    int  // digits to leave for the numbers that follow without a gap
	isRepeat    bool // an earlier step has the same part
}

// Pattern is a compiled pattern. It is safe for concurrent use.
type Pattern struct {
	source string
	steps  []step
	has    [partCount]bool
}

// Compile reads a pattern in letters (dd/MM/yyyy), as for strftime (%d/%m/%Y)
// or as in Go (02/01/2006).
func Compile(source string) (*Pattern, error) {
	p := &Pattern{source: source}
	spellings, rest := styleOf(source)
	for rest != "" {
		size := p.addNext(rest, spellings)
		if size == 0 {
			return nil, fmt.Errorf("%q is not understood from %q on; write it like dd/MM/yyyy HH:mm:ss, with other letters in single quotes", source, rest)
		}
		rest = rest[size:]
	}
	if !slices.ContainsFunc(p.steps, func(s step) bool { return s.part != literal }) {
		return nil, fmt.Errorf("%q has no field; write it like dd/MM/yyyy HH:mm:ss", source)
	}
	p.resolveMonthAndMinute()
	p.setDigits()
	return p, nil
}

var quoted = regexp.MustCompile(`'[^']*'`)

// styleOf returns the spellings that a pattern uses, and the pattern without shorthands.
func styleOf(source string) ([]spelling, string) {
	bare := quoted.ReplaceAllString(source, "")
	switch {
	case strings.Contains(bare, "%"):
		return strftimeSpellings, strings.NewReplacer("%F", "%Y-%m-%d", "%T", "%H:%M:%S").Replace(source)
	case strings.Contains(bare, "06") && !strings.Contains(strings.ToLower(bare), "yy"):
		return goSpellings, source
	}
	return letterSpellings, source
}

// addNext adds what the pattern starts with, and returns its size, or 0 if it is unknown.
func (p *Pattern) addNext(rest string, spellings []spelling) int {
	if strings.HasPrefix(rest, "''") {
		p.addLiteral("'")
		return 2
	}
	if rest[0] == '\'' {
		text, _, isClosed := strings.Cut(rest[1:], "'")
		if !isClosed {
			return 0
		}
		p.addLiteral(text)
		return len(text) + 2
	}
	for _, s := range spellings {
		if !strings.HasPrefix(rest, s.text) {
			continue
		}
		if s.continuesIn(rest) {
			return 0
		}
		p.addField(s)
		return len(s.text)
	}
	isPlainLetter := rest[0] == 'T' || rest[0] == 'Z' // of ISO 8601
	if rest[0] == '%' || (isLetter(rest[0]) && !isPlainLetter) {
		return 0
	}
	p.addLiteral(rest[:1])
	return 1
}

func (p *Pattern) addLiteral(text string) {
	for _, b := range []byte(text) {
		p.steps = append(p.steps, step{text: b})
	}
}

func (p *Pattern) addField(s spelling) {
	if s.text == "SS" && p.count(second) > 0 {
		s = spelling{part: fraction, layout: ".00"}
	}
	p.steps = append(p.steps, step{part: s.part, layout: s.layout})
}

func (p *Pattern) count(parts ...part) (count int) {
	for _, s := range p.steps {
		if slices.Contains(parts, s.part) {
			count++
		}
	}
	return count
}

// resolveMonthAndMinute takes a pattern that writes the month and the minute alike, as
// dd/mm/yyyy hh:mm and YYYYMMDDHHMMSS do. There the minute is the one after the hour.
func (p *Pattern) resolveMonthAndMinute() {
	months := p.count(month, monthName, dayOfYear)
	lacksMonth := months == 0 && p.count(year, shortYear) > 0
	lacksMinute := months > 1 && p.count(minute) == 0
	for i := range p.steps {
		s := &p.steps[i]
		isInClock := p.fieldBeside(i, -1) == hour && p.fieldBeside(i, +1) != day
		switch {
		case s.part == minute && lacksMonth && p.fieldBeside(i, -1) != hour:
			s.part = month
			s.layout = strings.Replace(s.layout, "4", "1", 1)
		case s.part == month && lacksMinute && isInClock:
			s.part = minute
			s.layout = strings.Replace(s.layout, "1", "4", 1)
		}
	}
}

// fieldBeside returns the part of the nearest field in a direction, or literal if there is none.
func (p *Pattern) fieldBeside(at, direction int) part {
	for at += direction; at >= 0 && at < len(p.steps); at += direction {
		if p.steps[at].part != literal {
			return p.steps[at].part
		}
	}
	return literal
}

// setDigits says how many digits each number has. A month, day or hour may drop its
// leading zero where no other number touches it.
func (p *Pattern) setDigits() {
	for i := range p.steps {
		s := &p.steps[i]
		s.isRepeat = p.has[s.part]
		p.has[s.part] = true
		switch s.part {
		case year, shortYear, month, day, dayOfYear, hour, minute, second:
			s.least = len(s.layout)
			s.most = max(s.least, 2)
		case fraction:
			s.least = 1
			s.most = 9
		}
	}
	isNumber := func(i int) bool { return i >= 0 && i < len(p.steps) && p.steps[i].most > 0 }
	for i := len(p.steps) - 1; i >= 0; i-- {
		s := &p.steps[i]
		mayBeShort := s.part == month || s.part == day || s.part == hour
		if mayBeShort && !isNumber(i-1) && !isNumber(i+1) {
			s.least = 1
		}
		if isNumber(i + 1) {
			s.reserved = p.steps[i+1].least + p.steps[i+1].reserved
		}
	}
}

// String returns the pattern as it was written.
func (p *Pattern) String() string { return p.source }

// HasDate reports whether the pattern holds a year, and a month or a day of the year.
func (p *Pattern) HasDate() bool {
	return p.count(year, shortYear) > 0 && p.count(month, monthName, dayOfYear) > 0
}

// HasTime reports whether the pattern holds a time of day.
func (p *Pattern) HasTime() bool { return p.has[hour] }

// HasZone reports whether the pattern holds an offset from UTC, or a zone's name.
func (p *Pattern) HasZone() bool { return p.has[offset] || p.has[zoneName] }

func isLetter(b byte) bool { return (b|0x20)-'a' < 26 }

func isDigit(b byte) bool { return b-'0' <= 9 }
