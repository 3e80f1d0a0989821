package parse

import (
	"bytes"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

// reportNumber matches numbers as reports and spreadsheets write them, where that has one meaning.
// 1,250 is not among them: only a fraction after it shows that a mark groups digits.
var reportNumber = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:(\d{1,3}(?:,\d{3})+)\.|(\d*)\.|(\d+))(\d*)(?:[eE]([-+]?\d\d?))?$`)
})

// spacedNumber matches digits that are grouped by what is never a decimal mark: 1'250, or a space that does not break.
var spacedNumber = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^\d{1,3}(?:['’\x{a0}\x{202f}]\d{3})+(?:\.|$)`)
})

// respell writes a number such as (1,250.50) or 1.2505E+03 plainly, with a point.
// One without a point is left alone if it may have an implied one.
func (n Notation) respell(value []byte) (digits string, negative, ok bool) {
	if inner, found := bytes.CutPrefix(value, []byte("(")); found && bytes.HasSuffix(inner, []byte(")")) {
		value = append([]byte("-"), inner[:len(inner)-1]...)
	}
	value, negative = cutSign(bytes.Replace(value, []byte("\u2212"), []byte("-"), 1))
	text := string(value)
	if n.DecimalComma {
		text = strings.NewReplacer(".", ",", ",", ".").Replace(text)
	}
	if spacedNumber().MatchString(text) { // it has no implied point
		whole, fraction, _ := strings.Cut(text, ".")
		text = strings.NewReplacer("'", "", "’", "", "\u00a0", "", "\u202f", "").Replace(whole) + "." + fraction
	}
	parts := reportNumber().FindStringSubmatch(text)
	if parts == nil || parts[1]+parts[2]+parts[3]+parts[4] == "" {
		return "", false, false
	}
	if parts[3] != "" && parts[5] == "" {
		return text, negative, true
	}
	const room = 100 // for the point to move in
	whole := strings.ReplaceAll(parts[1], ",", "") + parts[2] + parts[3]
	zeros := strings.Repeat("0", room)
	exponent, _ := strconv.Atoi(parts[5]) // none is 0
	digits = zeros + whole + parts[4] + zeros
	point := room + len(whole) + exponent
	return digits[:point] + "." + digits[point:], negative, true
}

// respelledDecimal is the second try for a value that plain reading met with an error.
func (n Notation) respelledDecimal(column *rows.Vector, value []byte, first error) error {
	digits, negative, ok := n.respell(value)
	if !ok {
		return first
	}
	return Notation{ImpliedPoint: n.ImpliedPoint}.unsignedDecimal(column, []byte(digits), negative)
}

// respelledInteger also takes a fraction of zeros, as in 12.0, but not 12.000: that may be twelve thousand.
func (n Notation) respelledInteger(column *rows.Vector, value []byte) error {
	digits, negative, ok := n.respell(value)
	whole, fraction, _ := strings.Cut(digits, ".")
	hasFraction := strings.Trim(fraction, "0") != ""
	mayBeThousands := bytes.Contains(value, []byte{n.mark(), '0', '0', '0'}) && !bytes.ContainsAny(value, "eE")
	if !ok || hasFraction || mayBeThousands {
		return errInteger
	}
	if negative {
		whole = "-" + whole
	}
	return n.integer(column, []byte(whole))
}
