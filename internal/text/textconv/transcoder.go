package textconv

import (
	"bytes"
	"slices"
	"unicode/utf8"

	"golang.org/x/text/transform"

	"github.com/piecewise-mft/piecewise/internal/text/charset"
)

const (
	escape     = 0x1b
	nextLine   = '\u0085'
	swappedBOM = '\ufffe'
)

// transcoder converts one character at a time, since x/text's decoders hide bad
// input and tell no offsets. The memo makes that fast.
type transcoder struct {
	from, to         *charset.Charset
	decoder, encoder transform.Transformer
	checker          transform.Transformer // the target's decoder
	replacement      []byte                // a true U+FFFD in the source
	bomSize          int
	lines            lines
	memo             *memo     // nil if either encoding is stateful
	lineEnds         []lineEnd // those met so far, if there is a memo
	encodedNewline   []byte    // likewise
	hasMetCRLF       bool

	offset  int64 // in the source
	output  []byte
	scratch [2][16]byte
}

// lineEnd is a CR, a line feed or an NL, and its bytes in the source.
type lineEnd struct {
	source []byte
	char   rune
}

func newTranscoder(from, to *charset.Charset, newline string, bomSize int) *transcoder {
	t := &transcoder{
		from: from, to: to, bomSize: bomSize, lines: lines{newline: newline},
		decoder: from.Encoding.NewDecoder(), encoder: to.Encoding.NewEncoder(), checker: to.Encoding.NewDecoder(),
	}
	if replacement, err := from.Encoding.NewEncoder().Bytes([]byte("\ufffd")); err == nil {
		t.replacement = replacement
	}
	if !from.Stateful && !to.Stateful {
		t.memo = memos.Get().(*memo)
	}
	return t
}

// takeOutput returns what was converted since the last call, valid until the next write.
func (t *transcoder) takeOutput() []byte {
	output := t.output
	t.output = output[:0]
	return output
}

// write converts data. Unless it is final, a character that is cut short stays unused.
func (t *transcoder) write(data []byte, final bool) (used int, err error) {
	for used < len(data) {
		var size int
		if t.memo != nil && t.lines.takesText() {
			t.output, size = t.memo.convert(t.output, data[used:])
		}
		if size > 0 {
			t.lines.noteText()
		} else if size, err = t.character(data[used:], final); size == 0 || err != nil {
			return used, err
		}
		used += size
		t.offset += int64(size)
	}
	return used, nil
}

// character converts the first character and returns its size, or 0 if it is cut short.
func (t *transcoder) character(data []byte, final bool) (int, error) {
	for _, end := range t.lineEnds {
		if bytes.HasPrefix(data, end.source) {
			return len(end.source), t.writeLineEnd(end)
		}
	}
	size, text := t.decode(data, final)
	source := data[:size]
	char, _ := utf8.DecodeRune(text)
	switch {
	case len(text) == 0, t.offset == 0 && size == t.bomSize:
		return size, nil
	case bytes.ContainsRune(text, utf8.RuneError) && !bytes.Equal(source, t.replacement):
		return 0, faultAt(t.offset, "%#x is not a character of %s: check the sender's --encoding", source, t.from.Name)
	case t.offset == 0 && char == swappedBOM:
		return 0, faultAt(0, "the byte order mark is not that of %s: check the sender's --encoding", t.from.Name)
	case char == '\r', char == '\n', char == nextLine && t.from.EBCDIC:
		end := lineEnd{source: source, char: char}
		if t.memo != nil {
			t.lineEnds = append(t.lineEnds, lineEnd{source: bytes.Clone(source), char: char})
		}
		return size, t.writeLineEnd(end)
	}
	return size, t.writeOrdinary(source, text)
}

func (t *transcoder) writeLineEnd(end lineEnd) (err error) {
	isCR := end.char == '\r'
	endsCRLF := t.lines.heldCR && !isCR
	start := len(t.output)
	switch {
	case t.lines.newline != "":
		err = t.rewriteLineEnd(isCR)
	case end.char == nextLine && !t.to.EBCDIC:
		err = t.emit("\n")
	default:
		err = t.emit(string(end.char))
	}
	if err != nil || t.memo == nil || !t.lines.isOrdinary(isCR) {
		return err
	}
	t.memo.remember(end.source, t.output[start:])
	if endsCRLF && !t.hasMetCRLF { // the memo knows no CR by itself, so the two can pass for one character
		t.hasMetCRLF = true
		cr, _ := t.from.Encoding.NewEncoder().Bytes([]byte("\r")) // the source has just had one
		t.memo.remember(append(cr, end.source...), t.output[start:])
	}
	return nil
}

func (t *transcoder) emitNewline() error {
	if t.encodedNewline != nil {
		t.output = append(t.output, t.encodedNewline...)
		return nil
	}
	start := len(t.output)
	err := t.emit(t.lines.newline)
	if err == nil && t.memo != nil {
		t.encodedNewline = bytes.Clone(t.output[start:])
	}
	return err
}

func (t *transcoder) writeOrdinary(source, text []byte) error {
	if err := t.beginText(); err != nil {
		return err
	}
	start := len(t.output)
	if t.from == t.to && !t.to.Stateful { // some characters have two spellings: keep this one
		t.output = append(t.output, source...)
	} else if err := t.encode(text, false); err != nil {
		return err
	} else if !t.readsBack(t.output[start:], text) {
		return t.missingCharError(text)
	}
	if t.memo != nil {
		t.memo.remember(source, t.output[start:])
	}
	return nil
}

// decode returns the first character's size and its UTF-8. An escape sequence has none.
func (t *transcoder) decode(data []byte, final bool) (size int, text []byte) {
	into := t.scratch[0][:]
	if !t.from.Stateful {
		size, _ = t.from.Skip(data, 1, final)
		written, _, _ := t.decoder.Transform(into, data[:size], true)
		return size, into[:written]
	}
	for offered := 1; offered <= len(data); offered++ {
		if written, size, _ := t.decoder.Transform(into, data[:offered], final && offered == len(data)); size > 0 {
			return size, into[:written]
		}
	}
	if final {
		return len(data), utf8.AppendRune(into[:0], utf8.RuneError)
	}
	return 0, nil
}

func (t *transcoder) emit(text string) error {
	return t.encode(append(t.scratch[1][:0], text...), false)
}

func (t *transcoder) encode(text []byte, atEOF bool) error {
	const room = 32 // for two characters and the escape sequences before them
	t.output = slices.Grow(t.output, room)
	written, used, err := t.encoder.Transform(t.output[len(t.output):cap(t.output)], text, atEOF)
	t.output = t.output[:len(t.output)+written]
	if err != nil {
		return t.missingCharError(text[used:])
	}
	return nil
}

// readsBack catches what x/text's encoders accept and get wrong: private-use
// characters in GB18030, and an ESC that would start an escape sequence.
func (t *transcoder) readsBack(encoded, text []byte) bool {
	if t.to.Stateful {
		return text[0] != escape
	}
	written, _, _ := t.checker.Transform(t.scratch[1][:], encoded, true)
	return bytes.Equal(t.scratch[1][:written], text)
}

func (t *transcoder) missingCharError(text []byte) error {
	char, _ := utf8.DecodeRune(text)
	return faultAt(t.offset, "%s has no character %#U: choose another --target-encoding", t.to.Name, char)
}

// finish ends the last record and returns a stateful target to its first state.
func (t *transcoder) finish() error {
	if err := t.endLastRecord(); err != nil {
		return err
	}
	return t.encode(nil, true)
}
