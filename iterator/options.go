package iterator

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/piecewise-mft/piecewise/internal/piece/checksum"
	"github.com/piecewise-mft/piecewise/internal/text/charset"
	"github.com/piecewise-mft/piecewise/message"
)

// Options say how to cut a source. The zero value cuts by bytes.
type Options struct {
	// Unit is message.UnitBytes or message.UnitRecords, in any letter case. Empty
	// means records if RecordSeparator, RecordLength, RecordFormat or RepeatHeader is set.
	Unit string
	// Count is the units in a piece. 0 means as many as fit DefaultPieceSize.
	Count int64
	// RecordSeparator ends a record. It may hold escapes such as \r\n, \x1e and
	// \u2028. The default is \n.
	RecordSeparator string
	// RecordLength, unless 0, is the characters in a record and overrides the separator.
	RecordLength int64
	// RecordFormat, unless empty, says that the source is a mainframe file, and refuses one that is not:
	//
	//   - "fixed": each record has RecordLength bytes.
	//   - "variable": each starts with a descriptor word, which gives its length.
	//   - "blocked": so does each block of records. A piece goes on to the end of its last block.
	RecordFormat string
	// RecordDescriptor is the kind of those words: "zos" (the default), "non-counting",
	// "little-endian" or "little-endian-non-counting".
	RecordDescriptor string
	// Encoding names the source's charset. The default is the system's: the OEM
	// code page on Windows, and UTF-8 elsewhere.
	Encoding string
	// Binary makes RecordLength count bytes and RecordSeparator match raw bytes.
	Binary bool
	// RepeatHeader starts every piece with this many of the source's first
	// records. They do not count towards Count, and are in the checksum once.
	RepeatHeader int
	// Checksum is the whole-file algorithm: MD5, SHA1, SHA256 (the default),
	// SHA512, BLAKE3, MURMUR3_32, MURMUR3_128 or XXH64.
	Checksum string
	// Template holds properties for every piece. The iterator sets those that
	// describe the cut and the body, and fills in a missing TransferID, StartTime,
	// TargetName and SourceHost, and a file's SourceName, Permissions and ModTime.
	Template message.Piece
	// Warn, if set, is called from within Next about a cut that looks unintended.
	Warn func(string)

	// Tests shrink these to reach every edge with little data.
	pieceSize, maxBody int64
}

// Validate reports options that are unknown, out of range or contradictory.
func (o Options) Validate() error {
	_, err := o.rule()
	return err
}

func (o Options) rule() (rule, error) {
	r, err := o.cuttingRule()
	if err != nil {
		return r, err
	}
	r.fileInfo, err = r.variable.ReplaceIn(o.Template.FileInfo)
	if err != nil {
		return r, fmt.Errorf("the template's FileInfo is no JSON object of strings: %w", err)
	}
	return r, nil
}

func (o Options) cuttingRule() (r rule, err error) {
	r = rule{
		count:     o.Count,
		length:    1,
		header:    int64(o.RepeatHeader),
		pieceSize: cmp.Or(o.pieceSize, DefaultPieceSize),
		maxBody:   cmp.Or(o.maxBody, message.MaxBodySize),
	}
	r.records, err = o.byRecords()
	if err != nil {
		return r, err
	}
	r.framing, err = o.framing()
	if err != nil {
		return r, err
	}
	r.binary = o.Binary || r.framing.Format != ""
	if err := o.checkRanges(r); err != nil {
		return r, err
	}
	r.algorithm, err = checksum.Parse(o.Checksum)
	if err != nil {
		return r, err
	}
	if r.framing.Format.HasWords() {
		return o.variableRule(r)
	}
	r.scanner = charset.Bytes
	if !r.records {
		r.count = cmp.Or(o.Count, r.pieceSize)
	}
	if !r.records && o.Encoding == "" {
		return r, nil
	}
	r.charset, err = charset.Lookup(o.Encoding)
	if err != nil || !r.records {
		return r, err
	}
	return o.recordRule(r)
}

func (o Options) recordRule(r rule) (rule, error) {
	if err := r.charset.CheckRecords(); err != nil {
		return r, err
	}
	separator, err := charset.ParseSeparator(cmp.Or(o.RecordSeparator, `\n`))
	if err != nil {
		return r, err
	}
	r.text = !r.binary
	if o.RecordLength > 0 {
		r.length = o.RecordLength
	} else {
		r.separator = &separator
	}
	// No piece can hold more records than bytes, and this keeps sums from overflowing.
	r.header = min(r.header, r.maxBody+1)
	return r.in(r.charset)
}

func (o Options) byRecords() (bool, error) {
	recordOption := o.RecordSeparator != "" || o.RecordLength != 0 || o.RecordFormat != "" || o.RepeatHeader != 0
	switch {
	case o.Unit == "":
		return recordOption, nil
	case strings.EqualFold(o.Unit, message.UnitRecords):
		return true, nil
	case !strings.EqualFold(o.Unit, message.UnitBytes):
		return false, fmt.Errorf("unknown unit %.40q: use bytes or records", o.Unit)
	case recordOption:
		return false, errors.New("the unit is bytes, but a record separator, record length, record format or repeated header is given: drop one or the other")
	}
	return false, nil
}

func (o Options) checkRanges(r rule) error {
	switch {
	case o.Count < 0:
		return fmt.Errorf("the count is %d: give a positive number, or 0 for the default", o.Count)
	case o.RecordLength < 0:
		return fmt.Errorf("the record length is %d: give a positive number", o.RecordLength)
	case o.RepeatHeader < 0:
		return fmt.Errorf("the number of header records to repeat is %d: give a positive number", o.RepeatHeader)
	case o.Template.FileSize != nil && *o.Template.FileSize < 0:
		return fmt.Errorf("the template's FileSize is %d: leave it nil where the size is unknown", *o.Template.FileSize)
	case !r.records && o.Count > r.maxBody:
		return fmt.Errorf("a count of %d bytes exceeds the limit of %s a piece", o.Count, r.maxBodyText())
	case o.RecordLength > r.maxBody:
		return fmt.Errorf("a record length of %d exceeds the limit of %s a piece", o.RecordLength, r.maxBodyText())
	case o.RecordLength > 0 && max(o.Count, 1) > r.maxBody/o.RecordLength-r.header:
		return fmt.Errorf("records of length %d, %d to a piece after %d of header, exceed the limit of %s a piece: lower the count",
			o.RecordLength, max(o.Count, 1), r.header, r.maxBodyText())
	}
	return nil
}
