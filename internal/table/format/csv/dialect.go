package csv

import (
	"bytes"
	"errors"

	"github.com/piecewise-mft/piecewise/internal/table/format/records"
	"github.com/piecewise-mft/piecewise/internal/table/schema"
)

// dialect is how a CSV file was saved. The standard library's reader knows only
// one quote and delimiters of one character, and turns CRLF in a value into LF.
type dialect struct {
	delimiter []byte
	quote     byte // 0 for none
	escapes   bool // a backslash escapes what follows it
	endsInCR  bool // a CR alone ends a row
	isSpaced  bool // blanks after a delimiter are no part of the value

	stops [256]bool // the bytes that may end a run of unquoted text
}

func newDialect(delimiter string, s *schema.Schema, endsInCR bool) *dialect {
	d := &dialect{delimiter: []byte(delimiter), quote: '"', escapes: s.Escape == schema.Backslash, endsInCR: endsInCR}
	if s.Quote == schema.NoQuote {
		d.quote = 0
	} else if s.Quote != "" {
		d.quote = s.Quote[0]
	}
	d.stops['\\'] = d.escapes
	d.stops['\r'] = endsInCR
	d.stops['\n'] = true
	d.stops[delimiter[0]] = true
	return d
}

// cell is one field of a row.
type cell struct {
	text     []byte
	isQuoted bool
}

// cells is a row that has been split. Its memory serves one row after another.
type cells struct {
	list  []cell
	fault error
	// unescaped holds the values that differ from how the record has them.
	unescaped []byte
}

var (
	errOpenQuote = errors.New("a quote is left open")
	errPastQuote = errors.New("text follows a closing quote")
)

// lineSize measures the first line of data, without its end.
func (d *dialect) lineSize(data []byte) int {
	var size int
	if d.endsInCR {
		size = bytes.IndexAny(data, "\r\n")
	} else {
		size = bytes.IndexByte(data, '\n')
	}
	if size < 0 {
		return len(data)
	}
	return size
}

// isBlank reports whether a line has nothing but blanks and delimiters.
func (d *dialect) isBlank(line []byte) bool {
	for len(line) > 0 {
		switch {
		case line[0] == d.delimiter[0] && bytes.HasPrefix(line, d.delimiter):
			line = line[len(d.delimiter):]
		case line[0] == ' ' || line[0] == '\t' || line[0] == records.EndOfFile:
			line = line[1:]
		default:
			return false
		}
	}
	return true
}

// mayContinue reports whether a line's end could be inside a value.
func (d *dialect) mayContinue(line []byte) bool {
	if d.escapes && bytes.IndexByte(line, '\\') >= 0 {
		return true
	}
	for at := d.nextQuote(line, 0); at < len(line); at = d.nextQuote(line, at+1) {
		if d.isSpaced || len(d.delimiter) > 1 {
			return true
		}
		if at > 0 && line[at-1] != d.delimiter[0] { // within a value, a quote is itself
			continue
		}
		at, _ = d.closingQuote(line, at+1)
		if at == len(line) {
			return true
		}
	}
	return false
}

// nextQuote returns the first quote from a position on, or len(data).
func (d *dialect) nextQuote(data []byte, from int) int {
	if d.quote == 0 {
		return len(data)
	}
	if from < len(data) && data[from] == d.quote {
		return from
	}
	if at := bytes.IndexByte(data[from:], d.quote); at >= 0 {
		return from + at
	}
	return len(data)
}

// closingQuote is nextQuote, but passes over doubled ones. It knows no backslashes.
func (d *dialect) closingQuote(data []byte, from int) (at int, hasDoubled bool) {
	at = d.nextQuote(data, from)
	for at+1 < len(data) && data[at+1] == d.quote {
		hasDoubled = true
		at = d.nextQuote(data, at+2)
	}
	return at, hasDoubled
}

// split reads the first row of data, and returns its size without the line end.
func (d *dialect) split(data []byte, into *cells) (size int) {
	*into = cells{list: into.list[:0], unescaped: into.unescaped[:0]}
	for at := 0; ; at += len(d.delimiter) {
		for d.isSpaced && at < len(data) && data[at] == ' ' {
			at++
		}
		var c cell
		if d.quote != 0 && at < len(data) && data[at] == d.quote {
			c.isQuoted = true
			c.text, at = d.quoted(data, at+1, into)
		} else {
			c.text, at = d.unquoted(data, at, into)
		}
		into.list = append(into.list, c)
		if at == len(data) || data[at] != d.delimiter[0] {
			return at
		}
	}
}

// unquoted reads up to a delimiter or a line end. A quote within, as in 5" pipe, is itself.
func (d *dialect) unquoted(data []byte, start int, into *cells) (text []byte, end int) {
	hasEscapes := false
	for end = start; end < len(data); end++ {
		b := data[end]
		if !d.stops[b] {
			continue
		}
		if b == '\\' && d.escapes {
			hasEscapes = true
			end = min(end+1, len(data)-1)
		} else if b != d.delimiter[0] || bytes.HasPrefix(data[end:], d.delimiter) {
			break
		}
	}
	text = data[start:end]
	switch {
	case !hasEscapes:
		return text, end
	case string(text) == `\N`: // the null of MySQL, PostgreSQL and Hive
		return nil, end
	}
	return d.unescape(text, false, into), end
}

// quoted reads from behind an opening quote up to a delimiter or a line end.
func (d *dialect) quoted(data []byte, start int, into *cells) (text []byte, end int) {
	hasEscapes := false
	at := start
	if !d.escapes {
		at, hasEscapes = d.closingQuote(data, start)
	}
	for ; at < len(data); at++ {
		isEscape := data[at] == '\\' && d.escapes
		if !isEscape && data[at] != d.quote {
			continue
		}
		if isEscape || (at+1 < len(data) && data[at+1] == d.quote) {
			hasEscapes = true
			at++
			continue
		}
		text = data[start:at]
		if hasEscapes {
			text = d.unescape(text, true, into)
		}
		rest, end := d.unquoted(data, at+1, into)
		if len(rest) > 0 && len(bytes.Trim(rest, " \r\x1a")) > 0 {
			into.fault = errPastQuote
		}
		return text, end
	}
	into.fault = errOpenQuote
	return data[start:], len(data)
}

var controlEscapes = map[byte]byte{'0': 0, 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t', 'v': '\v', 'Z': records.EndOfFile}

// unescape resolves doubled quotes and backslashes. A backslash before any other letter or digit stays.
func (d *dialect) unescape(text []byte, isQuoted bool, into *cells) []byte {
	start := len(into.unescaped)
	for !d.escapes && len(text) > 0 {
		at := d.nextQuote(text, 0)
		into.unescaped = append(into.unescaped, text[:min(at+1, len(text))]...)
		text = text[min(at+2, len(text)):]
	}
	for at := 0; at < len(text); at++ {
		b := text[at]
		if b == d.quote && isQuoted {
			at++
		} else if b == '\\' && d.escapes && at+1 < len(text) {
			control, isControl := controlEscapes[text[at+1]]
			if isControl {
				b = control
				at++
			} else if !isAlphanumeric(text[at+1]) {
				b = text[at+1]
				at++
			}
		}
		into.unescaped = append(into.unescaped, b)
	}
	return into.unescaped[start:]
}

func isAlphanumeric(b byte) bool { return (b|0x20)-'a' < 26 || b-'0' <= 9 }
