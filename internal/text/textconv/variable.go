package textconv

import (
	"cmp"
	"errors"
	"io"

	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/piece/provenance"
	"github.com/piecewise-mft/piecewise/internal/text/descriptor"
	"github.com/piecewise-mft/piecewise/message"
)

// convertVariable turns each record that starts with a descriptor word into a line.
func convertVariable(dst io.Writer, src io.Reader, said provenance.Records, t Target) error {
	if t.Newline == "" {
		return faultAt(0, "its records start with descriptor words, which are no text: add --target-newline to make a line of each record")
	}
	format, formatErr := descriptor.ParseFormat(said.Format)
	kind, kindErr := descriptor.ParseKind(said.Descriptor)
	if err := cmp.Or(formatErr, kindErr); err != nil || !format.HasWords() {
		return faultAt(0, "its sender describes its records in an unknown way: %+.40v", said)
	}
	records, err := descriptor.Framing{Format: format, Kind: kind}.NewReader(src)
	if err == nil {
		err = copyAsLines(dst, records, said.Encoding, t)
	}
	if _, isBad := errors.AsType[*descriptor.Error](err); isBad {
		return fault.Errorf(fault.ConversionFailed, "cannot make lines of its records: %w", err)
	}
	return err
}

func copyAsLines(dst io.Writer, records *descriptor.Reader, encoding string, t Target) error {
	c, err := newConverter(&message.Piece{SourceEncoding: encoding}, t, nil)
	if err != nil {
		return err
	}
	text := c.text
	defer text.memo.release()
	text.lines.oneLineEach = true
	_, bom, _ := t.charset()
	for {
		record, err := records.Next()
		if err == io.EOF { //nolint:errorlint // a wrapped EOF is a failure, by io.Reader's contract
			break
		}
		if err != nil {
			return err
		}
		text.output = append(text.output, bom...)
		bom = nil
		text.offset = records.Start()
		if _, err := text.write(record, true); err != nil {
			return err
		}
		if err := text.endRecord(); err != nil {
			return err
		}
		if len(text.output) >= blockSize {
			if _, err := dst.Write(text.takeOutput()); err != nil {
				return err
			}
		}
	}
	if err := text.finish(); err != nil {
		return err
	}
	_, err = dst.Write(text.takeOutput())
	return err
}
