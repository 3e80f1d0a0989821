package iterator

import (
	"fmt"

	"github.com/piecewise-mft/piecewise/internal/piece/checksum"
	"github.com/piecewise-mft/piecewise/internal/piece/provenance"
	"github.com/piecewise-mft/piecewise/internal/text/charset"
	"github.com/piecewise-mft/piecewise/internal/text/descriptor"
	"github.com/piecewise-mft/piecewise/internal/text/optionname"
	"github.com/piecewise-mft/piecewise/message"
)

func separatorAdvice() string {
	return fmt.Sprintf("check %s and %s, or cut by bytes", optionname.Of("record-separator"), optionname.Of("encoding"))
}

// largestUnseparated is the most that a wrong separator may put into memory.
const largestUnseparated = 32 << 20

// scanner passes over units: bytes, characters or separators.
type scanner interface {
	Skip(data []byte, n int64, atEOF bool) (size int, units int64)
}

// rule is Options resolved. A piece is count records of length units each. A cut
// by bytes is one by records of one byte.
type rule struct {
	scanner scanner // nil if records start with descriptor words
	length  int64
	count   int64 // 0 means as many as fit pieceSize
	header  int64

	records   bool
	binary    bool
	text      bool               // records of characters, after a byte order mark
	charset   *charset.Charset   // nil for bytes of no stated encoding
	separator *charset.Separator // nil unless it ends the records
	matcher   *charset.Matcher   // likewise
	algorithm checksum.Algorithm

	framing  descriptor.Framing
	variable provenance.Records // if records start with descriptor words
	fileInfo string             // the template's, with those

	pieceSize, maxBody int64
}

// in returns the rule for a source in the given charset.
func (r rule) in(c *charset.Charset) (_ rule, err error) {
	r.charset = c
	switch {
	case r.separator != nil && r.text:
		r.matcher, err = c.Matcher(*r.separator)
		r.scanner = r.matcher
	case r.separator != nil:
		r.matcher = charset.RawMatcher(*r.separator)
		r.scanner = r.matcher
	case r.text:
		r.scanner = c
	}
	return r, err
}

// readsBOM reports whether the source's first bytes can change the rule.
func (r *rule) readsBOM() bool {
	if r.charset == nil {
		return false
	}
	skipsBOM := r.text && r.charset.BOM != nil
	return skipsBOM || r.charset.OrderIsOpen()
}

// afterBOM returns the rule for a source that starts with head, and the offset of its first record.
func (r rule) afterBOM(head []byte) (settled rule, first int64, err error) {
	c, bomSize := r.charset.Detect(head)
	if r.text {
		first = int64(bomSize)
	}
	if c != r.charset {
		r, err = r.in(c)
	}
	return r, first, err
}

// isBytewise reports whether cuts follow from the source's size alone.
func (r *rule) isBytewise() bool {
	c, isCharset := r.scanner.(*charset.Charset)
	return isCharset && c.IsSingleByte()
}

// hasLocalSeparator reports whether a record's end can be found from anywhere.
func (r *rule) hasLocalSeparator() bool { return r.matcher != nil && r.matcher.IsLocal() }

// fit returns the size of the whole records at the front of data that fit in
// room bytes. data reaches a character's size beyond room, or to the source's end.
func (r *rule) fit(data []byte, room int) int {
	if skipped := r.probeStart(room); r.hasLocalSeparator() && skipped > 0 {
		if size := r.wholeRecords(data[skipped:], room-skipped); size > 0 {
			return skipped + size
		}
	}
	return r.wholeRecords(data, room)
}

// probeStart is where to look first for the last separator within room bytes.
func (r *rule) probeStart(room int) int {
	const probeSize = 4 << 10
	return max(0, room-int(min(probeSize, r.pieceSize/2))) &^ (charset.MaxCharSize - 1)
}

func (r *rule) wholeRecords(data []byte, room int) (size int) {
	data = data[:min(len(data), room+charset.MaxCharSize)]
	for {
		units := r.length
		if r.matcher == nil { // as many at once as are sure to fit
			units *= max(1, int64(room-size)/(r.length*charset.MaxCharSize))
		}
		passed, found := r.scanner.Skip(data[size:], units, true)
		if found < units || size+passed > room {
			return size
		}
		size += passed
	}
}

// describe sets the properties that say how the source is cut, and clears those of a single piece.
func (r *rule) describe(p *message.Piece) {
	p.FormatVersion = message.FormatVersion
	p.ChecksumAlgorithm = string(r.algorithm)
	p.TransferUnitType = message.UnitBytes
	p.TransferUnitCount = r.count
	p.BinaryIndicator = r.binary
	p.RecordLength = 0
	p.SourceRecordSeparator = ""
	p.SourceEncoding = r.encodingName()
	p.Priority = 0
	p.RepeatedHeaderSize = 0
	p.FileInfo = r.fileInfo
	switch {
	case r.framing.Format.HasWords():
		p.TransferUnitType = message.UnitVariableRecords
	case r.separator != nil:
		p.TransferUnitType = message.UnitRecords
		p.SourceRecordSeparator = r.separator.Spelling
	case r.records:
		p.TransferUnitType = message.UnitRecords
		p.RecordLength = r.length
	}
}

func (r *rule) encodingName() string {
	if r.charset == nil {
		return ""
	}
	return r.charset.Name
}

func (r *rule) maxBodyText() string { return fmt.Sprintf("%d MiB", r.maxBody>>20) }

// unseparated explains a stream that has gone on from an offset without a separator.
func (r *rule) unseparated(offset int64) error {
	return fmt.Errorf("the record separator %#q was never found in the %d MiB from offset %d, which is the limit for a record of a stream: %s",
		r.separator.Spelling, largestUnseparated>>20, offset, separatorAdvice())
}

// tooLarge explains a piece from offset start that outgrew the limit after so many units.
func (r *rule) tooLarge(start, units int64) error {
	switch {
	case r.separator != nil && units == 0:
		return fmt.Errorf("the record at offset %d exceeds the limit of %s a piece, and the separator %#q was never found in it: %s",
			start, r.maxBodyText(), r.separator.Spelling, separatorAdvice())
	case r.count > 1:
		return fmt.Errorf("the %d records from offset %d exceed the limit of %s a piece: lower %s, or cut by bytes",
			r.count, start, r.maxBodyText(), optionname.Of("count"))
	default:
		return fmt.Errorf("the record at offset %d exceeds the limit of %s a piece: cut by bytes", start, r.maxBodyText())
	}
}
