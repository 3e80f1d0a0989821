// Package textconv converts a verified text file to another encoding or line
// end. It is strict: what cannot be converted is an error, never a substitute.
package textconv

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"sync"

	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/piece/provenance"
	"github.com/piecewise-mft/piecewise/internal/text/charset"
	"github.com/piecewise-mft/piecewise/message"
)

const blockSize = 64 << 10

// Target is the form in which text should land. An empty field keeps the source's.
type Target struct {
	// Encoding is a charset's name. UTF-16 and UTF-32 with no byte order, and a
	// name that ends in -BOM, start the file with a byte order mark.
	Encoding string
	// Newline is lf, crlf or, for EBCDIC, nl. It also turns records into lines.
	Newline string
}

// faultAt tells of a fault in the text, or in how its sender described it. The offset counts the source's bytes from 0.
func faultAt(offset int64, format string, args ...any) error {
	return fault.Errorf(fault.ConversionFailed, "cannot convert the text at offset %d: %s", offset, fmt.Sprintf(format, args...))
}

// Validate reports an unknown encoding or line end.
func (t Target) Validate() error {
	newline, newlineErr := t.newline()
	to, _, encodingErr := t.charset()
	if to != nil && newlineErr == nil {
		newlineErr = checkNewline(newline, to)
	}
	return errors.Join(encodingErr, newlineErr)
}

// checkNewline keeps NL to EBCDIC. Elsewhere hardly a program takes it for a line end.
func checkNewline(newline string, to *charset.Charset) error {
	if newline == string(nextLine) && !to.EBCDIC {
		return fmt.Errorf("the target newline nl is for EBCDIC, and not for %s: use lf or crlf, or a target encoding such as IBM1047", to.Name)
	}
	return nil
}

// Applies reports whether the target asks for a conversion, and the piece's
// sender named the file's encoding or cut it by records.
func (t Target) Applies(p *message.Piece) bool {
	isText := p.SourceEncoding != "" || byRecords(p) || provenance.HasRecords(p)
	return t != Target{} && !p.IsFolder() && isText
}

// WritesBOM reports whether the encoding starts each file with a byte order mark.
func (t Target) WritesBOM() bool {
	_, bom, _ := t.charset()
	return len(bom) > 0
}

func byRecords(p *message.Piece) bool {
	return strings.EqualFold(p.TransferUnitType, message.UnitRecords)
}

func (t Target) newline() (string, error) {
	switch strings.ToLower(t.Newline) {
	case "":
		return "", nil
	case "lf", `\n`, "\n":
		return "\n", nil
	case "crlf", "cr-lf", `\r\n`, "\r\n":
		return "\r\n", nil
	case "nl":
		return string(nextLine), nil
	}
	return "", fmt.Errorf("unknown target newline %.40q: use lf, crlf or nl", t.Newline)
}

var bomSuffix = regexp.MustCompile(`(?i)[-_ ]*(bom|sig)$`)

// charset returns nil where the source's is to be kept.
func (t Target) charset() (c *charset.Charset, bom []byte, err error) {
	if t.Encoding == "" {
		return nil, nil, nil
	}
	name := cmp.Or(bomSuffix.ReplaceAllString(t.Encoding, ""), t.Encoding)
	if c, err = charset.Lookup(name); err != nil {
		return nil, nil, fmt.Errorf("target encoding: %w", err)
	}
	if name != t.Encoding && c.BOM == nil {
		return nil, nil, fmt.Errorf("target encoding: %s has no byte order mark", c.Name)
	}
	if name != t.Encoding || c.OrderIsOpen() {
		bom = c.BOM
	}
	c, _ = c.Detect(nil)
	return c, bom, nil
}

// Convert copies a whole file from src to dst in the target's form. p is any of
// its pieces. A fault in the text has the code ConversionFailed; errors of dst and src
// are returned as they are. After an error dst holds part of the text.
func Convert(dst io.Writer, src io.Reader, p *message.Piece, t Target) error {
	if provenance.HasRecords(p) {
		return convertVariable(dst, src, provenance.RecordsOf(p), t)
	}
	source := readers.Get().(*bufio.Reader)
	defer readers.Put(source)
	source.Reset(src)
	defer source.Reset(nil)
	block, atEOF, err := peekBlock(source)
	if err != nil {
		return err
	}
	c, err := newConverter(p, t, block)
	if err != nil {
		return err
	}
	defer c.text.memo.release()
	for {
		used, err := c.convert(block, atEOF)
		if err != nil {
			return err
		}
		if _, err := dst.Write(c.text.takeOutput()); err != nil || atEOF {
			return err
		}
		if _, err := source.Discard(used); err != nil {
			return err
		}
		if block, atEOF, err = peekBlock(source); err != nil {
			return err
		}
	}
}

var readers = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, blockSize) }}

func peekBlock(source *bufio.Reader) (block []byte, atEOF bool, err error) {
	block, err = source.Peek(blockSize)
	if err == io.EOF { //nolint:errorlint // a wrapped EOF is a failure, by io.Reader's contract
		return block, true, nil
	}
	return block, false, err
}
