package picture

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

const (
	// longest bounds a picture's positions.
	longest = 4 << 20
	// longestNumeric bounds those of a number with all its commas and blanks.
	longestNumeric = 255
	currencies     = "$£€¥¤"
)

// A run is a symbol and how often it is repeated: X(20).
type run struct {
	symbol rune
	count  int
}

var (
	runPattern = regexp.MustCompile(`^(CR|DB|[^()])(?:\((\d{1,8})\))?`)
	// These match a picture that is spelled out, with $ for any currency and a point for the decimal mark.
	numberPattern     = regexp.MustCompile(`^S?(9+P*V?|9*V9+|V?P+9+)$`)
	scientificPattern = regexp.MustCompile(`^[+-]9*[.V]?9*E[+-]9{1,4}$`)
	editedPattern     = regexp.MustCompile(`^S?[-+$9Z*,B0P]*[.V]?[-+$9Z*,B0P]*(CR|DB)?B*$`)
	oddGroup          = regexp.MustCompile(`,([9Z*]{1,2}|[9Z*]{4,})[^9Z*.,V]*$`)
)

func readRuns(picture string) (runs []run, size int, err error) {
	for rest := strings.ToUpper(picture); rest != ""; {
		match := runPattern.FindStringSubmatch(rest)
		if match == nil {
			return nil, 0, errors.New("has brackets that do not hold a count, as those of X(20) do")
		}
		rest = rest[len(match[0]):]
		count := 1
		if match[2] != "" {
			count, _ = strconv.Atoi(match[2]) // the pattern has checked it
		}
		for _, symbol := range match[1] {
			runs = append(runs, run{symbol, count})
			size += count
		}
		if count == 0 || size > longest {
			return nil, 0, fmt.Errorf("must have from 1 to %d positions", longest)
		}
	}
	return runs, size, nil
}

// hasOnly reports whether all symbols are among some, and one of them is among the needed.
func hasOnly(runs []run, allowed, needed string) (hasNeeded bool) {
	for _, r := range runs {
		if !strings.ContainsRune(allowed, r.symbol) {
			return false
		}
		hasNeeded = hasNeeded || strings.ContainsRune(needed, r.symbol)
	}
	return hasNeeded
}

// readPicture sets the field's class, and Size to the count of its positions.
func (f *Field) readPicture(picture, decimalMark string) error {
	runs, size, err := readRuns(picture)
	f.Size = size
	switch {
	case err != nil:
		return err
	case hasOnly(runs, "XA9ZB0/", "XA/"): // a date such as 99/99/99 means more as text
		return nil
	case hasOnly(runs, "NB0/", "N") && (f.Usage == Display || f.Usage == National):
		f.Usage = National
		return nil
	case hasOnly(runs, "GB", "G"):
		return errors.New("is for double-byte text, which cannot be read; describe its bytes as FILLER PIC X")
	case size > longestNumeric:
		return errPicture
	}
	f.point = '.'
	if decimalMark == "," {
		f.point = ','
	}
	return f.readNumeric(spellOut(runs, f.point), decimalMark != "")
}

var errPicture = errors.New("is not one that COBOL allows")

func spellOut(runs []run, point rune) string {
	var spelled strings.Builder
	for _, r := range runs {
		switch {
		case strings.ContainsRune(currencies, r.symbol):
			r.symbol = '$'
		case r.symbol == point:
			r.symbol = '.'
		case r.symbol == '.':
			r.symbol = ','
		}
		spelled.WriteString(strings.Repeat(string(r.symbol), r.count))
	}
	return spelled.String()
}

func (f *Field) readNumeric(spelled string, isMarkStated bool) error {
	f.symbols = []rune(strings.NewReplacer("S", "", "V", "", "P", "").Replace(spelled))
	f.Size = len(f.symbols)
	f.IsSigned = strings.ContainsAny(spelled, "S+-CD")
	mayHaveDecimalComma := oddGroup.MatchString(spelled) || strings.Count(spelled, ".") > 1 ||
		(strings.Contains(spelled, ".") && strings.LastIndex(spelled, ",") > strings.Index(spelled, "."))
	switch {
	case numberPattern.MatchString(spelled):
		f.Class = Number
	case scientificPattern.MatchString(spelled):
		f.Class = Scientific
		f.Scale = countPlaces(digitsOf(spelled[:strings.Index(spelled, "E")]))
		return nil
	case mayHaveDecimalComma && !isMarkStated:
		return errors.New("may be meant for DECIMAL-POINT IS COMMA; give the schema decimal-mark: ',' if so, and else decimal-mark: '.'")
	case editedPattern.MatchString(spelled):
		f.Class = Edited
		f.blankIsZero = f.blankIsZero || !strings.ContainsAny(spelled, "9*")
	default:
		return errPicture
	}
	return f.countDigits(digitsOf(spelled))
}

// digitsOf leaves a 9 for each digit of a picture, its Ps, and a V for its point.
// The first of a run of signs or currency symbols is no digit.
func digitsOf(spelled string) string {
	seen := map[rune]bool{}
	return strings.Map(func(symbol rune) rune {
		floats := seen[symbol] && strings.ContainsRune("+-$", symbol)
		seen[symbol] = true
		switch {
		case floats || strings.ContainsRune("9Z*", symbol):
			return '9'
		case symbol == '.' || symbol == 'V':
			return 'V'
		case symbol == 'P':
			return 'P'
		}
		return -1
	}, spelled)
}

func countPlaces(digits string) int {
	_, places, _ := strings.Cut(digits, "V")
	return len(places)
}

func (f *Field) countDigits(digits string) error {
	if !numberPattern.MatchString(digits) {
		return errPicture
	}
	f.Digits = strings.Count(digits, "9")
	zeros := strings.Count(digits, "P")
	switch {
	case f.Digits+zeros > rows.MaxPrecision:
		return fmt.Errorf("has over %d digits", rows.MaxPrecision)
	case zeros == 0:
		f.Scale = countPlaces(digits)
	case digits[0] == '9':
		f.Scale = -zeros
	default:
		f.Scale = f.Digits + zeros
	}
	return nil
}
