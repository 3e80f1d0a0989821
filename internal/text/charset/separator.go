package charset

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

const maxSeparatorSize = 1024

// Separator is a record separator with its escapes resolved.
type Separator struct {
	// Spelling is what was typed, as valid UTF-8. It parses to the same separator.
	Spelling string
	// Text is its characters. Here \xNN is the code point U+00NN.
	Text string
	// Raw is what it matches in binary data: \xNN is that byte, the rest is UTF-8.
	Raw []byte
}

var (
	lineEndNames = strings.NewReplacer("CR", `\r`, "LF", `\n`, "-", "", "_", "", "+", "", "/", "", " ", "", "<", "", ">", "")
	lineEnds     = strings.NewReplacer(`\r`, "", `\n`, "")
)

// ParseSeparator resolves Go's escapes (\n, \t, \\, \xNN, \uNNNN and so on) and
// also \0, \x2028 and \x2029. Any other text stands for itself.
func ParseSeparator(typed string) (Separator, error) {
	if err := checkSpelling(typed); err != nil {
		return Separator{}, err
	}
	var s Separator
	for rest := typed; rest != ""; {
		char, size, isByte := nextChar(rest)
		if size == 0 {
			return Separator{}, fmt.Errorf(`the record separator %#.40q has a bad escape at %#.10q: `+
				`use \n, \r, \t, \f, \0, \xNN or \uNNNN, and \\ for a backslash`, typed, rest)
		}
		s.Text += string(char)
		if isByte {
			s.Raw = append(s.Raw, byte(char))
		} else {
			s.Raw = utf8.AppendRune(s.Raw, char)
		}
		if utf8.ValidString(rest[:size]) {
			s.Spelling += rest[:size]
		} else {
			s.Spelling += fmt.Sprintf(`\x%02x`, char)
		}
		rest = rest[size:]
	}
	return s, nil
}

// checkSpelling refuses the name of a line end, which as literal text would never be found.
func checkSpelling(typed string) error {
	if typed == "" {
		return errors.New(`the record separator is empty: give one such as \n`)
	}
	if len(typed) > maxSeparatorSize {
		return fmt.Errorf("the record separator has %d bytes, and the limit is %d", len(typed), maxSeparatorSize)
	}
	meant := lineEndNames.Replace(strings.ToUpper(typed))
	if meant != "" && lineEnds.Replace(meant) == "" {
		return fmt.Errorf(`the record separator %q would be matched as these very letters: for the line end type '%s' (or for the letters '\x%02x%s')`,
			typed, meant, typed[0], typed[1:])
	}
	return nil
}

// nextChar reads one character or escape. A size of 0 marks a bad escape.
func nextChar(typed string) (char rune, size int, isByte bool) {
	if typed[0] != '\\' || len(typed) == 1 {
		char, size = utf8.DecodeRuneInString(typed)
		if size == 1 {
			return rune(typed[0]), 1, true
		}
		return char, size, false
	}
	if strings.HasPrefix(typed, `\x2028`) || strings.HasPrefix(typed, `\x2029`) {
		typed = `\u` + typed[2:]
	}
	char, multibyte, tail, err := strconv.UnquoteChar(typed, 0)
	switch {
	case err == nil:
		return char, len(typed) - len(tail), !multibyte
	case typed[1] == '0':
		return 0, 2, true
	default:
		return 0, 0, false
	}
}
