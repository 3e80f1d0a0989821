package picture

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

var errEdited = errors.New("is not a number that its picture could print")

// printed is what has been found in an Edited field so far.
type printed struct {
	signs      int
	isNegative bool
	places     int // the digits behind the point, or -1 if there is no point
	lastDigit  int // its position
	hasEnded   bool
	hasStars   bool
}

func (n *numberReader) edited(column *rows.Vector, raw []byte) error {
	if n.appendBlank(column, raw) {
		return nil
	}
	n.digits = n.digits[:0]
	p := printed{places: -1}
	for at := range raw {
		if !n.readPosition(&p, raw, at) {
			return errEdited
		}
	}
	hasPoint := slices.Contains(n.symbols, '.')
	isZero := len(n.digits) == 0 && p.hasStars
	switch {
	case isZero:
		return n.appendDigits(column, false)
	case p.signs > 1 || len(n.digits) == 0 || hasPoint != (p.places >= 0) || p.places > max(n.Scale, 0):
		return errEdited
	case p.isNegative && !n.IsSigned:
		return errUnsigned
	case !hasPoint && slices.ContainsFunc(n.symbols[p.lastDigit+1:], isDigitSymbol): // the digits have lost their place
		return errEdited
	case hasPoint && n.Scale > p.places:
		n.digits = append(n.digits, make([]byte, n.Scale-p.places)...)
	}
	return n.appendDigits(column, p.isNegative)
}

func isDigitSymbol(symbol rune) bool { return symbol == '9' || symbol == 'Z' || symbol == '*' }

// readPosition reports whether a byte can stand where it does.
func (n *numberReader) readPosition(p *printed, raw []byte, at int) bool {
	character := n.page[raw[at]]
	symbol := n.symbols[at]
	hasBegun := len(n.digits) > 0 || p.places >= 0
	isGroupMark := (character == ',' || character == '.') && character != n.point
	isInserted := (symbol == '0' && character == '0') || (symbol == 'B' && character == ' ') || (symbol == ',' && isGroupMark)
	switch {
	case isInserted:
	case '0' <= character && character <= '9':
		return symbol != '0' && n.addDigit(p, byte(character-'0'), at)
	case character == n.point:
		if p.hasEnded || p.places >= 0 {
			return false
		}
		p.places = 0
	case character == ' ' || character == '*' || strings.ContainsRune(currencies, character):
		p.hasEnded = hasBegun
		p.hasStars = p.hasStars || character == '*'
	case character == '+' || character == '-' || n.startsCredit(raw, at):
		p.signs++
		p.isNegative = character != '+'
		p.hasEnded = hasBegun
	case at > 0 && n.startsCredit(raw, at-1): // the second letter of CR or DB
	default:
		return n.readSignedDigit(p, raw, at)
	}
	return true
}

// readSignedDigit takes a last digit that also holds the sign. Some compilers let a picture with a point have an S.
func (n *numberReader) readSignedDigit(p *printed, raw []byte, at int) bool {
	digit, isNegative := n.punched(raw[at])
	p.signs++
	p.isNegative = isNegative
	mayHoldSign := n.IsSigned && n.symbols[at] == '9' && at == len(raw)-1
	if digit == noDigit || !mayHoldSign {
		return false
	}
	return n.addDigit(p, digit, at)
}

func (n *numberReader) addDigit(p *printed, digit byte, at int) bool {
	n.digits = append(n.digits, digit)
	p.lastDigit = at
	if p.places >= 0 {
		p.places++
	}
	return !p.hasEnded
}

// startsCredit reports whether the picture's CR or DB starts at a position, and is printed there.
func (n *numberReader) startsCredit(raw []byte, at int) bool {
	symbol := n.symbols[at]
	return (symbol == 'C' || symbol == 'D') && n.page[raw[at]] == symbol && n.page[raw[at+1]] == n.symbols[at+1]
}

var scientificValue = regexp.MustCompile(`^([-+ ]\d*\.?\d*)E([-+ ]\d+)$`)

func (n *numberReader) scientific(column *rows.Vector, raw []byte) error {
	if len(n.Trim(raw)) == 0 {
		column.AppendNull()
		return nil
	}
	text := strings.Replace(string(n.page.AppendUTF8(nil, raw)), string(n.point), ".", 1)
	match := scientificValue.FindStringSubmatch(text)
	if match == nil {
		return errEdited
	}
	exponent, _ := strconv.Atoi(strings.TrimSpace(match[2])) // the pattern has checked it
	if !strings.Contains(match[1], ".") {
		exponent -= n.Scale
	}
	value, err := strconv.ParseFloat(strings.TrimSpace(match[1])+"e"+strconv.Itoa(exponent), 64)
	if err != nil {
		return errEdited
	}
	column.AppendFloat(value)
	return nil
}
