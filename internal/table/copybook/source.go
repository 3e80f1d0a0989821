package copybook

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

// lineError is a fault of one line of a copybook.
type lineError struct {
	line int
	err  error
}

func (e *lineError) Error() string { return fmt.Sprintf("line %d: %v", e.line, e.err) }

func errorAt(line int, format string, args ...any) error {
	return &lineError{line, fmt.Errorf(format, args...)}
}

// sourceFormat says which part of a line is code.
type sourceFormat int

const (
	free       sourceFormat = iota // all of it
	fixed                          // columns 8 to 72; column 7 marks comments and continuations
	fixedWidth                     // the same without the right margin
)

const (
	indicatorColumn = 6 // from 0
	rightMargin     = 72
	tabWidth        = 8
)

// A token is a word, a picture, a literal with its quotes, or the period that ends an entry.
type token struct {
	text string
	line int
}

const period = "."

var (
	// listingLine matches what only steers the compiler or its listing.
	listingLine = regexp.MustCompile(`(?i)^\s*(>>\s*SOURCE\b|\$\s*SET\b|TITLE\s+['"]|(EJECT|SKIP[123])\s*\.?\s*$)`)
	// codeInMargin matches a line whose sequence area is the start of an entry.
	codeInMargin = regexp.MustCompile(`^ {0,2}\d\d? {1,3}\pL`)
)

// scanner turns lines into tokens.
type scanner struct {
	format sourceFormat
	tokens []token
	// quote is that of a literal that the last line left open, or 0.
	quote rune
}

func scan(text string, format sourceFormat) ([]token, error) {
	s := &scanner{format: format}
	for i, line := range strings.Split(text, "\n") {
		if listingLine.MatchString(line) {
			continue
		}
		if err := s.addLine(line, i+1); err != nil {
			return nil, err
		}
	}
	return s.tokens, s.checkClosed()
}

func (s *scanner) checkClosed() error {
	if s.quote != 0 {
		return errorAt(s.tokens[len(s.tokens)-1].line, "a quote is not closed")
	}
	return nil
}

func (s *scanner) addLine(line string, number int) error {
	code, indicator, err := s.codeOf(line, number)
	trimmed := strings.TrimSpace(code)
	isComment := strings.ContainsRune("*/Dd$", indicator) || strings.HasPrefix(trimmed, "*>")
	switch {
	case err != nil || isComment || trimmed == "" || listingLine.MatchString(code):
		return err
	case indicator == '-':
		return s.continueLine([]rune(strings.TrimLeftFunc(code, unicode.IsSpace)), number)
	}
	if err := s.checkClosed(); err != nil {
		return err
	}
	s.addCode([]rune(code), number, false)
	return nil
}

// codeOf splits a line into its code and the character that says what kind of line it is.
func (s *scanner) codeOf(line string, number int) (code string, indicator rune, err error) {
	if s.format == free {
		if trimmed := strings.TrimSpace(line); strings.HasPrefix(trimmed, "*") || trimmed == "/" {
			return "", '*', nil
		}
		return line, ' ', nil
	}
	columns := expandTabs(line)
	if codeInMargin.MatchString(string(columns[:min(len(columns), indicatorColumn)])) {
		return "", 0, errorAt(number, "an entry starts in columns 1 to 6, which are for sequence numbers")
	}
	if len(columns) <= indicatorColumn {
		return "", ' ', nil
	}
	indicator = columns[indicatorColumn]
	if !strings.ContainsRune(" */-Dd$", indicator) {
		return "", 0, errorAt(number, "column 7 has %q, but is only for the marks of comments and continuations", indicator)
	}
	if s.format == fixedWidth {
		return string(columns[indicatorColumn+1:]), indicator, nil
	}
	code = string(columns[indicatorColumn+1 : min(len(columns), rightMargin)])
	return fmt.Sprintf("%-*s", rightMargin-indicatorColumn-1, code), indicator, nil // a literal that goes on has these blanks
}

func expandTabs(line string) (columns []rune) {
	for _, character := range line {
		if character != '\t' {
			columns = append(columns, character)
			continue
		}
		columns = append(columns, []rune(strings.Repeat(" ", tabWidth-len(columns)%tabWidth))...)
	}
	return columns
}

// continueLine joins a line to the last word or literal before it.
func (s *scanner) continueLine(code []rune, number int) error {
	if len(s.tokens) == 0 || (s.quote != 0 && code[0] != s.quote) {
		return errorAt(number, "column 7 marks a continuation, but there is nothing that this line continues")
	}
	if s.quote != 0 {
		code = code[1:]
	}
	if last := len(s.tokens) - 1; s.tokens[last].text == period && last > 0 { // it was the point of a picture
		s.tokens[last-1].text += period
		s.tokens = s.tokens[:last]
	}
	s.addCode(code, number, true)
	return nil
}

// addCode adds the tokens of one line. If it is joined, the first is a part of the last one so far.
func (s *scanner) addCode(code []rune, number int, isJoined bool) {
	const longestToken = 1000 // more than any word or literal has, and enough to show in a message
	for len(code) > 0 {
		size := s.measure(code)
		word := string(code[:size])
		code = code[min(size+1, len(code)):]
		if strings.HasPrefix(word, "*>") && !isJoined {
			s.quote = 0
			return
		}
		endsEntry := false
		if s.quote == 0 {
			word, endsEntry = strings.CutSuffix(word, period)
		}
		if s.quote == 0 && !endsEntry {
			word = strings.TrimRight(word, ",;")
		}
		switch last := len(s.tokens) - 1; {
		case isJoined && len(s.tokens[last].text) < longestToken:
			s.tokens[last].text += word
		case word != "":
			s.tokens = append(s.tokens, token{word, number})
		}
		if endsEntry {
			s.tokens = append(s.tokens, token{period, number})
		}
		isJoined = false
	}
}

// measure returns the size of the first word, and follows its quotes. A comma after a literal ends it too.
func (s *scanner) measure(code []rune) int {
	hasLiteral := s.quote != 0
	for at, character := range code {
		switch {
		case s.quote != 0:
			if character == s.quote {
				s.quote = 0
			}
		case character == '\'' || character == '"':
			s.quote = character
			hasLiteral = true
		case unicode.IsSpace(character) || (hasLiteral && character == ','):
			return at
		}
	}
	return len(code)
}
