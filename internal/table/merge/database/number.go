package database

import (
	"strconv"
	"strings"
)

// Number is the exact value of a text such as -12.50 or 1.5e3: its digits times a power of ten.
type Number struct {
	isNegative bool
	digits     string // without zeros at either end, so none for 0
	exponent   int
	// HasLeadingZero marks a text such as 007, which says more than its value.
	HasLeadingZero bool
}

// ParseNumber passes over the blanks around a text, as the databases do.
func ParseNumber(text string) (n Number, isNumber bool) {
	text = strings.Trim(text, " \t\n\v\f\r")
	if at := strings.IndexAny(text, "eE"); at >= 0 {
		// An exponent that is out of range comes back as the largest, which no column takes either.
		exponent, err := strconv.ParseInt(text[at+1:], 10, 24)
		if err != nil && exponent == 0 {
			return n, false
		}
		n.exponent = int(exponent)
		text = text[:at]
	}
	text, n.isNegative = strings.CutPrefix(text, "-")
	if !n.isNegative {
		text = strings.TrimPrefix(text, "+")
	}
	whole, fraction, _ := strings.Cut(text, ".")
	all := whole + fraction
	if all == "" || strings.Trim(all, "0123456789") != "" {
		return n, false
	}
	n.HasLeadingZero = len(whole) > 1 && whole[0] == '0'
	all = strings.TrimLeft(all, "0")
	n.digits = strings.TrimRight(all, "0")
	n.exponent += len(all) - len(n.digits) - len(fraction)
	if n.digits == "" {
		n.exponent = 0
	}
	return n, true
}

func (n Number) signed() string {
	if n.isNegative {
		return "-0" + n.digits
	}
	return "0" + n.digits
}

// Integer returns the number if it is an integer of so many bits.
func (n Number) Integer(bits int) (value int64, fits bool) {
	const mostDigits = 19
	if n.exponent < 0 || n.exponent > mostDigits {
		return 0, false
	}
	value, err := strconv.ParseInt(n.signed()+strings.Repeat("0", n.exponent), 10, bits)
	return value, err == nil
}

// Float returns the nearest float of so many bits. It fits if it gives the same digits back.
func (n Number) Float(bits int) (value float64, fits bool) {
	value, err := strconv.ParseFloat(n.signed()+"e"+strconv.Itoa(n.exponent), bits)
	if err != nil {
		return 0, false
	}
	const shortest = -1
	for _, precision := range []int{shortest, len(n.digits) - 1} {
		back, _ := ParseNumber(strconv.FormatFloat(value, 'e', precision, bits))
		if back.digits == n.digits && back.exponent == n.exponent {
			return value, true
		}
	}
	return value, false
}
