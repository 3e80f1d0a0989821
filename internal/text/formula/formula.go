// Package formula finds the texts that a spreadsheet would run, in place of showing them.
package formula

import "bytes"

// mayStartFormula has the bytes that a formula starts with, and the blank that may come before them.
var mayStartFormula = [256]bool{'=': true, '+': true, '-': true, '@': true, '\t': true, '\r': true, '\n': true, ' ': true}

// MayStartWith rules out most texts by their first byte.
func MayStartWith(first byte) bool { return mayStartFormula[first] }

// Guard makes a spreadsheet show the formula after it.
const Guard = "'"

// Is reports whether a spreadsheet would run a text. It runs neither a number nor a sign alone.
func Is(text []byte) bool {
	text = bytes.TrimLeft(text, " ")
	if len(text) == 0 || !mayStartFormula[text[0]] {
		return false
	}
	isSign := text[0] == '+' || text[0] == '-'
	return !isSign || !isNumber(text[1:])
}

// isNumber takes digits with any points and commas, and perhaps an exponent.
func isNumber(text []byte) bool {
	const digits = "0123456789"
	rest := bytes.TrimRight(bytes.TrimLeft(text, digits+".,"), " ")
	if len(rest) == 0 {
		return true
	}
	hasDigits := len(rest) < len(text)
	hasExponent := hasDigits && len(rest) > 1 && (rest[0] == 'e' || rest[0] == 'E')
	return hasExponent && len(bytes.TrimLeft(bytes.TrimLeft(rest[1:], "+-"), digits)) == 0
}
